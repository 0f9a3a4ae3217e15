//===- ExactOperands.cpp - Operands whose sums are exact ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Blocks.h"
#include "quantir/Reference/Interpreter.h"

#include <cmath>
#include <random>

// Every number is a small integer times a power of two. A sum of their
// products is exact in any order while the magnitudes add up to at most 2^24
// of the least such power.

using namespace quantir;
using namespace quantir::reference;
using llvm::ArrayRef;
using llvm::Error;

namespace {

/// 2^24, less room for the bias.
constexpr int64_t kSumBudget = (1 << 24) - (1 << 16);
/// Reaches every E2M1 code, and times a scale still fits a bf16.
constexpr int kLargestElement = 12;
/// 128 of these times the largest element stay within 14 bits.
constexpr int kLargestNarrowInput = 10;
constexpr int kLargestScale = 4;
/// Keeps typical results well inside f16's range.
constexpr float kScaleUnit = 0.125;

class Filler {
public:
  Filler(uint64_t seed, Accumulation accumulation)
      : random(seed), accumulation(accumulation) {}

  Error fill(const Product &product);
  void fill(const KroneckerQuant &transform);
  /// Leaves some experts without rows, and a few rows without an expert.
  void fillCounts(Tensor counts, int64_t rows);

private:
  uint32_t pick(ArrayRef<uint32_t> codes) {
    return codes[random() % codes.size()];
  }
  /// Neighbours always differ, so that an index that is off by one shows.
  void fillVaried(const Tensor &tensor, ArrayRef<uint32_t> codes);
  void fillFloats(const Tensor &tensor, int largest, float unit);
  /// No (|q| + |z|) * s exceeds `budget` units, and no |q| + |z| `limit`.
  void fillSide(const QuantizedTensor &side, int budget, int limit);

  std::mt19937_64 random;
  Accumulation accumulation;
};

} // namespace

static uint32_t bitsOf(float value) { return llvm::bit_cast<uint32_t>(value); }

/// The codes of those multiples of `unit`, from `first` to `last`, that
/// `element` holds exactly.
static std::vector<uint32_t> multiples(Element element, int first, int last,
                                       float unit) {
  std::vector<uint32_t> codes;
  for (int i = first; i <= last; ++i) {
    float value = static_cast<float>(i) * unit;
    uint32_t code = encode(element, value, Rounding::NearestEven);
    if (decode(element, code) == value)
      codes.push_back(code);
  }
  return codes;
}

void Filler::fillVaried(const Tensor &tensor, ArrayRef<uint32_t> codes) {
  size_t choice = random();
  for (int64_t i = 0, count = tensor.getNumElements(); i < count; ++i) {
    choice += 1 + random() % std::max<size_t>(codes.size() - 1, 1);
    choice %= codes.size();
    storeBits(tensor, i, codes[choice]);
  }
}

void Filler::fillFloats(const Tensor &tensor, int largest, float unit) {
  auto codes = multiples(floatElementOf(tensor), -largest, largest, unit);
  for (int64_t i = 0, count = tensor.getNumElements(); i < count; ++i)
    storeBits(tensor, i, pick(codes));
}

void Filler::fillSide(const QuantizedTensor &side, int budget, int limit) {
  const Format &format = side.format;
  if (format.scale) {
    int largest = std::clamp(budget / 2, 1, kLargestScale);
    fillVaried(side.scale, multiples(*format.scale, 1, largest, kScaleUnit));
    budget /= largest;
  }
  // These are constant along K, so powers of two cost nothing.
  fillVaried(side.outerScale, {bitsOf(0.5), bitsOf(2), bitsOf(0.25)});
  int largest = std::min(budget, limit);
  if (format.zeroPoint) {
    int offset = std::max(largest / 3, 1);
    auto codes = multiples(Element::INT8, -offset, offset, 1);
    llvm::erase(codes, 0U);
    fillVaried(side.zeroPoint, codes);
    largest -= offset;
  }

  float unit = format.info().isInteger() ? 1 : 0.5;
  if (format.element == Element::E1M2)
    unit = 0.25;
  auto codes = multiples(format.element, -largest, largest, unit);
  for (int64_t row = 0, rows = side.rows(); row < rows; ++row)
    for (int64_t column = 0; column < side.columns(); ++column)
      side.storeCode(row, column, pick(codes));
}

