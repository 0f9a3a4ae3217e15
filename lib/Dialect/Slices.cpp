//===- Slices.cpp - A rank's part of a tensor -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Dialect/Slices.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace quantir;

ArrayAttr quantir::getSliceAttr(MLIRContext *context, const Slice &slice) {
  Builder b(context);
  SmallVector<Attribute> cuts;
  for (const Cut &cut : slice) {
    SmallVector<int64_t> bounds;
    for (auto [begin, end] : cut.ranges)
      bounds.append({begin, end});
    cuts.push_back(
        b.getDictionaryAttr({{"dim", b.getI64IntegerAttr(cut.dimension)},
                             {"of", b.getI64IntegerAttr(cut.whole)},
                             {"ranges", b.getDenseI64ArrayAttr(bounds)}}));
  }
  return b.getArrayAttr(cuts);
}

static std::optional<Cut> readCut(Attribute attribute, RankedTensorType type) {
  auto fields = dyn_cast<DictionaryAttr>(attribute);
  if (!fields || fields.size() != 3)
    return std::nullopt;
  auto read = [&](StringRef name) -> int64_t {
    auto number = fields.getAs<IntegerAttr>(name);
    return number && number.getType().isSignlessInteger(64) ? number.getInt()
                                                            : -1;
  };
  auto bounds = fields.getAs<DenseI64ArrayAttr>("ranges");
  if (!bounds || bounds.size() % 2 != 0 || read("dim") < 0 ||
      read("dim") >= type.getRank() || read("of") < 0)
    return std::nullopt;
  Cut cut{static_cast<unsigned>(read("dim")), read("of"), {}};
  if (!llvm::is_sorted(bounds.asArrayRef()) ||
      (!bounds.empty() &&
       (bounds[0] < 0 || bounds.asArrayRef().back() > cut.whole)))
    return std::nullopt;
  for (int64_t i = 0; i < bounds.size(); i += 2)
    cut.ranges.push_back({bounds[i], bounds[i + 1]});
  if (cut.getSize() != type.getDimSize(cut.dimension))
    return std::nullopt;
  return cut;
}

std::optional<Slice> quantir::readSliceAttr(Attribute attribute, Type type) {
  auto cuts = dyn_cast_if_present<ArrayAttr>(attribute);
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!cuts || !tensor)
    return std::nullopt;
  Slice slice;
  for (Attribute entry : cuts) {
    std::optional<Cut> cut = readCut(entry, tensor);
    if (!cut || (!slice.empty() && slice.back().dimension >= cut->dimension))
      return std::nullopt;
    slice.push_back(*cut);
  }
  return slice;
}
