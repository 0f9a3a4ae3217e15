//===- TensorMemoryMMA.cpp - tcgen05.mma ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A row of A or B takes 32 bytes, whatever the kind. Row m of the accumulator
// is lane m, but for M = 64 each quarter of the lanes holds 16 rows.

#include "TensorMemory.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::nvidia;
using Region = TensorMemory::Region;

constexpr unsigned kRowBytes = 32, kMaxRows = 256, kMaxK = 64, kMaxBlocks = 4;
/// Columns go in strips of a fixed width, which the compiler vectorizes.
constexpr unsigned kStrip = 16;

namespace {

/// The operands of either spelling.
struct Arguments {
  MMAKind kind;
  unsigned blocks = 1;
  bool hasAInTensorMemory;
  bool accumulates;
  uint32_t scalesOfA = 0, scalesOfB = 0;
};

/// Transposed, so that a strip of rows is contiguous.
struct Factor {
  uint8_t bytes[kMaxRows][kRowBytes];
  float values[kMaxRows / kStrip][kMaxK][kStrip];
  double scales[kMaxBlocks][kMaxRows];
};

class Multiplier {
public:
  Multiplier(Thread &thread, const Arguments &arguments)
      : thread(thread), arguments(arguments),
        shape(MMADescriptor::decode(thread, arguments.kind, arguments.blocks,
                                    thread.get(3))),
        memory(TensorMemory::get(thread)), pipeline(Pipeline::get(thread)),
        operation(*pipeline.queue, thread) {}

  void run();

private:
  /// Among the 8-bit types, each 16 elements of FP4 are followed by 8 bytes.
  bool isPadded(const MMADescriptor::Operand &operand) const {
    return operand.element == Element::E2M1 && shape.k == 32;
  }
  void access(Access::Kind kind, const Region &region, const char *what);
  void readShared(unsigned position, const MMADescriptor::Operand &operand,
                  unsigned rows, Factor &factor);
  void readTensorMemory(const Region &totals, Factor &factor);
  void decode(const MMADescriptor::Operand &operand, unsigned rows,
              Factor &factor) const;
  void readScales(uint32_t address, const MMADescriptor::Operand &operand,
                  unsigned rows, const char *what, Factor &factor);
  void addStrip(const Factor &a, const Factor &b, unsigned row, unsigned column,
                uint32_t *totals) const;

  Thread &thread;
  const Arguments arguments;
  const MMADescriptor shape;
  TensorMemory &memory;
  Pipeline &pipeline;
  Operation operation;
};

} // namespace

/// An MMA follows an earlier one unasked only into the same accumulator.
void Multiplier::access(Access::Kind kind, const Region &region,
                        const char *what) {
  memory.access(operation, kind, region, what);
  int32_t seen =
      thread.block.order.getClock(thread.index)[pipeline.queue->agent].seen;
  erase_if(pipeline.accumulators, [&](const auto &earlier) {
    return int32_t(earlier.second) < seen ||
           (kind == Access::AsyncWrite && earlier.first == region);
  });
  for (const Region &earlier : make_first_range(pipeline.accumulators))
    if (earlier.overlaps(region))
      thread.fault(formatv("missing wait: {0} at column {1} overlaps another "
                           "accumulator that is in use, at column {2}",
                           what, region.getColumn(), earlier.getColumn()));
  if (kind == Access::AsyncWrite)
    pipeline.accumulators.emplace_back(region, operation.time);
}

void Multiplier::readShared(unsigned position,
                            const MMADescriptor::Operand &operand,
                            unsigned rows, Factor &factor) {
  SharedMatrix matrix =
      decodeSharedDescriptor(thread, thread.get<uint64_t>(position));
  if (operand.isTransposed)
    matrix.readMNMajor(operation, rows, kRowBytes, kRowBytes / shape.k,
                       factor.bytes[0]);
  else
    matrix.readKMajor(operation, rows, kRowBytes, factor.bytes[0]);
  decode(operand, rows, factor);
}

