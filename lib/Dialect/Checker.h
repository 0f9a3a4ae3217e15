//===- Checker.h - Checks the rules of an op ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_DIALECT_CHECKER_H
#define QUANTIR_LIB_DIALECT_CHECKER_H

#include "Shapes.h"
#include "quantir/Dialect/Ops.h"
#include "llvm/Support/FormatVariadic.h"

namespace quantir {

/// An operand or result, possibly absent, under the name that messages use.
struct Named {
  std::string name;
  mlir::Value value;
};

/// An op states its rules once, as calls on a checker. The first rule that is
/// broken is reported and later calls do nothing. Rules are numbered as in the
/// op's description; those that start with T are in the dialect's.
class Checker {
public:
  /// Reports a broken rule as an error on `op`.
  static Checker verifying(mlir::Operation *op) { return {op, true, nullptr}; }
  /// Only finds out whether the rules hold.
  static Checker probing(mlir::Operation *op) { return {op, false, nullptr}; }
  /// Emits a `cf.assert` for each comparison of sizes that are not static.
  static Checker asserting(mlir::Operation *op, mlir::OpBuilder &builder) {
    return {op, false, &builder};
  }

  bool holds() const { return !broken; }
  /// Names `declaration` in later messages, as the source of their rules.
  void setRecipe(RecipeOp declaration) { recipe = declaration; }

  /// Reports `message`, a `formatv` string, unless `condition` is true.
  /// Returns whether every rule so far holds.
  template <typename... Args>
  bool require(llvm::StringRef rule, bool condition, const char *message,
               Args &&...args) {
    if (holds() && !condition)
      fail(rule, llvm::formatv(message, std::forward<Args>(args)...).str());
    return holds();
  }

  /// `reason` completes "scale is missing, but ...".
  void present(llvm::StringRef rule, const Named &tensor,
               const llvm::Twine &reason);
  /// `reason` completes "scale is given, but ...".
  void absent(llvm::StringRef rule, const Named &tensor,
              const llvm::Twine &reason);
  /// `reason` completes "must have 4 ...". Absent tensors pass.
  void shape(llvm::StringRef rule, const Named &tensor, const Shape &required,
             const llvm::Twine &reason);
  /// `tensor` has the element type of `model` and the shape `required`.
  void like(llvm::StringRef rule, const Named &tensor, const Named &model,
            const Shape &required);
  /// These two return whether every rule so far holds. A negative `dim` counts
  /// from the end.
  bool rank(llvm::StringRef rule, const Named &tensor, int64_t required);
  bool staticSize(llvm::StringRef rule, const Named &tensor, int64_t dim,
                  int64_t most);
  /// From now on, a zero point may also be f32.
  void allowFloatZeroPoints() { takesFloatZeroPoints = true; }
  /// An index that stands for a size.
  void size(llvm::StringRef rule, const Named &index);
  /// T3 for one part. Absent tensors pass.
  void elementType(const Named &tensor, Element element,
                   const llvm::Twine &reason);
  /// A one-element f32 tensor.
  void scalar(llvm::StringRef rule, const Named &tensor);

  /// T1, for all operands and results. The other checks rely on it.
  bool plainTensors();
  /// T2 to T4: `quantized` has all the parts of its format, and they fit
  /// `logical`. The values are `name`, and the rest start with `prefix`.
  void whole(const Quantized &quantized, const Shape &logical,
             llvm::StringRef name, llvm::StringRef prefix);
  /// The same, except that parts may be missing.
  void parts(const Quantized &quantized, const Shape &logical,
             llvm::StringRef name, llvm::StringRef prefix);

private:
  Checker(mlir::Operation *op, bool reports, mlir::OpBuilder *builder)
      : op(op), reports(reports), builder(builder) {}

  bool isResult(mlir::Value value) const { return value.getDefiningOp() == op; }
  void fail(llvm::StringRef rule, const llvm::Twine &message);
  void assertThat(llvm::StringRef rule, mlir::Value condition,
                  const llvm::Twine &message);
  void dimension(llvm::StringRef rule, const Named &tensor, int64_t dim,
                 const Extent &required, const llvm::Twine &reason);

  mlir::Operation *op;
  bool reports;
  bool takesFloatZeroPoints = false;
  mlir::OpBuilder *builder;
  RecipeOp recipe;
  bool broken = false;
};

/// Whether `type` has more elements than rule T1 allows.
bool isTooLarge(mlir::RankedTensorType type);

/// "format <e2m1, scale = e8m0, block = [1, 32]>", for messages.
std::string nameFormat(const Format &format);

} // namespace quantir

#endif // QUANTIR_LIB_DIALECT_CHECKER_H
