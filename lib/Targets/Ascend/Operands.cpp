//===- Operands.cpp - The two sides of a product --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Operands.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "quantir/Codegen/Tensors.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;

constexpr int64_t kAll = Format::kAll;
/// The e8m0 code of 1.
constexpr int64_t kUnitScale = 127;

bool ascend::isBatched(ProductOp op) {
  return cast<ShapedType>(op.getQuantizedRhs().values.getType()).getRank() == 3;
}

static Expr findBlock(Expr position, int64_t block) {
  return block == kAll ? position.like(0) : position / block;
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

Staged Staged::lookup(const StepArguments &arguments) const {
  Staged memrefs = *this;
  memrefs.parts = arguments.lookup(parts);
  memrefs.rowSums = arguments.lookup(rowSums);
  return memrefs;
}

Window Rows::getBlocks(Value memref, Expr column) const {
  const Format &format = staged.parts.format;
  Expr one = core.e.i64(1);
  if (format.isPerTensor())
    return getWindow(memref, {}, one, one);
  Expr across = core.e.dim(memref, -1);
  Expr band = batch * countBlocks(extents.rows, format.blockRows) +
              findBlock(row, format.blockRows);
  Expr first = across.getConstant() == 1
                   ? one - 1
                   : findBlock(column, format.blockColumns);
  return {memref,         {},    band * across + first, countRows(),
          across - first, across};
}

Expr Rows::loadBlocks(Value memref, Element element, Expr column,
                      int64_t blocks) const {
  if (!memref)
    return {};
  return loadNumbers(core, element, getBlocks(memref, column),
                     {staged.parts.format.blockRows == 1 ? height : 1, blocks},
                     {.pad = core.e.i32(0), .padsOnlyColumns = true});
}

Expr Rows::loadElements(Element element, Expr column, Expr count,
                        int64_t width) const {
  Emitter &e = core.e;
  const Quantized &parts = staged.parts;
  const Format &format = parts.format;
  int64_t perUnit = format.info().bits == 4 ? 2 : 1;
  Type type = getCubeType(e.getContext(), element);
  Expr length = ceilDiv(extents.k, perUnit), first = column / perUnit;
  Expr units = ceilDiv(count, perUnit);
  LoadOptions options = {.pad = e.zero(type),
                         .padsOnlyColumns = !staged.hasTransposedValues,
                         .isDoubleBuffered = true};
  if (staged.hasTransposedValues)
    return core.load({parts.values, type,
                      (batch * length + first) * extents.rows + row, units,
                      countRows(), extents.rows},
                     {width / perUnit, height}, options);

  Window window = {
      parts.values, type,  (batch * extents.rows + row) * length + first,
      countRows(),  units, length};
  if (!staged.side.isWidened)
    return core.load(window, {height, width / perUnit}, options);

  TileShape shape = {height, width};
  Expr numbers = loadNumbers(core, format.element, window, shape, options);
  int64_t block = staged.side.getWideningBlock();
  int64_t blocks =
      llvm::isPowerOf2_64(block) ? std::max<int64_t>(width / block, 1) : 1;
  auto spread = [&](Value memref, Element stored) {
    Expr tile = loadBlocks(memref, stored, column, blocks);
    return broadcast(core, repeatColumns(core, tile, width / blocks), shape);
  };
  if (staged.side.format.zeroPoint)
    numbers = numbers - spread(parts.zeroPoint, Element::INT8);
  if (staged.side.scaleUse == ScaleUse::Folded)
    numbers = numbers * spread(parts.scale, *format.scale);
  return convert(numbers, type);
}

Expr Rows::loadMxScales(Expr column, int64_t width) const {
  // The vendor's load_scale takes only whole rows of its tile.
  Window window = getBlocks(staged.parts.scale, column);
  window.element = core.e.getI8Type();
  window.columns = core.e.i64(width / kMxBlock);
  return core.load(window, {height, width / kMxBlock},
                   {.isDoubleBuffered = true});
}

Window Rows::getLine(Value memref, Type element) const {
  Expr one = core.e.i64(1);
  return {memref, element,     batch * extents.rows + row,
          one,    countRows(), core.e.i64(height)};
}

Expr Rows::loadScales(Expr column, bool isAcross) const {
  const Format &format = staged.parts.format;
  if (!isAcross || format.blockRows != 1)
    return loadBlocks(staged.parts.scale, *format.scale, column, 1);
  Window line = getLine(staged.parts.scale, {});
  if (staged.hasTransposedScales)
    line.offset = (batch * countBlocks(extents.k, format.blockColumns) +
                   column / format.blockColumns) *
                      extents.rows +
                  row;
  return loadNumbers(core, *format.scale, line, {1, height});
}

Expr Rows::loadOuterScales(bool isAcross) const {
  Value memref = staged.parts.outerScale;
  if (!memref)
    return {};
  Type f32 = core.e.getF32Type();
  Expr one = core.e.i64(1);
  if (staged.parts.format.outer == OuterScale::Tensor)
    return core.loadScalar(memref, f32, core.e.i64(0));
  Window line = getLine(memref, f32);
  if (isAcross)
    return core.load(line, {1, height});
  return core.load({memref, f32, line.offset, line.columns, one, one},
                   {height, 1});
}

Expr Rows::loadZeroPoints() const {
  return loadBlocks(staged.parts.zeroPoint, Element::INT8, core.e.i64(0), 1);
}

//===----------------------------------------------------------------------===//
// Staging
//===----------------------------------------------------------------------===//

namespace {
class Stager {
public:
  Stager(KernelBuilder &builder, ProductOp op, const Method &method, bool isLhs)
      : builder(builder), e(builder.getLoc(), op), op(op), method(method),
        name(isLhs ? "lhs_" : "rhs_"),
        staged{isLhs ? method.lhs : method.rhs,
               isLhs ? op.getQuantizedLhs() : op.getQuantizedRhs()} {}

  void spreadBlocks();
  void widen(Value k);
  void sumRows();
  void transposeWeight();
  Staged take() const { return staged; }

private:
  using Body = function_ref<void(Launcher &, const StepArguments &)>;

  Value step(StringRef what, ArrayRef<Value> inputs, ArrayRef<Expr> sizes,
             Type element, Body body);
  bool isBatched() { return ascend::isBatched(op); }
  Extents getExtents(Emitter &emitter, Value values, Expr k);
  Value copyBlocks(StringRef what, Value blocks, Element element,
                   int64_t multiple);
  Value transposeMatrices(StringRef what, Value matrices, Element element);

  KernelBuilder &builder;
  Emitter e;
  ProductOp op;
  const Method &method;
  std::string name;
  Staged staged;
};
} // namespace

Value Stager::step(StringRef what, ArrayRef<Value> inputs, ArrayRef<Expr> sizes,
                   Type element, Body body) {
  Value empty = tensor::EmptyOp::create(
      e,
      llvm::map_to_vector(
          sizes, [&](Expr size) { return getAsOpFoldResult(e.index(size)); }),
      element);
  return launchStep(builder, name + what.str(), inputs, empty, body)[0];
}

Extents Stager::getExtents(Emitter &emitter, Value values, Expr k) {
  RowShape shape(emitter, values);
  if (isBatched())
    return {shape.matrices, shape.height, k};
  return {emitter.i64(1), shape.getCount(), k};
}

/// Gives every row its own blocks, and pads them to a `multiple`.
Value Stager::copyBlocks(StringRef what, Value blocks, Element element,
                         int64_t multiple) {
  if (!blocks)
    return {};
  Value values = staged.parts.values;
  int64_t band = staged.parts.format.blockRows;
  Type type = getStorageType(e.getContext(), element);
  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &host = launcher.e;
    RowShape shape(host, arguments.lookup(values));
    Expr given = host.dim(arguments.lookup(blocks), -1);
    Expr padded = host.dim(arguments.output(0), -1);
    Expr count = shape.getCount();
    // A tile starts where `given` has a column, since its width is a
    // `multiple`.
    TileShape tile = {band == 1 ? 64 : 1, 256};
    launcher.launch("copy", Unit::Vector, [&](Core &core) {
      core.forEach(ceilDiv(count, tile.rows), [&](Expr index) {
        Expr row = index * tile.rows;
        Expr source =
            band == 1 ? row
                      : row / shape.height * countBlocks(shape.height, band) +
                            findBlock(row % shape.height, band);
        host.loop(host.i64(0), given, tile.columns, [&](Expr column) {
          Window from = getWindow(arguments.lookup(blocks), type, count, given);
          LoadOptions options;
          if (multiple != 1)
            options = {host.zero(type).like(kUnitScale), true};
          core.store(core.load(from.from(source, column), tile, options),
                     getWindow(arguments.output(0), type, count, padded)
                         .from(row, column));
        });
      });
    });
  };
  return step(what, {blocks, values},
              {RowShape(e, values).getCount(),
               ceilDiv(e.dim(blocks, -1), multiple) * multiple},
              type, body);
}

