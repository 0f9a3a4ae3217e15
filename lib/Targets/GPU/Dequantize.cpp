//===- Dequantize.cpp - The dequantize kernel -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Casts.h"
#include "Chunks.h"
#include "Traversal.h"

#include <numeric>

using namespace mlir;
using namespace quantir;
using namespace quantir::device;

/// A chunk gives one 16-byte store of 16-bit results.
constexpr int64_t kWidth = 8;
constexpr int64_t kHeld = 4;

Expr device::decodeChunk(Emitter &e, const Vendor &vendor, const Chip &chip,
                         Element element, Expr chunk, int64_t count) {
  if (infoOf(element).bits == 16)
    return unpackNumbers(e, element, chunk);
  // An f16 holds every narrower element, and comes in pairs.
  Widening widening =
      chooseWidening(vendor.widenings, chip.name, element, Element::FP16);
  int64_t perWord = 32 / infoOf(element).bits;
  Exprs pairs;
  SmallVector<int64_t> picks(chunk.getLanes() * perWord);
  for (int64_t word = 0; word < chunk.getLanes(); ++word) {
    pairs.append(widening.emit(e, chunk.lane(word)));
    for (int64_t i = 0; i < perWord; ++i)
      picks[word * perWord + (widening.order.empty() ? i : widening.order[i])] =
          word * perWord + i;
  }
  Expr numbers = unpackNumbers(e, Element::FP16, makeVector(e, pairs));
  return numbers.shuffle(numbers, ArrayRef(picks).take_front(count));
}

namespace {
/// A chunk and its f32 scales, or nulls.
struct Loaded {
  Expr chunk;
  Expr zeroPoint;
  Expr scale;
  Expr outerScale;
};
} // namespace

static void dequantize(Workgroup &group, const Vendor &vendor,
                       const Traversal &traversal, const QuantizedRows &input,
                       const Rows &output) {
  Emitter &e = group.e;
  int64_t width = traversal.patch.width;
  int64_t bits = input.format.info().bits;
  int64_t resultBits = infoOf(output.element).bits;
  Traversal::Share share = traversal.getShare(group);

  // A load cannot pass a store, so all go first.
  SmallVector<Loaded> loaded;
  for (const Spot &spot : share.spots) {
    Expr block = getBlockAt(input, spot);
    loaded.push_back(
        {ByteRows(input.values, traversal.multiple)
             .load(spot.row, countBytes(spot.column, bits), width * bits / 8),
         input.loadZeroPoint(block), input.loadScale(block),
         input.loadOuterScale(spot.row)});
  }
  for (auto [spot, parts] : llvm::zip_equal(share.spots, loaded))
    e.when(spot.exists, [&] {
      Expr numbers = decodeChunk(e, vendor, group.chip, input.format.element,
                                 parts.chunk, width);
      if (parts.zeroPoint)
        numbers = numbers - parts.zeroPoint;
      for (Expr scale : {parts.scale, parts.outerScale})
        if (scale)
          numbers = numbers * scale;
      ByteRows(output, traversal.multiple)
          .store(spot.row, countBytes(spot.column, resultBits),
                 width * resultBits / 8,
                 packCodes(roundResult(output.element, numbers), resultBits));
    });
}

Values device::generateDequantize(KernelBuilder &builder, Operation *op,
                                  const Vendor &vendor) {
  Quantized tensors = cast<DequantizeOp>(op).getQuantized();
  const Format &format = tensors.format;
  auto body = [&](Launcher &launcher, const StepArguments &arguments) {
    Emitter &e = launcher.getEmitter();
    Rows output(e, arguments.output(0));
    QuantizedRows input(e, arguments.lookup(tensors), output.columns);
    int64_t width = std::gcd(format.blockColumns, kWidth);
    auto launch = [&](StringRef suffix, int64_t multiple) {
      Traversal traversal(e, arrangeRows(output, format),
                          Patch::getStrip(width, multiple % 4 ? 1 : kHeld),
                          multiple);
      launcher.launch("strips" + suffix, traversal.getWorkgroups(),
                      traversal.getThreads(), [&](Workgroup &group) {
                        dequantize(group, vendor, traversal, input, output);
                      });
    };
    forEachAlignment(e, output.columns, width, launch);
  };
  return launchStep(
      builder, "cast",
      {tensors.values, tensors.scale, tensors.zeroPoint, tensors.outerScale},
      builder.emptyResults(), body);
}
