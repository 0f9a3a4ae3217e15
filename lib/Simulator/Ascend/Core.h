//===- Core.h - What a model of an op may use -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Models cite files of AscendNPU-IR 1.2.0 by their names. The device library is
// under bishengir/lib/Template, and its RegBase folder is that of ascend950.

#ifndef QUANTIR_LIB_SIMULATOR_ASCEND_CORE_H
#define QUANTIR_LIB_SIMULATOR_ASCEND_CORE_H

#include "Tiles.h"
#include "mlir/IR/Operation.h"
#include "llvm/Support/FormatVariadic.h"

namespace quantir::sim::ascend {

struct Chip {
  StringRef name;
  /// The vendor's word for ascend950's generation, which brings FP8.
  bool isRegisterBased;
  Sizes capacities;
};

enum class Unit : uint8_t { Any, Cube, Vector };

class Call;

struct Model {
  /// One name, or several with spaces between them.
  StringRef names;
  void (*run)(Call &);
  /// The groups of operands in order, each `NAME[:KIND][?|*]`. The kinds:
  ///   none         a scalar
  ///   gm l1 l0c ub data in that memory, and `local` in any but the first
  ///   lanes        a scalar, or data in UB
  ///   view         a memref or tensor whose data is not accessed
  ///   any          any value
  /// The group `dst` gets the result, which is a new tensor if it is a tensor.
  StringRef operands = "";
  /// Any others are an error.
  StringRef attributes = "";
  Unit unit = Unit::Any;
};

ArrayRef<Model> getScalarModels();
ArrayRef<Model> getMemoryModels();
ArrayRef<Model> getVectorModels();
ArrayRef<Model> getCubeModels();
ArrayRef<Model> getBlockModels();

/// A scalar has an element and a lane, but no buffer.
struct Value : View {
  int64_t lane = 0;
};

/// An index into a core's values.
using Slot = unsigned;

struct Group {
  StringRef name;
  StringRef kind;
  std::optional<Memory> memory;
  SmallVector<Slot, 2> slots;
};

struct Step;

/// A region of one block.
struct Body {
  SmallVector<Slot> arguments;
  std::vector<Step> steps;
  SmallVector<Slot> yielded;
  /// The yielded values that are its own.
  SmallVector<Slot> dying;
};

/// An op, decoded.
struct Step {
  mlir::Operation *op;
  const Model *model;
  SmallVector<Group, 0> groups;
  mlir::NamedAttrList attributes;
  SmallVector<Slot, 1> results;
  /// That of its first result.
  const Element *element = nullptr;
  std::vector<Body> bodies;
  /// The values that nothing uses once its regions start, and once it ends.
  SmallVector<Slot> dyingEarly, dying;
};

struct Kernel {
  /// Fails on an op, an attribute or a type that has no model on `chip`.
  static llvm::Expected<Kernel> decode(mlir::Operation *function,
                                       const Chip &chip);

  mlir::Operation *function = nullptr;
  Body body;
  unsigned slots = 0;
  Unit unit = Unit::Any;
};

class Block;

/// Runs a function. One that has both cube and vector ops, which the vendor's
/// passes would split, runs in program order.
class Core {
public:
  Core(const Chip &chip, const Kernel &kernel, Block &owner, int64_t block,
       Counts &counts)
      : chip(chip), kernel(kernel), owner(owner), block(block), counts(counts),
        values(kernel.slots) {}

  /// Gives what `body` yields, or nothing after a fault.
  SmallVector<Value> run(const Body &body, SmallVector<Value> arguments);

  const Chip &chip;
  const Kernel &kernel;
  Block &owner;
  int64_t block;
  int64_t subBlock = 0;
  Counts &counts;
  std::string fault;
  /// By the live buffers, which it must outlive.
  Sizes used = {};
  /// Whole memories, for a module whose buffers already have addresses.
  std::array<std::shared_ptr<Buffer>, 4> memories;
  std::vector<Value> values;
};

/// Runs a block, and gives its first fault or nothing. `parts` is one function,
/// or the cube's and the vector unit's halves of one.
std::string runBlock(const Chip &chip, ArrayRef<Kernel> parts, int64_t index,
                     ArrayRef<Value> arguments, Counts &counts, uint64_t seed);

/// One execution of an op. Its data operands are known to be in bounds.
class Call {
public:
  Call(Core &core, const Step &step) : core(core), step(step) {}
  void run();

  size_t count(StringRef group) const { return getGroup(group).slots.size(); }
  const Value &get(StringRef group, size_t index = 0) const {
    return core.values[getGroup(group).slots[index]];
  }
  SmallVector<Value> getAll(StringRef group) const;
  /// The lane of an optional scalar.
  int64_t getOr(StringRef group, int64_t absent) const {
    return count(group) ? get(group).lane : absent;
  }

  bool has(StringRef attribute) const {
    return bool(step.attributes.get(attribute));
  }
  /// An integer or a Boolean.
  int64_t getInteger(StringRef attribute, int64_t absent);
  ArrayRef<int64_t> getIntegers(StringRef attribute);
  /// The position of an enum's case in `cases`, of which the first is the
  /// default. Any other case is a fault.
  unsigned getCase(StringRef attribute, ArrayRef<StringRef> cases);

  void setResult(int64_t lane);
  void setResult(View view);
  /// A poisoned buffer. It is empty after a fault.
  View allocate(const Element &element, ArrayRef<int64_t> sizes);
  /// Counts a buffer against a memory for the rest of its life.
  void place(Buffer &buffer, Memory memory);
  void release(ArrayRef<Slot> slots);

  bool failed() const { return !core.fault.empty(); }
  /// Records the core's first fault.
  void fail(const Twine &message);
  template <typename... Ts>
  bool require(bool condition, const char *format, const Ts &...arguments) {
    if (!condition)
      fail(llvm::formatv(format, arguments...));
    return !failed();
  }
  /// Requires that shape and element type of the operand `what`.
  bool expect(StringRef what, const View &view, ArrayRef<int64_t> sizes,
              const Element *element);

  Core &core;
  const Step &step;
  /// Where the model writes.
  View dst;

private:
  const Group &getGroup(StringRef name) const;
  void checkData(const Group &group, const View &view);
};

/// Gives the CASE of `#DIALECT.NAME<CASE>`.
StringRef getCaseOf(mlir::Attribute attribute);
/// The address space of a memref type, if it has one.
std::optional<Memory> getMemoryOf(mlir::Type type);

} // namespace quantir::sim::ascend

#endif // QUANTIR_LIB_SIMULATOR_ASCEND_CORE_H
