//===- Binding.cpp - Checks a layer's tensors against its scheme ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Binding.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;
using enum DataType;

constexpr StringLiteral kWeightSuffixes[] = {".weight", ".weight_packed",
                                             ".qweight", "_blocks"};

/// These describe the KV cache or the packing, in one family or another.
constexpr StringLiteral kBystanders[] = {
    ".k_scale",        ".v_scale",         ".kv_scale",
    ".q_scale",        ".output_scale",    ".output_zero_point",
    ".kv_cache_scale", ".kv_cache_offset", ".weight_shape"};

bool checkpoint::isWideFloat(std::optional<DataType> type) {
  return type && is_contained({BF16, F16, F32}, *type);
}

/// All experts in one tensor, which has no `.weight` in its name.
static bool isStack(StringRef name) {
  return name.ends_with("experts.gate_up_proj") ||
         name.ends_with("experts.down_proj");
}

const StoredTensor *checkpoint::findWeight(StringRef layer,
                                           const TensorIndex &index) {
  for (StringRef suffix : kWeightSuffixes)
    if (const StoredTensor *tensor = index.lookup(layer + suffix))
      return tensor;
  return isStack(layer) ? index.lookup(layer) : nullptr;
}

StringRef checkpoint::getLayerOf(const StoredTensor &tensor) {
  StringRef name = tensor.name;
  if (isStack(name))
    return name;
  // A float tensor of another rank is a norm's or a convolution's.
  if (name.consume_back(".weight"))
    return tensor.shape.size() == 2 || !isWideFloat(tensor.type) ||
                   classify(name) == RoutedExpert
               ? name
               : "";
  // A scale without a weight is also a layer, and a broken one.
  for (StringRef suffix :
       {".weight_packed", ".qweight", "_blocks", "_scales", ".weight_scale",
        ".weight_scale_inv", ".deq_scale", ".qzeros"})
    if (name.consume_back(suffix))
      return suffix.front() == '.' || isStack(name) ? name : "";
  return "";
}

static SmallVector<DataType> getTypes(const Form &form, const Slot &slot) {
  using enum Role;
  if (slot.packing.bits != 0)
    return slot.type == I32 ? SmallVector{I32} : SmallVector{I8, U8};
  if (slot.role == ProductBias)
    return {I32};
  if (slot.role == ProductScale)
    return {F32, I64, BF16, F16};
  if (slot.role == GroupIndex || slot.role == RotationOrder)
    return {I32, I64};
  if (slot.role == WeightZeroPoint || slot.role == InputZeroPoint)
    return {I8, I32, I64, F32, BF16, F16, F8E4M3};
  if (slot.role == RotationMatrix)
    return {F32, F64, BF16, F16};

  const Format &weight = form.recipe.weight;
  Element element = slot.role == Weight        ? weight.element
                    : slot.role == WeightScale ? *weight.scale
                                               : Element::F32;
  if (element == Element::E8M0)
    return {U8, F8E8M0};
  if (infoOf(element).bits == 4)
    return {U8, I8};
  if (slot.role == WeightScale && element == Element::E4M3)
    return {F8E4M3, U8};
  if (infoOf(element).bits == 8)
    return {getStoredType(element)};
  return {F32, BF16, F16};
}

/// Sizes of one do not move any element.
static Shape squeeze(Shape shape) {
  erase(shape, 1);
  return shape;
}

namespace {
class Binder {
public:
  Binder(const Request &request, const Scheme &scheme, TensorIndex &index)
      : layer(request.shape.name), scheme(scheme), index(index),
        binding{startForm(request, scheme)}, form(binding.form) {}

  Binding run();

private:
  const StoredTensor *find(const Slot &slot) const;
  const StoredTensor *find(Role role) const {
    return scheme.find(role) ? find(*scheme.find(role)) : nullptr;
  }
  void report(Severity severity, const StoredTensor &tensor,
              const Twine &message);
  void reportMissing(StringRef suffix);
  bool hasType(const Slot &slot, const StoredTensor &tensor);
  bool fits(const Slot &slot, const StoredTensor &tensor, const Shape &shape);

  bool readSizes();
  bool readExactSizes();
  void readScale();
  void readFactors();
  void bind(const Slot &slot);
  void bind(const Argument &planned);
  void reportStrays();

  StringRef layer;
  const Scheme &scheme;
  TensorIndex &index;
  Binding binding;
  Form &form;
  SmallVector<const StoredTensor *> seen;
};
} // namespace

const StoredTensor *Binder::find(const Slot &slot) const {
  for (StringRef suffix : slot.suffixes)
    if (const StoredTensor *tensor = index.lookup(layer + suffix))
      return tensor;
  return nullptr;
}

void Binder::report(Severity severity, const StoredTensor &tensor,
                    const Twine &message) {
  StringRef suffix = tensor.name;
  if (suffix.consume_front(layer))
    binding.problems.add(severity, suffix + " " + message,
                         {layer, tensor.file});
  else
    binding.problems.add(severity, " uses " + suffix + ", which " + message,
                         {layer, tensor.file});
}

