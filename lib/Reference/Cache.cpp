//===- Cache.cpp - The paged cache, and attention over it -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Blocks.h"
#include "Compare.h"
#include "quantir/Numerics/Scale.h"

using llvm::ArrayRef;
using llvm::Error;
using llvm::Expected;
using llvm::MutableArrayRef;

namespace quantir::reference {

namespace {
/// Keys or values, with a row of `width` channels for each slot.
struct Cache {
  Error checkShapes() const {
    ArrayRef<int64_t> channels = codes.getShape().take_back(2);
    return joinErrors(checkShape("a scale", scale, channels),
                      checkShape("an offset", offset, channels));
  }
  int64_t countSlots() const {
    return codes.getShape()[0] * codes.getShape()[1];
  }
  double offsetAt(int64_t channel) const {
    return offset ? offset.get(channel) : 0;
  }

  /// The slack is its magnitude if the code and the offset are scaled apart.
  Estimate read(int64_t slot, int64_t channel) const {
    double code =
        decode(format.element, loadBits(codes, slot * width + channel));
    double factor = scale.get(channel);
    return {(code - offsetAt(channel)) * factor,
            (std::abs(code) + std::abs(offsetAt(channel))) * std::abs(factor)};
  }

  Format format;
  Tensor codes;
  Tensor scale;
  Tensor offset;
  int64_t width = codes.getShape()[2] * codes.getShape()[3];
};
} // namespace

Error writeCache(CacheWriteOp op, Tensors operands, const Tensor &result,
                 const Tensor &found) {
  auto in = named(op, operands);
  Cache cache{getCacheFormat(op.getCache()), in.getCache(), in.getScale(),
              in.getOffset()};
  Tensor values = in.getValues();
  Tensor slots = in.getSlots();
  ArrayRef<int64_t> shape = cache.codes.getShape();
  if (Error error = joinErrors(
          joinErrors(cache.checkShapes(), checkShape("result", result, shape)),
          checkShape("values", values,
                     {slots.getNumElements(), shape[2], shape[3]})))
    return error;

  std::copy_n(cache.codes.getData(), result.getNumBytes(), result.getData());
  std::vector<bool> isWritten(cache.countSlots());
  for (int64_t token : llvm::seq(slots.getNumElements())) {
    auto slot = static_cast<int64_t>(slots.get(token));
    if (slot < 0 || slot >= cache.countSlots())
      continue;
    for (int64_t channel : llvm::seq(cache.width)) {
      int64_t at = slot * cache.width + channel;
      if (found && isWritten[slot] &&
          loadBits(found, at) == loadBits(result, at))
        continue;
      float scaled =
          static_cast<float>(values.get(token * cache.width + channel)) *
          multiplierOf(cache.format, loadBits(cache.scale, channel));
      if (cache.offset)
        scaled += static_cast<float>(cache.offset.get(channel));
      storeBits(result, at, quantizeStored(cache.format, scaled, 1));
    }
    isWritten[slot] = true;
  }
  return Error::success();
}

Error run(CacheWriteOp op, Tensors operands, Tensors results) {
  return writeCache(op, operands, results[0], {});
}

static std::vector<int64_t> listSlots(const Tensor &pages,
                                      const Tensor &lengths, int64_t sequence,
                                      ArrayRef<int64_t> cache) {
  int64_t count = pages.getShape()[1];
  int64_t length =
      std::min(static_cast<int64_t>(lengths.get(sequence)), count * cache[1]);
  std::vector<int64_t> slots;
  for (int64_t token = 0; token < length; ++token) {
    auto page =
        static_cast<int64_t>(pages.get(sequence * count + token / cache[1]));
    if (page >= 0 && page < cache[0])
      slots.push_back(page * cache[1] + token % cache[1]);
  }
  return slots;
}

Expected<Estimator> estimate(AttentionOp op, Tensors operands) {
  auto in = named(op, operands);
  Format format = getCacheFormat(op.getKeys());
  Cache keys{format, in.getKeys(), in.getKeyScale(), in.getKeyOffset()};
  Cache values{format, in.getValues(), in.getValueScale(), in.getValueOffset()};
  Tensor query = in.getQuery();
  Tensor pages = in.getPages();
  Tensor lengths = in.getLengths();
  Shape shape(query.getShape());
  if (Error error = joinErrors(
          joinErrors(keys.checkShapes(), values.checkShapes()),
          joinErrors(checkShape("values", values.codes, keys.codes.getShape()),
                     joinErrors(checkShape("pages", pages,
                                           {shape[0], pages.getShape()[1]}),
                                checkShape("lengths", lengths, {shape[0]})))))
    return error;

  double factor = op.getLogitFactor();
  auto fillRow = [=](int64_t row, MutableArrayRef<Estimate> out) {
    int64_t heads = shape[1];
    int64_t depth = shape[2];
    int64_t first = row % heads / (heads / keys.codes.getShape()[2]) * depth;
    std::vector<int64_t> slots =
        listSlots(pages, lengths, row / heads, keys.codes.getShape());
    std::vector<double> logits;
    double top = -HUGE_VAL;
    double reach = 0;
    for (int64_t slot : slots) {
      double logit = 0;
      double magnitude = 0;
      for (int64_t channel : llvm::seq(depth)) {
        double q = factor * query.get(row * depth + channel);
        Estimate key = keys.read(slot, first + channel);
        logit += q * key.value;
        magnitude += std::abs(q) * key.slack;
      }
      top = std::max(top, logits.emplace_back(logit));
      reach = std::max(reach, magnitude);
    }

    double total = 0;
    for (double &logit : logits)
      total += logit = std::exp(logit - top);
    // A logit's error moves its weight, and the sum that all are divided by.
    double error = std::expm1(2 * reach * roundingError(depth + 16)) +
                   roundingError(2 * std::ssize(slots) + 64);
    for (auto [slot, weight] : llvm::zip_equal(slots, logits))
      for (auto [channel, element] : llvm::enumerate(out)) {
        Estimate value =
            values.read(slot, first + static_cast<int64_t>(channel));
        element.value += weight / total * value.value;
        element.slack += (error * weight / total + 0x1p-124) * value.slack;
      }
    // An infinity may end as one or as NaN, by the order of the steps.
    for (Estimate &element : out)
      if (!std::isfinite(element.value) || !std::isfinite(reach))
        element = {element.value, std::isfinite(element.value) ? HUGE_VAL : 0,
                   true};
  };
  return Estimator{shape, fillRow};
}

} // namespace quantir::reference
