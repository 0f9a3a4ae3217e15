//===- QuantizedTensor.cpp - A quantized tensor in host memory ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QuantizedTensor.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>
#include <vector>

using llvm::ArrayRef;
using llvm::Error;

namespace quantir::reference {

static std::string joinNumbers(ArrayRef<int64_t> numbers, const char *between) {
  return llvm::join(llvm::map_range(numbers, llvm::itostr), between);
}

std::string describe(ArrayRef<int64_t> shape) {
  return shape.empty() ? "()" : joinNumbers(shape, "x");
}

std::string describePosition(ArrayRef<int64_t> shape, int64_t index) {
  Shape position(shape.size());
  for (size_t dim = shape.size(); dim-- > 0; index /= shape[dim])
    position[dim] = index % shape[dim];
  return "[" + joinNumbers(position, ", ") + "]";
}

Error checkShape(const llvm::Twine &name, const Tensor &tensor,
                 ArrayRef<int64_t> shape) {
  if (!tensor || tensor.getShape() == shape ||
      (shape.empty() && tensor.getNumElements() == 1))
    return Error::success();
  return llvm::createStringError(
      name + " has shape " + describe(tensor.getShape()) + ", but must have " +
      (shape.empty() ? "one element" : "shape " + describe(shape)));
}

uint32_t loadBits(const Tensor &tensor, int64_t index) {
  size_t size = sizeOf(tensor.getType());
  uint32_t bits = 0;
  for (size_t byte = 0; byte < size; ++byte)
    bits |= uint32_t{tensor.getData()[index * size + byte]} << 8 * byte;
  return bits;
}

void storeBits(const Tensor &tensor, int64_t index, uint32_t bits) {
  size_t size = sizeOf(tensor.getType());
  for (size_t byte = 0; byte < size; ++byte)
    tensor.getData()[index * size + byte] = bits >> 8 * byte;
}

double spacing(Element type, double value) {
  const ElementInfo &info = infoOf(type);
  int exponent = std::max(std::ilogb(value), 1 - info.bias);
  return std::ldexp(1.0, exponent - static_cast<int>(info.mantissaBits));
}

double roundTo(Element type, double value) {
  if (!std::isfinite(value))
    return value;
  double step = spacing(type, value);
  double rounded = std::rint(value / step) * step;
  return std::abs(rounded) <= infoOf(type).largest ? rounded : value * HUGE_VAL;
}

Element floatElementOf(const Tensor &tensor) {
  if (tensor.getType() == DataType::BF16)
    return Element::BF16;
  return tensor.getType() == DataType::F16 ? Element::FP16 : Element::F32;
}

/// `decode` of every code, for elements of up to 16 bits.
static ArrayRef<float> valuesOf(Element element) {
  static const auto tables = [] {
    std::vector<std::vector<float>> all;
    for (const ElementInfo &info : allElements()) {
      std::vector<float> &table = all.emplace_back();
      for (uint32_t code = 0; info.bits <= 16 && code < 1U << info.bits; ++code)
        table.push_back(decode(info.element, code));
    }
    return all;
  }();
  return tables[static_cast<size_t>(element)];
}

/// The rows that blocks tile: one batch, or all if there is a single scale.
static int64_t rowsPerBatch(const QuantizedTensor &tensor) {
  if (tensor.format.isPerTensor())
    return tensor.rows();
  return tensor.shape.size() == 1 ? 1 : tensor.shape.end()[-2];
}

static Span spanOf(int64_t index, int64_t block, int64_t extent) {
  if (block == Format::kAll)
    return {0, extent};
  return {index * block, std::min((index + 1) * block, extent)};
}

int64_t QuantizedTensor::rows() const {
  return columns() == 0 ? 0 : llvm::product_of(ArrayRef(shape).drop_back());
}

Shape QuantizedTensor::valuesShape() const {
  Shape result = shape;
  if (format.info().bits == 4)
    result.back() = rowBytes(format.element, columns());
  return result;
}

Shape QuantizedTensor::scaleShape() const {
  if (format.isPerTensor())
    return {};
  Shape result = shape;
  result.back() = blockCount(columns(), format.blockColumns);
  if (shape.size() > 1)
    result.end()[-2] = blockCount(shape.end()[-2], format.blockRows);
  return result;
}

Shape QuantizedTensor::outerScaleShape() const {
  if (format.outer != OuterScale::Row)
    return {};
  Shape result = shape;
  result.back() = 1;
  return result;
}

Error QuantizedTensor::checkShapes(llvm::StringRef valuesName,
                                   llvm::StringRef prefix) const {
  if (columns() < 0)
    return llvm::createStringError("k is " + llvm::Twine(columns()) +
                                   ", but must not be negative");
  if (Error error = checkShape(valuesName, values, valuesShape()))
    return error;
  if (Error error = checkShape(prefix + "scale", scale, scaleShape()))
    return error;
  if (Error error = checkShape(prefix + "zero_point", zeroPoint, scaleShape()))
    return error;
  return checkShape(prefix + "outer_scale", outerScale, outerScaleShape());
}

Block QuantizedTensor::blockOf(int64_t scaleIndex) const {
  int64_t height = rowsPerBatch(*this);
  int64_t across = blockCount(columns(), format.blockColumns);
  int64_t down = blockCount(height, format.blockRows);
  int64_t firstRow = scaleIndex / across / down * height;
  Span span = spanOf(scaleIndex / across % down, format.blockRows, height);
  return {{firstRow + span.begin, firstRow + span.end},
          spanOf(scaleIndex % across, format.blockColumns, columns())};
}

void QuantizedTensor::forEachBlock(
    int64_t row, llvm::function_ref<void(int64_t, Span)> visit) const {
  if (columns() == 0)
    return;
  int64_t height = rowsPerBatch(*this);
  int64_t across = blockCount(columns(), format.blockColumns);
  int64_t blockRow = row / height * blockCount(height, format.blockRows);
  if (format.blockRows != Format::kAll)
    blockRow += row % height / format.blockRows;
  for (int64_t i = 0; i < across; ++i)
    visit(blockRow * across + i, spanOf(i, format.blockColumns, columns()));
}

uint32_t QuantizedTensor::codeAt(int64_t row, int64_t column) const {
  int64_t start = row * values.getShape().back();
  if (format.info().bits != 4)
    return loadBits(values, start + column);
  return values.getData()[start + column / 2] >> column % 2 * 4 & 0xF;
}

void QuantizedTensor::storeCode(int64_t row, int64_t column,
                                uint32_t code) const {
  int64_t start = row * values.getShape().back();
  if (format.info().bits != 4) {
    storeBits(values, start + column, code);
    return;
  }
  uint8_t &byte = values.getData()[start + column / 2];
  byte = column % 2 == 0 ? code : byte | code << 4;
}

float QuantizedTensor::zeroPointAt(int64_t scaleIndex) const {
  if (zeroPoint && zeroPoint.getType() == DataType::F32)
    return decode(format.element,
                  encode(format.element,
                         static_cast<float>(zeroPoint.get(scaleIndex)),
                         Rounding::NearestEven));
  return zeroPoint ? decode(Element::INT8, loadBits(zeroPoint, scaleIndex)) : 0;
}

float QuantizedTensor::scaleAt(int64_t scaleIndex) const {
  return format.scale ? decode(*format.scale, loadBits(scale, scaleIndex)) : 1;
}

float QuantizedTensor::outerScaleAt(int64_t row) const {
  int64_t index = format.outer == OuterScale::Row ? row : 0;
  return outerScale ? static_cast<float>(outerScale.get(index)) : 1;
}

void QuantizedTensor::decodeRow(int64_t row,
                                llvm::MutableArrayRef<double> out) const {
  ArrayRef<float> table = valuesOf(format.element);
  unsigned bits = format.info().bits;
  const uint8_t *bytes =
      values.getData() + row * rowBytes(format.element, columns());
  for (int64_t column = 0, count = columns(); column < count; ++column) {
    const uint8_t *first = bytes + column * bits / 8;
    unsigned code = bits > 8 ? first[0] | first[1] << 8 : first[0];
    out[column] = table[code >> (column * bits % 8) & (table.size() - 1)];
  }
}

} // namespace quantir::reference
