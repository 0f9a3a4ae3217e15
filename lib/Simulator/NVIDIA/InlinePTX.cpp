//===- InlinePTX.cpp - Expands inline PTX into LLVM IR --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The grammar is closed, and text outside it is an error:
//
//   statement := ['@' ['!'] register] opcode [operand {',' operand}] ';'
//   operand   := scalar | '{' scalar {',' scalar} '}'
//              | '[' register ['+' integer] ']'
//   scalar    := register | integer
//   register  := '$' number

#include "NVIDIA.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Regex.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;
using namespace quantir::sim;

namespace {

struct Scalar {
  bool isRegister = false;
  /// The register's number, or the integer.
  int64_t value = 0;
};

struct Operand {
  SmallVector<Scalar, 4> scalars;
  /// Set for an address.
  std::optional<int64_t> offset;

  bool isDestination() const {
    return !offset && all_of(scalars, [](Scalar s) { return s.isRegister; });
  }
};

struct Statement {
  std::optional<Scalar> guard;
  bool isNegated = false;
  StringRef opcode;
  SmallVector<Operand, 4> operands;
};

/// Each function returns whether it recognized the text.
class Parser {
public:
  Parser(StringRef text, size_t registers) : text(text), registers(registers) {}

  bool parse(Statement &statement) {
    if (accept("@")) {
      statement.isNegated = accept("!");
      if (!parse(statement.guard.emplace()))
        return false;
    }
    statement.opcode = text.ltrim().take_while(
        [](char c) { return isAlnum(c) || StringRef("._:").contains(c); });
    if (statement.opcode.empty() || !accept(statement.opcode))
      return false;
    return (text.trim().empty() || parseList(statement.operands)) &&
           text.trim().empty();
  }

private:
  bool accept(StringRef token) {
    text = text.ltrim();
    return text.consume_front(token);
  }

  template <typename List>
  bool parseList(List &list) {
    do {
      if (!parse(list.emplace_back()))
        return false;
    } while (accept(","));
    return true;
  }

  bool parse(Scalar &scalar) {
    scalar.isRegister = accept("$");
    return !text.consumeInteger(0, scalar.value) &&
           (!scalar.isRegister || uint64_t(scalar.value) < registers);
  }

  bool parse(Operand &operand) {
    if (accept("{"))
      return parseList(operand.scalars) && accept("}");
    if (!accept("["))
      return parse(operand.scalars.emplace_back());
    Scalar offset;
    if (!parse(operand.scalars.emplace_back()) ||
        (accept("+") && (!parse(offset) || offset.isRegister)))
      return false;
    operand.offset = offset.value;
    return accept("]");
  }

  StringRef text;
  size_t registers;
};

class Expander {
public:
  explicit Expander(CallInst &call) : call(call), builder(&call) {}

  Error run();

private:
  bool bindRegisters();
  Value *convert(Value *value, Type *type);
  Value *read(Scalar scalar, Type *type = nullptr);
  void write(Scalar scalar, Value *value);
  Value *readAddress(const Operand &operand);

  bool emitGuarded(const Statement &statement);
  bool emit(const Statement &statement);
  bool emitMove(const Statement &statement);
  bool emitAccess(const Statement &statement, ArrayRef<StringRef> parts);
  bool emitCall(const Statement &statement);

  CallInst &call;
  IRBuilder<> builder;
  /// The value of each `$n`. The outputs come first.
  SmallVector<Value *> registers;
  size_t outputs = 0;
};

} // namespace

bool Expander::bindRegisters() {
  auto *fields = dyn_cast<StructType>(call.getType());
  unsigned input = 0;
  for (const InlineAsm::ConstraintInfo &constraint :
       cast<InlineAsm>(call.getCalledOperand())->ParseConstraints()) {
    if (constraint.Type == InlineAsm::isClobber)
      continue;
    if (constraint.isIndirect || constraint.Codes.size() != 1)
      return false;
    bool isOutput = constraint.Type == InlineAsm::isOutput;
    Type *type = !isOutput ? call.getArgOperand(input)->getType()
                 : fields  ? fields->getElementType(outputs)
                           : call.getType();
    if (!type->isPointerTy() && type->getPrimitiveSizeInBits() == 0)
      return false;
    if (isOutput) {
      registers.push_back(convert(builder.getInt64(~0ULL), type));
      ++outputs;
      continue;
    }
    registers.push_back(call.getArgOperand(input++));
    if (unsigned tied = 0; to_integer(constraint.Codes[0], tied))
      write({true, tied}, registers.back());
  }
  return true;
}

/// Registers are untyped: this keeps the low bits.
Value *Expander::convert(Value *value, Type *type) {
  auto getBitsType = [&](Type *of) {
    return builder.getIntNTy(call.getDataLayout().getTypeSizeInBits(of));
  };
  if (value->getType() == type)
    return value;
  value = builder.CreateBitOrPointerCast(value, getBitsType(value->getType()));
  value = builder.CreateZExtOrTrunc(value, getBitsType(type));
  return builder.CreateBitOrPointerCast(value, type);
}

Value *Expander::read(Scalar scalar, Type *type) {
  if (!scalar.isRegister)
    return convert(builder.getInt64(scalar.value),
                   type ? type : builder.getInt32Ty());
  Value *value = registers[scalar.value];
  return type ? convert(value, type) : value;
}

void Expander::write(Scalar scalar, Value *value) {
  registers[scalar.value] = convert(value, registers[scalar.value]->getType());
}

Value *Expander::readAddress(const Operand &operand) {
  return builder.CreateAdd(read(operand.scalars[0], builder.getInt64Ty()),
                           builder.getInt64(operand.offset.value_or(0)));
}

