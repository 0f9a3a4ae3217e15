//===- Tiles.cpp - Tiles on the vector unit -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tiles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "quantir/Codegen/Numerics.h"

#include <limits>

using namespace mlir;
using namespace quantir;
using namespace quantir::ascend;

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

Expr ascend::countBlocks(Expr extent, int64_t block) {
  return block == Format::kAll ? extent.like(1) : ceilDiv(extent, block);
}

Expr ascend::getRemainder(Expr extent, Expr position, int64_t tile) {
  std::optional<int64_t> known = extent.getConstant();
  if (known && (*known % tile == 0 || *known < tile))
    return extent.like(std::min(*known, tile));
  return extent - position;
}

static Expr spread(Emitter &e, Value tile, ArrayRef<int64_t> shape) {
  auto from = cast<RankedTensorType>(tile.getType());
  SmallVector<int64_t> dimensions;
  for (int64_t dimension : llvm::seq(from.getRank()))
    if (from.getDimSize(dimension) != shape[dimension])
      dimensions.push_back(dimension);
  if (dimensions.empty())
    return e.wrap(tile);
  Value empty = tensor::EmptyOp::create(e, shape, from.getElementType());
  return e.wrap(
      hivm::VBrcOp::create(e, empty.getType(), tile, empty, dimensions));
}

Expr ascend::broadcast(Core &core, Expr source, TileShape shape) {
  Emitter &e = core.e;
  if (isa<TensorType>(source.getType()))
    return spread(e, source, {shape.rows, shape.columns});
  return e.wrap(e.createOrFold<tensor::SplatOp>(shape.typeOf(source.getType()),
                                                Value(source), ValueRange()));
}

static Expr getIdentity(Emitter &e, Type element, hivm::Reduction reduction) {
  if (reduction == hivm::Reduction::Sum)
    return e.zero(element);
  bool isMax = reduction == hivm::Reduction::Max;
  if (element.isInteger())
    return e.i32(isMax ? INT32_MIN : INT32_MAX);
  return e.f32(std::numeric_limits<double>::infinity() * (isMax ? -1 : 1));
}

Expr ascend::reduce(Core &core, Expr tile, hivm::Reduction reduction,
                    int64_t dimension) {
  Emitter &e = core.e;
  auto type = cast<RankedTensorType>(tile.getType());
  auto shape = llvm::to_vector(type.getShape());
  if (std::exchange(shape[dimension], 1) == 1)
    return tile;
  // ascend950 starts from what the destination holds.
  Value start = e.createOrFold<tensor::SplatOp>(
      type.clone(shape),
      Value(getIdentity(e, tile.getElementType(), reduction)), ValueRange());
  SmallVector<int32_t> segments = {1, 1, 0};
  if (!core.spec.isA5)
    segments.push_back(0);
  return e.wrap(hivm::VReduceOp::create(
      e, start.getType(), tile, start, reduction, ArrayRef(dimension), segments,
      core.spec.isA5 ? e.getBoolAttr(false) : BoolAttr()));
}

Expr ascend::transpose(Core &core, Expr tile) {
  Type element = tile.getElementType();
  if (element.isFloat(8))
    return transpose(core, tile.asInt(8)).bitcast(element);
  TileShape shape = TileShape::of(tile);
  Value empty = core.empty({shape.columns, shape.rows}, element);
  return core.e.wrap(hivm::VTransposeOp::create(
      core.e, empty.getType(), tile, empty, ArrayRef<int64_t>{1, 0}));
}

Expr ascend::crop(Core &core, Expr tile, TileShape shape, Expr row,
                  Expr column) {
  auto asSizes = [&](int64_t rows, int64_t columns) {
    return getAsIndexOpFoldResult(core.e.getContext(), {rows, columns});
  };
  SmallVector<OpFoldResult> corner = asSizes(0, 0);
  if (row)
    corner = {getAsOpFoldResult(core.e.index(row)),
              getAsOpFoldResult(core.e.index(column))};
  return core.e.wrap(core.e.createOrFold<tensor::ExtractSliceOp>(
      Value(tile), corner, asSizes(shape.rows, shape.columns), asSizes(1, 1)));
}

