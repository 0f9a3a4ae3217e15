//===- Planning.cpp - The form that a config implies ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Binding.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

/// The vendor's loader gives each of the most ranks its own square of the left
/// factor, where the sizes allow.
static Expected<KroneckerFactors> chooseFactors(int64_t size, int64_t ranks) {
  if (size % ranks == 0)
    if (auto share = expectedToOptional(chooseKroneckerFactors(size / ranks))) {
      int64_t left = std::min(share->left * ranks, kMaxKroneckerFactor);
      if (size % left == 0 && size / left <= kMaxKroneckerFactor)
        return KroneckerFactors{left, size / left};
    }
  return chooseKroneckerFactors(size);
}

static void planFactors(Form &form, StringRef name, Problems &problems) {
  bool isShared = getSplit(name, classify(name)) == Split::Row &&
                  form.recipe.weight.scale == Element::E8M0;
  // The factors must be static, so a layer of unknown size gets a common one.
  constexpr int64_t kAssumedSize = 4096;
  if (form.inputs == 0) {
    form.inputs = kAssumedSize;
    problems.add(Severity::Warning,
                 formatv(" has no known size, so K = {0} is assumed for its "
                         "Kronecker factors",
                         kAssumedSize),
                 {name});
  }
  if (Error error =
          chooseFactors(form.inputs, isShared ? form.scheme->mostRanks : 1)
              .moveInto(form.factors))
    problems.add(Severity::Error, ": " + toString(std::move(error)), {name});
}

Form checkpoint::startForm(const Request &request, const Scheme &scheme) {
  return {.scheme = &scheme,
          .recipe = scheme.recipe,
          .floatType = request.floatType,
          .outputs = request.shape.outputs,
          .inputs = request.shape.inputs,
          .experts = request.shape.experts,
          .rotations = request.rotations};
}

SmallVector<Argument, 2> checkpoint::planRotation(const Form &form,
                                                  const Rotation &rotation) {
  int64_t size = form.getSize(rotation);
  auto plan = [&](Role role, StringRef leaf, DataType type,
                  const Shape &shape) {
    return Argument{{role, {}, type},
                    formatv(".{0}_{1}.{2}", rotation.name,
                            rotation.isOnOutput ? "output" : "input", leaf),
                    type,
                    shape,
                    &rotation};
  };
  SmallVector<Argument, 2> arguments;
  if (!rotation.isSylvester)
    arguments.push_back(
        plan(Role::RotationMatrix, "weight", DataType::F32, {size, size}));
  if (rotation.isPermuted)
    arguments.push_back(
        plan(Role::RotationOrder, "perm", DataType::I64, {size}));
  return arguments;
}

void checkpoint::checkRotations(const Form &form, StringRef name,
                                Problems &problems) {
  for (const Rotation *rotation : form.rotations) {
    int64_t row = rotation->isOnOutput ? form.outputs : form.inputs;
    int64_t size = form.getSize(*rotation);
    if (size != 0 &&
        (row % size != 0 || (rotation->isSylvester && !isPowerOf2_64(size))))
      problems.add(
          Severity::Error,
          formatv(" has rows of {0}, which the transform '{1}' of size "
                  "{2} cannot take: the size must divide them, and be "
                  "a power of two for `hadamard`",
                  row, rotation->name, size),
          {name});
  }
}

Form checkpoint::planForm(const Request &request, Problems &problems) {
  const Scheme &scheme = *request.scheme;
  StringRef name = request.shape.name;
  Form form = startForm(request, scheme);
  if (scheme.find(Role::Left))
    planFactors(form, name, problems);
  for (const Slot &slot : scheme.slots) {
    if (slot.presence > Presence::Likely &&
        !(slot.role == Role::Bias && request.shape.hasBias))
      continue;
    form.arguments.push_back({slot, slot.suffixes.front().str(), slot.type,
                              form.getStoredShape(slot)});
  }
  for (const Rotation *rotation : form.rotations)
    append_range(form.arguments, planRotation(form, *rotation));
  checkRotations(form, name, problems);
  if (!scheme.caveat.empty())
    problems.add(Severity::Warning, " " + scheme.caveat, {name});
  return form;
}