void Stager::spreadBlocks() {
  Quantized &parts = staged.parts;
  Format &format = parts.format;
  if (!format.scale || format.isPerTensor())
    return;
  int64_t multiple = 1;
  bool isReadable = format.blockRows == 1;
  if (staged.side.scaleUse == ScaleUse::Instruction) {
    multiple = method.run / kMxBlock;
    int64_t across = cast<ShapedType>(parts.scale.getType()).getShape().back();
    isReadable &= ShapedType::isStatic(across) && across % multiple == 0;
  } else if (format.blockRows % kMostTileRows == 0) {
    isReadable =
        isBatched() || cast<ShapedType>(parts.values.getType()).getRank() <= 2;
  }
  if (isReadable)
    return;
  parts.scale = copyBlocks("scales", parts.scale, *format.scale, multiple);
  parts.zeroPoint = copyBlocks("zeros", parts.zeroPoint, Element::INT8, 1);
  format.blockRows = 1;
}

/// Once, since every column of tiles reads the inputs again.
void Stager::widen(Value k) {
  Side &side = staged.side;
  if (!side.isWidened)
    return;
  Type type = getCubeType(e.getContext(), method.element);
  int64_t block = side.getWideningBlock();
  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &host = launcher.e;
    Staged memrefs = staged.lookup(arguments);
    Extents extents = getExtents(host, memrefs.parts.values,
                                 host.dim(arguments.output(0), -1));
    auto emit = [&](Core &core, int64_t variant) {
      int64_t height = 32 >> variant, width = 256;
      // A span holds whole blocks, or lies inside one.
      int64_t span = block == 0 || llvm::isPowerOf2_64(block) ? width : block;
      Expr down = ceilDiv(extents.rows, height);
      Expr across = ceilDiv(extents.k, span);
      core.forEach(extents.batches * down * across, [&](Expr index) {
        Expr batch = index / across / down;
        Expr row = index / across % down * height;
        Expr first = index % across * span;
        Expr length = min(getRemainder(extents.k, first, span), span);
        auto convertTile = [&](Expr offset) {
          Expr count = length - offset;
          Rows rows = {core, memrefs, extents, batch, row, height};
          core.store(
              rows.loadElements(method.element, first + offset, count, width),
              {arguments.output(0), type,
               (batch * extents.rows + row) * extents.k + first + offset,
               getRemainder(extents.rows, row, height), count, extents.k});
        };
        if (span <= width)
          convertTile(host.i64(0));
        else
          host.loop(host.i64(0), length, width, convertTile);
      });
    };
    launcher.launch("widen", Unit::Vector, 6, emit);
  };
  Extents extents = getExtents(e, staged.parts.values, e.size(k));
  Quantized &parts = staged.parts;
  parts.values = step("wide", staged.getTensors(),
                      {extents.batches, extents.rows, extents.k},
                      getStorageType(e.getContext(), method.element), body);
  parts.format.element = method.element;
  side.isWidened = false;
}

