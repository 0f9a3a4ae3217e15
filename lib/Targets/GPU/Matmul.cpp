//===- Matmul.cpp - The steps and launches of a product -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "quantir/Codegen/Numerics.h"
#include "quantir/Dialect/Tuning.h"
#include "quantir/Targets/GPU/Vendor.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// Half of the K over which sums of int8 products stay within an i32. A longer
/// K is split.
constexpr int64_t kMaxIntegerK = 65536;
constexpr int64_t kMaxSplits = 16;

namespace {
/// The sizes of a product, in i64.
struct Sizes {
  /// `result` is a tensor or a memref.
  Sizes(Emitter &e, ScaledMMOp op, Value result, Expr k)
      : Sizes(RowShape(e, result), op.getRhs().getType().getRank() == 3, k) {
    askedSplits = kSplitsSetting.get(op);
  }
  Sizes(const RowShape &result, bool isBatched, Expr k)
      : batches(isBatched ? result.matrices : k.like(1)),
        m(isBatched ? result.height : result.getCount()), n(result.columns),
        k(k) {}

  Expr batches, m, n, k;
  std::optional<int64_t> askedSplits;
};
} // namespace

/// It follows from the sizes and the chip table, never from the device at hand,
/// so that the order of additions is fixed. It is 0 for an empty K.
static Expr countSplits(const Method &method, const Tiling &tiling,
                        const Chip &chip, const Sizes &sizes) {
  Expr splits = min(sizes.k, 1);
  if (tiling.maxRows != 0 && sizes.askedSplits) {
    splits = min(ceilDiv(sizes.k, tiling.stageK), *sizes.askedSplits);
  } else if (tiling.maxRows != 0) {
    Expr tiles = sizes.batches * ceilDiv(sizes.n, tiling.columns);
    if (tiling.maxRows > tiling.rows)
      tiles = tiles * ceilDiv(sizes.m, tiling.rows);
    Expr wanted = chip.processors * tiling.residents / max(tiles, 1);
    Expr possible = sizes.k / std::max(tiling.leastSplitK, tiling.stageK);
    splits = max(splits, min(min(wanted, possible), kMaxSplits));
  }
  if (method.instruction->accumulator == MatrixInstruction::Accumulator::I32 &&
      method.run == 0)
    splits = max(splits, ceilDiv(sizes.k, kMaxIntegerK));
  return splits;
}

/// Applies the op's `quantir.schedule`.
static void tune(SmallVector<Tiling> &tilings, const Method &method,
                 ScaledMMOp op) {
  if (std::optional<int64_t> stages = kStagesSetting.get(op))
    for (Tiling &tiling : tilings)
      tiling.stages = std::min(tiling.stages, *stages);
  std::optional<int64_t> index = kTilingSetting.get(op);
  if (!index)
    return;
  tilings.erase(tilings.begin(),
                tilings.begin() + std::min(*index, std::ssize(tilings) - 1));
  Tiling chosen = tilings.front();
  // An instruction that reads scales from memory cannot start within their
  // tile, so a larger M takes the next tilings as usual.
  if (method.lhs.scaleUse == ScaleUse::Instruction &&
      !method.instruction->emit &&
      chosen.rows % method.vendor->scaleLayout.countRows() != 0)
    return;
  tilings = {chosen};
  // The M that it was made for keeps its own, leaner function.
  if (chosen.maxRows != 0) {
    chosen.maxRows = INT64_MAX;
    tilings.push_back(chosen);
  }
}

/// Adds the partial sums in the order of K.
static void launchReduction(Launcher &launcher, StringRef name,
                            const Product &product, Expr splits) {
  constexpr int64_t kWidth = 4;
  Emitter &e = launcher.getEmitter();
  // Loads that start together wait for memory only once.
  int64_t atOnce =
      std::clamp<int64_t>(splits.getConstant().value_or(4), 1, kMaxSplits);
  launchResults(launcher, name, product, kWidth, [&](const Work &work) {
    auto add = [&](Expr first, ArrayRef<Expr> before) -> Exprs {
      Expr sum = before[0];
      for (int64_t i = 0; i < atOnce; ++i) {
        Expr matrix = min(first + i, splits - 1) * product.batches + work.batch;
        Expr part = product.getPartials().loadNumbers(
            matrix * product.m + work.row, work.column, kWidth);
        sum = select(first + i < splits, sum + part, sum);
      }
      return {sum};
    };
    Expr total =
        e.loop(e.i64(0), splits, atOnce, {e.zero(e.floatType(kWidth))}, add)[0];
    return llvm::map_to_vector(llvm::seq(kWidth),
                               [&](int64_t i) { return total.lane(i); });
  });
}

