//===- Accumulators.cpp - Early reads of results --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// To LLVM a wgmma's results are plain values, but the registers hold them only
// after a wait. So a token, the time of the wgmma, travels beside them through
// whatever merely renames them, and a true use checks it.

#include "NVIDIA.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace quantir::sim;

static bool isWgmma(const Value *value) {
  const auto *call = dyn_cast<CallInst>(value);
  return call &&
         call->getCalledOperand()->getName().starts_with("ptx.wgmma.mma_async");
}

static bool renames(const Value *value) {
  return isa<ExtractValueInst, InsertValueInst, ExtractElementInst,
             InsertElementInst, ShuffleVectorInst, BitCastInst, FreezeInst,
             PHINode>(value);
}

namespace {

class Guard {
public:
  explicit Guard(Function &function) : function(function) {}

  void run();

private:
  void findResults();
  Value *getToken(Value *value);
  Value *makeToken(llvm::Instruction &instruction);

  Function &function;
  /// For each name of a result, one of the wgmmas that it may come from.
  DenseMap<Value *, Value *> origins;
  DenseMap<Value *, Value *> tokens;
  /// Tokens of phis, whose operands are still to be found.
  SmallVector<std::pair<PHINode *, PHINode *>> open;
};

} // namespace

void Guard::findResults() {
  for (llvm::Instruction &origin : instructions(function)) {
    if (!isWgmma(&origin))
      continue;
    SmallVector<Value *> names = {&origin};
    while (!names.empty())
      if (Value *name = names.pop_back_val();
          origins.try_emplace(name, &origin).second)
        copy_if(name->users(), std::back_inserter(names), renames);
  }
}

Value *Guard::makeToken(llvm::Instruction &instruction) {
  IRBuilder<> builder(&instruction);
  if (isWgmma(&instruction)) {
    builder.SetInsertPoint(instruction.getNextNode());
    return builder.CreateCall(function.getParent()->getOrInsertFunction(
        "simulator.wgmma.latest", builder.getInt32Ty()));
  }
  if (auto *phi = dyn_cast<PHINode>(&instruction))
    return open.emplace_back(phi, builder.CreatePHI(builder.getInt32Ty(), 2))
        .second;
  Value *token = nullptr;
  for (Value *operand : instruction.operands())
    if (origins.contains(operand)) {
      Value *other = getToken(operand);
      token =
          !token || token == other
              ? other
              : builder.CreateBinaryIntrinsic(Intrinsic::umax, token, other);
    }
  return token;
}

Value *Guard::getToken(Value *value) {
  if (!origins.contains(value))
    return ConstantInt::get(Type::getInt32Ty(value->getContext()), 0);
  if (Value *token = tokens.lookup(value))
    return token;
  Value *token = makeToken(*cast<llvm::Instruction>(value));
  return tokens[value] = token;
}

void Guard::run() {
  findResults();
  SmallVector<std::pair<llvm::Instruction *, Value *>> reads;
  for (BasicBlock &block : function) {
    // Until the next wgmma, the first read is the one that says most.
    SmallPtrSet<Value *, 4> checked;
    for (llvm::Instruction &instruction : block) {
      if (isWgmma(&instruction))
        checked.clear();
      else if (!renames(&instruction))
        for (Value *operand : instruction.operands())
          if (Value *origin = origins.lookup(operand);
              origin && checked.insert(origin).second)
            reads.emplace_back(&instruction, operand);
    }
  }
  for (auto [instruction, value] : reads) {
    IRBuilder<> builder(instruction);
    builder.CreateCall(
        function.getParent()->getOrInsertFunction(
            "simulator.wgmma.check", builder.getVoidTy(), builder.getInt32Ty()),
        getToken(value));
  }
  while (!open.empty()) {
    auto [phi, token] = open.pop_back_val();
    for (auto [value, block] : zip(phi->incoming_values(), phi->blocks()))
      token->addIncoming(getToken(value), block);
  }
}

void nvidia::guardAccumulators(Function &function) { Guard(function).run(); }
