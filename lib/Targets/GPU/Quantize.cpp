//===- Quantize.cpp - The quantize kernel ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Amax.h"
#include "CastOutput.h"
#include "Chunks.h"
#include "FloatSource.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "quantir/Codegen/Numerics.h"
#include "quantir/Transforms/Fusion.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// The elements that a thread loads at once. In a large patch it holds up to
/// twice as many.
constexpr int64_t kHeld = 32;

static bool computesTensorScale(const Cast &cast) {
  return cast.computesScale() && cast.stored.format.isPerTensor();
}

static bool computesOuterScale(const Cast &cast, OuterScale of) {
  return cast.computesOuterScale() && cast.stored.format.outer == of;
}

namespace {
/// The launches of one quantize step.
class Quantizer {
public:
  Quantizer(const CastOutput &output, const FloatSource &source);

  void run();

private:
  using Share = Traversal::Share;
  /// The scales that come from a search of the whole tensor, or null.
  struct TensorScales {
    Expr outer;
    ChunkScale scale;
  };

  TensorScales finishSearch(Workgroup &group) const;

  /// Calls `emit` with each traversal that the host may pick for patches of
  /// `rows` x `columns`.
  void sharePatches(const Twine &name, int64_t rows, int64_t columns,
                    int64_t multiple,
                    function_ref<void(const Twine &, const Traversal &)> emit);
  Expr findPatchAmax(Workgroup &group, const Traversal &traversal,
                     const Share &share, const FloatReader &reader,
                     bool isFinite) const;
  Expr tabulateAmaxes(Workgroup &group, const Traversal &traversal,
                      const Share &share, const FloatReader &reader) const;
  Expr computeRowScale(Workgroup &group, const Traversal &traversal,
                       const Share &share, const FloatReader &reader) const;
  void quantizePatch(Workgroup &group, const Traversal &traversal) const;
  Patch getStrip(int64_t multiple) const;
  void launch(const Twine &name, const Traversal &traversal) const;

  const CastOutput &output;
  const Cast &cast;
  const Format &format;
  Emitter &e;
  const FloatSource &source;
  const DenseRows &input;
  RowShape shape;
  int64_t width;
  /// The chunks that make `kHeld` elements, or as many as are worth unrolling.
  int64_t held;
  /// The neighbouring threads that find a block's scale by shuffles, a chunk
  /// each. With 0, a block whose scale is computed is a patch, or lies in one.
  int64_t blockLanes = 0;
  /// The workgroups that search the tensor.
  Expr searchers;
};
} // namespace

Quantizer::Quantizer(const CastOutput &output, const FloatSource &source)
    : output(output), cast(output.cast), format(output.format), e(output.e),
      source(source), input(source.input),
      shape(arrangeRows(output.shape, format)), width(output.chooseWidth()),
      held(std::min<int64_t>(kHeld / width, 4)),
      searchers(countSearchers(input)) {
  int64_t chunks = format.blockColumns / width;
  if (cast.computesScale() && format.blockRows == 1 &&
      llvm::isPowerOf2_64(chunks) &&
      chunks <= output.launcher.getChip().waveSize)
    blockLanes = chunks;
}

Quantizer::TensorScales Quantizer::finishSearch(Workgroup &group) const {
  auto finish = [&](Expr partials) {
    Expr index = min(group.thread.zext(64), searchers - 1);
    return group.reduceMax(loadCode(e, Element::F32, partials, index),
                           group.threads);
  };
  auto storeOnce = [&](Element type, Expr pointer, Expr code) {
    if (pointer)
      e.when(eq(group.getGlobalThread(), 0),
             [&] { storeCode(e, type, pointer, e.i64(0), code); });
  };
  TensorScales tensor;
  if (computesOuterScale(cast, OuterScale::Tensor)) {
    tensor.outer = emitOuterScale(format, finish(output.scratch));
    storeOnce(Element::F32, output.scales.outerScale, tensor.outer.asInt());
  } else if (format.outer == OuterScale::Tensor) {
    tensor.outer = output.scales.loadOuterScale(e.i64(0));
  }
  if (computesTensorScale(cast)) {
    tensor.scale = output.chooseScale(finish(output.scratch + kPartials * 4),
                                      tensor.outer);
    storeOnce(*format.scale, output.scales.scale, tensor.scale.code);
  }
  return tensor;
}

