//===- ProductOps.td - Products of quantized tensors ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_DIALECT_PRODUCTOPS_TD
#define QUANTIR_DIALECT_PRODUCTOPS_TD

include "quantir/Dialect/Attributes.td"

def Quant_ScaledMMOp : Quant_PureOp<"scaled_mm", [
    Quant_OptionalOperands<"0, 4">]> {
  let summary = "Multiplies two quantized tensors";
  // [..., K] x [N, K] -> [..., N], or [B, M, K] x [B, N, K] -> [B, M, N].
  let arguments = (ins
    AnyRankedTensor:$lhs,
    QuantIR_FormatAttr:$lhs_format,
    Optional<AnyRankedTensor>:$lhs_scale,
    Optional<AnyRankedTensor>:$lhs_zero_point,
    Optional<AnyRankedTensor>:$lhs_outer_scale,
    AnyRankedTensor:$rhs,
    QuantIR_FormatAttr:$rhs_format,
    Optional<AnyRankedTensor>:$rhs_scale,
    Optional<AnyRankedTensor>:$rhs_zero_point,
    Optional<AnyRankedTensor>:$rhs_outer_scale,
    Optional<AnyRankedTensor>:$alpha,
    Optional<Quant_FloatTensor>:$bias,
    // Only if both sides are 4-bit. Without it K is twice their bytes.
    Optional<Index>:$k);
  let results = (outs Quant_FloatTensor:$result);
  let assemblyFormat = [{
    $lhs `as` $lhs_format `,` $rhs `as` $rhs_format
    oilist(
        `lhs_scale` `(` $lhs_scale `:` type($lhs_scale) `)`
      | `lhs_zero_point` `(` $lhs_zero_point `:` type($lhs_zero_point) `)`
      | `lhs_outer_scale` `(` $lhs_outer_scale `:` type($lhs_outer_scale) `)`
      | `rhs_scale` `(` $rhs_scale `:` type($rhs_scale) `)`
      | `rhs_zero_point` `(` $rhs_zero_point `:` type($rhs_zero_point) `)`
      | `rhs_outer_scale` `(` $rhs_outer_scale `:` type($rhs_outer_scale) `)`
      | `alpha` `(` $alpha `:` type($alpha) `)`
      | `bias` `(` $bias `:` type($bias) `)`
      | `k` `(` $k `)`)
    attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
  let extraClassDeclaration = [{
    Quantized getQuantizedLhs();
    Quantized getQuantizedRhs();
    /// The length of the reduction, or ShapedType::kDynamic.
    int64_t getStaticK();
    /// The length of the reduction, read from the operands where dynamic.
    ::mlir::OpFoldResult reifyK(::mlir::OpBuilder &builder);
  }];
}

#endif // QUANTIR_DIALECT_PRODUCTOPS_TD
