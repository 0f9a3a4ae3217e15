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
  let arguments = (ins SymbolNameAttr:$sym_name, QuantIR_RecipeAttr:$recipe);
  let assemblyFormat = "$sym_name `=` $recipe attr-dict";
}

def Quant_LinearOp : Quant_PureOp<"linear", [Quant_OptionalOperands<"0, 1">,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "A linear layer under a recipe";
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
}

#endif // QUANTIR_DIALECT_LAYEROPS_TD
