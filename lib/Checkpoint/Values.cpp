//===- Values.cpp - What a few of a tensor's numbers show -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Binding.h"

#include "llvm/ADT/Sequence.h"

#include <cmath>

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

using Numbers = ArrayRef<double>;

/// Exporters write a tensor that is of no use as all alike, so its start tells.
constexpr int64_t kSampleSize = 64;

static bool decodesToZeros(const Packing &packing, DataType type,
                           double stored) {
  uint32_t word =
      static_cast<uint32_t>(static_cast<int64_t>(stored)) + packing.wordOffset;
  for (unsigned shift = 0; shift < 8 * sizeOf(type); shift += packing.bits)
    if (((word >> shift) + packing.offset) % (1U << packing.bits) != 0)
      return false;
  return true;
}

static Finding inspectZeroPoints(const Slot &slot, const StoredTensor &tensor,
                                 Numbers numbers) {
  if (slot.packing.bits != 0)
    return {tensor.type == slot.type && all_of(numbers, [&](double word) {
              return decodesToZeros(slot.packing, slot.type, word);
            })};
  auto isByte = [](double number) {
    return number == std::floor(number) && number >= -128 && number <= 127;
  };
  if (!all_of(numbers, isByte))
    return {false, Severity::Error, "must hold integers from -128 to 127"};
  return {all_of(numbers, [](double number) { return number == 0; })};
}

static Finding inspectNibbles(Numbers numbers) {
  if (all_of(numbers,
             [](double number) { return number >= -8 && number <= 7; }))
    return {};
  return {false, Severity::Error,
          "must hold one integer from -8 to 7 in each byte, so it is packed "
          "otherwise than described"};
}

static Finding inspectGroups(const Form &form, Numbers groups) {
  int64_t size = form.recipe.weight.blockColumns;
  auto isInOrder = [&](Numbers numbers) {
    return all_of(enumerate(numbers), [&](auto column) {
      return column.value() == static_cast<double>(size == Format::kAll
                                                       ? 0
                                                       : column.index() / size);
    });
  };
  // compressed-tensors leaves -1 where it has not chosen an order.
  if (isInOrder(groups) || all_of(groups, [](double g) { return g == -1; }))
    return {true};
  std::vector<double> sorted = groups;
  if (none_of(sorted, [](double group) { return std::isnan(group); }))
    sort(sorted);
  if (isInOrder(sorted))
    return {};
  return {false, Severity::Error,
          "must give each group as many columns as the group size"};
}

static Finding inspectClipRatio(const Form &form, double ratio) {
  if (!(ratio > 0 && ratio <= 1))
    return {false, Severity::Error, "must be above 0 and at most 1"};
  if (ratio == 1 || form.recipe.weight.scale != Element::E8M0)
    return {};
  return {false, Severity::Warning,
          "is below 1 and is applied, but the vendor's MXFP4 kernel ignores "
          "it; --ignore-clip-ratio does the same"};
}

static Finding inspectScalar(Role role, double scale) {
  if (std::isfinite(scale) && scale > 0)
    return {};
  StringRef effect = role == Role::InputOuterScale ? "; 1 takes its place"
                     : role == Role::WeightOuterScale
                         ? "; the weight counts as zero"
                         : "";
  return {false, Severity::Warning,
          ("is not a positive number, as if the layer was never calibrated" +
           effect)
              .str()};
}

Finding checkpoint::inspectValues(const Form &form, const Slot &slot,
                                  const StoredTensor &tensor,
                                  TensorIndex &index) {
  using enum Role;
  Role role = slot.role;
  bool isZeroPoint = role == WeightZeroPoint || role == InputZeroPoint;
  bool isScalar = is_contained({WeightScale, InputScale, InputOuterScale,
                                WeightOuterScale, ClipRatio},
                               role) &&
                  form.getLogicalShape(role).empty() &&
                  (role != WeightScale || isWideFloat(tensor.type));
  bool isNibbleInByte = role == Weight && slot.packing.bits == 8 &&
                        form.recipe.weight.element == Element::INT4 &&
                        tensor.type == DataType::I8;
  bool isOrder = role == GroupIndex || role == RotationOrder;
  // Packed zero points that are wanted can hold anything.
  if (!(isZeroPoint &&
        (slot.packing.bits == 0 || slot.presence != Presence::Required)) &&
      !isScalar && !isOrder && !isNibbleInByte)
    return {};

  Expected<std::vector<double>> numbers = index.peek(
      tensor, isOrder ? std::max(form.inputs, form.outputs) : kSampleSize);
  if (!numbers)
    return {false, Severity::Error,
            "cannot be read: " + toString(numbers.takeError())};
  if (numbers->empty())
    return {/*isNeutral=*/true};
  if (isZeroPoint)
    return inspectZeroPoints(slot, tensor, *numbers);
  if (isNibbleInByte)
    return inspectNibbles(*numbers);
  if (role == GroupIndex)
    return inspectGroups(form, *numbers);
  if (role == RotationOrder) {
    sort(*numbers);
    if (equal(*numbers, seq<int64_t>(numbers->size())))
      return {};
    return {false, Severity::Error, "must be a permutation"};
  }
  return role == ClipRatio ? inspectClipRatio(form, numbers->front())
                           : inspectScalar(role, numbers->front());
}
