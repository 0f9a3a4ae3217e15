//===- LayerOps.td - Recipes and layers -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_DIALECT_LAYEROPS_TD
#define QUANTIR_DIALECT_LAYEROPS_TD

include "mlir/IR/SymbolInterfaces.td"
include "quantir/Dialect/Attributes.td"

def Quant_RecipeOp : Quant_Op<"recipe", [Symbol]> {
  let summary = "Declares a recipe";
  let description = [{
    Gives a [recipe](#recipeattr) a symbol, by which layers refer to it. A name
    is resolved while parsing, and the op then holds and prints the recipe in
    full.

    ```mlir
    quant.recipe @attention = "mxfp8"
    quant.recipe @experts = <dynamic,
        inputs = <e4m3, scale = e8m0, block = [1, 32], rule = rceil>,
        weight = <e2m1, scale = e8m0, block = [1, 32]>>
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, QuantIR_RecipeAttr:$recipe);
  let assemblyFormat = "$sym_name `=` $recipe attr-dict";
}

def Quant_LinearOp : Quant_PureOp<"linear", [Quant_OptionalOperands<"0, 1">,
    InferShapedTypeOpAdaptor,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "A linear layer under a recipe";
  let description = [{
    ```
    result = scaled_mm(quantize(input), quantize(weight)) + bias
    ```

    The recipe gives the formats. Under a Kronecker transform the input goes
    through `kronecker_quant`. A float weight is then the untransformed one, and
    decomposition folds the inverse transform into it; a quantized weight is as
    a checkpoint stores it, with the inverse folded in.

    | Operand | Meaning |
    |---|---|
    | `input` | The floats, `[..., K]` or `[B, M, K]`. |
    | `weight` | `[N, K]` or `[B, N, K]`: floats, or quantized values if `weight_scale` is given. |
    | `weight_scale`, `weight_zero_point`, `weight_outer_scale` | The other parts of a quantized weight. |
    | `input_scale` | A stored scale for the input. Without it a delayed recipe uses the input's own amax. |
    | `input_zero_point` | The input's stored zero point. |
    | `input_outer_scale` | A stored outer scale for the input, under any strategy. |
    | `left`, `right` | The factors of a Kronecker transform. |
    | `clip_ratio` | Multiplies the input's amax before its scale is chosen. |
    | `bias` | Floats that are added to every row. |

    - **L1.** The symbol names a `quant.recipe`.
    - **L2.** Input and weight agree in K and B. Without `weight_scale` the
      weight is float and has no other parts.
    - **L3.** A weight whose format has a zero point has a `weight_scale`. With one
      it is already quantized; but under a trainable recipe it may be float, and
      is then quantized with those parts. Such a recipe's zero points may be f32,
      as in `quant.fake_quant`.
    - **L4.** If the recipe gives inputs no scale, there is no `input_*` operand
      and no `clip_ratio`.
    - **L5.** A static or trainable recipe needs `input_scale`, a delayed one
      may take it, and others take none.
    - **L6.** `left` and `right` are given exactly if the recipe has a Kronecker
      transform, which takes no `input_scale`.

    The rules of the primitives apply too: M1, M4 and M5 to the shapes, Q2 to Q5
    to the `input_*` operands and `clip_ratio`, K3 and K4 to the factors, and T2
    to T4 to a quantized weight.

    ```mlir
    quant.recipe @w8a8 = "w8a8"

    func.func @layer(%x: tensor<?x512xf16>,
                     %w: tensor<256x512xf16> {quantir.weight},
                     %s: tensor<f32>, %z: tensor<i8>) -> tensor<?x256xf16> {
      %y = quant.linear @w8a8 %x, %w
          input_scale(%s : tensor<f32>) input_zero_point(%z : tensor<i8>)
          : tensor<?x512xf16>, tensor<256x512xf16> -> tensor<?x256xf16>
      return %y : tensor<?x256xf16>
    }
    ```
  }];
  let arguments = (ins
    FlatSymbolRefAttr:$recipe,
    Quant_FloatTensor:$input,
    AnyRankedTensor:$weight,
    Optional<AnyRankedTensor>:$weight_scale,
    Optional<AnyRankedTensor>:$weight_zero_point,
    Optional<AnyRankedTensor>:$weight_outer_scale,
    Optional<AnyRankedTensor>:$input_scale,
    Optional<AnyRankedTensor>:$input_zero_point,
    Optional<AnyRankedTensor>:$input_outer_scale,
    Optional<Quant_FloatTensor>:$left,
    Optional<Quant_FloatTensor>:$right,
    Optional<AnyRankedTensor>:$clip_ratio,
    Optional<Quant_FloatTensor>:$bias);
  let results = (outs Quant_FloatTensor:$result);
  let assemblyFormat = [{
    $recipe $input `,` $weight
    oilist(
        `weight_scale` `(` $weight_scale `:` type($weight_scale) `)`
      | `weight_zero_point` `(` $weight_zero_point `:` type($weight_zero_point) `)`
      | `weight_outer_scale` `(` $weight_outer_scale `:` type($weight_outer_scale) `)`
      | `input_scale` `(` $input_scale `:` type($input_scale) `)`
      | `input_zero_point` `(` $input_zero_point `:` type($input_zero_point) `)`
      | `input_outer_scale` `(` $input_outer_scale `:` type($input_outer_scale) `)`
      | `left` `(` $left `:` type($left) `)`
      | `right` `(` $right `:` type($right) `)`
      | `clip_ratio` `(` $clip_ratio `:` type($clip_ratio) `)`
      | `bias` `(` $bias `:` type($bias) `)`)
    attr-dict `:` type($input) `,` type($weight) `->` type($result)
  }];
  let extraClassDeclaration = [{
    /// Whether the weight holds codes, and no floats.
    bool hasQuantizedWeight();
  }];
}

#endif // QUANTIR_DIALECT_LAYEROPS_TD
