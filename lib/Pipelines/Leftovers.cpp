//===- Leftovers.cpp - Loops for the ops around the kernels ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Stages.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace quantir;

/// Upstream's lowering of a strided copy calls a library that we do not link.
static void expandStridedCopy(memref::CopyOp copy) {
  auto isDense = [](Value memref) {
    auto type = dyn_cast<MemRefType>(memref.getType());
    return !type || type.getLayout().isIdentity();
  };
  if (isDense(copy.getSource()) && isDense(copy.getTarget()))
    return;
  OpBuilder builder(copy);
  linalg::makeMemRefCopyOp(builder, copy.getLoc(), copy.getSource(),
                           copy.getTarget());
  copy.erase();
}

LogicalResult quantir::lowerLeftovers(func::FuncOp function) {
  function.getContext()->loadDialect<linalg::LinalgDialect>();
  function.walk(expandStridedCopy);
  return runPasses(function, [](OpPassManager &passes) {
    passes.addPass(createConvertLinalgToLoopsPass());
    // LLVM would round each bf16 result in a library call.
    passes.addPass(math::createMathExtendToSupportedTypes());
    passes.addPass(arith::createArithEmulateUnsupportedFloats({{"bf16"}}));
  });
}
