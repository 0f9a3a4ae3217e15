//===- ExpertOps.td - Mixture of experts ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_DIALECT_EXPERTOPS_TD
#define QUANTIR_DIALECT_EXPERTOPS_TD

include "mlir/IR/SymbolInterfaces.td"
include "quantir/Dialect/Attributes.td"

def Quant_RouteOp : Quant_PureOp<"route"> {
  let summary = "Picks each token's experts from its logits";
  let description = [{
    `ids` holds the experts with the k greatest logits, from the greatest down.
    Of equal logits the lower expert comes first, and a NaN counts as minus
    infinity. `weights` holds their share of a softmax over all experts, or with
    `renormalize` over the chosen ones, as in gpt-oss and Qwen3.

    - **U1.** `logits` is `[T, E]`, with a static E of 1 to 4,096.
    - **U2.** `ids` and `weights` are `[T, k]`, with a static k of 1 to E.

    ```mlir
    func.func @top4(%logits: tensor<?x32xbf16>) -> (tensor<?x4xi32>, tensor<?x4xf32>) {
      %ids, %weights = quant.route %logits renormalize
          : tensor<?x32xbf16> -> tensor<?x4xi32>, tensor<?x4xf32>
      return %ids, %weights : tensor<?x4xi32>, tensor<?x4xf32>
    }
    ```
  }];
  let arguments = (ins Quant_FloatTensor:$logits, UnitAttr:$renormalize);
  let results = (outs Quant_IndexTensor:$ids, RankedTensorOf<[F32]>:$weights);
  let assemblyFormat = [{
    $logits (`renormalize` $renormalize^)? attr-dict `:` type($logits)
    `->` type($ids) `,` type($weights)
  }];
}

