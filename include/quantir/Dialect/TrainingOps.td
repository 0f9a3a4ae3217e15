//===- TrainingOps.td - The casts of a training step ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_DIALECT_TRAININGOPS_TD
#define QUANTIR_DIALECT_TRAININGOPS_TD

include "quantir/Dialect/Attributes.td"

def Quant_AmaxOp : Quant_PureOp<"amax"> {
  let summary = "The largest magnitude in a tensor";
  let description = [{
    It is 0 for an empty tensor, and NaN if the tensor holds one. With `finite`,
    infinities and NaNs count as 0.

    If `unless` is above zero, the result is 0 and the input is not read. Delayed
    scaling thus reads a tensor twice only in its first step.

    - **V1.** `input` has rank 2. `unless` and the result are `tensor<f32>`.

    ```mlir
    func.func @first_step(%x: tensor<?x64xbf16>, %scale: tensor<f32>) -> tensor<f32> {
      %amax = quant.amax %x finite unless(%scale : tensor<f32>)
          : tensor<?x64xbf16> -> tensor<f32>
      return %amax : tensor<f32>
    }
    ```
  }];
  let arguments = (ins
    Quant_FloatTensor:$input,
    Optional<RankedTensorOf<[F32]>>:$unless,
    UnitAttr:$finite);
  let results = (outs RankedTensorOf<[F32]>:$result);
  let assemblyFormat = [{
    $input oilist(`finite` $finite | `unless` `(` $unless `:` type($unless) `)`)
    attr-dict `:` type($input) `->` type($result)
  }];
}

def Quant_QuantizeBothOp : Quant_PureOp<"quantize_both", [
    Quant_OptionalOperands<"0">]> {
  let summary = "Quantizes a matrix and its transpose in one pass";
  let description = [{
    ```
    rows = quantize(input)        columns = quantize(transpose(input))
    ```

    Both come from the floats, with the bytes that `quant.quantize` gives. The
    results are the values of the rows and their scales if those are computed,
    the same for the columns, and with `amax` what `quant.amax` gives.

    - **B1.** `input` has rank 2.
    - **B2.** The format has no zero point. Either it has one f32 scale, which is
      stored as `scale`; or its blocks are 16, 32, 64 or 128 wide, and as high or
      one row high.
    - **B3.** An outer scale is one for the tensor, and stored as `outer_scale`.
    - **B4.** The results are those above.

    Operands and results fit the input's shape, or its transpose, by T2 to T4.

    ```mlir
    func.func @for_training(%x: tensor<?x64xbf16>) -> (tensor<64x?xi8>, tensor<64x?xi8>) {
      %both:4 = quant.quantize_both %x to <e4m3, scale = e8m0, block = [1, 32]>
          : tensor<?x64xbf16>
          -> tensor<?x64xi8>, tensor<?x2xi8>, tensor<64x?xi8>, tensor<64x?xi8>
      return %both#2, %both#3 : tensor<64x?xi8>, tensor<64x?xi8>
    }
    ```
  }];
  let arguments = (ins
    Quant_FloatTensor:$input,
    QuantIR_FormatAttr:$format,
    Optional<AnyRankedTensor>:$scale,
    Optional<AnyRankedTensor>:$outer_scale,
    UnitAttr:$amax);
  let results = (outs Variadic<AnyRankedTensor>:$outputs);
  let assemblyFormat = [{
    $input `to` $format
    oilist(
        `scale` `(` $scale `:` type($scale) `)`
      | `outer_scale` `(` $outer_scale `:` type($outer_scale) `)`
      | `amax` $amax)
    attr-dict `:` type($input) `->` type($outputs)
  }];
  let builders = [OpBuilder<(ins "const Quantized &":$floats, "bool":$amax)>];
  let extraClassDeclaration = [{
    /// Whether B2 allows computed scales in `format`.
    static bool takesBlocks(const Format &format);
    /// The results together with the stored operands that belong to them.
    Quantized getRows() { return getOrientation(0); }
    Quantized getColumns() { return getOrientation(1); }
    Quantized getOrientation(unsigned index);
    /// Null without `amax`.
    ::mlir::Value getLargest();
  }];
}

#endif // QUANTIR_DIALECT_TRAININGOPS_TD
