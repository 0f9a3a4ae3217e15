//===- Shapes.h - Sizes that may be dynamic -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_DIALECT_SHAPES_H
#define QUANTIR_LIB_DIALECT_SHAPES_H

#include "quantir/Dialect/Layout.h"

namespace quantir {

/// One size. A dynamic one remembers where it comes from, so a shape written
/// once serves to infer types, to verify, to reify and to assert at run time.
class Extent {
public:
  /// A static size, or ShapedType::kDynamic for one that has no source.
  Extent(int64_t size) : size(size) {}
  static Extent ofDim(mlir::Value tensor, int64_t dim);
  static Extent ofIndex(mlir::Value index);

  bool isStatic() const { return mlir::ShapedType::isStatic(size); }
  bool isKnown() const { return isStatic() || source; }
  int64_t getStatic() const { return size; }

  /// This size, unless only `other`, which must equal it, is static.
  Extent orStatic(const Extent &other) const {
    return !isStatic() && other.isStatic() ? other : *this;
  }
  Extent times(int64_t count) const;
  Extent twice() const { return times(2); }
  /// The number of blocks of `block` (possibly Format::kAll) that cover it.
  Extent blocks(int64_t block) const;

  mlir::OpFoldResult reify(mlir::OpBuilder &builder, mlir::Location loc) const;
  mlir::Value materialize(mlir::OpBuilder &builder, mlir::Location loc) const;

  bool operator==(const Extent &) const = default;

private:
  int64_t size;
  /// A dynamic size is ceil(source * factor / divisor), where `source` is an
  /// index or stands for dimension `dim` of a tensor.
  mlir::Value source;
  int64_t dim = 0;
  int64_t factor = 1;
  int64_t divisor = 1;
};

using Shape = llvm::SmallVector<Extent, 3>;

inline mlir::RankedTensorType typeOf(mlir::Value tensor) {
  return llvm::cast<mlir::RankedTensorType>(tensor.getType());
}
inline int64_t rankOf(mlir::Value tensor) { return typeOf(tensor).getRank(); }
inline bool isPacked(const Format &format) { return format.info().bits == 4; }
/// Whether `values` holds e2m1 in MLIR's own type, and so in its logical shape.
inline bool isTypedView(const Format &format, mlir::Value values) {
  return format.element == Element::E2M1 &&
         llvm::isa<mlir::Float4E2M1FNType>(typeOf(values).getElementType());
}
/// Whether `values` has two elements in each of its own.
inline bool isPacked(const Format &format, mlir::Value values) {
  return isPacked(format) && !isTypedView(format, values);
}

Shape shapeOf(mlir::Value tensor);
llvm::SmallVector<int64_t> getStaticShape(const Shape &shape);

/// The shapes of Layout.h, for a `logical` shape of rank 1 or more.
Shape getValuesShape(const Format &format, Shape logical);
Shape getScaleShape(const Format &format, Shape logical);
Shape getOuterScaleShape(const Format &format, Shape logical);

/// The sizes of `op`'s results: attributes exactly where their types are
/// static.
llvm::SmallVector<llvm::SmallVector<mlir::OpFoldResult>>
reifyShapes(mlir::OpBuilder &builder, mlir::Operation *op,
            llvm::ArrayRef<Shape> shapes);

} // namespace quantir

#endif // QUANTIR_LIB_DIALECT_SHAPES_H
