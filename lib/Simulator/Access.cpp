//===- Access.cpp - A thread's checked accesses to memory -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir::sim;
using Kind = RaceDetector::Kind;

static StringRef getName(Kind kind) {
  static constexpr StringLiteral kNames[] = {
      "read", "write", "atomic update", "asynchronous copy", "completed copy"};
  return kNames[unsigned(kind)];
}

/// Gives an address as global, shared or private.
static Address resolve(Address address) {
  for (Space space : {Space::Shared, Space::Private})
    if (address.space == space ||
        (address.space == Space::Generic &&
         address.value >> 32 == getWindow(space) >> 32))
      return {space, uint32_t(address.value)};
  return {Space::Global, address.value};
}

static bool contains(ArrayRef<Extent> variables, Extent range) {
  return any_of(variables, [&](Extent variable) {
    return range.size <= variable.size && range.offset >= variable.offset &&
           range.end() <= variable.end();
  });
}

static std::string describe(ArrayRef<Extent> variables, uint64_t offset) {
  for (Extent variable : reverse(variables))
    if (variable.size && variable.offset <= offset)
      return formatv("at offset {0} of a variable of {1} bytes",
                     offset - variable.offset, variable.size);
  return "in no variable";
}

uint8_t *Thread::access(Address address, uint64_t size, uint64_t alignment,
                        Kind kind, const uint8_t *written) {
  address = resolve(address);
  Extent range{address.value, size};
  bool isGlobal = address.space == Space::Global;
  bool isShared = address.space == Space::Shared;
  auto what = [&]() -> std::string {
    const char *local = isShared ? "shared" : "private";
    return formatv("{0} of {1} bytes at {2} address {3:x}", getName(kind), size,
                   isGlobal ? "global" : local, address.value);
  };

  ArrayRef<Extent> variables =
      isShared ? block.sharedVariables : block.kernel.privateVariables;
  uint8_t *data = nullptr;
  if (isGlobal)
    data = block.global.find(address.value, size);
  else if (contains(variables, range))
    data = (isShared ? block.shared : privateMemory).data() + address.value;
  if (!data)
    fault("out of bounds: " + what() + ", which is " +
          (isGlobal ? block.global.describe(address.value)
                    : describe(variables, address.value)));
  if (address.value & (alignment - 1))
    fault("misaligned: " + what() + ", which must be a multiple of " +
          Twine(alignment));
  if (!isShared)
    return data;

  bool isRedundant = written && std::memcmp(data, written, size) == 0;
  auto conflict = block.races.record(index, kind, range, isRedundant);
  if (!conflict)
    return data;
  RaceDetector::Access earlier = conflict->earlier;
  bool isPending = earlier.kind == Kind::PendingCopy;
  fault(Twine(isPending ? "missing wait: " : "race: ") + what() +
        " is not ordered after the " + getName(earlier.kind) + " by thread " +
        toString(block.threads[earlier.thread].getId()));
}

const uint8_t *Thread::load(Address address, uint64_t size,
                            uint64_t alignment) {
  return access(address, size, alignment, Kind::Read);
}

void Thread::store(Address address, ArrayRef<uint8_t> data,
                   uint64_t alignment) {
  std::memmove(
      access(address, data.size(), alignment, Kind::Write, data.data()),
      data.data(), data.size());
}

uint8_t *Thread::update(Address address, uint64_t size, uint64_t alignment) {
  return access(address, size, alignment, Kind::Atomic);
}

void Thread::release() { block.races.release(index); }

void Thread::land(const Copy &copy) {
  uint8_t *destination = block.shared.data() + copy.destination.offset;
  std::fill_n(destination, copy.destination.size, 0);
  llvm::copy(copy.source, destination);
}

void Thread::startCopy(uint32_t destination, uint32_t size, uint64_t alignment,
                       ArrayRef<uint8_t> source) {
  assert(source.size() <= size && "the source overflows the destination");
  access({Space::Shared, destination}, size, alignment, Kind::PendingCopy);
  copies.push_back({{destination, size}, source, openGroup});
  if (block.copiesEarly)
    land(copies.back());
}

void Thread::waitForCopies(uint64_t pending) {
  for (; !copies.empty() && copies.front().group + pending < openGroup;
       copies.pop_front()) {
    if (!block.copiesEarly)
      land(copies.front());
    block.races.completeCopy(index, copies.front().destination);
  }
}
