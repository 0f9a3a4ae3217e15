//===- PTXParser.h - The syntax of inline PTX -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_SIMULATOR_NVIDIA_PTXPARSER_H
#define QUANTIR_LIB_SIMULATOR_NVIDIA_PTXPARSER_H

// The grammar is closed, and text outside it is an error:
//
//   item      := '{' | '}' | name ':' | '.reg' type declared {',' declared} ';'
//              | ['@' ['!'] scalar] opcode [operand {',' operand}] ';'
//   declared  := name ['<' integer '>']
//   operand   := scalar {'|' scalar} | vector
//              | '[' scalar ['+' integer] [',' vector] ']'
//   vector    := '{' scalar {',' scalar} '}'
//   scalar    := '$' number | name | integer | '0f' hexadecimal | '_'

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <optional>
#include <vector>

namespace quantir::sim::ptx {

struct Scalar {
  enum Kind : uint8_t { Literal, Register, Label, Sink };

  Kind kind = Literal;
  /// The bits of a literal, or the number of a register or label.
  int64_t value = 0;
};

struct Operand {
  llvm::SmallVector<Scalar, 4> scalars;
  /// Set for an address, which is the first scalar. Any others are coordinates.
  std::optional<int64_t> offset;
};

/// One without an opcode places the label that is its operand.
struct Statement {
  llvm::StringRef text;
  std::optional<Scalar> guard;
  bool isNegated = false;
  llvm::StringRef opcode;
  llvm::SmallVector<Operand, 4> operands;
};

struct Program {
  std::vector<Statement> statements;
  /// The widths of the declared registers, whose numbers follow the last `$n`.
  llvm::SmallVector<unsigned> declaredBits;
  unsigned labels = 0;
};

/// `text` may name `$0` up to `$bound - 1`.
llvm::Expected<Program> parse(llvm::StringRef text, unsigned bound);

/// The error for text that is not understood.
llvm::Error refuse(llvm::StringRef text);

} // namespace quantir::sim::ptx

#endif // QUANTIR_LIB_SIMULATOR_NVIDIA_PTXPARSER_H
