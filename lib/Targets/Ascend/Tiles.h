//===- Tiles.h - Tiles on the vector unit ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_ASCEND_TILES_H
#define QUANTIR_LIB_TARGETS_ASCEND_TILES_H

#include "quantir/Targets/Ascend/Builder.h"
#include "quantir/Targets/Ascend/Dialects.h"

namespace quantir::ascend {

/// The cube unit works on squares of this size.
constexpr int64_t kFractal = 16;

/// Whether `lowerArithmetic` would take this scalar op if it were on tiles.
bool hasVectorForm(mlir::Operation *op);

/// Leaves the functions that the vector unit has, and approximates the others.
/// `body` computes on scalars.
void expandMath(mlir::Block &body);
/// The same for a function of one f32 tile. Gives upstream ops on tiles.
Expr expandMath(Emitter &e, mlir::Operation *op);

/// Converts by value, with as many casts as it takes. A result that is an
/// integer must be in range.
Expr convert(Expr tile, mlir::Type element,
             hivm::RoundMode mode = hivm::RoundMode::Rint);

/// How many `block`s, which may be `Format::kAll`, cover `extent`.
Expr countBlocks(Expr extent, int64_t block);

/// What is left of `extent` from `position` on, which is a multiple of `tile`.
/// It is a constant if no tile is cut short.
Expr getRemainder(Expr extent, Expr position, int64_t tile);

/// Spreads a scalar, a row or a column over `shape`.
Expr broadcast(Core &core, Expr source, TileShape shape);
/// Of an i32 or f32 tile. Leaves `dimension` with a size of one.
Expr reduce(Core &core, Expr tile, hivm::Reduction reduction,
            int64_t dimension);
Expr transpose(Core &core, Expr tile);
/// The even or the odd columns.
Expr deinterleave(Core &core, Expr tile, hivm::Channel channel);
/// `columns` or more, such that a tile of them can be deinterleaved.
int64_t avoidOneRegister(const Spec &spec, int64_t columns);
/// The part from (`row`, `column`) on; without those, the top left corner.
Expr crop(Core &core, Expr tile, TileShape shape, Expr row = {},
          Expr column = {});
/// Repeats a tile along a third dimension, which becomes number `dimension`.
Expr stack(Core &core, Expr tile, int64_t dimension, int64_t times);
/// Adds up a stack along `dimension`, which leaves a tile.
Expr sumStack(Core &core, Expr tiles, int64_t dimension);
/// [R, G] as [R, G * times], which puts block scales over their elements.
Expr repeatColumns(Core &core, Expr tile, int64_t times);
/// Each lane's position along `dimension`, as an i32.
Expr numberLanes(Core &core, TileShape shape, int64_t dimension);

/// The element type of the cube unit's tiles. 4-bit elements come in bytes.
mlir::Type getCubeType(mlir::MLIRContext *context, Element element);

/// Whether the vector unit has casts to and from `element`.
bool hasCasts(const Spec &spec, Element element);

// Below, `window` counts storage units, which for 4-bit elements are bytes, and
// its element type is ignored. Tiles count elements. Any `options.pad` stands
// for code 0.

/// As i32 codes.
Expr loadCodes(Core &core, Element element, Window window, TileShape shape,
               const LoadOptions &options = {});
void storeCodes(Core &core, Element element, Expr codes, Window window);

/// The exact f32 values of the elements, which may also be scales.
Expr loadNumbers(Core &core, Element element, const Window &window,
                 TileShape shape, const LoadOptions &options = {});
/// Encodes f32s as `emitEncode` does.
void storeNumbers(Core &core, const Format &format, Expr numbers, Window window,
                  bool finite);

} // namespace quantir::ascend

#endif // QUANTIR_LIB_TARGETS_ASCEND_TILES_H