void Quantizer::sharePatches(
    const Twine &name, int64_t rows, int64_t columns, int64_t multiple,
    function_ref<void(const Twine &, const Traversal &)> emit) {
  auto emitFor = [&](StringRef suffix, int64_t chunks) {
    Patch patch =
        Patch{rows, columns, width, blockLanes, held}.share(chunks, multiple);
    emit(name + suffix, Traversal(e, shape, patch, multiple));
  };
  Expr chunks = Patch{rows, columns, width}.countChunks(shape);
  if (std::optional<int64_t> known = chunks.getConstant())
    return emitFor("", *known);
  if (multiple == 1)
    return emitFor("", held * kThreads);
  e.when(
      chunks <= held * kThreads, [&] { emitFor("", held * kThreads); },
      [&] { emitFor("_long", 2 * held * kLargeTeam); });
}

Expr Quantizer::findPatchAmax(Workgroup &group, const Traversal &traversal,
                              const Share &share, const FloatReader &reader,
                              bool isFinite) const {
  Expr own = traversal.forEachOther(
      share, {findAmax(e, input.element, reader.held, isFinite)},
      [&](const Spot &spot, ArrayRef<Expr> largest) -> Exprs {
        return {max(largest[0],
                    findAmax(e, input.element, reader.read(spot), isFinite))};
      })[0];
  return group.reduceMax(own, traversal.patch.team);
}

/// Gives the amax of each block in a team's row, in shared memory. A maximum is
/// the same in any order, and even the most blocks take only 43 KiB.
Expr Quantizer::tabulateAmaxes(Workgroup &group, const Traversal &traversal,
                               const Share &share,
                               const FloatReader &reader) const {
  int64_t team = traversal.patch.team;
  int64_t blocks = *output.scales.countBlocksPerRow().getConstant();
  Expr table = group.allocate(group.threads / team * blocks * 4) +
               group.thread / team * (blocks * 4);
  e.loop(share.member, e.i32(blocks), team,
         [&](Expr block) { e.store(e.i32(0), table + block * 4, 4); });
  group.barrier();
  auto note = [&](const Spot &spot, Expr chunk) {
    Expr entry = table + spot.column.zext(32) / format.blockColumns * 4;
    LLVM::AtomicRMWOp::create(e, LLVM::AtomicBinOp::max, Value(entry),
                              Value(findAmax(e, input.element, chunk)),
                              LLVM::AtomicOrdering::monotonic);
    return Exprs();
  };
  for (auto [spot, chunk] : llvm::zip_equal(share.spots, reader.held))
    note(spot, chunk);
  traversal.forEachOther(share, {}, [&](const Spot &spot, ArrayRef<Expr>) {
    return note(spot, reader.read(spot));
  });
  group.barrier();
  return table;
}

Expr Quantizer::computeRowScale(Workgroup &group, const Traversal &traversal,
                                const Share &share,
                                const FloatReader &reader) const {
  Expr scale = emitOuterScale(format, findPatchAmax(group, traversal, share,
                                                    reader, /*isFinite=*/true));
  e.when(share.exists & eq(share.member, 0), [&] {
    storeCode(e, Element::F32, output.scales.outerScale, share.spots[0].row,
              scale.asInt());
  });
  return scale;
}

void Quantizer::quantizePatch(Workgroup &group,
                              const Traversal &traversal) const {
  Share share = traversal.getShare(group);
  FloatReader reader(source, group, traversal, share);
  // These wait at barriers, with the loads under way.
  TensorScales tensor = finishSearch(group);
  ChunkWriter writer(output, group, traversal.multiple);

  Expr outer = tensor.outer;
  if (computesOuterScale(cast, OuterScale::Row) &&
      traversal.patch.columns == Format::kAll)
    outer = computeRowScale(group, traversal, share, reader);
  else if (format.outer == OuterScale::Row)
    outer = output.scales.loadOuterScale(share.spots[0].row);

  ChunkScale common = tensor.scale;
  bool needsBlocks = cast.computesScale() && !common.code && blockLanes == 0;
  Expr amaxes;
  if (needsBlocks && traversal.patch.columns != format.blockColumns) {
    amaxes = tabulateAmaxes(group, traversal, share, reader);
  } else if (needsBlocks) {
    common = output.chooseScale(
        findPatchAmax(group, traversal, share, reader, /*isFinite=*/false),
        outer);
    e.when(share.exists & eq(share.member, 0),
           [&] { output.storeScale(share.spots[0], common.code); });
  }
  auto findScale = [&](const Spot &spot, Expr chunk) {
    if (blockLanes == 0 && !amaxes)
      return common.code ? common : output.loadScale(spot);
    Expr column = spot.column.zext(32);
    ChunkScale scale = output.chooseScale(
        amaxes ? loadCode(e, Element::F32, amaxes, column / format.blockColumns)
               : group.reduceMax(findAmax(e, input.element, chunk), blockLanes),
        outer);
    Expr place =
        amaxes ? column % format.blockColumns : share.member % blockLanes;
    e.when(spot.exists & eq(place, 0),
           [&] { output.storeScale(spot, scale.code); });
    return scale;
  };

  // A load cannot pass a store, so stored scales are all loaded first.
  SmallVector<ChunkWriter::Item> items;
  for (auto [spot, chunk] : llvm::zip_equal(share.spots, reader.held))
    items.push_back({spot, chunk, findScale(spot, chunk)});
  for (size_t first = 0; first < items.size(); first += traversal.patch.run)
    writer.write(ArrayRef(items).slice(first, traversal.patch.run));
  traversal.forEachOther(share, {}, [&](const Spot &spot, ArrayRef<Expr>) {
    Expr chunk = reader.read(spot);
    writer.write({{spot, chunk, findScale(spot, chunk)}});
    return Exprs();
  });
}

