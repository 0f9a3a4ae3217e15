//===- RecipeName.h - The grammar of recipe names -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_NUMERICS_RECIPENAME_H
#define QUANTIR_LIB_NUMERICS_RECIPENAME_H

#include "quantir/Numerics/Recipe.h"

namespace quantir {

constexpr llvm::StringLiteral kRecipeGrammar =
    "strategy_granularity[-m-n-k]_inputs_weight_grads";
constexpr size_t kRecipeNameParts = 5;

/// HiFloat8 gradients span a wider range than inputs and weights do.
constexpr float kHiF8GradientLimit = 224;

/// Parses a name that follows `kRecipeGrammar`. An error names the part at
/// fault, but not the whole name.
llvm::Expected<Recipe> parseRecipeName(llvm::StringRef name);

} // namespace quantir

#endif // QUANTIR_LIB_NUMERICS_RECIPENAME_H
