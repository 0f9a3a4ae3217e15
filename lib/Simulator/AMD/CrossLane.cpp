//===- CrossLane.cpp - Moves between the lanes of a wave ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "AMD.h"

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::amd;

/// Returns an operand of another lane, or zero if that lane is inactive.
static void readFrom(Thread &thread, unsigned lane, unsigned operand) {
  fill(thread.getResult(), 0);
  if (lane < kMaxLanes && thread.warp.isActive(lane))
    copy(thread.warp[lane].getBytes(operand), thread.getResult().begin());
}

/// An operand in a scalar register, which the back end fills from one lane.
static uint32_t getScalar(const Warp &warp, unsigned operand) {
  uint32_t value = warp.getFirst().get(operand);
  for (Thread &thread : warp.getActive())
    if (thread.get(operand) != value)
      thread.fault("not uniform: operand " + Twine(operand) + " of '" +
                   thread.getSite().name + "' differs between lanes");
  return value;
}

static void readFirstLane(Warp &warp) {
  for (Thread &thread : warp.getActive())
    readFrom(thread, warp.getFirst().lane, 0);
}

static void readLane(Warp &warp) {
  unsigned lane = getScalar(warp, 1) % getChip(warp.getFirst()).lanes;
  if (!warp.isActive(lane))
    warp.getFirst().fault("readlane reads the inactive lane " + Twine(lane));
  for (Thread &thread : warp.getActive())
    readFrom(thread, lane, 0);
}

template <typename Mask>
static void ballot(Warp &warp) {
  uint64_t votes = 0;
  for (Thread &thread : warp.getActive())
    votes |= thread.get<uint64_t>(0) << thread.lane;
  for (Thread &thread : warp.getActive())
    thread.setResult(Mask(votes));
}

static void permuteBackward(Warp &warp) {
  for (Thread &thread : warp.getActive())
    readFrom(thread, thread.get(0) / 4 % getChip(thread).lanes, 1);
}

/// Two bits of `pattern` for each lane of a group of four name its source.
static unsigned permuteQuad(unsigned lane, unsigned pattern) {
  return (lane & ~3U) | (pattern >> (lane % 4 * 2) & 3);
}

static void swizzle(Warp &warp) {
  for (Thread &thread : warp.getActive()) {
    unsigned pattern = thread.get(1) & 0xFFFF, lane = thread.lane;
    if (pattern >= 0xC000)
      thread.fault("no model for ds.swizzle's rotate and FFT modes");
    // Masks to and, or and xor with, within each half of the wave.
    unsigned masked = ((lane & pattern) | pattern >> 5) ^ pattern >> 10;
    readFrom(thread,
             pattern & 0x8000 ? permuteQuad(lane, pattern)
                              : (lane & 32) | (masked & 31),
             0);
  }
}

/// The lane that a DPP control reads, or one past the wave if there is none.
static unsigned getSourceLane(const Thread &thread, unsigned control) {
  unsigned lane = thread.lane, row = lane & ~15U, column = lane % 16;
  unsigned amount = control % 16;
  if (control < 0x100)
    return permuteQuad(lane, control);
  // Only CDNA moves between rows, and only RDNA has row_xmask.
  bool crossesRows = (control & ~15U) == 0x130 || (control & ~1U) == 0x142;
  if (isOn(thread, kCDNA) ? (control & ~15U) == 0x160 : crossesRows)
    thread.fault(getChip(thread).name + " lacks the DPP control 0x" +
                 Twine::utohexstr(control));
  switch (control & ~15U) {
  case 0x100: // row_shl
    return column + amount < 16 ? lane + amount : kMaxLanes;
  case 0x110: // row_shr
    return column >= amount ? lane - amount : kMaxLanes;
  case 0x120: // row_ror
    return row + (column - amount) % 16;
  case 0x150: // row_newbcast, or row_share
    return row + amount;
  case 0x160: // row_xmask
    return lane ^ amount;
  default:
    break;
  }
  switch (control) {
  case 0x130: // wave_shl
    return lane + 1;
  case 0x134: // wave_rol
    return (lane + 1) % kMaxLanes;
  case 0x138: // wave_shr
    return lane ? lane - 1 : kMaxLanes;
  case 0x13C: // wave_ror
    return (lane - 1) % kMaxLanes;
  case 0x140: // row_mirror
    return lane ^ 15;
  case 0x141: // row_half_mirror
    return lane ^ 7;
  case 0x142: // row_bcast15
    return row ? row - 1 : kMaxLanes;
  case 0x143: // row_bcast31
    return lane >= 32 ? 31 : kMaxLanes;
  default:
    thread.fault("no model for the DPP control 0x" + Twine::utohexstr(control));
  }
}

