//===- Variables.cpp - Gives each variable its address --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Retarget.h"

#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ReplaceConstant.h"

using namespace llvm;
using namespace quantir::sim;

/// Lies between variables, so that a short overrun of one hits no other.
constexpr uint64_t kGap = 128;
constexpr uint64_t kMaxPrivateBytes = 512 << 10;

static bool isShared(const GlobalVariable &variable) {
  return variable.getAddressSpace() == unsigned(Space::Shared);
}

static Constant *getPointer(const Value &variable, uint64_t address) {
  return ConstantExpr::getIntToPtr(
      ConstantInt::get(Type::getInt64Ty(variable.getContext()), address),
      variable.getType());
}

static uint64_t append(std::vector<Extent> &variables, uint64_t size,
                       Align alignment) {
  uint64_t offset =
      variables.empty() ? 0 : alignTo(variables.back().end() + kGap, alignment);
  variables.push_back({offset, size});
  return offset;
}

static Error placeGlobal(GlobalVariable &variable, GlobalMemory &global) {
  if (!variable.hasInitializer() ||
      variable.getInitializer()->needsRelocation())
    return createStringError("cannot simulate the variable '" +
                             variable.getName() +
                             "', whose value needs a linker");
  const DataLayout &layout = variable.getDataLayout();
  uint64_t size = layout.getTypeAllocSize(variable.getValueType());
  Expected<void *> data = global.allocate(size);
  if (!data)
    return data.takeError();
  Type *byteType = Type::getInt8Ty(variable.getContext());
  for (uint64_t offset = 0; offset < size; ++offset)
    if (auto *byte = dyn_cast_or_null<ConstantInt>(ConstantFoldLoadFromConst(
            variable.getInitializer(), byteType, APInt(64, offset), layout)))
      static_cast<uint8_t *>(*data)[offset] = byte->getZExtValue();
  variable.replaceAllUsesWith(
      getPointer(variable, reinterpret_cast<uint64_t>(*data)));
  return Error::success();
}

Error quantir::sim::placeGlobals(Module &module, GlobalMemory &global) {
  // Constant expressions would be evaluated under the host's data layout.
  SmallVector<Constant *> variables(make_pointer_range(module.globals()));
  convertUsersOfConstantsToInstructions(variables);
  for (GlobalVariable &variable : module.globals())
    if (!isShared(variable) && !variable.use_empty())
      if (Error error = placeGlobal(variable, global))
        return error;
  return Error::success();
}

static void placeShared(Function &function, Kernel &kernel) {
  const DataLayout &layout = function.getDataLayout();
  auto isHere = [&](Use &use) {
    auto *user = dyn_cast<llvm::Instruction>(use.getUser());
    return user && user->getFunction() == &function;
  };
  SmallVector<GlobalVariable *> dynamic;
  Align dynamicAlignment(16);
  for (GlobalVariable &variable : function.getParent()->globals()) {
    // Expanding inline assembly may have made new constant expressions.
    convertUsersOfConstantsToInstructions(&variable, &function);
    if (!isShared(variable) || none_of(variable.uses(), isHere))
      continue;
    uint64_t size = layout.getTypeAllocSize(variable.getValueType());
    Align alignment = layout.getPreferredAlign(&variable);
    if (size == 0) {
      dynamic.push_back(&variable);
      dynamicAlignment = std::max(dynamicAlignment, alignment);
      continue;
    }
    uint64_t offset = append(kernel.sharedVariables, size, alignment);
    variable.replaceUsesWithIf(getPointer(variable, offset), isHere);
  }
  // All unsized arrays start at the launch's dynamic shared memory.
  uint64_t offset = append(kernel.sharedVariables, 0, dynamicAlignment);
  kernel.sharedVariables.pop_back();
  kernel.dynamicSharedOffset = offset;
  for (GlobalVariable *variable : dynamic)
    variable->replaceUsesWithIf(getPointer(*variable, offset), isHere);
}

static Error placePrivate(AllocaInst &variable, Kernel &kernel) {
  auto size = variable.getAllocationSize(variable.getDataLayout());
  if (!size)
    return createStringError("cannot simulate an alloca of dynamic size");
  uint64_t address = append(kernel.privateVariables, size->getFixedValue(),
                            variable.getAlign());
  if (address + size->getFixedValue() > kMaxPrivateBytes)
    return createStringError("a thread's private memory exceeds " +
                             Twine(kMaxPrivateBytes) + " bytes");
  if (variable.getAddressSpace() == unsigned(Space::Generic))
    address += getWindow(Space::Private);
  variable.replaceAllUsesWith(getPointer(variable, address));
  variable.eraseFromParent();
  return Error::success();
}

Error quantir::sim::placeVariables(Function &function, Kernel &kernel) {
  placeShared(function, kernel);
  for (llvm::Instruction &instruction :
       make_early_inc_range(instructions(function)))
    if (auto *variable = dyn_cast<AllocaInst>(&instruction))
      if (Error error = placePrivate(*variable, kernel))
        return error;
  return Error::success();
}