void Binder::reportMissing(StringRef suffix) {
  const StoredTensor *weight = findWeight(layer, index);
  binding.problems.add(Severity::Error,
                       suffix + " is missing, but " + Verdict(form).describe() +
                           " needs it",
                       {layer, weight ? weight->file : ""});
}

bool Binder::hasType(const Slot &slot, const StoredTensor &tensor) {
  SmallVector<DataType> types = getTypes(form, slot);
  if (!tensor.type || !is_contained(types, *tensor.type)) {
    report(Severity::Error, tensor,
           formatv("has {0}, but must have {1} for {2}",
                   tensor.type ? "the type " + nameOf(*tensor.type).str()
                               : "an unknown type",
                   join(map_range(types, nameOf), " or "),
                   Verdict(form).describe()));
    return false;
  }
  return true;
}

bool Binder::fits(const Slot &slot, const StoredTensor &tensor,
                  const Shape &shape) {
  if (!hasType(slot, tensor))
    return false;
  // Stacked experts may divide their rows into blocks.
  Shape found = tensor.shape;
  if (slot.role == Role::Weight && found.size() == 4)
    found = {found[0], found[1], found[2] * found[3]};
  bool isGrid = slot.role == Role::WeightScale && found.size() == 2 &&
                form.recipe.weight.blockRows > 1;
  if (isGrid ? found == shape : squeeze(found) == squeeze(shape))
    return true;
  report(
      Severity::Error, tensor,
      formatv("has the shape [{0}], but must have {1} for a {2} weight of {3}",
              make_range(tensor.shape.begin(), tensor.shape.end()),
              describeShape(shape), describeShape({form.outputs, form.inputs}),
              Verdict(form).describe()));
  return false;
}

/// Undoes `getStoredShape` for the weight.
bool Binder::readSizes() {
  const Slot &slot = *scheme.find(Role::Weight);
  const StoredTensor *weight = find(slot);
  if (!weight) {
    reportMissing(slot.suffixes.front());
    return false;
  }
  // Under another type its sizes mean nothing.
  if (!hasType(slot, *weight))
    return false;
  Shape shape = weight->shape;
  if (scheme.isStackable && shape.size() == 4)
    shape = {shape[0], shape[1], shape[2] * shape[3]};
  form.experts = 0;
  if (scheme.isStackable && shape.size() == 3) {
    form.experts = shape.front();
    shape.erase(shape.begin());
  }
  if (shape.size() != 2 || is_contained(weight->shape, 0)) {
    report(Severity::Error, *weight, "must be a matrix that is not empty");
    return false;
  }
  if (const Packing &packing = slot.packing; packing.bits != 0)
    shape[packing.axis] *= 8 * sizeOf(slot.type) / packing.bits;
  else if (form.recipe.weight.info().bits == 4)
    shape.back() *= 2;
  form.outputs = shape[slot.isTransposed];
  form.inputs = shape[!slot.isTransposed];

  return readExactSizes();
}

/// Only `weight_shape` tells padding from values.
bool Binder::readExactSizes() {
  const StoredTensor *exact = index.lookup(layer + ".weight_shape");
  if (!exact || !is_contained({I32, I64}, exact->type.value_or(Bool)))
    return true;
  auto sizes = expectedToOptional(index.peek(*exact, 2));
  constexpr double kMostPadding = 7;
  auto inputs = static_cast<double>(form.inputs);
  if (!sizes || sizes->size() != 2 ||
      sizes->front() != static_cast<double>(form.outputs) ||
      sizes->back() > inputs ||
      sizes->back() < std::max(1.0, inputs - kMostPadding)) {
    report(Severity::Error, *exact,
           "does not give the size of the weight, which holds " +
               describeShape({form.outputs, form.inputs}));
    return false;
  }
  form.inputs = static_cast<int64_t>(sizes->back());
  return true;
}

void Binder::readScale() {
  const StoredTensor *scale = find(Role::WeightScale);
  if (!scale)
    return;
  Format &weight = form.recipe.weight;
  if (scheme.takesEitherScale)
    weight.scale = isWideFloat(scale->type) ? Element::F32 : Element::E8M0;
  int64_t groups = scale->shape.size() == 2 ? scale->shape.back() : 0;
  if (scheme.infersGroups && groups != 0 && form.inputs % (2 * groups) == 0)
    weight.blockColumns = std::min(form.inputs / groups, Format::kMaxBlock);
}

void Binder::readFactors() {
  const StoredTensor *left = find(Role::Left);
  const StoredTensor *right = find(Role::Right);
  auto getSide = [](const StoredTensor *factor) {
    return factor && !factor->shape.empty() ? factor->shape.front() : 1;
  };
  form.factors = {getSide(left), getSide(right)};
  auto [rows, columns] = form.factors;
  if (left && right &&
      (std::max(rows, columns) > kMaxKroneckerFactor ||
       rows * columns != form.inputs))
    report(Severity::Error, *left,
           formatv("and its right factor have the sizes {0} and {1}, but their "
                   "product must be K = {2} and neither may pass {3}",
                   rows, columns, form.inputs, kMaxKroneckerFactor));
}

