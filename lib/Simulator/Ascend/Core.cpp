//===- Core.cpp - Decodes a function and runs it --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Core.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace llvm;
using namespace quantir::sim::ascend;
using mlir::Operation;

static constexpr std::array<StringRef, 4> kMemoryNames = {"global memory", "L1",
                                                          "L0C", "UB"};

static std::string describe(Operation *op) {
  auto place = op->getLoc()->findInstanceOf<mlir::FileLineColLoc>();
  return formatv("line {0}: '{1}'", place ? place.getLine() : 0, op->getName());
}

StringRef quantir::sim::ascend::getCaseOf(mlir::Attribute attribute) {
  StringRef text;
  if (auto string = dyn_cast_if_present<mlir::StringAttr>(attribute))
    text = string;
  else if (auto opaque = dyn_cast_if_present<mlir::OpaqueAttr>(attribute))
    text = opaque.getAttrData();
  return text.split('<').second.split('>').first;
}

std::optional<Memory> quantir::sim::ascend::getMemoryOf(mlir::Type type) {
  auto memref = dyn_cast<mlir::MemRefType>(type);
  if (!memref || !isa_and_present<mlir::IntegerAttr>(memref.getMemorySpace()))
    return std::nullopt;
  unsigned space = memref.getMemorySpaceAsInt() - 1;
  return space < kMemoryNames.size() ? std::optional(Memory(space))
                                     : std::nullopt;
}

//===----------------------------------------------------------------------===//
// Decoding
//===----------------------------------------------------------------------===//

/// These change no result. Most are notes from one vendor's pass to another.
static constexpr StringRef kInertAttributes =
    "operandSegmentSizes overflowFlags fastmath inserted-load inserted-store "
    "fixpipe_for_result_already_inserted "
    "fixpipe_for_mmad_result_already_inserted "
    "limit_sub_block_id0 normalized_in_L0C hivm.remain_in_l0c "
    "hivm.unlikely_condition";

static bool hasWord(StringRef words, StringRef word) {
  return is_contained(split(words, ' '), word);
}

static const Model *findModel(StringRef name) {
  static const StringMap<const Model *> models = [] {
    StringMap<const Model *> all;
    for (ArrayRef<Model> table :
         {getScalarModels(), getMemoryModels(), getVectorModels(),
          getCubeModels(), getBlockModels()})
      for (const Model &model : table)
        for (StringRef name : split(model.names, ' '))
          all[name] = &model;
    return all;
  }();
  return models.lookup(name);
}

namespace {
class Decoder {
public:
  Decoder(const Chip &chip, Operation *function)
      : unit(StringSwitch<Unit>(
                 getCaseOf(function->getAttr("hivm.func_core_type")))
                 .Case("AIC", Unit::Cube)
                 .Case("AIV", Unit::Vector)
                 .Default(Unit::Any)),
        chip(chip) {}

  Body decode(mlir::Region &region);

  DenseMap<mlir::Value, Slot> slots;
  std::string error;
  Unit unit;

private:
  Step decode(Operation *op);
  void decodeOperands(Step &step);
  Slot define(mlir::Value value, Operation *op);
  void fail(Operation *op, const Twine &message) {
    if (error.empty())
      error = (describe(op) + " " + message).str();
  }

  const Chip &chip;
};
} // namespace

Slot Decoder::define(mlir::Value value, Operation *op) {
  mlir::Type type = value.getType();
  const Element *element = Element::get(mlir::getElementTypeOrSelf(type));
  auto memref = dyn_cast<mlir::MemRefType>(type);
  if (!element ||
      (isa<mlir::ShapedType>(type) &&
       !isa<mlir::MemRefType, mlir::RankedTensorType>(type)) ||
      (memref && memref.getMemorySpace() && !getMemoryOf(type)))
    fail(op, formatv("has no model for the type {0}", type));
  else if (element->name.starts_with("f8") && !chip.isRegisterBased)
    fail(op, "uses " + element->name + ", which " + chip.name + " lacks");
  return slots.try_emplace(value, slots.size()).first->second;
}

