//===- Instruction.cpp - Chips and their instruction tables ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Instruction.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/GlobPattern.h"

using namespace llvm;
using namespace quantir::sim;

Expected<Target> Target::get(StringRef chip) {
  SmallVector<StringRef> known;
  for (const Vendor *vendor : {&getNVIDIA(), &getAMD()})
    for (const Chip &candidate : vendor->chips) {
      if (candidate.name == chip)
        return Target{*vendor, candidate};
      known.push_back(candidate.name);
    }
  return createStringError("cannot simulate '" + chip +
                           "'; the simulated chips are " + join(known, ", "));
}

static bool hasName(const Instruction &instruction, StringRef name) {
  return any_of(split(instruction.names, ' '), [&](StringRef glob) {
    return cantFail(GlobPattern::create(glob, /*MaxSubPatterns=*/1024))
        .match(name);
  });
}

Expected<Model> Target::findModel(StringRef name) const {
  StringRef key = name;
  key.consume_front(vendor.intrinsicPrefix);
  bool isKnown = false;
  for (InstructionTable table : vendor.tables)
    for (const Instruction &instruction : table) {
      if (!hasName(instruction, key))
        continue;
      if (instruction.chips & chip.bit)
        return instruction.model;
      isKnown = true;
    }
  if (isKnown)
    return createStringError(chip.name + " lacks the instruction '" + name +
                             "'");
  return createStringError("no model for the instruction '" + name + "'");
}
