//===- Arguments.cpp - Data for a function --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Execution/Arguments.h"
#include "Roles.h"
#include "quantir/Dialect/Dialect.h"
#include "quantir/Dialect/Slices.h"
#include "quantir/Execution/Executable.h"
#include "quantir/Reference/Interpreter.h"
#include "quantir/TensorIO/Files.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <random>

using namespace mlir;
using namespace quantir;
using llvm::Error;
using llvm::Expected;
using llvm::formatv;

namespace {
/// Gives the same numbers everywhere, unlike the standard distributions.
class Random {
public:
  Random(uint64_t seed, uint64_t stream) {
    std::seed_seq sequence = {seed, seed >> 32, stream};
    engine.seed(sequence);
  }
  double uniform(double low, double high) {
    return low + ((high - low) * static_cast<double>(engine() >> 11) * 0x1p-53);
  }
  /// Bell-shaped, with a standard deviation of 1.
  double bell() {
    uint64_t bits = engine();
    int64_t sum = 0;
    for (int shift = 0; shift < 64; shift += 16)
      sum += static_cast<int16_t>(bits >> shift);
    return static_cast<double>(sum) * 0x1p-16 * std::sqrt(3.0);
  }
  int64_t integer(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine() % (high - low + 1));
  }

private:
  std::mt19937_64 engine;
};
} // namespace

static int64_t getRowLength(const Tensor &tensor) {
  return tensor.getShape().empty() ? 1 : tensor.getShape().back();
}

/// The standard deviation of codes, at which few saturate.
static double getSpread(const Format &format) { return format.getLimit() / 3; }

static void fillCodes(Tensor &tensor, const Role &role, Random &random) {
  const Format &format = role.format;
  auto next = [&] {
    return encode(format.element,
                  static_cast<float>(random.bell() * getSpread(format)),
                  format.getRounding());
  };
  bool isPacked = format.info().bits == 4;
  int64_t rowBytes = role.rowBytes > 0 ? role.rowBytes : getRowLength(tensor);
  for (int64_t index : llvm::seq<int64_t>(tensor.getNumBytes())) {
    uint32_t byte = next();
    if (isPacked && !(role.mayBePadded && index % rowBytes == rowBytes - 1))
      byte |= next() << 4;
    tensor.getData()[index] = byte;
  }
}

/// Scales bring codes back to about 1, give or take a factor of 2 or 4.
static void fillScales(Tensor &tensor, const Format &format, Random &random) {
  for (int64_t index : llvm::seq(tensor.getNumElements())) {
    double spread = getSpread(format);
    // A smaller e4m3 would be zero.
    if (format.scale == Element::E4M3)
      spread = std::min(spread, 256.0);
    double scale = random.uniform(0.5, 2) / spread;
    if (format.scale == Element::E8M0)
      tensor.getData()[index] =
          127 - std::ilogb(spread) + random.integer(-2, 1);
    else if (format.scale == Element::E4M3)
      tensor.getData()[index] = encode(Element::E4M3, static_cast<float>(scale),
                                       Rounding::NearestEven);
    else
      tensor.set(index, scale);
  }
}

/// A signed shift plus noise whose norm is about 1/2, so the condition number
/// is about 3 and a transposed factor gives other numbers.
static void fillFactor(Tensor &tensor, Random &random) {
  int64_t side = getRowLength(tensor);
  for (int64_t index : llvm::seq(tensor.getNumElements())) {
    double value = random.bell() / (4 * std::sqrt(static_cast<double>(side)));
    if ((index / side + 1) % side == index % side)
      value += random.integer(0, 1) ? 1 : -1;
    tensor.set(index, value);
  }
}

static void fillIntegers(Tensor &tensor, const Role &role, Random &random) {
  int64_t size = tensor.getNumElements();
  auto set = [&](int64_t index, int64_t number) {
    tensor.set(index, static_cast<double>(number));
  };
  if (role.kind == Role::Counts) {
    for (int64_t row = 0; row < role.count; ++row) {
      int64_t expert = random.integer(0, size - 1);
      tensor.set(expert, tensor.get(expert) + 1);
    }
    return;
  }
  std::vector<int64_t> unused;
  for (int64_t index = 0; index < size && role.count != 0; ++index) {
    if (role.kind == Role::Lengths) {
      set(index, random.integer(role.count / 2, role.count));
      continue;
    }
    if (unused.empty())
      llvm::append_range(unused, llvm::seq(role.count));
    std::swap(unused[random.integer(0, std::ssize(unused) - 1)], unused.back());
    set(index, unused.back());
    unused.pop_back();
  }
}

