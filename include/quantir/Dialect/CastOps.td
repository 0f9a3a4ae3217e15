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
  let arguments = (ins
    Quant_FloatTensor:$input,
    QuantIR_FormatAttr:$format,
    Optional<AnyRankedTensor>:$scale,
    Optional<AnyRankedTensor>:$zero_point,
    Optional<AnyRankedTensor>:$outer_scale,
    Optional<AnyRankedTensor>:$clip_ratio);
  // `computed` holds the scale, then the outer scale: each only if the format
  // has it and no operand supplies it.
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
    Quant_OptionalOperands<"0">]> {
  let summary = "Turns a quantized tensor into floats";
  let arguments = (ins
    AnyRankedTensor:$values,
    QuantIR_FormatAttr:$format,
    Optional<AnyRankedTensor>:$scale,
    Optional<AnyRankedTensor>:$zero_point,
    Optional<AnyRankedTensor>:$outer_scale,
    // Given exactly if the values are 4-bit and the result's K is dynamic.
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