void Multiplier::readTensorMemory(const Region &totals, Factor &factor) {
  Region region{thread.get(1), shape.m, kRowBytes / 4, totals.isHalf};
  if (shape.a.isTransposed || region.getLane(0) != totals.getLane(0))
    thread.fault("in tensor memory, A of tcgen05.mma must be K-major and start "
                 "at the accumulator's lane");
  if (isPadded(shape.a))
    thread.fault("no model for padded FP4 in tensor memory");
  access(Access::AsyncRead, region, "A of tcgen05.mma");
  for (unsigned row = 0; row < shape.m; ++row)
    std::memcpy(factor.bytes[row], memory.getRow(region, row), kRowBytes);
  decode(shape.a, shape.m, factor);
}

void Multiplier::decode(const MMADescriptor::Operand &operand, unsigned rows,
                        Factor &factor) const {
  const Decoder &decoder = Decoder::get(operand.element);
  unsigned padding = isPadded(operand) ? 16 : 0;
  double sign = operand.isNegated ? -1 : 1;
  for (unsigned row = 0; row < rows; ++row)
    for (unsigned k = 0; k < shape.k; ++k)
      factor.values[row / kStrip][k][row % kStrip] =
          float(sign * decoder(factor.bytes[row], k + k / 16 * padding));
  for (double *scales : factor.scales)
    std::fill_n(scales, rows, 1);
}

/// The word of row r is in column r / 32 of lane r % 32, in every quarter.
void Multiplier::readScales(uint32_t address,
                            const MMADescriptor::Operand &operand,
                            unsigned rows, const char *what, Factor &factor) {
  Region region{address, TensorMemory::kRows, divideCeil(rows, kLanes)};
  // The ISA does not say so, but Triton pads its scales to keep to this.
  if (address % 2)
    thread.fault("misaligned: " + Twine(what) +
                 " must start at an even column");
  access(Access::AsyncRead, region, what);
  const Decoder &decoder = Decoder::get(*shape.scale);
  auto read = [&](unsigned row, unsigned quarter) {
    return memory.getRow(region,
                         quarter * kLanes + row % kLanes)[row / kLanes] >>
               (8 * operand.scaleByte) &
           maskTrailingOnes<uint32_t>(8 * arguments.blocks);
  };
  for (unsigned row = 0; row < rows; ++row) {
    uint32_t word = read(row, 0);
    for (unsigned quarter = 1; quarter < 4; ++quarter)
      if (read(row, quarter) != word)
        thread.fault(formatv("{0} must be the same in each 32 lanes of tensor "
                             "memory, but differ for row {1}",
                             what, row));
    for (unsigned block = 0; block < arguments.blocks; ++block)
      factor.scales[block][row] = std::abs(decoder(&word, block));
  }
}

/// A block is summed in f32, which is exact for integers and FP4.
void Multiplier::addStrip(const Factor &a, const Factor &b, unsigned row,
                          unsigned column, uint32_t *totals) const {
  const auto &left = a.values[row / kStrip], &right = b.values[column / kStrip];
  unsigned length = shape.k / arguments.blocks;
  double sums[kStrip] = {};
  for (unsigned block = 0; block < arguments.blocks; ++block) {
    float partial[kStrip] = {};
    for (unsigned k = block * length; k < (block + 1) * length; ++k)
      for (unsigned n = 0; n < kStrip; ++n)
        partial[n] += left[k][row % kStrip] * right[k][n];
    for (unsigned n = 0; n < kStrip; ++n)
      sums[n] +=
          partial[n] * a.scales[block][row] * b.scales[block][column + n];
  }

  unsigned count = std::min(kStrip, shape.n - column);
  if (!arguments.accumulates)
    std::fill_n(totals, count, 0);
  if (arguments.kind != MMAKind::I8)
    for (unsigned n = 0; n < count; ++n)
      totals[n] =
          bit_cast<uint32_t>(accumulate(bit_cast<float>(totals[n]), sums[n]));
  else if (shape.saturates)
    for (unsigned n = 0; n < count; ++n)
      totals[n] = int32_t(std::clamp<double>(int32_t(totals[n]) + sums[n],
                                             INT32_MIN, INT32_MAX));
  else
    for (unsigned n = 0; n < count; ++n)
      totals[n] = accumulate(int32_t(totals[n]), sums[n]);
}