/// Operands: old value, value, control, row mask, bank mask, and whether a lane
/// without a source gets zero.
static void updateDPP(Warp &warp) {
  for (Thread &thread : warp.getActive()) {
    unsigned source = getSourceLane(thread, thread.get(2));
    bool isEnabled = thread.get(3) >> (thread.lane / 16) &
                     thread.get(4) >> (thread.lane / 4 % 4) & 1;
    bool hasSource = source < kMaxLanes && warp.isActive(source);
    if (isEnabled && (hasSource || thread.get(5)))
      readFrom(thread, source, 1);
    else
      readFrom(thread, thread.lane, 0);
  }
}

/// Operands: old value, value, two words of four bits for each lane of a row,
/// whether to read inactive lanes, and whether such a source gives zero. The
/// bits pick from the lane's own row, or with `Flip` from the other one.
template <unsigned Flip>
static void permuteRows(Warp &warp) {
  uint64_t selectors = Make_64(getScalar(warp, 3), getScalar(warp, 2));
  for (Thread &thread : warp.getActive()) {
    unsigned source = ((thread.lane & 16) ^ Flip) |
                      (selectors >> (thread.lane % 16 * 4) & 15);
    if (!warp.isActive(source) && thread.get(4))
      thread.fault("permlane reads the inactive lane " + Twine(source));
    if (warp.isActive(source) || thread.get(5))
      readFrom(thread, source, 1);
    else
      readFrom(thread, thread.lane, 0);
  }
}

/// Swaps operand 0 of the odd runs of `Run` lanes with operand 1 of the even.
template <unsigned Run>
static void swapRuns(Warp &warp) {
  for (Thread &thread : warp.getActive()) {
    const Thread &other = warp[thread.lane ^ Run];
    thread.setResult(thread.lane & Run
                         ? std::array{other.get(1), thread.get(1)}
                         : std::array{thread.get(0), other.get(0)});
  }
}

constexpr Instruction kInstructions[] = {
    {"readfirstlane.*", kAllChips, {Lanes::Active, readFirstLane}},
    {"readlane.*", kAllChips, {Lanes::Active, readLane}},
    {"ballot.i64", kAllChips, {Lanes::Active, ballot<uint64_t>}},
    {"ballot.i32", kGfx1201, {Lanes::Active, ballot<uint32_t>}},
    {"ds.bpermute", kAllChips, {Lanes::Active, permuteBackward}},
    {"ds.swizzle", kAllChips, {Lanes::Active, swizzle}},
    {"update.dpp.*", kAllChips, {Lanes::Active, updateDPP}},
    {"permlane16.{i,f,bf,v}[0-9]*", kGfx1201, {Lanes::Active, permuteRows<0>}},
    {"permlanex16.{i,f,bf,v}[0-9]*",
     kGfx1201,
     {Lanes::Active, permuteRows<16>}},
    {"permlane16.swap", kGfx950, {Lanes::All, swapRuns<16>}},
    {"permlane32.swap", kGfx950, {Lanes::All, swapRuns<32>}},
};

InstructionTable amd::getCrossLaneInstructions() { return kInstructions; }
