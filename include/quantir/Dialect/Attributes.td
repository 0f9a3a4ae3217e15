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