bool Expander::emitMove(const Statement &statement) {
  ArrayRef<Operand> operands = statement.operands;
  if (operands.size() != 2 || !operands[0].isDestination() ||
      operands[1].offset || operands[0].scalars.size() != 1 ||
      operands[1].scalars.size() != 1)
    return false;
  write(operands[0].scalars[0],
        read(operands[1].scalars[0], builder.getInt64Ty()));
  return true;
}

/// `parts` are the groups of `kAccess`.
bool Expander::emitAccess(const Statement &statement,
                          ArrayRef<StringRef> parts) {
  if (statement.operands.size() != 2)
    return false;
  bool isLoad = parts[1] == "ld";
  const Operand &data = statement.operands[isLoad ? 0 : 1];
  const Operand &address = statement.operands[isLoad ? 1 : 0];
  unsigned count = 1, bits = 0;
  to_integer(parts[5], count);
  to_integer(parts[6], bits);
  if (!address.offset || data.offset || data.scalars.size() != count ||
      (isLoad && !data.isDestination()))
    return false;

  Space space = parts[2] == "global" ? Space::Global : Space::Shared;
  Value *pointer = builder.CreateIntToPtr(readAddress(address),
                                          builder.getPtrTy(unsigned(space)));
  Type *element = builder.getIntNTy(bits);
  Type *type = FixedVectorType::get(element, count);
  Align alignment(count * bits / 8);
  if (isLoad) {
    Value *vector = builder.CreateAlignedLoad(type, pointer, alignment);
    for (auto [index, scalar] : enumerate(data.scalars))
      write(scalar, builder.CreateExtractElement(vector, index));
    return true;
  }
  Value *vector = PoisonValue::get(type);
  for (auto [index, scalar] : enumerate(data.scalars))
    vector = builder.CreateInsertElement(vector, read(scalar, element), index);
  builder.CreateAlignedStore(vector, pointer, alignment);
  return true;
}

bool Expander::emitCall(const Statement &statement) {
  ArrayRef<Operand> sources = statement.operands;
  ArrayRef<Scalar> destinations;
  if (!sources.empty() && sources[0].isDestination() &&
      size_t(sources[0].scalars[0].value) < outputs)
    destinations = sources.consume_front().scalars;

  SmallVector<Value *> arguments;
  for (const Operand &source : sources)
    for (Scalar scalar : source.scalars)
      arguments.push_back(source.offset ? readAddress(source) : read(scalar));
  auto getType = [](Value *value) { return value->getType(); };
  SmallVector<Type *> results;
  for (Scalar scalar : destinations)
    results.push_back(read(scalar)->getType());
  auto *type = FunctionType::get(StructType::get(call.getContext(), results),
                                 to_vector(map_range(arguments, getType)),
                                 /*isVarArg=*/false);
  // Uses of one opcode may differ in type, so only the callee's name counts.
  Value *result =
      builder.CreateCall(call.getModule()->getOrInsertFunction(
                             ("ptx." + statement.opcode).str(), type),
                         arguments);
  for (auto [index, scalar] : enumerate(destinations))
    write(scalar, builder.CreateExtractValue(result, index));
  return true;
}

bool Expander::emit(const Statement &statement) {
  static const Regex kMove("^mov\\.[bu](16|32|64)$");
  static const Regex kAccess(
      "^(ld|st)\\.(global|shared|shared::cta)(\\.c[ags]|\\.nc|\\.L1::[a-z_]+)*"
      "(\\.v([24]))?\\.[buf](8|16|32|64)$");
  if (kMove.match(statement.opcode))
    return emitMove(statement);
  if (SmallVector<StringRef> parts; kAccess.match(statement.opcode, &parts))
    return emitAccess(statement, parts);
  return emitCall(statement);
}

bool Expander::emitGuarded(const Statement &statement) {
  if (!statement.guard)
    return emit(statement);
  Value *guard = read(*statement.guard, builder.getInt1Ty());
  if (statement.isNegated)
    guard = builder.CreateNot(guard);
  BasicBlock *head = call.getParent();
  builder.SetInsertPoint(SplitBlockAndInsertIfThen(guard, &call, false));
  BasicBlock *body = builder.GetInsertBlock();
  SmallVector<Value *> before = registers;
  if (!emit(statement))
    return false;
  builder.SetInsertPoint(&call);
  for (auto [skipped, executed] : zip(before, registers)) {
    if (skipped == executed)
      continue;
    PHINode *merged = builder.CreatePHI(skipped->getType(), 2);
    merged->addIncoming(skipped, head);
    merged->addIncoming(executed, body);
    executed = merged;
  }
  return true;
}

Error Expander::run() {
  StringRef text = cast<InlineAsm>(call.getCalledOperand())->getAsmString();
  if (!bindRegisters())
    return createStringError("no model for the operands of the inline PTX '" +
                             text + "'");
  for (StringRef line : split(text, ';')) {
    Statement statement;
    if (!line.trim().empty() &&
        !(Parser(line, registers.size()).parse(statement) &&
          emitGuarded(statement)))
      return createStringError("no model for the inline PTX '" + line.trim() +
                               "'");
  }
  if (call.getType()->isStructTy()) {
    Value *result = PoisonValue::get(call.getType());
    for (unsigned index = 0; index < outputs; ++index)
      result = builder.CreateInsertValue(result, registers[index], index);
    call.replaceAllUsesWith(result);
  } else if (outputs) {
    call.replaceAllUsesWith(registers[0]);
  }
  call.eraseFromParent();
  return Error::success();
}

Error nvidia::expandInlinePTX(CallInst &call) { return Expander(call).run(); }