Patch Quantizer::getStrip(int64_t multiple) const {
  Patch strip = Patch::getStrip(width, held, blockLanes);
  // It takes two blocks of NVFP4 to fill a store.
  if (width * infoOf(output.getStoredElement()).bits == 64 && blockLanes <= 1 &&
      held % 2 == 0 && multiple % (2 * width) == 0)
    strip.run = 2;
  return strip;
}

void Quantizer::launch(const Twine &name, const Traversal &traversal) const {
  Expr patches = traversal.getWorkgroups();
  // Even an empty tensor has a scale.
  Expr workgroups = output.scratch ? max(patches, 1) : patches;
  output.launch(name, workgroups, traversal.getThreads(), width,
                [&](Workgroup &group) {
                  e.when(
                      output.scratch ? patches > 0 : e.i32(1).zext(1),
                      [&] { quantizePatch(group, traversal); },
                      [&] { finishSearch(group); });
                });
}

void Quantizer::run() {
  if (computesOuterScale(cast, OuterScale::Tensor))
    searchTensor(output.launcher, "outer_amax", input, /*isFinite=*/true,
                 output.scratch);
  if (computesTensorScale(cast))
    searchTensor(output.launcher, "amax", input, /*isFinite=*/false,
                 output.scratch + kPartials * 4);

  bool needsRows = computesOuterScale(cast, OuterScale::Row);
  bool needsBlocks =
      cast.computesScale() && !format.isPerTensor() && blockLanes == 0;
  auto quantize = [&](const Twine &name, const Traversal &traversal) {
    launch(name, traversal);
  };
  auto scaleRows = [&](const Twine &name, const Traversal &traversal) {
    output.launcher.launch(name, traversal.getWorkgroups(),
                           traversal.getThreads(), [&](Workgroup &group) {
                             Share share = traversal.getShare(group);
                             computeRowScale(
                                 group, traversal, share,
                                 FloatReader(source, group, traversal, share));
                           });
  };
  forEachAlignment(
      e, shape.columns, width, [&](StringRef suffix, int64_t multiple) {
        if (needsBlocks && needsRows && format.blockColumns != Format::kAll)
          sharePatches("outer" + suffix, 1, Format::kAll, multiple, scaleRows);
        if (needsBlocks && !source.needsRows())
          sharePatches("blocks" + suffix, format.blockRows, format.blockColumns,
                       multiple, quantize);
        else if (needsRows || source.needsRows())
          sharePatches("rows" + suffix, 1, Format::kAll, multiple, quantize);
        else
          launch("strips" + suffix,
                 Traversal(e, shape, getStrip(multiple), multiple));
      });
}

Staged device::emitQuantizeStep(KernelBuilder &builder, const Cast &cast) {
  bool searchesTensor =
      computesTensorScale(cast) || computesOuterScale(cast, OuterScale::Tensor);
  std::optional<int64_t> columns;
  if (cast.producer)
    columns = mlir::cast<ShapedType>(cast.producer->getResult(0).getType())
                  .getShape()
                  .back();
  return CastOutput::emitStep(
      builder, cast, {}, searchesTensor ? 2 * kPartials * 4 : 0,
      [&](const CastOutput &output, const StepArguments &arguments) {
        FloatSource source(output.e, arguments, cast.input, cast.producer,
                           output.sum);
        Quantizer(output, source).run();
      },
      columns);
}

Staged device::generateQuantize(KernelBuilder &builder, Operation *op,
                                const CastTarget &target) {
  auto quantize = cast<QuantizeOp>(op);
  Quantized stored = {quantize.getQuantized().format, Value(),
                      quantize.getScale(), quantize.getZeroPoint(),
                      quantize.getOuterScale()};
  Operation *producer = getFusedProducer(quantize);
  return emitQuantizeStep(builder,
                          {(producer ? producer : op)->getOperand(0), stored,
                           quantize.getClipRatio(), target, producer});
}
