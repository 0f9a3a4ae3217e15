//===- Matmul.cpp - Plans and schedules a product -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Matmul.h"
#include "Kernels.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// Tiles run in bands of this many tile rows, column by column, so that the
/// workgroups in flight share operands in the L2 cache.
constexpr int64_t kBandHeight = 8;

/// Why `instruction` cannot take `format` as its `name`; empty if it can.
static std::string judgeOperand(StringRef name, const Format &format, int64_t k,
                                const MatrixInstruction &instruction,
                                Element element) {
  if (format.element != element)
    return llvm::formatv("the {0} elements are {1}, but must be {2}", name,
                         format.info().name, infoOf(element).name);
  if (instruction.scale) {
    if (format.scale != instruction.scale ||
        format.blockColumns != instruction.scaleBlock)
      return llvm::formatv(
          "the {0} is {1}, but must have an {2} scale per {3} columns", name,
          format.describe(), infoOf(*instruction.scale).name,
          instruction.scaleBlock);
    return "";
  }
  bool spansRow = format.blockColumns == Format::kAll ||
                  (k > 0 && format.blockColumns >= k);
  if (!spansRow)
    return llvm::formatv("the {0} has a scale per {1} columns, but one scale "
                         "must cover a whole row",
                         name, format.blockColumns);
  return "";
}

Fit device::fitMatmul(ScaledMMOp op, const MatrixInstruction &instruction) {
  Quantized rhs = op.getQuantizedRhs();
  for (const std::string &reason :
       {judgeOperand("lhs", op.getQuantizedLhs().format, op.getStaticK(),
                     instruction, instruction.lhs.element),
        judgeOperand("rhs", rhs.format, op.getStaticK(), instruction,
                     instruction.rhs.element)})
    if (!reason.empty())
      return Fit::rejected(reason);
  if (rhs.zeroPoint)
    return Fit::rejected("the rhs has a zero point, but must have none");
  if (instruction.emulation.empty())
    return Fit::native(instruction.mnemonic);
  return Fit::emulated(instruction.mnemonic + " on " + instruction.emulation);
}

/// The dense tile scheduler: one tile for each workgroup.
static Tile scheduleTile(const Workgroup &group, const Tiling &tiling,
                         Expr down, Expr across) {
  Expr index = group.index % (down * across);
  Expr bandRow = index / (across * kBandHeight) * kBandHeight;
  Expr height = min(down - bandRow, kBandHeight);
  Expr inBand = index % (across * kBandHeight);
  Expr wave = group.thread / group.chip.waveSize;
  return {.batch = group.index / (down * across),
          .row = (bandRow + inBand % height) * tiling.rows,
          .column = inBand / height * tiling.columns,
          .waveRow =
              wave / tiling.waveColumns * (tiling.rows / tiling.waveRows),
          .waveColumn =
              wave % tiling.waveColumns * (tiling.columns / tiling.waveColumns),
          .lane = group.thread % group.chip.waveSize};
}

static void launchPlan(Launcher &launcher, StringRef name, const Plan &plan,
                       const Product &product) {
  const Tiling &tiling = plan.tiling;
  Expr down = ceilDiv(product.m, tiling.rows);
  Expr across = ceilDiv(product.n, tiling.columns);
  int64_t threads = tiling.waveRows * tiling.waveColumns *
                    plan.instruction.result.countLanes();
  launcher.launch(name, product.batches * down * across, threads,
                  [&](Workgroup &group) {
                    Tile tile = scheduleTile(group, tiling, down, across);
                    if (product.batches.getConstant() == 1)
                      tile.batch = group.e.i64(0);
                    emitEpilogue(group.e, plan, product, tile,
                                 emitMainLoop(group, plan, product, tile));
                  });
}

/// Static sizes leave one device function. Otherwise the host picks a tiling by
/// M, and gives a K that the fast functions cannot take to a general one.
static void launchProduct(Launcher &launcher, const Vendor &vendor,
                          const MatrixInstruction &instruction,
                          const Product &product) {
  Emitter &e = launcher.getEmitter();
  auto launchByRows = [&](int64_t kMultiple, bool mayOverflow) {
    auto launch = [&](StringRef name, const Tiling &tiling) {
      launchPlan(launcher, name,
                 {vendor, instruction, tiling, kMultiple, mayOverflow},
                 product);
    };
    e.when(
        product.m <= vendor.maxSmallRows,
        [&] { launch("small", vendor.small); },
        [&] { launch("large", vendor.large); });
  };
  bool isInteger =
      instruction.accumulator == MatrixInstruction::Accumulator::I32;
  if (std::optional<int64_t> k = product.k.getConstant())
    return launchByRows(*k, isInteger && *k > kMaxIntegerK);

  // Rows of values are then whole 16-byte chunks, and rows of scales words.
  int64_t multiple = std::max<int64_t>(
      128 / infoOf(instruction.lhs.element).bits, 4 * instruction.scaleBlock);
  Expr isFast = eq(product.k % multiple, 0);
  if (isInteger)
    isFast = isFast & (product.k <= kMaxIntegerK);
  e.when(
      isFast, [&] { launchByRows(multiple, /*mayOverflow=*/false); },
      [&] {
        launchPlan(launcher, "general",
                   {vendor, instruction, vendor.small, 1, isInteger}, product);
      });
}

Values device::generateMatmul(KernelBuilder &builder, ScaledMMOp op,
                              const Vendor &vendor,
                              const MatrixInstruction &instruction) {
  Quantized lhs = op.getQuantizedLhs();
  Quantized rhs = op.getQuantizedRhs();
  Value dynamicK = ShapedType::isDynamic(op.getStaticK())
                       ? getValueOrCreateConstantIndexOp(builder, op.getLoc(),
                                                         op.reifyK(builder))
                       : Value();

  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &e = launcher.getEmitter();
    Expr k =
        dynamicK ? e.size(arguments.lookup(dynamicK)) : e.i64(op.getStaticK());
    Rows result(e, arguments.output(0));
    bool isBatched = op.getRhs().getType().getRank() == 3;
    Product product = {.lhs = QuantizedRows(e, arguments.lookup(lhs), k),
                       .rhs = QuantizedRows(e, arguments.lookup(rhs), k),
                       .result = result,
                       .batches = isBatched ? result.matrices : e.i64(1),
                       .m = isBatched ? result.height : result.getCount(),
                       .n = result.columns,
                       .k = k,
                       .alpha = e.address(arguments.lookup(op.getAlpha())),
                       .bias = std::nullopt};
    if (op.getBias())
      product.bias.emplace(e, arguments.lookup(op.getBias()));
    launchProduct(launcher, vendor, instruction, product);
  };
  return launchStep(builder, "product",
                    {lhs.values, lhs.scale, lhs.zeroPoint, lhs.outerScale,
                     rhs.values, rhs.scale, rhs.outerScale, op.getAlpha(),
                     op.getBias(), dynamicK},
                    builder.emptyResults(), body);
}
