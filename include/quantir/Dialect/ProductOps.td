//===- ProductOps.td - Products of quantized tensors ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_DIALECT_PRODUCTOPS_TD
#define QUANTIR_DIALECT_PRODUCTOPS_TD

include "quantir/Dialect/Attributes.td"

def Quant_ScaledMMOp : Quant_PureOp<"scaled_mm", [
    Quant_OptionalOperands<"0, 4">, InferShapedTypeOpAdaptor]> {
  let summary = "Multiplies two quantized tensors";
  let description = [{
    ```
    result = alpha * dequantize(lhs) * transpose(dequantize(rhs)) + bias
    ```

    Any two formats may meet; `<bf16>` or `<fp16>` on the left gives a
    weight-only product. Sums are kept in f32 or i32, in an order that is up to
    the kernel.

    | Operand | Meaning |
    |---|---|
    | `lhs` | The values of the inputs, logically `[..., K]` or `[B, M, K]`. |
    | `rhs` | The values of the weight, logically `[N, K]` or `[B, N, K]`. |
    | `lhs_scale`, `rhs_scale` | One per block of that side. |
    | `lhs_zero_point`, `rhs_zero_point` | One per block of that side. |
    | `lhs_outer_scale`, `rhs_outer_scale` | One per tensor or per row of that side. |
    | `alpha` | Multiplies the product, but not the bias. |
    | `bias` | Floats that are added to every row. |
    | `k` | K, when both sides are packed. Without it K is twice their bytes. |

    - **M1.** `rhs` has rank 2 and `lhs` rank 1 or more, or both have rank 3.
    - **M2.** `k` is given only if both sides are packed. It is not negative.
    - **M3.** `alpha` is one f32.
    - **M4.** `bias` is `[N]`.
    - **M5.** The float result is `[..., N]` or `[B, M, N]`.

    Each side fits its logical shape by T2 to T4, with one K and one B for both.

    ```mlir
    func.func @w4a8(%x: tensor<?x256xi8>, %xs: tensor<?x1xf32>,
                    %w: tensor<64x128xi8>, %ws: tensor<64x2xf32>,
                    %b: tensor<64xbf16>) -> tensor<?x64xbf16> {
      %y = quant.scaled_mm %x as <int8, scale = f32, block = [1, all]>,
                           %w as <int4, scale = f32, block = [1, 128]>
          lhs_scale(%xs : tensor<?x1xf32>) rhs_scale(%ws : tensor<64x2xf32>)
          bias(%b : tensor<64xbf16>)
          : tensor<?x256xi8>, tensor<64x128xi8> -> tensor<?x64xbf16>
      return %y : tensor<?x64xbf16>
    }
    ```
  }];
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
