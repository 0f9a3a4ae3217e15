//===- Fiber.h - Stacks that take turns -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_SIMULATOR_FIBER_H
#define QUANTIR_LIB_SIMULATOR_FIBER_H

#include "llvm/Support/Error.h"
#include "llvm/Support/Memory.h"

namespace quantir::sim {

/// Where a suspended stack goes on.
struct Context {
  void *stackPointer = nullptr;

  /// Suspends the caller into this context, and resumes `next`.
  void switchTo(Context &next);
};

/// A stack with a guard page below it.
class Stack {
public:
  static llvm::Expected<Stack> create();

  /// A context that calls `entry`, which must never return. Whatever was on the
  /// stack is abandoned. Stacks with different `index`es start at different
  /// offsets in their pages, or else all would compete for a few cache lines.
  Context start(void (*entry)(), unsigned index = 0);

private:
  explicit Stack(llvm::sys::MemoryBlock block) : memory(block) {}

  llvm::sys::OwningMemoryBlock memory;
};

} // namespace quantir::sim

#endif // QUANTIR_LIB_SIMULATOR_FIBER_H
