//===- Passes.td - Target-independent passes ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TRANSFORMS_PASSES_TD
#define QUANTIR_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def ApplyRecipePass : Pass<"quant-apply-recipe", "::mlir::ModuleOp"> {
  let summary = "Rewrites float products with a weight into `quant.linear`";
  let options = [
    Option<"recipe", "recipe", "std::string", "", "The recipe's name">,
    ListOption<"ignore", "ignore", "std::string",
               "Patterns of function or location names to leave alone">,
  ];
}

def DecomposePass : Pass<"quant-decompose", "::mlir::ModuleOp"> {
  let summary = "Rewrites layers into primitives";
}

def HoistWeightsPass : Pass<"quant-hoist-weights", "::mlir::ModuleOp"> {
  let summary = "Moves what depends only on weights into a function of its own";
}

#endif // QUANTIR_TRANSFORMS_PASSES_TD
