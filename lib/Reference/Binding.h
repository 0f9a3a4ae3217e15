//===- Binding.h - From an op to its tensors ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_REFERENCE_BINDING_H
#define QUANTIR_LIB_REFERENCE_BINDING_H

#include "Kronecker.h"
#include "Product.h"
#include "quantir/Dialect/Ops.h"

// Each `bindOp` sorts the run-time tensors of a verified op into their roles.
// They must have passed `checkTensors`. Results may be absent.

namespace quantir::reference {

using Tensors = llvm::ArrayRef<Tensor>;

/// Checks that `tensors` are what `types` describe. `kind` names them.
llvm::Error checkTensors(llvm::StringRef kind, mlir::TypeRange types,
                         Tensors tensors);
llvm::Error checkTensors(mlir::Operation *op, Tensors operands,
                         Tensors results);

/// Puts the name of `op` before a failure's message.
llvm::Error inOp(mlir::Operation *op, llvm::Error error);

Quantization bindOp(QuantizeOp op, Tensors operands, Tensors results);
/// The parts that the op does not store are left absent.
Quantization bindOp(FakeQuantOp op, Tensors operands);
QuantizedTensor bindOp(DequantizeOp op, Tensors operands);
KroneckerQuant bindOp(KroneckerQuantOp op, Tensors operands, Tensors results);
Product bindOp(ScaledMMOp op, Tensors operands);
/// All runs as one product, whose rhs and bias have a matrix and a row for
/// each.
Product bindOp(GroupedScaledMMOp op, Tensors operands);

/// The op's accessors, over tensors instead of values.
template <typename Op>
auto named(Op op, Tensors operands) {
  return typename Op::template GenericAdaptor<Tensors>(operands, op);
}

} // namespace quantir::reference

#endif // QUANTIR_LIB_REFERENCE_BINDING_H
