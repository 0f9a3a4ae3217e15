//===- CastOps.td - Into and out of a format ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_DIALECT_CASTOPS_TD
#define QUANTIR_DIALECT_CASTOPS_TD

include "quantir/Dialect/Attributes.td"

defvar Quant_StoredOperands = [{
  oilist(
      `scale` `(` $scale `:` type($scale) `)`
    | `zero_point` `(` $zero_point `:` type($zero_point) `)`
    | `outer_scale` `(` $outer_scale `:` type($outer_scale) `)`
}];

def Quant_QuantizeOp : Quant_PureOp<"quantize", [Quant_OptionalOperands<"0">,
    InferTypeOpAdaptorWithIsCompatible]> {
  let summary = "Quantizes a tensor";
  let description = [{
    ```
    values = cast(input * (1 / outer_scale / scale) + zero_point)
    ```

    The cast rounds as the format says, and saturates. A scale that no operand
    supplies is computed from the largest magnitude that it covers, as
    [numerics](../numerics.md) defines to the bit. The results are the values,
    then the scale if it is computed, then the outer scale if it is computed.

    | Operand | Meaning |
    |---|---|
    | `input` | The floats. Blocks tile the last two dimensions. |
    | `scale` | A stored scale, used in place of a computed one. |
    | `zero_point` | The stored zero point. None is ever computed. |
    | `outer_scale` | A stored outer scale. Block scales may still be computed under it. |
    | `clip_ratio` | Multiplies each block's amax before its scale is chosen. |

    - **Q1.** `input` has rank 1 or more.
    - **Q2.** A format with a zero point needs `scale` and `zero_point`.
    - **Q3.** `scale` needs `outer_scale` if the format has an outer scale.
    - **Q4.** `clip_ratio` needs a computed scale and no outer scale.
    - **Q5.** `clip_ratio` is one f32, and in (0, 1] if it is a constant.
    - **Q6.** There is a result for the values and for each computed scale.

    Stored operands and results fit the input's shape by T2 to T4.

    ```mlir
    func.func @to_nvfp4(%x: tensor<?x64xbf16>)
        -> (tensor<?x32xi8>, tensor<?x4xi8>, tensor<f32>) {
      %values, %scales:2 = quant.quantize %x
          to <e2m1, scale = e4m3, block = [1, 16], outer = tensor>
          : tensor<?x64xbf16> -> tensor<?x32xi8>, tensor<?x4xi8>, tensor<f32>
      return %values, %scales#0, %scales#1
          : tensor<?x32xi8>, tensor<?x4xi8>, tensor<f32>
    }
    ```
  }];
  let arguments = (ins
    Quant_FloatTensor:$input,
    QuantIR_FormatAttr:$format,
    Optional<AnyRankedTensor>:$scale,
    Optional<AnyRankedTensor>:$zero_point,
    Optional<AnyRankedTensor>:$outer_scale,
    Optional<AnyRankedTensor>:$clip_ratio);
  let results = (outs AnyRankedTensor:$values,
                      Variadic<AnyRankedTensor>:$computed);
  let assemblyFormat = !strconcat("$input `to` $format", Quant_StoredOperands, [{
    | `clip_ratio` `(` $clip_ratio `:` type($clip_ratio) `)`)
    attr-dict `:` type($input) `->` type(results)
  }]);
  let extraClassDeclaration = [{
    /// The results together with the stored operands that belong to them.
    Quantized getQuantized();
  }];
}

def Quant_DequantizeOp : Quant_PureOp<"dequantize", [
    Quant_OptionalOperands<"0">, InferShapedTypeOpAdaptor]> {
  let summary = "Turns a quantized tensor into floats";
  let description = [{
    ```
    result = (values - zero_point) * scale * outer_scale
    ```

    | Operand | Meaning |
    |---|---|
    | `values` | The elements, two to a byte if 4-bit. |
    | `scale` | One per block. |
    | `zero_point` | One per block. |
    | `outer_scale` | One per tensor or per row. |
    | `k` | The length of a row, which its bytes leave open by one. |

    - **D1.** `values` has rank 1 or more, and the float result has the same
      rank.
    - **D2.** `k` is given exactly if the values are packed and the result's last
      size is dynamic. It is not negative.

    The operands fit the result's shape by T2 to T4.

    ```mlir
    func.func @from_int4(%q: tensor<8x128xi8>, %s: tensor<8x2xf32>)
        -> tensor<8x255xf16> {
      %x = quant.dequantize %q from <int4, scale = f32, block = [1, 128]>
          scale(%s : tensor<8x2xf32>) : tensor<8x128xi8> -> tensor<8x255xf16>
      return %x : tensor<8x255xf16>
    }
    ```
  }];
  let arguments = (ins
    AnyRankedTensor:$values,
    QuantIR_FormatAttr:$format,
    Optional<AnyRankedTensor>:$scale,
    Optional<AnyRankedTensor>:$zero_point,
    Optional<AnyRankedTensor>:$outer_scale,
    Optional<Index>:$k);
  let results = (outs Quant_FloatTensor:$result);
  let assemblyFormat = !strconcat("$values `from` $format", Quant_StoredOperands, [{
    | `k` `(` $k `)`)
    attr-dict `:` type($values) `->` type($result)
  }]);
  let extraClassDeclaration = [{
    Quantized getQuantized();
  }];
}