void Decoder::decodeOperands(Step &step) {
  Operation *op = step.op;
  SmallVector<StringRef> specs;
  SplitString(step.model->operands, specs);
  auto segments = dyn_cast_if_present<mlir::DenseI32ArrayAttr>(
      step.attributes.get("operandSegmentSizes"));
  auto isVariable = [](StringRef spec) { return spec != spec.rtrim("?*"); };
  // Without segments, the first variable group takes the spare operands.
  int64_t spare = int64_t(op->getNumOperands()) -
                  (std::ssize(specs) - count_if(specs, isVariable));

  mlir::OperandRange rest = op->getOperands();
  for (auto [position, spec] : enumerate(specs)) {
    auto [name, kind] = spec.rtrim("?*").split(':');
    int64_t count = isVariable(spec) ? std::exchange(spare, 0) : 1;
    if (segments)
      count = int64_t(position) < segments.size() ? segments[position] : 0;
    if (count < !isVariable(spec) || count > std::ssize(rest) ||
        (count > 1 && !spec.ends_with("*")))
      return fail(op, "has a wrong number of operands for '" + name + "'");

    Group &group = step.groups.emplace_back(Group{name, kind, {}, {}});
    group.memory = StringSwitch<std::optional<Memory>>(kind)
                       .Case("gm", Memory::GM)
                       .Case("l1", Memory::L1)
                       .Case("l0c", Memory::L0C)
                       .Cases({"ub", "lanes"}, Memory::UB)
                       .Default(std::nullopt);
    for (mlir::Value operand : rest.take_front(count)) {
      if (kind != "any" && kind != "lanes" &&
          isa<mlir::ShapedType>(operand.getType()) == kind.empty())
        fail(op, formatv("has no model for a '{0}' of type {1}", name,
                         operand.getType()));
      group.slots.push_back(slots.lookup(operand));
    }
    if (name == "dst") {
      mlir::Type type = rest.front().getType();
      bool isTensor = isa<mlir::TensorType>(type);
      if (op->getResultTypes() != ArrayRef(&type, isTensor))
        fail(op, "must return a tensor 'dst', and nothing else");
    }
    rest = rest.drop_front(count);
  }
  if (!rest.empty())
    fail(op, "has operands that have no model");
}

Step Decoder::decode(Operation *op) {
  Step step{};
  step.op = op;
  step.model = findModel(op->getName().getStringRef());
  if (!step.model) {
    fail(op, "has no model");
    return step;
  }
  if (unit != Unit::Any && !is_contained({Unit::Any, unit}, step.model->unit))
    fail(op, Twine("cannot run on a ") +
                 (unit == Unit::Cube ? "cube" : "vector") + " core");

  step.attributes.append(op->getRawDictionaryAttrs().getValue());
  if (auto properties = dyn_cast_if_present<mlir::DictionaryAttr>(
          op->getPropertiesAsAttribute()))
    step.attributes.append(properties.getValue());
  for (mlir::NamedAttribute attribute : step.attributes)
    if (StringRef name = attribute.getName();
        !hasWord(step.model->attributes, name) &&
        !hasWord(kInertAttributes, name))
      fail(op, "has no model for the attribute '" + name + "'");

  decodeOperands(step);
  for (mlir::Region &region : op->getRegions())
    step.bodies.push_back(decode(region));
  for (mlir::Value result : op->getResults())
    step.results.push_back(define(result, op));
  if (!step.results.empty())
    step.element = Element::get(mlir::getElementTypeOrSelf(op->getResult(0)));
  return step;
}

