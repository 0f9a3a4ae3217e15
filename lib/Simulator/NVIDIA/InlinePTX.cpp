//===- InlinePTX.cpp - Inline PTX as LLVM IR ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NVIDIA.h"
#include "PTXParser.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Regex.h"

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::ptx;

namespace {

/// Each `emit` returns whether it understood the statement.
class Expander {
public:
  explicit Expander(CallInst &call) : call(call), builder(&call) {}

  Error run();

private:
  bool bindRegisters();
  void addVariable(Type *type);
  Value *convert(Value *value, Type *type);
  Value *read(Scalar scalar, Type *type = nullptr);
  void write(Scalar scalar, Value *value);
  Value *readAddress(const Operand &operand);
  bool isDestination(const Operand &operand) const;
  BasicBlock *addBlock() {
    return BasicBlock::Create(call.getContext(), "", call.getFunction(),
                              call.getParent());
  }

  bool emitGuarded(const Statement &statement);
  bool emit(const Statement &statement);
  bool emitMove(ArrayRef<Operand> operands, ArrayRef<StringRef> parts);
  bool emitComparison(ArrayRef<Operand> operands, ArrayRef<StringRef> parts);
  bool emitAccess(ArrayRef<Operand> operands, ArrayRef<StringRef> parts);
  bool emitCall(ArrayRef<Operand> operands, StringRef opcode);

  /// An input is a value. An output or a declared register is a variable.
  struct Register {
    Value *value = nullptr;
    AllocaInst *variable = nullptr;
  };

  CallInst &call;
  IRBuilder<> builder;
  /// The outputs come first.
  SmallVector<Register> registers;
  unsigned outputs = 0;
  SmallVector<BasicBlock *> labels;
};

} // namespace

void Expander::addVariable(Type *type) {
  IRBuilder<> entry(&call.getFunction()->getEntryBlock().front());
  registers.push_back({.variable = entry.CreateAlloca(type)});
  write({Scalar::Register, int64_t(registers.size() - 1)},
        builder.getInt64(~0ULL));
}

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
      addVariable(type);
      ++outputs;
      continue;
    }
    Value *value = call.getArgOperand(input++);
    if (unsigned tied = 0; to_integer(constraint.Codes[0], tied)) {
      write({Scalar::Register, tied}, value);
      registers.push_back(Register(registers[tied]));
    } else {
      registers.push_back({value});
    }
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
  if (scalar.kind != Scalar::Register) {
    bool isWord = isInt<32>(scalar.value) || isUInt<32>(scalar.value);
    return convert(builder.getInt64(scalar.value),
                   type ? type : builder.getIntNTy(isWord ? 32 : 64));
  }
  auto [value, variable] = registers[scalar.value];
  if (variable)
    value = builder.CreateLoad(variable->getAllocatedType(), variable);
  return type ? convert(value, type) : value;
}

void Expander::write(Scalar scalar, Value *value) {
  if (scalar.kind == Scalar::Sink)
    return;
  AllocaInst *variable = registers[scalar.value].variable;
  builder.CreateStore(convert(value, variable->getAllocatedType()), variable);
}

Value *Expander::readAddress(const Operand &operand) {
  return builder.CreateAdd(read(operand.scalars[0], builder.getInt64Ty()),
                           builder.getInt64(operand.offset.value_or(0)));
}

bool Expander::isDestination(const Operand &operand) const {
  return !operand.offset && all_of(operand.scalars, [&](Scalar scalar) {
    return scalar.kind == Scalar::Sink || (scalar.kind == Scalar::Register &&
                                           registers[scalar.value].variable);
  });
}

/// Either side may be a vector of the pieces, the lowest first.
bool Expander::emitMove(ArrayRef<Operand> operands, ArrayRef<StringRef> parts) {
  unsigned bits = 0;
  to_integer(parts[1], bits);
  if (operands.size() != 2 || !isDestination(operands[0]) ||
      operands[1].offset || any_of(operands, [&](const Operand &operand) {
        return bits % (8 * operand.scalars.size());
      }))
    return false;
  Value *whole = nullptr;
  size_t piece = bits / operands[1].scalars.size();
  for (auto [index, scalar] : enumerate(operands[1].scalars)) {
    Value *part = builder.CreateZExt(read(scalar, builder.getIntNTy(piece)),
                                     builder.getIntNTy(bits));
    whole =
        index ? builder.CreateOr(whole, builder.CreateShl(part, index * piece))
              : part;
  }
  piece = bits / operands[0].scalars.size();
  for (auto [index, scalar] : enumerate(operands[0].scalars))
    write(scalar, builder.CreateTrunc(
                      index ? builder.CreateLShr(whole, index * piece) : whole,
                      builder.getIntNTy(piece)));
  return true;
}

bool Expander::emitComparison(ArrayRef<Operand> operands,
                              ArrayRef<StringRef> parts) {
  static const StringMap<CmpInst::Predicate> kPredicates = {
      {"eq", CmpInst::ICMP_EQ},  {"ne", CmpInst::ICMP_NE},
      {"lt", CmpInst::ICMP_ULT}, {"le", CmpInst::ICMP_ULE},
      {"gt", CmpInst::ICMP_UGT}, {"ge", CmpInst::ICMP_UGE}};
  if (operands.size() != 3 || !isDestination(operands[0]) ||
      any_of(operands, [](const Operand &operand) {
        return operand.offset || operand.scalars.size() != 1;
      }))
    return false;
  CmpInst::Predicate predicate = kPredicates.at(parts[1]);
  if (parts[2] == "s")
    predicate = ICmpInst::getSignedPredicate(predicate);
  unsigned bits = 0;
  to_integer(parts[3], bits);
  Value *left = read(operands[1].scalars[0], builder.getIntNTy(bits));
  Value *right = read(operands[2].scalars[0], builder.getIntNTy(bits));
  write(operands[0].scalars[0], builder.CreateICmp(predicate, left, right));
  return true;
}