void Stager::sumRows() {
  int64_t k = op.getStaticK();
  Value values = staged.parts.values;
  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &host = launcher.e;
    Value memref = arguments.lookup(values);
    Element element = staged.parts.format.element;
    Expr count = host.dim(arguments.output(0), 0), one = host.i64(1);
    int64_t perUnit = infoOf(element).bits == 4 ? 2 : 1;
    Window window = getWindow(memref, {}, count, host.dim(memref, -1));
    launcher.launch("sum", Unit::Vector, 3, [&](Core &core, int64_t variant) {
      TileShape tile = {16 >> variant, 512};
      core.forEach(ceilDiv(count, tile.rows), [&](Expr index) {
        Expr row = index * tile.rows;
        // An f32 holds the sum of 65,536 int8s.
        auto add = [&](Expr column, ArrayRef<Expr> sums) -> Exprs {
          Expr numbers =
              loadNumbers(core, element, window.from(row, column / perUnit),
                          tile, {host.i32(0), true});
          if (k % perUnit != 0)
            numbers = select(numberLanes(core, tile, 1) < (k - column).sext(32),
                             numbers, numbers.like(0));
          return {sums[0] + numbers};
        };
        Expr sums = host.loop(host.i64(0), host.i64(k), tile.columns,
                              broadcast(core, host.f32(0), tile), add)[0];
        core.store(convert(reduce(core, sums, hivm::Reduction::Sum, 1),
                           host.getI32Type()),
                   getWindow(arguments.output(0), host.getI32Type(), count, one)
                       .from(row, one - 1));
      });
    });
  };
  staged.rowSums = step("sums", values, RowShape(e, values).getCount(),
                        e.getI32Type(), body);
}