Body Decoder::decode(mlir::Region &region) {
  Body body;
  if (region.empty())
    return body;
  mlir::Block &block = region.front();
  if (!region.hasOneBlock() || block.empty() ||
      !hasWord("func.return scf.yield",
               block.back().getName().getStringRef())) {
    fail(region.getParentOp(), "has no model for its control flow");
    return body;
  }
  for (mlir::Value argument : block.getArguments())
    body.arguments.push_back(define(argument, region.getParentOp()));
  for (Operation &op : block.without_terminator())
    body.steps.push_back(decode(&op));
  for (mlir::Value operand : block.back().getOperands())
    body.yielded.push_back(slots.lookup(operand));

  // Going backwards, the first use of a value is its last.
  DenseSet<mlir::Value> seen;
  auto note = [&](mlir::ValueRange values, SmallVector<Slot> &dying) {
    for (mlir::Value value : values)
      if (value.getParentBlock() == &block && seen.insert(value).second)
        dying.push_back(slots.lookup(value));
  };
  note(block.back().getOperands(), body.dying);
  for (Step &step : reverse(body.steps)) {
    note(step.op->getResults(), step.dying);
    for (mlir::Region &inner : step.op->getRegions())
      inner.walk([&](Operation *op) { note(op->getOperands(), step.dying); });
    note(step.op->getOperands(), step.dyingEarly);
  }
  return body;
}

Expected<Kernel> Kernel::decode(Operation *function, const Chip &chip) {
  Decoder decoder(chip, function);
  Body body = decoder.decode(function->getRegion(0));
  if (!decoder.error.empty())
    return createStringError(decoder.error);
  return Kernel{function, std::move(body), decoder.slots.size(), decoder.unit};
}

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

SmallVector<quantir::sim::ascend::Value>
Core::run(const Body &body, SmallVector<Value> arguments) {
  for (auto [slot, argument] : zip_equal(body.arguments, arguments))
    values[slot] = std::move(argument);
  for (const Step &step : body.steps) {
    Call(*this, step).run();
    if (!fault.empty())
      return {};
  }
  SmallVector<Value> yielded;
  for (Slot slot : body.yielded)
    yielded.push_back(values[slot]);
  for (Slot slot : body.dying)
    values[slot].buffer.reset();
  return yielded;
}

void Call::checkData(const Group &group, const View &view) {
  std::optional<Memory> home = view.buffer->home;
  bool isGlobal = group.memory == Memory::GM;
  if (isGlobal != view.buffer->isGlobal() ||
      (home && group.memory && home != group.memory))
    return fail(formatv("needs '{0}' in {1}, but it is in {2}", group.name,
                        group.memory ? kMemoryNames[size_t(*group.memory)]
                                     : "a local buffer",
                        home ? kMemoryNames[size_t(*home)] : "a local buffer"));
  std::string flaw = view.findFlaw();
  if (flaw.empty() && isGlobal)
    flaw = view.element->bits == 1
               ? "is a mask, which has no model there"
               : view.record(core.block, group.name == "dst");
  if (!flaw.empty())
    return fail("has a '" + group.name + "' that " + flaw);
  if (group.memory)
    place(*view.buffer, *group.memory);
}

void Call::run() {
  std::optional<Memory> resultMemory;
  for (const Group &group : step.groups) {
    if (!group.memory && group.kind != "local")
      continue;
    for (Slot slot : group.slots) {
      const View &view = core.values[slot];
      bool isDst = group.name == "dst";
      if (isDst && !step.results.empty()) {
        require(group.memory != Memory::GM, "needs a memref for 'dst'");
        dst = allocate(*view.element, view.sizes);
        resultMemory = group.memory;
      } else if (view.buffer) {
        checkData(group, view);
        if (isDst)
          dst = view;
      }
    }
  }
  if (failed())
    return;
  step.model->run(*this);
  if (dst.buffer && !step.results.empty())
    setResult(dst);
  // A result may take the place of an operand that dies here.
  release(step.dyingEarly);
  release(step.dying);
  if (resultMemory)
    place(*dst.buffer, *resultMemory);
}

void Call::release(ArrayRef<Slot> slots) {
  for (Slot slot : slots)
    core.values[slot].buffer.reset();
}