/// The host picks the first of `tilings` that serves M.
static void launchTilings(Launcher &launcher, const Method &method,
                          ArrayRef<Tiling> tilings, const Product &product,
                          const Sizes &sizes) {
  Emitter &e = launcher.getEmitter();
  const Tiling &tiling = tilings.front();
  auto launch = [&] {
    std::string name =
        tiling.maxRows ? "small" + std::to_string(tiling.maxRows) : "large";
    Expr splits = countSplits(method, tiling, launcher.getChip(), sizes);
    e.when(splits > 0, [&] {
      method.instruction->loop->launch(
          launcher, name,
          {method, product, tiling, Schedule(product, tiling, splits)});
    });
    e.when(ne(splits, 1), [&] {
      launchReduction(launcher, name + "_reduce", product, splits);
    });
  };
  if (tilings.size() == 1)
    return launch();
  e.when(product.m <= tiling.maxRows, launch, [&] {
    launchTilings(launcher, method, tilings.drop_front(), product, sizes);
  });
}

/// All but the operands.
static Product makeProduct(Emitter &e, ScaledMMOp op,
                           const StepArguments &arguments, const Sizes &sizes,
                           const Quantized &lhsRest, const Quantized &rhsRest) {
  Rows result(e, arguments.output(0));
  auto makeRows = [&](const Quantized &rest, Expr rows, const RowShape &shape) {
    return StagedRows{{}, rows, {}, {}, {}, {}, Scales(e, rest, shape)};
  };
  Product product = {
      .lhs =
          makeRows(lhsRest, sizes.m, {result.matrices, result.height, sizes.k}),
      .rhs = makeRows(rhsRest, sizes.n, {sizes.batches, sizes.n, sizes.k}),
      .result = result,
      .batches = sizes.batches,
      .m = sizes.m,
      .n = sizes.n,
      .k = sizes.k,
      .factor = 1,
      .alpha = e.address(arguments.lookup(op.getAlpha())),
      .bias = std::nullopt,
      .partials = {}};
  if (op.getBias())
    product.bias.emplace(e, arguments.lookup(op.getBias()));
  return product;
}

/// Null for a static K.
static Value getDynamicK(KernelBuilder &builder, ScaledMMOp op) {
  if (ShapedType::isStatic(op.getStaticK()))
    return {};
  return getValueOrCreateConstantIndexOp(builder, op.getLoc(),
                                         op.reifyK(builder));
}

static Expr getK(Emitter &e, ScaledMMOp op, Value dynamicK) {
  return dynamicK ? e.size(dynamicK) : e.i64(op.getStaticK());
}

