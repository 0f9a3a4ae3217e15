//===- Dialect.cpp - Registration -----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Bytecode.h"
#include "Rules.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "quantir/Dialect/Dialect.cpp.inc"

namespace quantir {
namespace {

/// For `quantir` ops. Upstream's inliner interface covers all of `quant`.
struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

} // namespace

template <typename... Ops>
static void addOpsTo(Dialect &dialect) {
  (RegisteredOperationName::insert<Ops>(dialect), ...);
}

void QuantIRDialect::initialize() {
  registerAttributes();
  addBytecodeInterface(*this);
  addInterfaces<Inliner>();
  addOperations<
#define GET_OP_LIST
#include "quantir/Dialect/KernelOps.cpp.inc"
      >();

  // A dialect is initialized once per context, however often it is registered.
  addOpsTo<
#define GET_OP_LIST
#include "quantir/Dialect/CacheOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "quantir/Dialect/CastOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "quantir/Dialect/ExpertOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "quantir/Dialect/LayerOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "quantir/Dialect/ProductOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "quantir/Dialect/RowOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "quantir/Dialect/StorageOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "quantir/Dialect/TrainingOps.cpp.inc"
      >(*getContext()->getLoadedDialect<quant::QuantDialect>());
}

void registerDialects(DialectRegistry &registry) {
  registry.insert<quant::QuantDialect, QuantIRDialect>();
  // Each dialect loads the other; `loadDialect` skips one that is under way.
  registry.addExtension(+[](MLIRContext *context, quant::QuantDialect *) {
    context->loadDialect<QuantIRDialect>();
  });
}

void emitShapeAssertions(OpBuilder &builder, Operation *op) {
  Checker checker = Checker::asserting(op, builder);
  llvm::TypeSwitch<Operation *>(op)
      .Case<QuantizeOp, DequantizeOp, FakeQuantOp, KroneckerQuantOp, ScaledMMOp,
            GroupedScaledMMOp, RmsNormOp, SwigluOp, SortByExpertOp,
            CacheWriteOp, AttentionOp, MoeOp, AmaxOp, QuantizeBothOp>(
          [&](auto primitive) { checkRules(checker, primitive); });
}

} // namespace quantir
