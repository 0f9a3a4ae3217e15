//===- Tensor.cpp - A tensor in host memory -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/TensorIO/Tensor.h"

#include "DataTypes.h"
#include "llvm/Support/Alignment.h"

#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <numeric>

using namespace llvm;
using namespace quantir;
using namespace quantir::tensorio;

Expected<Tensor> Tensor::create(DataType type, ArrayRef<int64_t> shape) {
  Expected<int64_t> bytes = countBytes(type, shape);
  if (!bytes)
    return bytes.takeError();
  // calloc reports failure, and does not touch the pages of a large block.
  constexpr size_t alignment = 64;
  std::shared_ptr<void> block(std::calloc(*bytes + alignment, 1), std::free);
  if (!block)
    return fail("cannot allocate {0} bytes for a {1} tensor", *bytes,
                describe(type, shape));
  auto *start = static_cast<uint8_t *>(block.get());
  Tensor tensor = view(type, shape, nullptr);
  tensor.data = {block, start + offsetToAlignedAddr(start, Align(alignment))};
  return tensor;
}

Tensor Tensor::view(DataType type, ArrayRef<int64_t> shape, void *data) {
  Tensor tensor;
  tensor.present = true;
  tensor.type = type;
  tensor.shape.assign(shape);
  tensor.data = {std::shared_ptr<void>(), static_cast<uint8_t *>(data)};
  return tensor;
}

int64_t Tensor::getNumElements() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{present},
                         std::multiplies<>());
}

double Tensor::get(int64_t index) const {
  const DataTypeInfo &info = infoOf(type);
  double value = 0;
  info.load(getData() + index * info.size, &value, 1);
  return value;
}

void Tensor::set(int64_t index, double value) {
  const DataTypeInfo &info = infoOf(type);
  info.store(&value, getData() + index * info.size, 1);
}

/// Whether a conversion keeps the bytes, as that of packed codes must.
static bool keepsBytes(DataType from, DataType to) {
  auto isByte = [](DataType type) {
    return sizeOf(type) == 1 && type != DataType::Bool;
  };
  return from == to ||
         (isByte(from) && isByte(to) && !(isFloat(from) && isFloat(to)));
}

static bool isWideInteger(DataType type) {
  return type == DataType::I64 || type == DataType::U64;
}

static bool holdsExactly(DataType integer, double value) {
  using enum DataType;
  int bits = integer == Bool ? 1 : static_cast<int>(8 * sizeOf(integer));
  bool isSigned = is_contained({I8, I16, I32, I64}, integer);
  double end = std::ldexp(1.0, bits - isSigned);
  return value == std::trunc(value) && value < end &&
         value >= (isSigned ? -end : 0);
}

static Error misfit(const Tensor &tensor, int64_t index, DataType target) {
  return fail("element {0} of the {1} tensor is {2}, which {3} cannot hold",
              index, describe(tensor.getType(), tensor.getShape()),
              format("%.17g", tensor.get(index)), nameOf(target));
}

Expected<Tensor> Tensor::convertTo(DataType target) const {
  int64_t count = getNumElements();
  // A double cannot carry these, but they agree while the top bit is clear.
  bool changesSign =
      type != target && isWideInteger(type) && isWideInteger(target);
  for (int64_t i = 0; changesSign && i < count; ++i)
    if (getData()[i * 8 + 7] & 0x80)
      return misfit(*this, i, target);
  if (changesSign || keepsBytes(type, target)) {
    Tensor same = *this;
    same.type = target;
    return same;
  }

  Expected<Tensor> result = create(target, shape);
  if (!result)
    return result.takeError();
  std::array<double, 512> values;
  for (int64_t start = 0; start < count; start += values.size()) {
    int64_t length = std::min<int64_t>(values.size(), count - start);
    infoOf(type).load(getData() + start * sizeOf(type), values.data(), length);
    if (!isFloat(target))
      for (int64_t i = 0; i < length; ++i)
        if (!holdsExactly(target, values[i]))
          return misfit(*this, start + i, target);
    infoOf(target).store(values.data(),
                         result->getData() + start * sizeOf(target), length);
  }
  return result;
}
