//===- Attributes.td - Formats and recipes --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_DIALECT_ATTRIBUTES_TD
#define QUANTIR_DIALECT_ATTRIBUTES_TD

include "mlir/IR/AttrTypeBase.td"
include "quantir/Dialect/Base.td"

def QuantIR_FormatAttr : AttrDef<QuantIR_Dialect, "Format"> {
  let mnemonic = "format";
  let summary = "How a tensor is quantized";
  let description = [{
    An element type, then fields in any order. Defaults are not printed.
    [Numerics](../numerics.md) defines the encodings and the scale rules.

    | Field | Values | Default |
    |---|---|---|
    | element | `e1m2`, `e2m1`, `e4m3`, `e5m2`, `e4m3fnuz`, `e5m2fnuz`, `hif8`, `int8`, `int4`, `bf16`, `fp16` | |
    | `scale` | `f32`, `e8m0`, `e4m3` | none |
    | `block` | `[rows, columns]`, each a number or `all` | one scale per tensor |
    | `rule` | `floor`, `even`, `rceil`, `ceil`: how an e8m0 scale follows from amax | `floor` |
    | `limit` | the float that amax is scaled to | the largest element; 15 for `hif8` |
    | `zero_point` | a flag: there is a stored zero point per block | absent |
    | `outer` | `tensor`, `row`: what shares a second, f32 scale | `none` |
    | `rounding` | `nearest_even`, `nearest_away` | `nearest_even`; `nearest_away` for `hif8` |

    `bf16` and `fp16` take only `rounding`, and every other element needs a
    scale. A block is an even number of columns wide. An e4m3 scale needs an
    outer scale and an e8m0 scale takes none. A zero point needs integer
    elements.

    ```mlir
    #mxfp4 = #quantir.format<e2m1, scale = e8m0, block = [1, 32]>
    #nvfp4 = #quantir.format<e2m1, scale = e4m3, block = [1, 16],
                             outer = tensor>
    #per_token = #quantir.format<int8, scale = f32, block = [1, all]>
    #per_tensor = #quantir.format<int8, scale = f32, zero_point>
    #unquantized = #quantir.format<bf16>
    ```
  }];
  let parameters = (ins AttrParameter<"::quantir::Format", "",
                                      "const ::quantir::Format &">:$value);
  let builders = [AttrBuilder<(ins "::quantir::Format":$value), [{
    return $_get($_ctxt, withoutDefaults(value));
  }]>];
  let skipDefaultBuilders = 1;
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def QuantIR_RecipeAttr : AttrDef<QuantIR_Dialect, "Recipe"> {
  let mnemonic = "recipe";
  let summary = "A strategy, and a format for each tensor of a layer";
  let description = [{
    Either a [name](../recipes.md), which the context's catalog resolves while
    parsing, or the recipe in full. It is always stored and printed in full. The
    name then remains as an optional label that decides nothing, so a file means
    the same in a context that lacks the name.

    | Field | Values | Default |
    |---|---|---|
    | strategy | `dynamic`, `static`, `delayed`, `trainable`, `qat-w4a16` | |
    | `inputs` | a format | 16-bit inputs stay as they are, and f32 is rounded to bf16 |
    | `weight` | a format | required |
    | `grads` | a format | gradients are not quantized |
    | `history`, `amax`, `margin`, `interval` | the options of [delayed scaling](../training.md#delayed-scaling), which may also follow a name | 1024, `max`, 0, 1 |
    | `transform` | `kronecker`, for inputs and weight in MXFP4 or int4 per row | `none` |

    ```mlir
    #by_name = #quantir.recipe<"dynamic_mx_E4M3_E4M3_E5M2">
    #with_options = #quantir.recipe<"delayed_hif8_pertensor", history = 16>
    #in_full = #quantir.recipe<"mine", static,
        inputs = <e4m3, scale = f32>,
        weight = <int4, scale = f32, block = [1, 64]>>
    ```
  }];
  let parameters = (ins AttrParameter<"::quantir::Recipe", "",
                                      "const ::quantir::Recipe &">:$value);
  let builders = [AttrBuilder<(ins "::quantir::Recipe":$value), [{
    return $_get($_ctxt, withoutDefaults(std::move(value)));
  }]>];
  let skipDefaultBuilders = 1;
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

#endif // QUANTIR_DIALECT_ATTRIBUTES_TD