void Multiplier::run() {
  // Too large for a fiber's stack.
  auto &[a, b] = thread.block.getState<std::array<Factor, 2>>();
  Region totals{thread.get(0), shape.m, shape.n, /*isHalf=*/shape.m == 64};
  if (arguments.hasAInTensorMemory)
    readTensorMemory(totals, a);
  else
    readShared(1, shape.a, shape.m, a);
  readShared(2, shape.b, shape.n, b);
  if (shape.scale) {
    readScales(arguments.scalesOfA, shape.a, shape.m,
               "the scales of A of tcgen05.mma", a);
    readScales(arguments.scalesOfB, shape.b, shape.n,
               "the scales of B of tcgen05.mma", b);
  }
  access(Access::AsyncWrite, totals, "the accumulator of tcgen05.mma");
  for (unsigned column = 0; column < shape.n; column += kStrip)
    for (unsigned row = 0; row < shape.m; ++row)
      addStrip(a, b, row, column, memory.getRow(totals, row) + column);
}

/// Both spellings start with D, A, B and the instruction descriptor. The
/// intrinsic goes on with the predicate, the scales or the kind, the CTA group
/// and the collector's use. PTX has the scales, and the predicate last.
template <MMAKind Kind, unsigned Blocks = 1>
static void multiply(Thread &thread) {
  constexpr bool kIsScaled = Kind >= MMAKind::MXF8F6F4;
  StringRef name = thread.getSite().name;
  unsigned count = thread.getSite().operands.size();
  Arguments arguments{Kind, Blocks, name.contains(".tensor"), false};
  bool isPTX = name.starts_with("ptx.");
  if (isPTX) {
    // Unlike an address, a descriptor has bit 46 set.
    arguments.hasAInTensorMemory = isUInt<32>(thread.get<uint64_t>(1));
    if (count != (kIsScaled ? 7 : 5))
      thread.fault("no model for '" + name + "' with " + Twine(count) +
                   " operands");
  } else if (thread.get(count - 2) != 1 || thread.get(count - 1) != 0) {
    thread.fault("no model for '" + name + "' on two CTAs or with a collector");
  }
  arguments.accumulates = thread.get(isPTX ? count - 1 : 4);
  if (kIsScaled) {
    arguments.scalesOfA = thread.get(isPTX ? 4 : 5);
    arguments.scalesOfB = thread.get(isPTX ? 5 : 6);
  }
  Multiplier(thread, arguments).run();
}

static void multiplyByKindOperand(Thread &thread) {
  switch (uint32_t kind = thread.get(5)) {
  case uint32_t(MMAKind::F16):
    return multiply<MMAKind::F16>(thread);
  case uint32_t(MMAKind::F8F6F4):
    return multiply<MMAKind::F8F6F4>(thread);
  case uint32_t(MMAKind::I8):
    return multiply<MMAKind::I8>(thread);
  default:
    thread.fault("no model for tcgen05.mma of kind " + Twine(kind));
  }
}

#define INTRINSIC "tcgen05.mma.{shared,tensor}"
#define PTX "ptx.tcgen05.mma.cta_group::1.kind::"

// clang-format off
constexpr Instruction kInstructions[] = {
  {INTRINSIC, kSm100a, multiplyByKindOperand},
  {PTX "f16", kSm100a, multiply<MMAKind::F16>},
  {PTX "f8f6f4", kSm100a, multiply<MMAKind::F8F6F4>},
  {PTX "i8", kSm100a, multiply<MMAKind::I8>},
  {INTRINSIC ".mxf8f6f4.block_scale{,.block32} "
   PTX "mxf8f6f4.block_scale{,.block32,.scale_vec::1X}",
   kSm100a, multiply<MMAKind::MXF8F6F4>},
  {INTRINSIC ".mxf4.block_scale{,.block32} "
   PTX "mxf4.block_scale{,.block32,.scale_vec::2X}",
   kSm100a, multiply<MMAKind::MXF4, 2>},
  {INTRINSIC ".mxf4nvf4.block_scale.block32 "
   PTX "mxf4nvf4.block_scale.{block32,scale_vec::2X}",
   kSm100a, multiply<MMAKind::MXF4NVF4, 2>},
  {INTRINSIC ".mxf4nvf4.block_scale.block16 "
   PTX "mxf4nvf4.block_scale.{block16,scale_vec::4X}",
   kSm100a, multiply<MMAKind::MXF4NVF4, 4>},
};
// clang-format on

InstructionTable nvidia::getTensorMemoryMMAs() { return kInstructions; }