bool Expander::emitAccess(ArrayRef<Operand> operands,
                          ArrayRef<StringRef> parts) {
  if (operands.size() != 2)
    return false;
  bool isLoad = parts[1] == "ld";
  const Operand &data = operands[isLoad ? 0 : 1];
  const Operand &address = operands[isLoad ? 1 : 0];
  unsigned count = 1, bits = 0;
  to_integer(parts[5], count);
  to_integer(parts[6], bits);
  if (!address.offset || address.scalars.size() != 1 || data.offset ||
      data.scalars.size() != count || (isLoad && !isDestination(data)))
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

bool Expander::emitCall(ArrayRef<Operand> operands, StringRef opcode) {
  ArrayRef<Scalar> destinations;
  if (!operands.empty() && isDestination(operands[0])) {
    destinations = operands[0].scalars;
    if (!opcode.starts_with("wgmma.mma_async"))
      operands = operands.drop_front();
    if (destinations.size() == 1 && destinations[0].kind == Scalar::Sink)
      destinations = {};
  }

  SmallVector<Value *> arguments;
  for (const Operand &source : operands)
    for (auto [index, scalar] : enumerate(source.scalars))
      arguments.push_back(source.offset && index == 0 ? readAddress(source)
                                                      : read(scalar));
  auto getType = [](Value *value) { return value->getType(); };
  SmallVector<Type *> results;
  for (Scalar scalar : destinations)
    results.push_back(
        scalar.kind == Scalar::Sink
            ? builder.getInt32Ty()
            : registers[scalar.value].variable->getAllocatedType());
  auto *type = FunctionType::get(StructType::get(call.getContext(), results),
                                 to_vector(map_range(arguments, getType)),
                                 /*isVarArg=*/false);
  // Uses of one opcode may differ in type, so only the callee's name counts.
  Value *result = builder.CreateCall(
      call.getModule()->getOrInsertFunction(("ptx." + opcode).str(), type),
      arguments);
  for (auto [index, scalar] : enumerate(destinations))
    write(scalar, builder.CreateExtractValue(result, index));
  return true;
}

bool Expander::emit(const Statement &statement) {
  static const Regex kMove("^mov\\.[bfsu](16|32|64)$");
  static const Regex kComparison(
      "^setp\\.(eq|ne|lt|le|gt|ge)\\.([bsu])(16|32|64)$");
  static const Regex kAccess(
      "^(ld|st)\\.(global|shared|shared::cta)(\\.c[ags]|\\.nc|\\.L1::[a-z_]+)*"
      "(\\.v([248]))?\\.[buf](8|16|32|64)$");
  ArrayRef<Operand> operands = statement.operands;
  if (!operands.empty() && operands[0].scalars[0].kind == Scalar::Label) {
    BasicBlock *label = labels[operands[0].scalars[0].value];
    builder.CreateBr(label);
    builder.SetInsertPoint(statement.opcode.empty() ? label : addBlock());
    return true;
  }
  SmallVector<StringRef> parts;
  if (kMove.match(statement.opcode, &parts))
    return emitMove(operands, parts);
  if (kComparison.match(statement.opcode, &parts))
    return emitComparison(operands, parts);
  if (kAccess.match(statement.opcode, &parts))
    return emitAccess(operands, parts);
  return emitCall(operands, statement.opcode);
}

bool Expander::emitGuarded(const Statement &statement) {
  if (!statement.guard)
    return emit(statement);
  BasicBlock *body = addBlock(), *next = addBlock();
  builder.CreateCondBr(read(*statement.guard, builder.getInt1Ty()),
                       statement.isNegated ? next : body,
                       statement.isNegated ? body : next);
  builder.SetInsertPoint(body);
  bool isUnderstood = emit(statement);
  builder.CreateBr(next);
  builder.SetInsertPoint(next);
  return isUnderstood;
}

Error Expander::run() {
  StringRef text = cast<InlineAsm>(call.getCalledOperand())->getAsmString();
  if (!bindRegisters())
    return createStringError("no model for the operands of the inline PTX '" +
                             text + "'");
  Expected<Program> program = parse(text, registers.size());
  if (!program)
    return program.takeError();
  for (unsigned bits : program->declaredBits)
    addVariable(builder.getIntNTy(bits));

  bool branches = program->labels ||
                  any_of(program->statements, [](const Statement &statement) {
                    return statement.guard.has_value();
                  });
  if (branches) {
    BasicBlock *head = call.getParent();
    head->splitBasicBlock(&call);
    head->getTerminator()->eraseFromParent();
    builder.SetInsertPoint(head);
  }
  while (labels.size() < program->labels)
    labels.push_back(addBlock());
  for (const Statement &statement : program->statements)
    if (!emitGuarded(statement))
      return refuse(statement.text);
  if (branches)
    builder.CreateBr(call.getParent());

  builder.SetInsertPoint(&call);
  if (call.getType()->isStructTy()) {
    Value *result = PoisonValue::get(call.getType());
    for (unsigned index = 0; index < outputs; ++index)
      result = builder.CreateInsertValue(
          result, read({Scalar::Register, index}), index);
    call.replaceAllUsesWith(result);
  } else if (outputs) {
    call.replaceAllUsesWith(read({Scalar::Register, 0}));
  }
  call.eraseFromParent();
  return Error::success();
}

Error nvidia::expandInlinePTX(CallInst &call) { return Expander(call).run(); }
