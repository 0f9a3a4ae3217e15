//===- Syntax.h - The text of formats -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_DIALECT_SYNTAX_H
#define QUANTIR_LIB_DIALECT_SYNTAX_H

#include "quantir/Numerics/Format.h"
#include "llvm/Support/raw_ostream.h"

namespace quantir {

/// Prints `<e2m1, scale = e8m0, block = [1, 32]>`, as ops do.
void printFormat(llvm::raw_ostream &stream, const Format &format);

/// The shortest float literal that reads back as `value`.
std::string spellFloat(float value);

} // namespace quantir

#endif // QUANTIR_LIB_DIALECT_SYNTAX_H