def Quant_MoeOp : Quant_PureOp<"moe", [Quant_OptionalOperands<"0, 1, 2, 3, 4">,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "A mixture of gated feed-forward experts under a recipe";
  let description = [{
    ```
    expert(e, x) = linear(swiglu(linear(x, gate_up[e])), down[e])
    result[t] = sum over j of weights[t, j] * expert(ids[t, j], input[t])
    ```

    Each `linear` is a `quant.linear` with its bias, and the activation takes the
    attributes of `quant.swiglu`. Every step gives the input's type, and the
    weighted sum is made in f32 in the order of j. An id that is no expert adds
    nothing, so a rank may hold only some of the experts.

    It decomposes into `quant.sort_by_expert`, a gather of the tokens, two
    `quant.grouped_scaled_mm` with their quantizations and the activation, and
    the weighted sum.

    | Operand | Meaning |
    |---|---|
    | `input` | The floats, `[T, H]`. |
    | `ids`, `weights` | Each token's experts and their weights, `[T, k]`. |
    | `gate_up`, `down` | `[E, 2 I, H]` and `[E, H, I]`: floats, or quantized values if their scale is given. |
    | `*_scale`, `*_zero_point`, `*_outer_scale` | The other parts of a quantized weight. What the format has once per tensor is `[E, N, 1]` here, so that experts, gates and ups keep their own. |
    | `*_input_scale`, `*_input_zero_point`, `*_input_outer_scale` | What is stored for each expert's input, `[E]`. |
    | `*_bias` | `[E, N]`. |

    A scale that is computed over a tensor spans all experts.

    - **X1.** The symbol names a `quant.recipe` without a transform. Its inputs'
      blocks have one row or are the tensor, and stored ones are the tensor.
    - **X2.** The operands have those shapes, and only T may be dynamic. E is 1
      to 4,096, k is 1 to 64, and H and I are even and at most 65,536.
    - **X3.** The result has the input's type.

    S4 applies to the activation, and L2 to L5 and T2 to T4 to each product.

    ```mlir
    quant.recipe @experts = "w8a8_dynamic"

    func.func @block(%x: tensor<?x64xbf16>, %ids: tensor<?x2xi32>,
                     %weights: tensor<?x2xf32>,
                     %gate_up: tensor<8x256x64xbf16> {quantir.weight},
                     %down: tensor<8x64x128xbf16> {quantir.weight})
        -> tensor<?x64xbf16> {
      %y = quant.moe @experts %x, %ids, %weights, %gate_up, %down
          : tensor<?x64xbf16>, tensor<?x2xi32>, tensor<?x2xf32>,
            tensor<8x256x64xbf16>, tensor<8x64x128xbf16> -> tensor<?x64xbf16>
      return %y : tensor<?x64xbf16>
    }
    ```
  }];
  let arguments = !con((ins
    FlatSymbolRefAttr:$recipe,
    Quant_FloatTensor:$input,
    Quant_IndexTensor:$ids,
    Quant_FloatTensor:$weights,
    AnyRankedTensor:$gate_up,
    AnyRankedTensor:$down,
    Optional<AnyRankedTensor>:$gate_up_scale,
    Optional<AnyRankedTensor>:$gate_up_zero_point,
    Optional<AnyRankedTensor>:$gate_up_outer_scale,
    Optional<AnyRankedTensor>:$gate_up_input_scale,
    Optional<AnyRankedTensor>:$gate_up_input_zero_point,
    Optional<AnyRankedTensor>:$gate_up_input_outer_scale,
    Optional<Quant_FloatTensor>:$gate_up_bias,
    Optional<AnyRankedTensor>:$down_scale,
    Optional<AnyRankedTensor>:$down_zero_point,
    Optional<AnyRankedTensor>:$down_outer_scale,
    Optional<AnyRankedTensor>:$down_input_scale,
    Optional<AnyRankedTensor>:$down_input_zero_point,
    Optional<AnyRankedTensor>:$down_input_outer_scale,
    Optional<Quant_FloatTensor>:$down_bias), Quant_SwigluAttributes);
  let results = (outs Quant_FloatTensor:$result);
  let assemblyFormat = !strconcat([{
    $recipe $input `,` $ids `,` $weights `,` $gate_up `,` $down
    oilist(
        `gate_up_scale` `(` $gate_up_scale `:` type($gate_up_scale) `)`
      | `gate_up_zero_point` `(` $gate_up_zero_point `:` type($gate_up_zero_point) `)`
      | `gate_up_outer_scale` `(` $gate_up_outer_scale `:` type($gate_up_outer_scale) `)`
      | `gate_up_input_scale` `(` $gate_up_input_scale `:` type($gate_up_input_scale) `)`
      | `gate_up_input_zero_point` `(` $gate_up_input_zero_point `:` type($gate_up_input_zero_point) `)`
      | `gate_up_input_outer_scale` `(` $gate_up_input_outer_scale `:` type($gate_up_input_outer_scale) `)`
      | `gate_up_bias` `(` $gate_up_bias `:` type($gate_up_bias) `)`
      | `down_scale` `(` $down_scale `:` type($down_scale) `)`
      | `down_zero_point` `(` $down_zero_point `:` type($down_zero_point) `)`
      | `down_outer_scale` `(` $down_outer_scale `:` type($down_outer_scale) `)`
      | `down_input_scale` `(` $down_input_scale `:` type($down_input_scale) `)`
      | `down_input_zero_point` `(` $down_input_zero_point `:` type($down_input_zero_point) `)`
      | `down_input_outer_scale` `(` $down_input_outer_scale `:` type($down_input_outer_scale) `)`
      | `down_bias` `(` $down_bias `:` type($down_bias) `)`
      |}], Quant_SwigluSyntax, [{)
    attr-dict `:` type($input) `,` type($ids) `,` type($weights) `,`
    type($gate_up) `,` type($down) `->` type($result)
  }]);
  let extraClassDeclaration = [{
    /// The gate and up product, then the down product.
    std::array<ExpertProduct, 2> getProducts(const Recipe &recipe);
  }];
}