void Call::place(Buffer &buffer, Memory memory) {
  auto held = [&](Memory in) -> int64_t & { return buffer.held[size_t(in)]; };
  // An empty `storage` is that of a whole memory, or of global memory.
  if (held(memory) || buffer.storage.empty())
    return;
  if (buffer.loaded.empty() && held(Memory::UB) && memory == Memory::L1)
    core.counts.bytesToCube += buffer.size;
  if (held(Memory::L0C) && memory == Memory::UB)
    core.counts.bytesFromCube += buffer.size;

  // The alignments of NPUTargetSpec.td.
  held(memory) =
      alignTo(buffer.size, memory == Memory::L0C ? 512 : 32) * buffer.copies;
  buffer.total = &core.used;
  int64_t used = core.used[size_t(memory)] += held(memory);
  int64_t capacity = core.chip.capacities[size_t(memory)];
  require(used <= capacity,
          "overflows {0}: the live tiles take {1} bytes, but {2} has {3}",
          kMemoryNames[size_t(memory)], used, core.chip.name, capacity);
}

View Call::allocate(const Element &element, ArrayRef<int64_t> sizes) {
  View view = View::dense(nullptr, element, sizes);
  int64_t bytes = element.getBytes(view.getCount());
  if (bytes > *max_element(core.chip.capacities)) {
    fail(formatv("makes a tile of {0}x{1}, which fits no buffer",
                 toString(sizes), element.name));
    bytes = 0;
  }
  view.buffer = std::make_shared<Buffer>(bytes);
  return view;
}

const Group &Call::getGroup(StringRef name) const {
  const Group *found =
      find_if(step.groups, [&](const Group &one) { return one.name == name; });
  assert(found != step.groups.end() && "the model's row lacks this group");
  return *found;
}

SmallVector<quantir::sim::ascend::Value> Call::getAll(StringRef group) const {
  return map_to_vector(getGroup(group).slots,
                       [&](Slot slot) { return core.values[slot]; });
}

int64_t Call::getInteger(StringRef attribute, int64_t absent) {
  mlir::Attribute given = step.attributes.get(attribute);
  auto integer = dyn_cast_if_present<mlir::IntegerAttr>(given);
  if (integer && integer.getValue().getBitWidth() <= 64)
    return integer.getValue().getZExtValue();
  require(!given, "needs an integer for '{0}'", attribute);
  return absent;
}

ArrayRef<int64_t> Call::getIntegers(StringRef attribute) {
  mlir::Attribute given = step.attributes.get(attribute);
  if (auto integers = dyn_cast_if_present<mlir::DenseI64ArrayAttr>(given))
    return integers;
  require(!given, "needs an array of i64 for '{0}'", attribute);
  return {};
}

unsigned Call::getCase(StringRef attribute, ArrayRef<StringRef> cases) {
  mlir::Attribute given = step.attributes.get(attribute);
  if (!given)
    return 0;
  const StringRef *found = find(cases, getCaseOf(given));
  return require(found != cases.end(), "has no model for {0} = {1}", attribute,
                 given)
             ? found - cases.begin()
             : 0;
}

void Call::setResult(int64_t lane) {
  if (!require(step.results.size() == 1 &&
                   !isa<mlir::ShapedType>(step.op->getResult(0).getType()),
               "must return one scalar"))
    return;
  Value &result = core.values[step.results[0]];
  result.element = step.element;
  result.lane = step.element->wrap(lane);
}

void Call::setResult(View view) {
  auto type = step.results.size() == 1
                  ? dyn_cast<mlir::ShapedType>(step.op->getResult(0).getType())
                  : nullptr;
  if (!type || step.element != view.element ||
      mlir::failed(mlir::verifyCompatibleShape(type.getShape(), view.sizes)))
    return fail(formatv("gives {0}x{1}, which is not the type of its result",
                        toString(view.sizes), view.element->name));
  core.values[step.results[0]] = {std::move(view)};
}

void Call::fail(const Twine &message) {
  if (!failed())
    core.fault = (describe(step.op) + " " + message).str();
}

bool Call::expect(StringRef what, const View &view, ArrayRef<int64_t> sizes,
                  const Element *element) {
  if (view.element != element || ArrayRef(view.sizes) != sizes)
    fail(formatv("needs {0}x{1} for '{2}', but has {3}x{4}", toString(sizes),
                 element->name, what, toString(view.sizes),
                 view.element->name));
  return !failed();
}
