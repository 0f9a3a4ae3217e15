//===- CacheOps.cpp - The paged cache of keys and values ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bytecode.h"
#include "Rules.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "quantir/Dialect/CacheOps.cpp.inc"

namespace quantir {

constexpr int64_t kMaxChannels = 1024;

Format getCacheFormat(Value cache) {
  Type type = typeOf(cache).getElementType();
  return {type.isInteger()              ? Element::INT8
          : isa<Float8E4M3FNType>(type) ? Element::E4M3
                                        : Element::E5M2,
          Element::F32};
}

/// Gives the shape of what there is one of for each channel, if the rules hold.
static std::optional<Shape> checkCache(Checker &checker, StringRef rule,
                                       const Named &cache) {
  if (!checker.plainTensors() || !checker.rank(rule, cache, 4) ||
      !checker.staticSize(rule, cache, 1, kMaxRowLength) ||
      !checker.staticSize(rule, cache, 2, kMaxChannels) ||
      !checker.staticSize(rule, cache, 3, kMaxChannels))
    return std::nullopt;
  return Shape(ArrayRef(shapeOf(cache.value)).take_back(2));
}

void checkRules(Checker &checker, CacheWriteOp op) {
  Named cache{"cache", op.getCache()};
  Named values{"values", op.getValues()};
  std::optional<Shape> channels = checkCache(checker, "C1", cache);
  if (!channels || !checker.rank("C2", values, 3))
    return;
  Extent tokens = shapeOf(values.value).front();
  StringRef reason = "to match the cache";
  checker.shape("C2", values, {tokens, (*channels)[0], (*channels)[1]}, reason);
  checker.shape("C2", {"slots", op.getSlots()}, {tokens},
                "to match the values");
  checker.shape("C2", {"scale", op.getScale()}, *channels, reason);
  checker.shape("C2", {"offset", op.getOffset()}, *channels, reason);
  checker.like("C3", {"result", op.getResult()}, cache, shapeOf(cache.value));
}

SmallVector<Shape, 1> getResultShapes(CacheWriteOp op) {
  return {shapeOf(op.getCache())};
}

float AttentionOp::getLogitFactor() {
  if (std::optional<APFloat> factor = getFactor())
    return factor->convertToFloat();
  auto channels = static_cast<double>(getType().getShape().back());
  return static_cast<float>(1 / std::sqrt(channels));
}

void checkRules(Checker &checker, AttentionOp op) {
  Named keys{"keys", op.getKeys()};
  Named query{"query", op.getQuery()};
  Named pages{"pages", op.getPages()};
  std::optional<Shape> channels = checkCache(checker, "A1", keys);
  if (!channels || !checker.rank("A2", query, 3) ||
      !checker.staticSize("A2", query, 1, kMaxChannels) ||
      !checker.rank("A3", pages, 2) ||
      !checkCache(checker, "A1", {"values", op.getValues()}))
    return;
  checker.like("A1", {"values", op.getValues()}, keys, shapeOf(keys.value));

  Shape shape = shapeOf(query.value);
  int64_t groups = channels->front().getStatic();
  checker.require(
      "A2", shape[1].getStatic() % groups == 0,
      "query has {0} heads, but must have a multiple of the caches' {1}",
      shape[1].getStatic(), groups);
  checker.staticSize("A2", query, 2, kMaxChannels);
  StringRef reason = "to match the caches";
  checker.shape("A2", query, {shape[0], shape[1], channels->back()}, reason);
  checker.shape("A3", pages, {shape[0], shapeOf(pages.value)[1]},
                "to match the query");
  checker.shape("A3", {"lengths", op.getLengths()}, {shape[0]},
                "to match the query");
  for (const Named &table : {Named{"key_scale", op.getKeyScale()},
                             {"value_scale", op.getValueScale()},
                             {"key_offset", op.getKeyOffset()},
                             {"value_offset", op.getValueOffset()}})
    checker.shape("A3", table, *channels, reason);
  checker.like("A4", {"result", op.getResult()}, query, shape);
  checker.require("A4", !op.getFactor() || op.getFactor()->isFinite(),
                  "factor is {0}, but must be finite", op.getFactorAttr());
}

SmallVector<Shape, 1> getResultShapes(AttentionOp op) {
  return {shapeOf(op.getQuery())};
}

} // namespace quantir
