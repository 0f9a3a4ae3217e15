//===- Experts.cpp - Sorting by expert, and grouped products --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Blocks.h"

using llvm::Error;
using llvm::Expected;

namespace quantir::reference {

Error run(SortByExpertOp, Tensors operands, Tensors results) {
  const Tensor &ids = operands[0];
  Tensor counts = results[0];
  Tensor tokens = results[1];
  Tensor experts = results[2];
  Tensor rows = results[3];
  int64_t pairs = ids.getNumElements();
  if (Error error =
          joinErrors(checkShape("rows", rows, ids.getShape()),
                     joinErrors(checkShape("tokens", tokens, {pairs}),
                                checkShape("experts", experts, {pairs}))))
    return error;

  std::vector<std::vector<int64_t>> members(counts.getNumElements());
  for (int64_t pair : llvm::seq(pairs)) {
    for (Tensor *result : {&tokens, &experts, &rows})
      result->set(pair, -1);
    if (auto id = static_cast<int64_t>(ids.get(pair));
        id >= 0 && id < std::ssize(members))
      members[id].push_back(pair);
  }
  int64_t row = 0;
  for (int64_t expert : llvm::seq(counts.getNumElements())) {
    counts.set(expert, static_cast<double>(members[expert].size()));
    for (int64_t pair : members[expert]) {
      int64_t token = pair / ids.getShape()[1];
      tokens.set(row, static_cast<double>(token));
      experts.set(row, static_cast<double>(expert));
      rows.set(pair, static_cast<double>(row++));
    }
  }
  return Error::success();
}

/// The entries of `tensor` along its first dimension that `span` has.
static Tensor view(const Tensor &tensor, Span span, bool dropsDimension) {
  if (!tensor)
    return tensor;
  Shape shape(tensor.getShape());
  uint8_t *data =
      tensor.getData() + tensor.getNumBytes() / shape[0] * span.begin;
  shape[0] = span.end - span.begin;
  return Tensor::view(tensor.getType(),
                      llvm::ArrayRef(shape).drop_front(dropsDimension), data);
}

static QuantizedTensor view(QuantizedTensor side, Span span,
                            bool dropsDimension) {
  side.shape[0] = span.end - span.begin;
  if (dropsDimension)
    side.shape.erase(side.shape.begin());
  side.values = view(side.values, span, dropsDimension);
  if (!side.format.isPerTensor())
    for (Tensor *part : {&side.scale, &side.zeroPoint})
      *part = view(*part, span, dropsDimension);
  if (side.format.outer == OuterScale::Row)
    side.outerScale = view(side.outerScale, span, dropsDimension);
  return side;
}

Expected<int64_t>
forEachRun(GroupedScaledMMOp op, Tensors operands, const Tensor &result,
           llvm::function_ref<Error(const Product &, int64_t)> visit) {
  Product all = bindOp(op, operands);
  Tensor counts = named(op, operands).getCounts();
  int64_t experts = all.rhs.shape[0];
  if (Error error = joinErrors(
          joinErrors(all.lhs.checkShapes("lhs", "lhs_"),
                     all.rhs.checkShapes("rhs", "rhs_")),
          joinErrors(
              checkShape("bias", all.bias, {experts, all.n()}),
              joinErrors(checkShape("counts", counts, {experts}),
                         checkShape("result", result, all.resultShape())))))
    return error;

  int64_t row = 0;
  for (int64_t expert : llvm::seq(experts)) {
    int64_t count = std::clamp<int64_t>(
        static_cast<int64_t>(counts.get(expert)), 0, all.lhs.shape[0] - row);
    if (count == 0)
      continue;
    Span own = {expert, expert + 1};
    if (Error error = visit({view(all.lhs, {row, row + count}, false),
                             view(all.rhs, own, true),
                             {},
                             view(all.bias, own, true)},
                            row))
      return error;
    row += count;
  }
  return row;
}

} // namespace quantir::reference
