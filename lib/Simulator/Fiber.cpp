//===- Fiber.cpp - Stacks that take turns ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fiber.h"

#include "llvm/Support/Process.h"

#include <algorithm>

using namespace llvm;
using namespace quantir::sim;

// `swapcontext` would make a system call at each switch, for the signal mask.
// This pushes the callee-saved registers, changes stacks and pops them.
extern "C" void switchStacks(void **save,
                             void *resume) asm("quantir_sim_switch");

#if defined(__x86_64__)
// Six registers, the return address, and one word to align the entry's frame.
constexpr size_t kFrameWords = 8;
constexpr size_t kReturnWord = 6;
asm(R"(
  .text
  .p2align 4
  .globl quantir_sim_switch
quantir_sim_switch:
  pushq %rbp
  pushq %rbx
  pushq %r12
  pushq %r13
  pushq %r14
  pushq %r15
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  popq %r15
  popq %r14
  popq %r13
  popq %r12
  popq %rbx
  popq %rbp
  ret
)");
#elif defined(__aarch64__)
constexpr size_t kFrameWords = 20;
constexpr size_t kReturnWord = 11;
asm(R"(
  .text
  .p2align 4
  .globl quantir_sim_switch
quantir_sim_switch:
  stp x19, x20, [sp, #-160]!
  stp x21, x22, [sp, #16]
  stp x23, x24, [sp, #32]
  stp x25, x26, [sp, #48]
  stp x27, x28, [sp, #64]
  stp x29, x30, [sp, #80]
  stp d8, d9, [sp, #96]
  stp d10, d11, [sp, #112]
  stp d12, d13, [sp, #128]
  stp d14, d15, [sp, #144]
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  ldp x21, x22, [sp, #16]
  ldp x23, x24, [sp, #32]
  ldp x25, x26, [sp, #48]
  ldp x27, x28, [sp, #64]
  ldp x29, x30, [sp, #80]
  ldp d8, d9, [sp, #96]
  ldp d10, d11, [sp, #112]
  ldp d12, d13, [sp, #128]
  ldp d14, d15, [sp, #144]
  ldp x19, x20, [sp], #160
  ret
)");
#else
#error "the simulator needs an x86-64 or AArch64 host"
#endif

/// Only spills live here, and pages that are never touched cost nothing.
constexpr size_t kStackBytes = 2 << 20;

void Context::switchTo(Context &next) {
  switchStacks(&stackPointer, next.stackPointer);
}

Expected<Stack> Stack::create() {
  using sys::Memory;
  size_t page = sys::Process::getPageSizeEstimate();
  std::error_code code;
  Stack stack(Memory::allocateMappedMemory(
      kStackBytes + page, nullptr, Memory::MF_READ | Memory::MF_WRITE, code));
  if (!code)
    code = Memory::protectMappedMemory({stack.memory.base(), page},
                                       Memory::MF_READ);
  if (code)
    return createStringError("cannot allocate a simulated thread's stack: " +
                             code.message());
  return stack;
}

Context Stack::start(void (*entry)(), unsigned index) {
  size_t skipped = size_t(index) * 7 % 64 * 64;
  size_t words = (memory.allocatedSize() - skipped) / sizeof(void *);
  void **frame = static_cast<void **>(memory.base()) + (words - kFrameWords);
  std::fill_n(frame, kFrameWords, nullptr);
  frame[kReturnWord] = reinterpret_cast<void *>(entry);
  return {frame};
}