def Quant_FakeQuantOp : Quant_PureOp<"fake_quant", [Quant_OptionalOperands<"0">,
    AllTypesMatch<["input", "result"]>]> {
  let summary = "Quantizes a tensor and turns it back into floats";
  let description = [{
    ```
    result = dequantize(quantize(input))
    ```

    The result has the input's type.

    | Operand | Meaning |
    |---|---|
    | `input` | The floats. |
    | `scale` | A stored scale, used in place of a computed one. |
    | `zero_point` | The stored zero point. It may be f32, to be trained, and is then rounded and clamped to the element's range. |
    | `outer_scale` | A stored outer scale. |

    Rules Q1 to Q3 of `quant.quantize` apply.

    ```mlir
    func.func @through_fp8(%w: tensor<256x512xf32>) -> tensor<256x512xf32> {
      %r = quant.fake_quant %w through <e4m3, scale = f32, block = [128, 128]>
          : tensor<256x512xf32>
      return %r : tensor<256x512xf32>
    }
    ```
  }];
  let arguments = (ins
    Quant_FloatTensor:$input,
    QuantIR_FormatAttr:$format,
    Optional<AnyRankedTensor>:$scale,
    Optional<AnyRankedTensor>:$zero_point,
    Optional<AnyRankedTensor>:$outer_scale);
  let results = (outs Quant_FloatTensor:$result);
  let assemblyFormat = !strconcat("$input `through` $format", Quant_StoredOperands, [{
    ) attr-dict `:` type($input)
  }]);
}

def Quant_KroneckerQuantOp : Quant_PureOp<"kronecker_quant", [
    InferTypeOpAdaptorWithIsCompatible]> {
  let summary = "Multiplies each row by a Kronecker product and quantizes it";
  let description = [{
    ```
    values, scale = quantize(input * kron(left, right))
    ```

    Each row is read as an `L x R` tile `X` and becomes `transpose(left) * (X *
    right)`, rounded to the input's type after each product. This is FlatQuant's
    online transform.

    | Operand | Meaning |
    |---|---|
    | `input` | The floats, `[..., L * R]`. |
    | `left` | The `L x L` float factor, as a checkpoint stores it. |
    | `right` | The `R x R` float factor, as a checkpoint stores it. |
    | `clip_ratio` | Multiplies each block's amax before its scale is chosen. |

    - **K1.** `input` has rank 1 or more.
    - **K2.** The format is MXFP4 under any rule, or int4 with an f32 scale per
      row.
    - **K3.** Each factor is square, with a static size from 1 to 256.
    - **K4.** The input's last size is `L * R`.

    Q5 applies to `clip_ratio`. The results fit the input's shape by T3 and T4.

    ```mlir
    func.func @flatten(%x: tensor<?x3584xbf16>, %left: tensor<56x56xbf16>,
                       %right: tensor<64x64xbf16>)
        -> (tensor<?x1792xi8>, tensor<?x112xi8>) {
      %values, %scale = quant.kronecker_quant %x, %left, %right
          to <e2m1, scale = e8m0, block = [1, 32]>
          : tensor<?x3584xbf16>, tensor<56x56xbf16>, tensor<64x64xbf16>
          -> tensor<?x1792xi8>, tensor<?x112xi8>
      return %values, %scale : tensor<?x1792xi8>, tensor<?x112xi8>
    }
    ```
  }];
  let arguments = (ins
    Quant_FloatTensor:$input,
    Quant_FloatTensor:$left,
    Quant_FloatTensor:$right,
    QuantIR_FormatAttr:$format,
    Optional<AnyRankedTensor>:$clip_ratio);
  let results = (outs AnyRankedTensor:$values, AnyRankedTensor:$scale);
  let assemblyFormat = [{
    $input `,` $left `,` $right `to` $format
    (`clip_ratio` `(` $clip_ratio^ `:` type($clip_ratio) `)`)?
    attr-dict `:` type($input) `,` type($left) `,` type($right)
    `->` type($values) `,` type($scale)
  }];
  let extraClassDeclaration = [{
    Quantized getQuantized();
  }];
}

#endif // QUANTIR_DIALECT_CASTOPS_TD