Error Filler::fill(const Product &product) {
  if (product.k() > kSumBudget)
    return llvm::createStringError("K is " + llvm::Twine(product.k()) +
                                   ", but exact sums need at most " +
                                   llvm::Twine(kSumBudget));
  int64_t perProduct = kSumBudget / std::max<int64_t>(product.k(), 1);
  auto budget = static_cast<int>(std::sqrt(perProduct));
  fillSide(product.lhs, budget,
           accumulation == Accumulation::Narrow ? kLargestNarrowInput
                                                : kLargestElement);
  fillSide(product.rhs, budget, kLargestElement);
  fillVaried(product.alpha, {bitsOf(0.5)});
  // Products come in units of 2^-15 to 2^-2, so this is at most 2^16 of them.
  auto codes = multiples(floatElementOf(product.bias), -8, 8, 0.25);
  llvm::erase(codes, 0U);
  fillVaried(product.bias, codes);
  return Error::success();
}

void Filler::fill(const KroneckerQuant &transform) {
  // With factors of 256 the sums reach 2^22 units, or 2^14: still an f16.
  Tensor input = transform.cast.input;
  fillFloats(input, 4, 1.0 / 16);
  int64_t columns = transform.cast.output.columns();
  for (int64_t i = 0, count = input.getNumElements(); i < count; ++i)
    input.set(i, input.get(i) * (1 << i / columns % 3));
  fillFloats(transform.left, 2, 0.25);
  fillFloats(transform.right, 2, 0.25);
  fillVaried(transform.cast.clipRatio, {bitsOf(0.75)});
}

void Filler::fillCounts(Tensor counts, int64_t rows) {
  uint64_t experts = counts.getNumElements();
  std::fill_n(counts.getData(), counts.getNumBytes(), 0);
  for (int64_t row = rows / 8; row < rows; ++row) {
    auto expert = static_cast<int64_t>(random() % experts);
    expert -= expert % 3 == 1 ? 1 : 0;
    counts.set(expert, counts.get(expert) + 1);
  }
}

static Error fill(mlir::Operation *op, Tensors operands, Filler filler) {
  if (Error error = checkTensors("operand", op->getOperandTypes(), operands))
    return error;
  if (auto multiply = llvm::dyn_cast<ScaledMMOp>(op)) {
    Product product = bindOp(multiply, operands);
    if (Error error = product.checkShapes(Tensor()))
      return error;
    return filler.fill(product);
  }
  if (auto grouped = llvm::dyn_cast<GroupedScaledMMOp>(op)) {
    auto skip = [](const Product &, int64_t) { return Error::success(); };
    if (Error error = forEachRun(grouped, operands, {}, skip).takeError())
      return error;
    Product product = bindOp(grouped, operands);
    filler.fillCounts(named(grouped, operands).getCounts(),
                      product.lhs.shape[0]);
    return filler.fill(product);
  }
  auto kronecker = llvm::dyn_cast<KroneckerQuantOp>(op);
  if (!kronecker)
    return llvm::createStringError("only ops with sums have exact operands");
  KroneckerQuant transform = bindOp(kronecker, operands, {Tensor(), Tensor()});
  if (Error error = transform.checkShapes())
    return error;
  filler.fill(transform);
  return Error::success();
}

Error quantir::fillExactOperands(mlir::Operation *op,
                                 llvm::MutableArrayRef<Tensor> operands,
                                 uint64_t seed, Accumulation accumulation) {
  return inOp(op, fill(op, operands, Filler(seed, accumulation)));
}
