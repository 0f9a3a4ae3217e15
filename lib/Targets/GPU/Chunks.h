//===- Chunks.h - Neighbouring elements in words --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_GPU_CHUNKS_H
#define QUANTIR_LIB_TARGETS_GPU_CHUNKS_H

#include "quantir/Codegen/Tensors.h"

// A chunk is the neighbours in a row that one thread handles, a power of two of
// them. It stays packed, in a vector of i32 with the first element lowest.

namespace quantir::device {

/// Appends zeros to a vector that has fewer than `lanes`.
Expr padLanes(Expr vector, int64_t lanes);

/// From a vector of i32 codes to a chunk, and back.
Expr packCodes(Expr codes, int64_t bits);
Expr unpackCodes(Emitter &e, Expr chunk, int64_t bits, int64_t count);

/// Clears all but the first `bits`, an i32.
Expr keepBits(Emitter &e, Expr chunk, Expr bits);

/// A chunk of the float `element` as f32s.
Expr unpackNumbers(Emitter &e, Element element, Expr chunk);

/// The largest magnitude in `chunks` of the float `element`, as `emitMagnitude`
/// gives it, or with `isFinite` as `emitFiniteMagnitude` does.
Expr findAmax(Emitter &e, Element element, llvm::ArrayRef<Expr> chunks,
              bool isFinite = false);

/// Dense rows in global memory. A chunk starts within its row, at a multiple of
/// its size, and is accessed in the widest units that the rows' length allows.
struct ByteRows {
  ByteRows(Emitter &e, Expr base, Expr rowBytes, int64_t multiple)
      : e(e), base(base), rowBytes(rowBytes), multiple(multiple) {}
  /// `elements` divides the length of a row.
  ByteRows(const DenseRows &rows, int64_t elements);

  /// Past the end of the row, the last unit repeats.
  Expr load(Expr row, Expr byte, int64_t bytes) const;
  /// Stops at the end of the row.
  void store(Expr row, Expr byte, int64_t bytes, Expr chunk) const;

  Emitter &e;
  Expr base;
  Expr rowBytes;
  /// Divides `rowBytes`.
  int64_t multiple;
};

/// What divides the bytes of a row of `element`s, if `multiple` divides their
/// number.
int64_t getByteMultiple(Element element, int64_t multiple);

/// The bytes of `count` elements, which end at a byte.
Expr countBytes(Expr count, int64_t bits);

/// Loads `bytes` from `address(offset)` on, a unit at a time.
Expr loadUnits(Emitter &e, int64_t bytes, int64_t unit,
               llvm::function_ref<Expr(int64_t offset)> address);
/// The unit that starts `offset` bytes into `chunk`.
Expr getUnit(Expr chunk, int64_t offset, int64_t unit);

} // namespace quantir::device

#endif // QUANTIR_LIB_TARGETS_GPU_CHUNKS_H