Value Stager::transposeMatrices(StringRef what, Value matrices,
                                Element element) {
  constexpr TileShape kTile = {64, 64};
  Type type = getStorageType(e.getContext(), element);
  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &host = launcher.e;
    RowShape target(host, arguments.output(0));
    Expr rows = target.columns, columns = target.height;
    Expr down = ceilDiv(rows, kTile.rows);
    Expr across = ceilDiv(columns, kTile.columns);
    launcher.launch("transpose", Unit::Vector, [&](Core &core) {
      core.forEach(target.matrices * down * across, [&](Expr index) {
        Expr row = index / across % down * kTile.rows;
        Expr column = index % across * kTile.columns;
        Window from =
            getWindow(arguments.lookup(matrices), type, rows, columns);
        Window to = getWindow(arguments.output(0), type, columns, rows);
        from.offset = to.offset = index / across / down * rows * columns;
        core.store(transpose(core, core.load(from.from(row, column), kTile)),
                   to.from(column, row));
      });
    });
  };
  Extents extents = getExtents(e, op.getQuantizedRhs().values, {});
  return step(what, matrices,
              {extents.batches, e.dim(matrices, -1), extents.rows}, type, body);
}

void Stager::transposeWeight() {
  Quantized &parts = staged.parts;
  // mmadmxL1 has no transposing form.
  staged.hasTransposedValues = staged.side.scaleUse == ScaleUse::Instruction;
  if (staged.hasTransposedValues)
    parts.values = transposeMatrices("columns", parts.values, method.element);
  // A run then finds its scales side by side.
  staged.hasTransposedScales =
      staged.side.scaleUse == ScaleUse::Partial && parts.format.blockRows == 1;
  if (staged.hasTransposedScales)
    parts.scale = transposeMatrices("runs", parts.scale, *parts.format.scale);
}

Staged ascend::stage(KernelBuilder &builder, ProductOp op, const Method &method,
                     bool isLhs, Value k) {
  Stager stager(builder, op, method, isLhs);
  stager.spreadBlocks();
  if (isLhs) {
    stager.widen(k);
    return stager.take();
  }
  if (method.sumsRows)
    stager.sumRows();
  stager.transposeWeight();
  return stager.take();
}