Values device::generateMatmul(KernelBuilder &builder, ScaledMMOp op,
                              const Method &method) {
  Emitter host(builder.getLoc(), builder);
  Value dynamicK = getDynamicK(builder, op);
  OpFoldResult lhsK = builder.getIndexAttr(op.getStaticK()), rhsK = lhsK;
  if (dynamicK) {
    // The weight's own K may count a pad nibble, but lets it be hoisted.
    int64_t perByte = method.rhs.staging.format.info().bits == 4 ? 2 : 1;
    lhsK = dynamicK;
    if (int64_t maxK = method.instruction->loop->maxK)
      cf::AssertOp::create(host, host.size(dynamicK) <= maxK,
                           "quant.scaled_mm: a dynamic K must be at most " +
                               std::to_string(maxK));
    rhsK = getAsOpFoldResult(host.index(host.dim(op.getRhs(), -1) * perByte));
  }
  bool isBatched = op.getRhs().getType().getRank() == 3;
  Staged lhs =
      stageOperand(builder, *method.vendor, "lhs", op.getQuantizedLhs(),
                   method.lhs.staging, lhsK, isBatched);
  Staged rhs =
      stageOperand(builder, *method.vendor, "rhs", op.getQuantizedRhs(),
                   method.rhs.staging, rhsK, isBatched);

  Values outputs = builder.emptyResults();
  Sizes sizes(host, op, outputs[0], getK(host, op, dynamicK));
  SmallVector<Tiling> tilings =
      method.instruction->loop->chooseTilings(method, builder.getChip());
  tune(tilings, method, op);
  if (std::optional<int64_t> m = sizes.m.getConstant())
    tilings = {*llvm::find_if(tilings, [&](const Tiling &tiling) {
      return tiling.maxRows == 0 || *m <= tiling.maxRows;
    })};
  // Room for every tiling, so that a workspace also serves a smaller M.
  Expr partialRows = host.i64(0);
  Sizes mostSplit = sizes;
  mostSplit.m = host.i64(1);
  for (const Tiling &tiling : tilings) {
    Expr splits = countSplits(method, tiling, builder.getChip(), mostSplit);
    Expr rows = tiling.maxRows ? min(sizes.m, tiling.maxRows) : sizes.m;
    partialRows =
        max(partialRows, select(splits > 1, splits, host.i64(0)) * rows);
  }
  outputs.push_back(
      builder.emptyBytes(partialRows * sizes.batches * sizes.n * 4));

  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &e = launcher.getEmitter();
    Sizes sizes(e, op, arguments.output(0),
                getK(e, op, arguments.lookup(dynamicK)));
    Staged a = lhs.lookup(arguments), b = rhs.lookup(arguments);
    Product product = makeProduct(e, op, arguments, sizes, a.rest, b.rest);
    for (auto [rows, staged, side] :
         {std::tuple(&product.lhs, &a, &method.lhs),
          std::tuple(&product.rhs, &b, &method.rhs)}) {
      rows->values = e.address(staged->values);
      rows->rowBytes = side->staging.getRowBytes(sizes.k);
      rows->scales = e.address(staged->scales);
      rows->zeroPoints = e.address(staged->zeroPoints);
      rows->rowSums = e.address(staged->rowSums);
    }
    product.factor = method.getFactor();
    product.partials = e.address(arguments.output(1));
    e.when(sizes.batches * sizes.m * sizes.n > 0,
           [&] { launchTilings(launcher, method, tilings, product, sizes); });
  };
  Values inputs = {op.getAlpha(), op.getBias(), dynamicK};
  llvm::append_range(inputs, lhs.getParts());
  llvm::append_range(inputs, rhs.getParts());
  return {launchStep(builder, "product", inputs, outputs, body)[0]};
}

Values device::generatePlainMatmul(KernelBuilder &builder, Operation *base) {
  auto op = cast<ScaledMMOp>(base);
  Quantized lhs = op.getQuantizedLhs(), rhs = op.getQuantizedRhs();
  Value dynamicK = getDynamicK(builder, op);

  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &e = launcher.getEmitter();
    Sizes sizes(e, op, arguments.output(0),
                getK(e, op, arguments.lookup(dynamicK)));
    auto keepOuter = [&](const Quantized &side) {
      return Quantized{
          side.format, {}, {}, {}, arguments.lookup(side.outerScale)};
    };
    Product product =
        makeProduct(e, op, arguments, sizes, keepOuter(lhs), keepOuter(rhs));
    QuantizedRows a(e, arguments.lookup(lhs), sizes.k);
    QuantizedRows b(e, arguments.lookup(rhs), sizes.k);
    launchResults(launcher, "plain", product, 1, [&](const Work &work) {
      auto addPair = [&](Expr k, ArrayRef<Expr> sum) -> Exprs {
        Expr terms = e.floats({1, 1});
        Expr scale = e.f32(1);
        for (auto [side, row] :
             {std::pair(&a, work.batch * sizes.m + work.row),
              std::pair(&b, work.batch * sizes.n + work.column)}) {
          Expr block = side->getBlock(row, k);
          terms =
              terms * emitDequantize(side->format, side->values.load(row, k, 2),
                                     side->loadZeroPoint(block), {}, {});
          if (side->scale)
            scale = scale * side->loadScale(block);
        }
        Expr second = select(k + 1 < sizes.k, terms.lane(1), e.f32(0));
        return {mulAdd(terms.lane(0) + second, scale, sum[0])};
      };
      // No block ends within a pair.
      return e.loop(e.i64(0), sizes.k, 2, {e.f32(0)}, addPair);
    });
  };
  return launchStep(builder, "product",
                    {lhs.values, lhs.scale, lhs.zeroPoint, lhs.outerScale,
                     rhs.values, rhs.scale, rhs.zeroPoint, rhs.outerScale,
                     op.getAlpha(), op.getBias(), dynamicK},
                    builder.emptyResults(), body);
}