/// How the dimensions of a stack join if `dimension` goes.
static SmallVector<ReassociationIndices> getJoining(int64_t dimension) {
  if (dimension == 2)
    return {{0}, {1, 2}};
  return {{0, 1}, {2}};
}

Expr ascend::stack(Core &core, Expr tile, int64_t dimension, int64_t times) {
  auto type = cast<RankedTensorType>(tile.getType());
  auto shape = llvm::to_vector(type.getShape());
  shape.insert(shape.begin() + dimension, 1);
  Value deep = tensor::ExpandShapeOp::create(core.e, type.clone(shape), tile,
                                             getJoining(dimension));
  shape[dimension] = times;
  return spread(core.e, deep, shape);
}

Expr ascend::sumStack(Core &core, Expr tiles, int64_t dimension) {
  return core.e.wrap(tensor::CollapseShapeOp::create(
      core.e, reduce(core, tiles, hivm::Reduction::Sum, dimension),
      getJoining(dimension)));
}

Expr ascend::repeatColumns(Core &core, Expr tile, int64_t times) {
  auto [rows, groups] = TileShape::of(tile);
  if (groups == 1 || times == 1)
    return broadcast(core, tile, {rows, groups * times});
  return core.e.wrap(tensor::CollapseShapeOp::create(
      core.e, stack(core, tile, 2, times), getJoining(2)));
}

Expr ascend::numberLanes(Core &core, TileShape shape, int64_t dimension) {
  Emitter &e = core.e;
  Value empty = core.empty(shape, e.getI32Type());
  Value zero = e.index(e.i64(0));
  SmallVector<Value> strides(2, zero);
  strides[dimension] = e.index(e.i64(1));
  return e.wrap(
      hivm::VArangeOp::create(e, empty.getType(), empty, zero, strides));
}

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

Type ascend::getCubeType(MLIRContext *context, Element element) {
  if (element == Element::E4M3)
    return Float8E4M3FNType::get(context);
  if (element == Element::E5M2)
    return Float8E5M2Type::get(context);
  return getStorageType(context, element);
}

/// The float type by which casts reach `element`; null if there is none.
static Type getFloatType(Core &core, Element element) {
  if (!hasCasts(core.spec, element) || infoOf(element).isInteger())
    return {};
  return getCubeType(core.e.getContext(), element);
}

bool ascend::hasCasts(const Spec &spec, Element element) {
  const ElementInfo &info = infoOf(element);
  return info.isInteger() || info.bits >= 16 ||
         (spec.isA5 && (element == Element::E4M3 || element == Element::E5M2));
}

static Type getUnitType(Core &core, Element element) {
  return core.e.getIntegerType(std::max(infoOf(element).bits, 8U));
}

static Expr loadAs(Core &core, Type type, Window window, TileShape shape,
                   LoadOptions options) {
  window.element = type;
  if (options.pad)
    options.pad = core.e.zero(type);
  return core.load(window, shape, options);
}

/// The bytes of 4-bit elements, sign-extended.
static Expr loadPairs(Core &core, const Window &window, TileShape shape,
                      const LoadOptions &options) {
  return loadAs(core, core.e.getI8Type(), window,
                {shape.rows, shape.columns / 2}, options)
      .sext(32);
}

static Expr interleave(Core &core, Expr even, Expr odd) {
  TileShape shape = TileShape::of(even);
  Value empty =
      core.empty({shape.rows, shape.columns * 2}, even.getElementType());
  return core.e.wrap(hivm::VInterleaveOp::create(
      core.e, empty.getType(), ValueRange{Value(even), Value(odd)}, empty,
      Value(), uint64_t{2}));
}

