//===- Emitter.h - Arithmetic and loops, written plainly ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_CODEGEN_EMITTER_H
#define QUANTIR_CODEGEN_EMITTER_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

#include <concepts>

namespace quantir {

/// A scalar, a 1-D vector or an LLVM pointer. Its operators emit `arith` ops at
/// the builder's insertion point, and fold constants.
///
/// In a binary operation a C++ number takes the other side's type and a scalar
/// is spread over a vector. Integers divide and compare as signed, `>>` shifts
/// in zeros, floats compare as ordered (`!=` as unordered), and adding an
/// integer to a pointer moves it by bytes.
class Expr {
public:
  Expr() = default;
  Expr(mlir::ImplicitLocOpBuilder &builder, mlir::Value value)
      : builder(&builder), value(value) {}

  explicit operator bool() const { return static_cast<bool>(value); }
  operator mlir::Value() const { return value; }
  mlir::ImplicitLocOpBuilder &getBuilder() const { return *builder; }
  mlir::Type getType() const { return value.getType(); }
  mlir::Type getElementType() const;
  /// The number of lanes; 0 for a scalar.
  int64_t getLanes() const;
  /// The value of a constant scalar integer.
  std::optional<int64_t> getConstant() const;

  /// A constant of this one's type.
  Expr like(int64_t number) const;
  Expr like(int number) const { return like(int64_t{number}); }
  Expr like(unsigned number) const { return like(int64_t{number}); }
  Expr like(double number) const;

  // The conversions keep the number of lanes.
  Expr zext(unsigned bits) const; ///< Also truncates.
  Expr sext(unsigned bits) const; ///< Also truncates.
  Expr toFloat() const;           ///< From a signed integer or float, to f32.
  Expr toInt() const;             ///< From a float, toward zero, to i32.
  /// The same bits as `elementType`; the lanes change if its width differs.
  Expr bitcast(mlir::Type elementType) const;
  Expr asInt(unsigned bits = 32) const;
  Expr asFloat() const;

  Expr splat(int64_t lanes) const;
  Expr lane(int64_t index) const;
  /// Picks lanes of this vector followed by `other`.
  Expr shuffle(Expr other, llvm::ArrayRef<int64_t> lanes) const;
  /// `count` lanes from `first` on, `stride` apart.
  Expr slice(int64_t first, int64_t count, int64_t stride = 1) const;

private:
  mlir::ImplicitLocOpBuilder *builder = nullptr;
  mlir::Value value;
};

template <typename T>
concept Number = std::integral<T> || std::floating_point<T>;

#define QUANTIR_BINARY(name)                                                   \
  Expr name(Expr lhs, Expr rhs);                                               \
  template <Number T>                                                          \
  Expr name(Expr lhs, T rhs) {                                                 \
    return name(lhs, lhs.like(rhs));                                           \
  }                                                                            \
  template <Number T>                                                          \
  Expr name(T lhs, Expr rhs) {                                                 \
    return name(rhs.like(lhs), rhs);                                           \
  }
QUANTIR_BINARY(operator+)
QUANTIR_BINARY(operator-)
QUANTIR_BINARY(operator*)
QUANTIR_BINARY(operator/)
QUANTIR_BINARY(operator%)
QUANTIR_BINARY(operator&)
QUANTIR_BINARY(operator|)
QUANTIR_BINARY(operator^)
QUANTIR_BINARY(operator<<)
QUANTIR_BINARY(operator>>)
QUANTIR_BINARY(operator<)
QUANTIR_BINARY(operator<=)
QUANTIR_BINARY(operator>)
QUANTIR_BINARY(operator>=)
QUANTIR_BINARY(eq)
QUANTIR_BINARY(ne)
/// Shifts in the sign.
QUANTIR_BINARY(ashr)
/// For floats these are a compare and a select: a NaN on either side gives
/// `rhs`.
QUANTIR_BINARY(min)
QUANTIR_BINARY(max)
/// Of integers that are not negative.
QUANTIR_BINARY(ceilDiv)
#undef QUANTIR_BINARY

Expr select(Expr condition, Expr whenTrue, Expr whenFalse);
/// a * b + c, fused where the chip has the instruction.
Expr mulAdd(Expr a, Expr b, Expr c);
/// Correctly rounded.
Expr squareRoot(Expr value);
/// The lanes of an integer vector, summed or reduced to the largest.
Expr reduceAdd(Expr vector);
Expr reduceMax(Expr vector);

using Exprs = llvm::SmallVector<Expr>;

/// A builder for kernel bodies. Sizes and offsets are i64, and memory is
/// reached through LLVM pointers.
class Emitter : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  Emitter(const Emitter &) = delete;

  Expr wrap(mlir::Value value) { return {*this, value}; }
  Expr i32(int64_t number);
  Expr i64(int64_t number);
  Expr f32(double number);
  Expr zero(mlir::Type type);
  /// A constant vector of `bits`-wide integers.
  Expr integers(llvm::ArrayRef<int64_t> numbers, unsigned bits);
  Expr floats(llvm::ArrayRef<float> numbers);
  /// 0, 1, 2 ... in i32.
  Expr iota(int64_t lanes);

  /// `lanes` of `element`, or `element` itself for 0 lanes.
  static mlir::Type vectorOf(int64_t lanes, mlir::Type element);
  mlir::Type intType(unsigned bits, int64_t lanes = 0);
  mlir::Type floatType(int64_t lanes = 0);

  /// An index as an i64, and back.
  Expr size(mlir::OpFoldResult index);
  mlir::Value index(Expr size);
  /// A dimension of a tensor or memref; negative ones count from the end.
  Expr dim(mlir::Value shaped, int64_t dimension);
  /// The first element of a dense memref; null for a null value.
  Expr address(mlir::Value memref);

  /// `alignment` is in bytes.
  Expr load(mlir::Type type, Expr pointer, unsigned alignment = 1);
  void store(Expr value, Expr pointer, unsigned alignment = 1);
  /// Touch only the first `count` lanes, which may be none. The others load
  /// as zero.
  Expr loadFirst(mlir::Type vectorType, Expr pointer, Expr count);
  void storeFirst(Expr vector, Expr pointer, Expr count);
  /// Memory in the current function's frame, aligned to 64 bytes.
  Expr stack(int64_t bytes);
  /// Calls the LLVM intrinsic `name`; `result` is null if it gives nothing.
  Expr intrinsic(llvm::StringRef name, mlir::Type result,
                 llvm::ArrayRef<Expr> operands);

  /// for (i = begin; i < end; i += step), carrying `values` through.
  Exprs loop(Expr begin, Expr end, int64_t step, llvm::ArrayRef<Expr> values,
             llvm::function_ref<Exprs(Expr, llvm::ArrayRef<Expr>)> body);
  void loop(Expr begin, Expr end, int64_t step,
            llvm::function_ref<void(Expr)> body);
  /// for (i = 0; i < count; ++i).
  void repeat(Expr count, llvm::function_ref<void(Expr)> body);
  /// A constant condition emits only the branch that is taken.
  void when(Expr condition, llvm::function_ref<void()> then,
            llvm::function_ref<void()> otherwise = nullptr);
  Exprs choose(Expr condition, llvm::function_ref<Exprs()> then,
               llvm::function_ref<Exprs()> otherwise);
};

} // namespace quantir

#endif // QUANTIR_CODEGEN_EMITTER_H
