//===- Roles.cpp - What an argument is to the ops that read it ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Roles.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "quantir/Dialect/Ops.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace quantir;

static Role roleIn(const Quantized &parts, Value value, int64_t k) {
  if (value == parts.values && parts.format.info().bits <= 8)
    return {Role::Codes, parts.format, ShapedType::isDynamic(k) || k % 2 != 0,
            cast<ShapedType>(value.getType()).getShape().back()};
  if (value == parts.scale)
    return {Role::Scale, parts.format};
  if (value == parts.zeroPoint)
    return {Role::ZeroPoint, parts.format};
  return {value == parts.outerScale ? Role::Unit : Role::Plain};
}

static bool movesData(Operation *op) {
  return isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
             tensor::ExtractSliceOp, tensor::ReshapeOp, tensor::ConcatOp,
             tensor::ExtractOp, tensor::FromElementsOp, tensor::SplatOp,
             linalg::TransposeOp, linalg::BroadcastOp, linalg::CopyOp>(op);
}

/// Follows a dynamic size back to an argument, through ops that keep it.
static int64_t findSize(Value tensor, unsigned dimension,
                        const Shapes &shapes) {
  int64_t size = cast<ShapedType>(tensor.getType()).getDimSize(dimension);
  if (ShapedType::isStatic(size))
    return size;
  auto argument = dyn_cast<BlockArgument>(tensor);
  if (argument && isa<func::FuncOp>(argument.getOwner()->getParentOp()))
    return shapes[argument.getArgNumber()][dimension];
  Operation *op = tensor.getDefiningOp();
  return isa_and_present<QuantizeOp, CacheWriteOp, tensor::CastOp>(op)
             ? findSize(op->getOperand(0), dimension, shapes)
             : 1;
}

static Role counting(Role::Kind kind, int64_t count) {
  return {.kind = kind, .count = count};
}

static Role roleIn(ProductOp op, Value value, const Shapes &shapes) {
  Quantized lhs = op.getQuantizedLhs();
  if (value == op.getAlpha())
    return {Role::Unit};
  if (value == op.getCounts())
    return counting(Role::Counts, findSize(lhs.values, 0, shapes));
  Role role = roleIn(lhs, value, op.getStaticK());
  return role.kind != Role::Plain
             ? role
             : roleIn(op.getQuantizedRhs(), value, op.getStaticK());
}

static Role roleInCache(Value cache, Value scale, Value value) {
  return roleIn({getCacheFormat(cache), cache, scale, {}, {}}, value, 0);
}

static Role roleIn(AttentionOp op, Value value, const Shapes &shapes) {
  if (value == op.getPages())
    return counting(Role::Indices, findSize(op.getKeys(), 0, shapes));
  if (value == op.getLengths())
    return counting(Role::Lengths, findSize(op.getPages(), 1, shapes) *
                                       findSize(op.getKeys(), 1, shapes));
  Role role = roleInCache(op.getKeys(), op.getKeyScale(), value);
  return role.kind != Role::Plain
             ? role
             : roleInCache(op.getValues(), op.getValueScale(), value);
}

Role quantir::findRole(Value value, const Shapes &shapes) {
  for (Operation *user : value.getUsers()) {
    Role role =
        llvm::TypeSwitch<Operation *, Role>(user)
            .Case([&](QuantizeOp op) {
              return value == op.getClipRatio()
                         ? Role{Role::Clip}
                         : roleIn(op.getQuantized(), value, 0);
            })
            .Case([&](QuantizeBothOp op) {
              return roleIn(op.getRows(), value, 0);
            })
            .Case([&](AmaxOp op) {
              return Role{value == op.getUnless() ? Role::Zero : Role::Plain};
            })
            .Case([&](DequantizeOp op) {
              return roleIn(op.getQuantized(), value,
                            op.getType().getShape().back());
            })
            .Case([&](KroneckerQuantOp op) {
              if (value == op.getLeft() || value == op.getRight())
                return Role{Role::Factor};
              return Role{value == op.getClipRatio() ? Role::Clip
                                                     : Role::Plain};
            })
            .Case<ProductOp, AttentionOp>(
                [&](auto op) { return roleIn(op, value, shapes); })
            .Case([&](SortByExpertOp op) {
              return counting(Role::Indices,
                              findSize(op.getCounts(), 0, shapes));
            })
            .Case([&](CacheWriteOp op) {
              Value cache = op.getCache();
              return value == op.getSlots()
                         ? counting(Role::Indices,
                                    findSize(cache, 0, shapes) *
                                        findSize(cache, 1, shapes))
                         : roleInCache(cache, op.getScale(), value);
            })
            .Case([&](linalg::YieldOp op) {
              Operation *gather = op->getParentOp();
              return gather->getNumResults() == 1
                         ? findRole(gather->getResult(0), shapes)
                         : Role();
            })
            .Default([&](Operation *op) {
              return movesData(op) && op->getNumResults() == 1
                         ? findRole(op->getResult(0), shapes)
                         : Role();
            });
    if (role.kind != Role::Plain)
      return role;
  }
  return {};
}