Expr ascend::deinterleave(Core &core, Expr tile, hivm::Channel channel) {
  TileShape shape = TileShape::of(tile);
  Value empty =
      core.empty({shape.rows, shape.columns / 2}, tile.getElementType());
  return core.e.wrap(hivm::VDeinterleaveOp::create(core.e, empty.getType(),
                                                   tile, empty, channel));
}

// ascend950's compiler aborts if it deinterleaves rows of one full register.
int64_t ascend::avoidOneRegister(const Spec &spec, int64_t columns) {
  constexpr int64_t kRegisterLanes = 64;
  return spec.isA5 && columns == kRegisterLanes ? 2 * columns : columns;
}

Expr ascend::loadCodes(Core &core, Element element, Window window,
                       TileShape shape, const LoadOptions &options) {
  if (infoOf(element).bits != 4)
    return loadAs(core, getUnitType(core, element), window, shape, options)
        .zext(32);
  Expr pairs = loadPairs(core, window, shape, options);
  return interleave(core, pairs, ashr(pairs, 4)) & 15;
}

/// Only the low four bits of each code count.
static Expr packPairs(Core &core, Expr codes) {
  Expr low = deinterleave(core, codes, hivm::Channel::Even) & 15;
  Expr high = ashr(deinterleave(core, codes, hivm::Channel::Odd) << 28, 24);
  return convert(low | high, core.e.getI8Type());
}

void ascend::storeCodes(Core &core, Element element, Expr codes,
                        Window window) {
  unsigned bits = infoOf(element).bits;
  window.element = getUnitType(core, element);
  core.store(bits == 4 ? packPairs(core, codes) : codes.zext(bits), window);
}

Expr ascend::loadNumbers(Core &core, Element element, const Window &window,
                         TileShape shape, const LoadOptions &options) {
  Emitter &e = core.e;
  if (!hasCasts(core.spec, element))
    return emitDecode(element,
                      loadCodes(core, element, window, shape, options));
  if (element == Element::INT4) {
    Expr pairs = loadPairs(core, window, shape, options);
    Expr low = ashr(pairs << 28, 28);
    return interleave(core, low, ashr(pairs, 4)).toFloat();
  }
  Expr stored = loadAs(core, getStorageType(e.getContext(), element), window,
                       shape, options);
  if (Type type = getFloatType(core, element))
    stored = stored.bitcast(type);
  return convert(stored, e.getF32Type());
}

/// Whether the casts saturate is a mode of the core, so none is asked to.
static Expr saturate(Emitter &e, const ElementInfo &info, Expr numbers) {
  Value raised = arith::MaximumFOp::create(e, Value(numbers),
                                           Value(numbers.like(info.lowest)));
  return e.wrap(
      arith::MinimumFOp::create(e, raised, Value(numbers.like(info.largest))));
}

void ascend::storeNumbers(Core &core, const Format &format, Expr numbers,
                          Window window, bool finite) {
  Emitter &e = core.e;
  const ElementInfo &info = format.info();
  Element element = format.element;
  if (!hasCasts(core.spec, element) || info.bits > 8 ||
      format.getRounding() != Rounding::NearestEven)
    return storeCodes(
        core, element,
        emitEncode(element, format.getRounding(), numbers, finite), window);

  Expr isNumber = eq(numbers, numbers);
  if (!finite)
    numbers = select(isNumber, numbers, numbers.like(0));
  numbers = saturate(e, info, numbers);
  Expr bytes;
  if (element == Element::INT4)
    bytes = packPairs(core, convert(numbers, e.getI32Type()));
  else if (element == Element::INT8)
    bytes = convert(numbers, e.getI8Type());
  else
    bytes = convert(numbers, getFloatType(core, element)).asInt(8);
  if (!finite && info.nanCode != 0)
    bytes = select(isNumber, bytes, bytes.like(info.nanCode));
  window.element = e.getI8Type();
  core.store(bytes, window);
}
