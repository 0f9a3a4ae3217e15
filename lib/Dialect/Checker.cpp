//===- Checker.cpp - Checks the rules of an op ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Checker.h"

#include "Syntax.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;

namespace quantir {

/// Leaves room to count bytes and to round sizes up without overflow.
constexpr int64_t kMaxElements = int64_t(1) << 56;
/// A tensor of shape [1] or [1, 1] may stand for one of rank 0.
constexpr int64_t kMaxScalarRank = 2;

std::string nameFormat(const Format &format) {
  std::string text = "format ";
  llvm::raw_string_ostream stream(text);
  printFormat(stream, format);
  return text;
}

static std::string nameShape(const Shape &shape) {
  auto sizes = llvm::map_range(shape, [](const Extent &extent) {
    return extent.isStatic() ? std::to_string(extent.getStatic()) : "?";
  });
  return llvm::join(sizes, "x");
}

void Checker::fail(StringRef rule, const Twine &message) {
  broken = true;
  if (!reports)
    return;
  InFlightDiagnostic error = op->emitOpError(message);
  if (recipe) {
    error << " under recipe @" << recipe.getSymName();
    error.attachNote(recipe.getLoc()) << "the recipe is declared here";
  }
  error << " (rule " << rule << ")";
}

void Checker::assertThat(StringRef rule, Value condition,
                         const Twine &message) {
  cf::AssertOp::create(
      *builder, op->getLoc(), condition,
      (op->getName().getStringRef() + ": " + message + " (rule " + rule + ")")
          .str());
}

void Checker::present(StringRef rule, const Named &tensor,
                      const Twine &reason) {
  require(rule, bool(tensor.value), "{0} is missing, but {1}", tensor.name,
          reason);
}

void Checker::absent(StringRef rule, const Named &tensor, const Twine &reason) {
  require(rule, !tensor.value, "{0} is given, but {1}", tensor.name, reason);
}

void Checker::dimension(StringRef rule, const Named &tensor, int64_t dim,
                        const Extent &required, const Twine &reason) {
  Extent found = Extent::ofDim(tensor.value, dim);
  if (found.isStatic() && required.isStatic()) {
    require(rule, found == required,
            "{0} has size {1} in dimension {2}, but must have {3} {4}",
            tensor.name, found.getStatic(), dim, required.getStatic(), reason);
    return;
  }
  // A result's dynamic size is whatever the operands make it.
  bool follows = isResult(tensor.value) && !found.isStatic();
  if (!builder || follows || found == required)
    return;
  Location loc = op->getLoc();
  Value foundSize = found.materialize(*builder, loc);
  Value equal =
      arith::CmpIOp::create(*builder, loc, arith::CmpIPredicate::eq, foundSize,
                            required.materialize(*builder, loc));
  std::string size =
      required.isStatic() ? "size " + nameShape({required}) : "the right size";
  assertThat(rule, equal,
             tensor.name + " must have " + size + " in dimension " +
                 Twine(dim) + " " + reason);
}

void Checker::shape(StringRef rule, const Named &tensor, const Shape &required,
                    const Twine &reason) {
  if (!tensor.value)
    return;
  int64_t rank = rankOf(tensor.value);
  Shape sizes = required;
  if (sizes.empty() && rank <= kMaxScalarRank && !isResult(tensor.value))
    sizes.assign(rank, 1);
  if (!require(rule, rank == std::ssize(sizes),
               "{0} has rank {1}, but must have rank {2} {3}", tensor.name,
               rank, sizes.size(), reason))
    return;
  for (int64_t dim : llvm::seq(rank))
    dimension(rule, tensor, dim, sizes[dim], reason);
}

void Checker::like(StringRef rule, const Named &tensor, const Named &model,
                   const Shape &required) {
  if (!tensor.value)
    return;
  Type found = typeOf(tensor.value).getElementType();
  Type wanted = typeOf(model.value).getElementType();
  require(rule, found == wanted,
          "{0} has element type {1}, but must have {2} like {3}", tensor.name,
          found, wanted, model.name);
  shape(rule, tensor, required, "to match " + model.name);
}

bool Checker::rank(StringRef rule, const Named &tensor, int64_t required) {
  return require(rule, rankOf(tensor.value) == required,
                 "{0} has rank {1}, but must have rank {2}", tensor.name,
                 rankOf(tensor.value), required);
}

bool Checker::staticSize(StringRef rule, const Named &tensor, int64_t dim,
                         int64_t most) {
  if (!require(rule, rankOf(tensor.value) > 0,
               "{0} has rank 0, but must have rank 1 or more", tensor.name))
    return false;
  if (dim < 0)
    dim += rankOf(tensor.value);
  int64_t size = typeOf(tensor.value).getDimSize(dim);
  return require(rule, size >= 1 && size <= most,
                 "{0} has size {1} in dimension {2}, but must have a static "
                 "size of 1 to {3}",
                 tensor.name, nameShape({size}), dim, most);
}

void Checker::size(StringRef rule, const Named &index) {
  if (!index.value)
    return;
  Extent extent = Extent::ofIndex(index.value);
  if (extent.isStatic()) {
    int64_t size = extent.getStatic();
    require(rule, size >= 0 && size <= kMaxElements,
            "{0} is {1}, but must be from 0 to 2^56", index.name, size);
  } else if (builder) {
    Location loc = op->getLoc();
    Value inRange = arith::CmpIOp::create(
        *builder, loc, arith::CmpIPredicate::sge, index.value,
        Extent(0).materialize(*builder, loc));
    assertThat(rule, inRange, index.name + " must not be negative");
  }
}

void Checker::scalar(StringRef rule, const Named &tensor) {
  if (!tensor.value)
    return;
  Type found = typeOf(tensor.value).getElementType();
  require(rule, found.isF32(), "{0} has element type {1}, but must have f32",
          tensor.name, found);
  shape(rule, tensor, {}, "to hold one element");
}

bool isTooLarge(RankedTensorType type) {
  std::optional<int64_t> count = 1;
  for (int64_t size : type.getShape())
    if (count && size > 0)
      count = llvm::checkedMul(*count, size);
  return !count || *count > kMaxElements;
}

bool Checker::plainTensors() {
  auto checkAll = [&](StringRef kind, TypeRange types) {
    for (auto [index, type] : llvm::enumerate(types)) {
      auto tensor = dyn_cast<RankedTensorType>(type);
      if (!tensor)
        continue;
      require("T1", !tensor.getEncoding(),
              "{0} #{1} has encoding {2}, but must have none", kind, index,
              tensor.getEncoding());
      require("T1", !isTooLarge(tensor),
              "{0} #{1} has type {2}, but must have at most 2^56 elements",
              kind, index, type);
    }
  };
  checkAll("operand", op->getOperandTypes());
  checkAll("result", op->getResultTypes());
  return holds();
}

/// MLIR's own type for an 8-bit float, if it has one.
static Type getBuiltinType(Builder builder, Element element) {
  switch (element) {
  case Element::E4M3:
    return builder.getType<Float8E4M3FNType>();
  case Element::E5M2:
    return builder.getType<Float8E5M2Type>();
  case Element::E4M3FNUZ:
    return builder.getType<Float8E4M3FNUZType>();
  case Element::E5M2FNUZ:
    return builder.getType<Float8E5M2FNUZType>();
  case Element::E8M0:
    return builder.getType<Float8E8M0FNUType>();
  default:
    return {};
  }
}

void Checker::elementType(const Named &tensor, Element element,
                          const Twine &reason) {
  if (!tensor.value)
    return;
  Builder types(op->getContext());
  SmallVector<Type> allowed = {getStorageType(op->getContext(), element)};
  if (allowed.front().isInteger() && !isResult(tensor.value)) {
    allowed.push_back(types.getIntegerType(8, /*isSigned=*/false));
    if (Type builtin = getBuiltinType(types, element))
      allowed.push_back(builtin);
  }
  Type found = typeOf(tensor.value).getElementType();
  require("T3", llvm::is_contained(allowed, found),
          "{0} has element type {1}, but must have {2:$[ or ]} {3}",
          tensor.name, found, llvm::make_range(allowed.begin(), allowed.end()),
          reason);
}

void Checker::parts(const Quantized &quantized, const Shape &logical,
                    StringRef name, StringRef prefix) {
  const Format &format = quantized.format;
  std::string formatName = nameFormat(format);
  std::string forFormat = "for " + formatName;
  std::string forShape =
      "for shape " + nameShape(logical) + " in " + formatName;
  auto check = [&](const Named &part, bool inFormat, Element element,
                   const Shape &required) {
    if (!inFormat)
      return absent("T2", part, formatName + " has none");
    elementType(part, element, forFormat);
    shape("T4", part, required, forShape);
  };
  Shape scaleShape = getScaleShape(format, logical);
  Named values = {name.str(), quantized.values};
  if (values.value && !isResult(values.value) &&
      isTypedView(format, values.value))
    shape("T4", values, logical, forShape);
  else
    check(values, true, format.element, getValuesShape(format, logical));
  check({(prefix + "scale").str(), quantized.scale}, format.scale.has_value(),
        format.scale.value_or(Element::F32), scaleShape);
  bool isTrained = takesFloatZeroPoints && quantized.zeroPoint &&
                   typeOf(quantized.zeroPoint).getElementType().isF32();
  check({(prefix + "zero_point").str(), quantized.zeroPoint}, format.zeroPoint,
        isTrained ? Element::F32 : Element::INT8, scaleShape);
  check({(prefix + "outer_scale").str(), quantized.outerScale},
        format.outer != OuterScale::None, Element::F32,
        getOuterScaleShape(format, logical));
}

void Checker::whole(const Quantized &quantized, const Shape &logical,
                    StringRef name, StringRef prefix) {
  const Format &format = quantized.format;
  auto need = [&](StringRef part, Value value) {
    present("T2", {(prefix + part).str(), value},
            nameFormat(format) + " has one");
  };
  if (format.scale)
    need("scale", quantized.scale);
  if (format.zeroPoint)
    need("zero_point", quantized.zeroPoint);
  if (format.outer != OuterScale::None)
    need("outer_scale", quantized.outerScale);
  parts(quantized, logical, name, prefix);
}

LogicalResult verifyOperandGroups(Operation *op, ArrayRef<int32_t> sizes,
                                  ArrayRef<size_t> required) {
  for (auto [index, size] : llvm::enumerate(sizes)) {
    bool isRequired = llvm::is_contained(required, index);
    if (size != 1 && (size != 0 || isRequired))
      return op->emitOpError("operand group #")
             << index << " has " << size << " values, but must have "
             << (isRequired ? "1" : "0 or 1");
  }
  return success();
}

} // namespace quantir
