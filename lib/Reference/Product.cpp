//===- Product.cpp - scaled_mm in float64 ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Product.h"

#include "llvm/Support/Parallel.h"

#include <vector>

using llvm::Error;
using llvm::Expected;
using llvm::MutableArrayRef;

namespace quantir::reference {

// Only this many rows of each side are held as doubles at a time.
constexpr int64_t kLhsRows = 256;
constexpr int64_t kRhsRows = std::tuple_size_v<Lanes>;

Shape Product::resultShape() const {
  Shape shape = lhs.shape;
  shape.back() = n();
  return shape;
}

Error Product::checkShapes(const Tensor &result) const {
  if (rhs.shape.size() == 3 && lhs.shape[0] != rhs.shape[0])
    return llvm::createStringError("rhs has " + llvm::Twine(rhs.shape[0]) +
                                   " batches, but lhs has " +
                                   llvm::Twine(lhs.shape[0]));
  if (Error error = lhs.checkShapes("lhs", "lhs_"))
    return error;
  if (Error error = rhs.checkShapes("rhs", "rhs_"))
    return error;
  if (Error error = checkShape("alpha", alpha, {}))
    return error;
  if (Error error = checkShape("bias", bias, {n()}))
    return error;
  return checkShape("result", result, resultShape());
}

/// `count` rows from `first` on, transposed so that `dot` vectorizes.
static std::vector<Lanes> readPanel(RowReader read, int64_t first,
                                    int64_t count, int64_t k) {
  std::vector<Lanes> panel(k);
  std::vector<double> row(k);
  for (int64_t lane = 0; lane < count; ++lane) {
    read(first + lane, row);
    for (int64_t i = 0; i < k; ++i)
      panel[i][lane] = row[i];
  }
  return panel;
}

// Lanes never mix, so every clone gives the same sums.
#if defined(__x86_64__) && defined(__GLIBC__)
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
static Lanes sumProducts(llvm::ArrayRef<double> row,
                         llvm::ArrayRef<Lanes> panel) {
  Lanes sums{};
  for (size_t i = 0; i < row.size(); ++i)
    for (int64_t lane = 0; lane < kRhsRows; ++lane)
      sums[lane] += row[i] * panel[i][lane];
  return sums;
}

Lanes dot(llvm::ArrayRef<double> row, llvm::ArrayRef<Lanes> panel) {
  return sumProducts(row, panel);
}

Expected<Tensor> Product::multiply(RowReader readLhs, RowReader readRhs,
                                   Reduction reduce) const {
  Expected<Tensor> result = Tensor::create(DataType::F64, resultShape());
  if (!result || result->getNumElements() == 0 || k() == 0)
    return result;

  int64_t batches = rhs.rows() / n();
  int64_t m = lhs.rows() / batches;
  for (int64_t batch = 0; batch < batches; ++batch) {
    for (int64_t done = 0; done < m; done += kLhsRows) {
      int64_t firstRow = batch * m + done;
      std::vector rows(std::min(kLhsRows, m - done), std::vector<double>(k()));
      llvm::parallelFor(0, rows.size(),
                        [&](int64_t i) { readLhs(firstRow + i, rows[i]); });
      llvm::parallelFor(0, blockCount(n(), kRhsRows), [&](int64_t index) {
        int64_t column = index * kRhsRows;
        int64_t count = std::min(kRhsRows, n() - column);
        auto panel = readPanel(readRhs, batch * n() + column, count, k());
        for (int64_t i = 0; i < std::ssize(rows); ++i) {
          Lanes sums = reduce(rows[i], panel);
          for (int64_t lane = 0; lane < count; ++lane)
            result->set((firstRow + i) * n() + column + lane, sums[lane]);
        }
      });
    }
  }
  return result;
}

Expected<Tensor> Product::multiply(Reduction reduce) const {
  auto readerOf = [](const QuantizedTensor &side) {
    return [&side](int64_t row, MutableArrayRef<double> out) {
      side.readRow(row, out, [](double q, double z, double s, double outer) {
        return (q - z) * s * outer;
      });
    };
  };
  return multiply(readerOf(lhs), readerOf(rhs), reduce);
}

Expected<Tensor> Product::evaluate() const {
  Expected<Tensor> sums = multiply(dot);
  if (!sums)
    return sums;
  for (int64_t i = 0, count = sums->getNumElements(); i < count; ++i)
    sums->set(i, getAlpha() * sums->get(i) + biasAt(i));
  return sums;
}

} // namespace quantir::reference
