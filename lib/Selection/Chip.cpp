//===- Chip.cpp - The table of targets ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Selection/Chip.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;
using namespace quantir;

constexpr StringLiteral kX86 = "x86_64-unknown-linux-gnu";
constexpr StringLiteral kNVPTX = "nvptx64-nvidia-cuda";
constexpr StringLiteral kAMDGCN = "amdgcn-amd-amdhsa";
constexpr unsigned kKiB = 1024;

// CPU rows stand best first, and list every feature that their code needs.
static constexpr Chip kChips[] = {
    {"reference", Family::Reference},
    {"linalg", Family::Linalg},
    {"avx512vnni", Family::CPU, "", kX86, "x86-64-v4",
     "+avx2,+fma,+f16c,+bmi2,+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl,"
     "+avx512vnni"},
    {"avx2", Family::CPU, "", kX86, "x86-64-v3", "+avx2,+fma,+f16c,+bmi2"},
    {"x86_64", Family::CPU, "", kX86, "x86-64"},
    {"aarch64", Family::CPU, "arm64", "aarch64-unknown-linux-gnu", "generic"},
    {"sm_80", Family::NVIDIA, "a100 a800 a30", kNVPTX, "sm_80", "+ptx88", 32,
     163 * kKiB, 108},
    {"sm_89", Family::NVIDIA, "l4 l40 l40s rtx4090", kNVPTX, "sm_89", "+ptx88",
     32, 99 * kKiB, 142},
    {"sm_90a", Family::NVIDIA, "h100 h200 h800 h20 gh200", kNVPTX, "sm_90a",
     "+ptx88", 32, 227 * kKiB, 132},
    {"sm_100a", Family::NVIDIA, "b100 b200 gb200", kNVPTX, "sm_100a", "+ptx88",
     32, 227 * kKiB, 148},
    {"sm_120a", Family::NVIDIA, "rtx5090 rtx5080 rtxpro6000", kNVPTX, "sm_120a",
     "+ptx88", 32, 99 * kKiB, 170},
    {"gfx90a", Family::AMD, "mi210 mi250 mi250x", kAMDGCN, "gfx90a", "", 64,
     64 * kKiB, 110},
    {"gfx942", Family::AMD, "mi300a mi300x mi325x", kAMDGCN, "gfx942", "", 64,
     64 * kKiB, 304},
    {"gfx950", Family::AMD, "mi350x mi355x", kAMDGCN, "gfx950", "", 64,
     160 * kKiB, 256},
    {"gfx1201", Family::AMD, "rx9070 rx9070xt r9700", kAMDGCN, "gfx1201", "",
     32, 64 * kKiB, 64},
    {"ascend910b", Family::Ascend, "910b ascend910b1"},
    {"ascend950", Family::Ascend, "950pr ascend950pr ascend950pr_9579"},
};

ArrayRef<Chip> quantir::allChips() { return kChips; }

bool Chip::has(StringRef feature) const {
  return is_contained(split(features, ','), ("+" + feature).str());
}

bool Chip::runsOnHost() const {
  if (family != Family::CPU ||
      Triple(triple).getArch() != Triple(sys::getProcessTriple()).getArch())
    return false;
  static const StringMap<bool> present = sys::getHostCPUFeatures();
  return all_of(split(features, ','), [](StringRef feature) {
    return feature.empty() || present.lookup(feature.drop_front());
  });
}

const Chip &quantir::getHostChip() {
  static const Chip *const host = [] {
    const Chip *row =
        find_if(kChips, [](const Chip &chip) { return chip.runsOnHost(); });
    if (row != std::end(kChips))
      return row;
    // Any other processor gets the portable kernels.
    static const std::string triple = sys::getProcessTriple();
    static const Chip other = {"cpu", Family::CPU, "", triple};
    return &other;
  }();
  return *host;
}

Expected<const Chip &> quantir::lookupChip(StringRef name) {
  std::string key = name.lower();
  if (key == "cpu")
    return getHostChip();
  SmallVector<StringRef> names = {"cpu"};
  for (const Chip &chip : kChips) {
    if (key == chip.name ||
        (!key.empty() && is_contained(split(chip.aliases, ' '), key)))
      return chip;
    names.push_back(chip.name);
  }
  return createStringError("unknown target '" + name + "'; the targets are " +
                           join(names, ", ") +
                           ", and card names such as h100 and mi355x");
}