static double drawNumber(DataType type, Role::Kind kind, Random &random) {
  if (kind == Role::Unit || type == DataType::F8E8M0)
    return random.uniform(0.5, 2);
  if (kind == Role::Zero)
    return 0;
  if (kind == Role::Clip)
    return random.uniform(0.7, 1);
  if (isFloat(type))
    return random.bell();
  if (kind == Role::ZeroPoint && type == DataType::I8)
    return static_cast<double>(random.integer(-3, 3));
  // Wider integers may be indices, so they stay small.
  bool isByte = type == DataType::I8 || type == DataType::U8;
  return static_cast<double>(random.integer(0, isByte ? 7 : 1));
}

Expected<SmallVector<Tensor>>
quantir::makeRandomArguments(func::FuncOp function, const Shapes &shapes,
                             uint64_t seed) {
  SmallVector<Tensor> tensors;
  for (auto [argument, shape] :
       llvm::zip_equal(function.getArguments(), shapes)) {
    DataType type = *dataTypeOf(getElementTypeOrSelf(argument));
    Tensor &tensor = tensors.emplace_back();
    if (Error error = Tensor::create(type, shape).moveInto(tensor))
      return error;
    Random random(seed, argument.getArgNumber());
    Role role = findRole(argument, shapes);
    if (role.kind == Role::Codes)
      fillCodes(tensor, role, random);
    else if (role.kind == Role::Scale)
      fillScales(tensor, role.format, random);
    else if (role.kind == Role::Factor)
      fillFactor(tensor, random);
    else if (role.kind >= Role::Indices)
      fillIntegers(tensor, role, random);
    else
      for (int64_t index : llvm::seq(tensor.getNumElements()))
        tensor.set(index, drawNumber(type, role.kind, random));
  }
  return tensors;
}

/// A shard's argument also takes the whole tensor.
static Expected<Tensor> readArgument(StringRef source, RankedTensorType type,
                                     Attribute sliceAttr) {
  Expected<Tensor> tensor = readTensor(source);
  if (!tensor)
    return tensor.takeError();
  if (std::optional<Slice> slice = readSliceAttr(sliceAttr, type)) {
    SmallVector<int64_t> whole(type.getShape());
    for (const Cut &cut : *slice)
      whole[cut.dimension] = cut.whole;
    if (succeeded(verifyCompatibleShape(tensor->getShape(), whole)))
      if (Error error = takeSlice(*tensor, *slice).moveInto(*tensor))
        return error;
  }
  if (failed(verifyCompatibleShape(tensor->getShape(), type.getShape())))
    return llvm::createStringError("'" + source + "' holds " +
                                   describeTensor(*tensor));
  Expected<Tensor> converted =
      tensor->convertTo(*dataTypeOf(type.getElementType()));
  if (!converted)
    return llvm::createStringError("'" + source + "' holds " +
                                   describeTensor(*tensor) + ": " +
                                   llvm::toString(converted.takeError()));
  return converted;
}

Expected<SmallVector<Tensor>>
quantir::readArguments(func::FuncOp function, ArrayRef<std::string> sources) {
  if (sources.size() != function.getNumArguments())
    return llvm::createStringError(
        formatv("@{0} needs {1} inputs ({2}), but got {3}", function.getName(),
                function.getNumArguments(),
                llvm::make_range(function.getArgumentTypes().begin(),
                                 function.getArgumentTypes().end()),
                sources.size()));
  SmallVector<Tensor> tensors;
  for (auto [index, source, type] :
       llvm::enumerate(sources, function.getArgumentTypes()))
    if (Error error = readArgument(source, cast<RankedTensorType>(type),
                                   function.getArgAttr(index, kSliceAttrName))
                          .moveInto(tensors.emplace_back()))
      return llvm::createStringError(
          formatv("argument {0} of @{1} is {2}, but {3}", index,
                  function.getName(), type, llvm::toString(std::move(error))));
  return tensors;
}
