//===- Casts.cpp - The table of kernels other than products ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Casts.h"

#include "quantir/Targets/GPU/Narrowing.h"

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

static Quantized getResults(Operation *op) {
  auto quantize = dyn_cast<QuantizeOp>(op);
  return quantize ? quantize.getQuantized()
                  : cast<KroneckerQuantOp>(op).getQuantized();
}

static Fit fitQuantize(Operation *op, const Chip &chip, const Vendor &vendor) {
  const Narrowing *hardware =
      findNarrowing(vendor.narrowings, chip, getResults(op).format);
  return Fit::native(hardware ? hardware->mnemonic
                              : "f32 and integer arithmetic");
}

namespace {
struct CastKernel {
  StringRef name;
  StringRef op;
  int priority;
  Fit (*fit)(Operation *, const Chip &, const Vendor &);
  Staged (*generate)(KernelBuilder &, Operation *, const CastTarget &);

  std::string getName(const Vendor &vendor) const {
    return (vendor.name + "." + name).str();
  }
};
} // namespace

static constexpr CastKernel kCastKernels[] = {
    {"quantize", QuantizeOp::getOperationName(), 10, fitQuantize,
     generateQuantize},
    {"kronecker", KroneckerQuantOp::getOperationName(), 10, fitKronecker,
     generateKronecker},
    {"kronecker.fma", KroneckerQuantOp::getOperationName(), 5,
     [](Operation *, const Chip &, const Vendor &) {
       return Fit::emulated("f32 fma, without the matrix unit");
     },
     generatePlainKronecker},
};

namespace {
/// A kernel that serves every op of its kind, and only in the public layout.
struct PlainKernel {
  StringRef name;
  StringRef op;
  StringRef detail;
  Values (*generate)(KernelBuilder &, Operation *, const Vendor &);
};
} // namespace

static constexpr PlainKernel kPlainKernels[] = {
    {"dequantize", DequantizeOp::getOperationName(),
     "f32 and integer arithmetic", generateDequantize},
    {"quantize_both", QuantizeBothOp::getOperationName(),
     "the casts of quantize, on squares in registers", generateQuantizeBoth},
    {"amax", AmaxOp::getOperationName(), "integer arithmetic", generateAmax},
    {"rms_norm", RmsNormOp::getOperationName(), "f32 arithmetic",
     generateFloats},
    {"swiglu", SwigluOp::getOperationName(), "f32 arithmetic", generateFloats},
    {"cache_write", CacheWriteOp::getOperationName(),
     "f32 and integer arithmetic", generateCacheWrite},
    {"attention", AttentionOp::getOperationName(),
     "f32 fma, with an online softmax", generateAttention},
};

/// Puts `results` in the order of `op`'s.
static Values listResults(Operation *op, const Staged &results) {
  Quantized parts = getResults(op);
  Values values = {results.values};
  for (Value result : op->getResults().drop_front())
    values.push_back(result == parts.scale ? results.rest.scale
                                           : results.rest.outerScale);
  return values;
}

void device::addCastKernels(KernelRegistry &registry, const Vendor &vendor) {
  const SmallVector<Objective> tags = {
      Objective::Latency, Objective::Throughput, Objective::Determinism};
  for (const CastKernel &row : kCastKernels)
    registry.add(
        {.name = row.getName(vendor),
         .op = row.op,
         .family = vendor.family,
         .chips = {},
         .priority = row.priority,
         .tags = tags,
         .fit = [&](Operation *op,
                    const Chip &chip) { return row.fit(op, chip, vendor); },
         .generate =
             [&](KernelBuilder &builder, Operation *op) {
               return listResults(op, row.generate(builder, op, {vendor}));
             },
         .fuses = row.op == QuantizeOp::getOperationName()});
  for (const PlainKernel &row : kPlainKernels)
    registry.add({.name = (vendor.name + "." + row.name).str(),
                  .op = row.op,
                  .family = vendor.family,
                  .chips = {},
                  .tags = tags,
                  .fit = [&](Operation *,
                             const Chip &) { return Fit::native(row.detail); },
                  .generate =
                      [&](KernelBuilder &builder, Operation *op) {
                        return row.generate(builder, op, vendor);
                      }});
}

/// All that a quantize step reads of `target`.
static std::string makeKey(const CastTarget &target) {
  const Staging &staging = *target.staging;
  std::string key;
  llvm::raw_string_ostream stream(key);
  stream << ' ' << infoOf(staging.stored).name << staging.factor
         << staging.subtractsZeroPoint << staging.foldsScale << ' '
         << staging.rowAlignment << ' ';
  if (const std::optional<Plane> &plane = staging.scales) {
    stream << target.isBatched << infoOf(plane->type).name << plane->block;
    for (const auto &digits : {plane->layout.rows, plane->layout.columns}) {
      stream << ' ';
      for (auto [extent, stride] : digits)
        stream << extent << ':' << stride << ',';
    }
  }
  return key;
}

/// Whether a product that reads `k` columns of `operand` reads just what
/// `producer` gives.
static bool givesExactly(Operation *producer, const Quantized &operand,
                         int64_t k) {
  auto tie = [](const Quantized &parts) {
    return std::tie(parts.format, parts.values, parts.scale, parts.zeroPoint,
                    parts.outerScale);
  };
  Quantized results = getResults(producer);
  if (tie(results) != tie(operand))
    return false;
  // The bytes of a 4-bit row leave its length open by one.
  auto input = cast<ShapedType>(producer->getOperand(0).getType());
  return operand.format.info().bits != 4 ||
         (ShapedType::isStatic(k) && k == input.getShape().back());
}

std::optional<Staged> device::stageInProducer(KernelBuilder &builder,
                                              const Quantized &operand,
                                              int64_t k,
                                              const CastTarget &target) {
  const Staging &staging = *target.staging;
  Operation *producer = operand.values.getDefiningOp();
  bool isNeeded = staging.scales || staging.rewritesValues(k);
  // Only weights have these, and weights are staged once.
  bool isPossible = staging.order.empty() && staging.bandRows == 1 &&
                    !staging.zeroPoints && !staging.sumsRows;
  if (!isNeeded || !isPossible || !producer || !isPrimitive(producer))
    return std::nullopt;

  auto name = producer->getAttrOfType<StringAttr>(kKernelAttrName);
  const CastKernel *kernel =
      llvm::find_if(kCastKernels, [&](const CastKernel &row) {
        return name.getValue() == row.getName(target.vendor);
      });
  if (kernel == std::end(kCastKernels) || !givesExactly(producer, operand, k))
    return std::nullopt;
  Staged staged;
  builder.visitProducer(producer, makeKey(target), [&] {
    staged = kernel->generate(builder, producer, target);
  });
  return staged;
}