def Quant_SortByExpertOp : Quant_PureOp<"sort_by_expert", [],
    /*hasProperties=*/0> {
  let summary = "Orders pairs of a token and an expert by the expert";
  let description = [{
    Each element of `ids` is a pair of a token and an expert. The pairs whose id
    is from 0 to E - 1 get a *row* each, by expert and then in their own order.
    The rows after those are spare.

    | Result | Shape | Holds |
    |---|---|---|
    | `counts` | `[E]` | The rows of each expert. |
    | `tokens`, `experts` | `[T * k]` | Each row's token and expert; -1 in a spare row. |
    | `rows` | `[T, k]` | Each pair's row, or -1. |

    - **O1.** `ids` is `[T, k]`, with a static k of 1 to 64.
    - **O2.** The results have those shapes, with a static E of 1 to 4,096.

    ```mlir
    func.func @sort(%ids: tensor<?x4xi32>) -> tensor<32xi32> {
      %counts, %tokens, %experts, %rows = quant.sort_by_expert %ids
          : tensor<?x4xi32>
          -> tensor<32xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?x4xi32>
      return %counts : tensor<32xi32>
    }
    ```
  }];
  let arguments = (ins Quant_IndexTensor:$ids);
  let results = (outs Quant_IndexTensor:$counts, Quant_IndexTensor:$tokens,
                      Quant_IndexTensor:$experts, Quant_IndexTensor:$rows);
  let assemblyFormat = [{
    $ids attr-dict `:` type($ids) `->` type($counts) `,` type($tokens) `,`
    type($experts) `,` type($rows)
  }];
}

def Quant_GroupedScaledMMOp : Quant_PureOp<"grouped_scaled_mm", [
    Quant_OptionalOperands<"0, 4, 8">]> {
  let summary = "Multiplies runs of rows by a weight each";
  let description = [{
    The first `counts[0]` rows of `lhs` meet `rhs[0]` and `bias[0]` as in
    `quant.scaled_mm`, the next `counts[1]` meet `rhs[1]`, and so on. A negative
    count is 0, and runs are cut off at the last row. Rows after the last run
    give zeros. The counts are read on the device.

    - **G1.** `lhs` is logically `[M, K]`, `rhs` is `[E, N, K]` and `counts` is
      `[E]`, with a static E of 1 to 4,096. If both sides are packed, K is twice
      their bytes. Neither is a typed view.
    - **G2.** The blocks of `lhs` have one row, or are the whole tensor.
    - **G3.** `bias` is `[E, N]`, and the float result is `[M, N]`.

    Each side fits its logical shape by T2 to T4.

    ```mlir
    func.func @grouped(%x: tensor<?x256xbf16>, %w: tensor<8x64x128xi8>,
                       %ws: tensor<8x64x8xi8>, %counts: tensor<8xi32>)
        -> tensor<?x64xbf16> {
      %y = quant.grouped_scaled_mm %x as <bf16>,
          %w as <e2m1, scale = e8m0, block = [1, 32]>, %counts
          rhs_scale(%ws : tensor<8x64x8xi8>)
          : tensor<?x256xbf16>, tensor<8x64x128xi8>, tensor<8xi32>
          -> tensor<?x64xbf16>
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
    Quant_IndexTensor:$counts,
    Optional<Quant_FloatTensor>:$bias);
  let results = (outs Quant_FloatTensor:$result);
  let assemblyFormat = [{
    $lhs `as` $lhs_format `,` $rhs `as` $rhs_format `,` $counts
    oilist(
        `lhs_scale` `(` $lhs_scale `:` type($lhs_scale) `)`
      | `lhs_zero_point` `(` $lhs_zero_point `:` type($lhs_zero_point) `)`
      | `lhs_outer_scale` `(` $lhs_outer_scale `:` type($lhs_outer_scale) `)`
      | `rhs_scale` `(` $rhs_scale `:` type($rhs_scale) `)`
      | `rhs_zero_point` `(` $rhs_zero_point `:` type($rhs_zero_point) `)`
      | `rhs_outer_scale` `(` $rhs_outer_scale `:` type($rhs_outer_scale) `)`
      | `bias` `(` $bias `:` type($bias) `)`)
    attr-dict `:` type($lhs) `,` type($rhs) `,` type($counts)
    `->` type($result)
  }];
}

#endif // QUANTIR_DIALECT_EXPERTOPS_TD