void Binder::bind(const Slot &slot) {
  const StoredTensor *tensor = find(slot);
  if (!tensor) {
    if (slot.presence == Presence::Required)
      reportMissing(slot.suffixes.front());
    return;
  }
  seen.push_back(tensor);
  Finding finding;
  if (tensor->type)
    finding = inspectValues(form, slot, *tensor, index);
  if (finding.isNeutral && slot.presence >= Presence::Neutral)
    return;
  if (slot.presence == Presence::Unused)
    return report(Severity::Warning, *tensor,
                  "is not zero, but the vendor's kernels ignore it, and so "
                  "does its function");
  if (!fits(slot, *tensor, form.getStoredShape(slot)))
    return;
  if (finding.severity)
    report(*finding.severity, *tensor, finding.message);

  if (slot.presence == Presence::Neutral && slot.role != Role::GroupIndex) {
    Format &format = slot.role == Role::WeightZeroPoint ? form.recipe.weight
                                                        : *form.recipe.inputs;
    format.zeroPoint = format.info().isInteger();
    if (!format.zeroPoint)
      return report(Severity::Error, *tensor,
                    "is not zero, but only integers have zero points");
    report(Severity::Warning, *tensor,
           "holds zero points that a symmetric format has no use for; they are "
           "applied, but the config may name the wrong format");
  }
  form.arguments.push_back({slot, tensor->name.drop_front(layer.size()).str(),
                            *tensor->type, tensor->shape});
  binding.tensors.push_back(tensor);
}

/// The exporter ties a rotation's tensors of one size, and saves the first.
void Binder::bind(const Argument &planned) {
  const StoredTensor *tensor = index.lookup(layer + planned.suffix);
  if (!tensor)
    tensor = index.findTied(planned.suffix, planned.shape);
  if (!tensor && planned.rotation->isHadamard) {
    Rotation other = *planned.rotation;
    other.isOnOutput = !other.isOnOutput;
    for (const Argument &twin : planRotation(form, other))
      if (twin.slot.role == planned.slot.role)
        tensor = index.findTied(twin.suffix, planned.shape);
  }
  if (!tensor)
    return reportMissing(planned.suffix);
  if (!fits(planned.slot, *tensor, planned.shape))
    return;
  if (Finding finding = inspectValues(form, planned.slot, *tensor, index);
      finding.severity)
    report(*finding.severity, *tensor, finding.message);
  Argument &argument = form.arguments.emplace_back(planned);
  argument.type = *tensor->type;
  argument.shape = tensor->shape;
  binding.tensors.push_back(tensor);
}

void Binder::reportStrays() {
  for (const StoredTensor &tensor : index.getWithPrefix(layer + ".")) {
    StringRef suffix = tensor.name.drop_front(layer.size());
    auto isOfRotation = [&](const Rotation *rotation) {
      return suffix.drop_front().starts_with(rotation->name + "_");
    };
    // Routers and their like keep other parameters beside a float weight.
    bool isSuspect = form.isQuantized() || suffix.ends_with("_scale") ||
                     suffix.contains("rotation") || suffix.count('.') > 1;
    if (isSuspect && !is_contained(seen, &tensor) &&
        !is_contained(kBystanders, suffix) &&
        !is_contained(scheme.bystanders, suffix) &&
        none_of(form.rotations, isOfRotation))
      report(Severity::Warning, tensor,
             "is no part of " + Verdict(form).describe() +
                 ", and is not applied");
  }
}

Binding Binder::run() {
  if (!readSizes())
    return std::move(binding);
  readScale();
  if (scheme.find(Role::Left))
    readFactors();
  for (const Slot &slot : scheme.slots)
    bind(slot);
  for (const Rotation *rotation : form.rotations)
    for (const Argument &planned : planRotation(form, *rotation))
      bind(planned);
  checkRotations(form, layer, binding.problems);
  reportStrays();
  if (!scheme.caveat.empty())
    binding.problems.add(Severity::Warning, " " + scheme.caveat, {layer});
  return std::move(binding);
}

Binding checkpoint::bindTensors(const Request &request, TensorIndex &index) {
  Binding binding = Binder(request, *request.scheme, index).run();
  const Scheme *other = request.scheme->alternative;
  if (!other || binding.problems.get().empty())
    return binding;
  // A stray tensor may be the very one that the alternative has a use for.
  Binding second = Binder(request, *other, index).run();
  bool isBetter = second.problems.countErrors() == 0 &&
                  (binding.problems.countErrors() != 0 ||
                   second.tensors.size() > binding.tensors.size());
  return std::move(isBetter ? second : binding);
}
