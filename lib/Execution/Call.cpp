//===- Call.cpp - The memory of a call ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Gpu.h"
#include "quantir/Execution/Executable.h"
#include "quantir/Reference/Interpreter.h"
#include "llvm/Support/FormatVariadic.h"

#include <chrono>
#include <cstring>

using namespace llvm;
using namespace quantir;

std::string quantir::describeTensor(const Tensor &tensor) {
  std::string text = "tensor<";
  for (int64_t size : tensor.getShape())
    text += std::to_string(size) + "x";
  return text + nameOf(tensor.getType()).str() + ">";
}

static int64_t addressOf(const void *pointer) {
  return bit_cast<int64_t>(pointer);
}

static Error checkArguments(const EntryPoint &entry,
                            ArrayRef<Tensor> arguments) {
  if (arguments.size() != entry.arguments.size())
    return createStringError(formatv("@{0} takes {1} arguments, but got {2}",
                                     entry.name, entry.arguments.size(),
                                     arguments.size()));
  for (auto [index, tensor, wanted] : enumerate(arguments, entry.arguments))
    if (dataTypeOf(wanted.type.getElementType()) != tensor.getType() ||
        failed(mlir::verifyCompatibleShape(tensor.getShape(),
                                           wanted.type.getShape())))
      return createStringError(
          formatv("argument {0} of @{1} must be {2}, but is {3}", index,
                  entry.name, wanted.type, describeTensor(tensor)));
  return Error::success();
}

Expected<Call> Executable::bind(ArrayRef<Tensor> arguments) {
  if (Error error = checkArguments(entry, arguments))
    return error;
  SmallVector<int64_t> dims;
  for (auto [tensor, wanted] : zip_equal(arguments, entry.arguments))
    for (auto [dimension, size] : enumerate(tensor.getShape()))
      if (wanted.type.isDynamicDim(dimension))
        dims.push_back(size);
  Call call(*this);
  if (Error error = call.allocate(arguments, dims))
    return error;
  return call;
}

Expected<Tensor> Call::allocate(DataType type, ArrayRef<int64_t> shape,
                                const void *data) {
  Tensor tensor = Tensor::view(type, shape, nullptr);
  size_t bytes = tensor.getNumBytes();
  if (bytes == 0)
    return tensor;
  if (executable->gpu) {
    if (Error error = executable->gpu->allocate(bytes, data)
                          .moveInto(heldOnDevice.emplace_back()))
      return error;
    return Tensor::view(type, shape, heldOnDevice.back().get());
  }
  if (Error error = Tensor::create(type, shape).moveInto(tensor))
    return error;
  if (data)
    std::memcpy(tensor.getData(), data, bytes);
  else
    std::memset(tensor.getData(), 0xff, bytes);
  return held.emplace_back(tensor);
}

Error Call::allocate(ArrayRef<Tensor> arguments, ArrayRef<int64_t> dims) {
  const EntryPoint &entry = executable->entry;
  auto ask = [&](StringRef suffix, int64_t *answer) {
    auto words = to_vector(dims);
    words.push_back(addressOf(answer));
    return executable->invoke(suffix, words);
  };
  SmallVector<int64_t> sizes(entry.getNumResultSizes());
  if (Error error = ask(kResultShapeSuffix, sizes.data()))
    return createStringError(toString(std::move(error)) +
                             "\nthe arguments are " +
                             join(map_range(arguments, describeTensor), ", "));

  prepareWords = runWords = to_vector(dims);
  for (auto [index, given, wanted] : enumerate(arguments, entry.arguments)) {
    Tensor tensor = held.emplace_back(given);
    if (executable->gpu || !isAddrAligned(Align(16), given.getData()))
      if (Error error =
              allocate(given.getType(), given.getShape(), given.getData())
                  .moveInto(tensor))
        return error;
    purposes[tensor.getData()] = formatv("argument {0}", index);
    (wanted.isWeight ? prepareWords : runWords)
        .push_back(addressOf(tensor.getData()));
  }

  ArrayRef<int64_t> rest = sizes;
  for (mlir::RankedTensorType type : entry.results) {
    if (Error error = allocate(*dataTypeOf(type.getElementType()),
                               rest.take_front(type.getRank()))
                          .moveInto(results.emplace_back()))
      return error;
    purposes[results.back().getData()] =
        formatv("result {0}", results.size() - 1);
    rest = rest.drop_front(type.getRank());
    runWords.push_back(addressOf(results.back().getData()));
  }

  for (StringRef suffix : {kPreparedSizeSuffix, kWorkspaceSizeSuffix}) {
    int64_t bytes = 0;
    if (Error error = ask(suffix, &bytes))
      return error;
    Expected<Tensor> block = allocate(DataType::U8, bytes);
    if (!block)
      return block.takeError();
    runWords.push_back(addressOf(block->getData()));
    purposes[block->getData()] =
        suffix == kPreparedSizeSuffix ? "prepared weights" : "workspace";
    if (suffix == kPreparedSizeSuffix)
      prepareWords.push_back(runWords.back());
  }
  // The stream.
  prepareWords.push_back(0);
  runWords.push_back(0);
  return Error::success();
}

Error Call::prepare() {
  return executable->invoke(kPrepareSuffix, prepareWords);
}

Error Call::run() { return executable->invoke("", runWords); }

StringRef Call::getDeviceName() const {
  return executable->gpu ? executable->gpu->getName() : "";
}

std::vector<sim::Counts> Call::takeCounts() {
  return executable->gpu ? executable->gpu->takeCounts()
                         : std::vector<sim::Counts>();
}

std::string Call::getPurpose(const void *allocation) const {
  return purposes.lookup_or(allocation, "a temporary");
}

Expected<double> Call::time(function_ref<Error()> work) {
  if (executable->gpu)
    return executable->gpu->time(work);
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
  if (Error error = work())
    return error;
  return std::chrono::duration<double>(Clock::now() - start).count();
}

Expected<SmallVector<Tensor>> Call::getResults() const {
  if (!executable->gpu)
    return results;
  SmallVector<Tensor> copies;
  for (const Tensor &result : results)
    if (Error error =
            executable->gpu->fetch(result).moveInto(copies.emplace_back()))
      return error;
  return copies;
}
