//===- KroneckerTest.cpp - Sizes of Kronecker factors ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Numerics/Kronecker.h"

#include <gtest/gtest.h>

#include <map>

using namespace quantir;

static std::string choose(int64_t size) {
  llvm::Expected<KroneckerFactors> factors = chooseKroneckerFactors(size);
  if (!factors)
    return toString(factors.takeError());
  return std::to_string(factors->left) + "x" + std::to_string(factors->right);
}

namespace {

// What vllm-ascend's get_decompose_dim gives.
TEST(Kronecker, MatchesPublishedCheckpoints) {
  for (auto [size, factors] : {std::pair(4096, "64x64"),
                               {5120, "64x80"},
                               {7168, "64x112"},
                               {8192, "64x128"},
                               {11008, "86x128"},
                               {12288, "96x128"},
                               {14336, "112x128"},
                               {18432, "128x144"},
                               {18944, "128x148"},
                               {25600, "160x160"},
                               {27648, "144x192"},
                               {28672, "128x224"},
                               {29568, "168x176"},
                               {53248, "208x256"},
                               {65536, "256x256"},
                               {3584, "56x64"},
                               {1365, "35x39"}})
    EXPECT_EQ(choose(size), factors);
}

TEST(Kronecker, SaysWhyThereIsNoPair) {
  const char *parity = "the factors must be both even or both odd, which is "
                       "impossible when K = 2 mod 4";
  const char *large = "every pair of equal parity has a factor over 256";
  for (auto [size, reason] : {std::pair(int64_t{6}, parity),
                              {4098, parity},
                              {257, large},
                              {1028, large},
                              {INT64_MAX, large},
                              {0, "K must be positive"}})
    EXPECT_EQ(choose(size), "no Kronecker factors for K = " +
                                std::to_string(size) + ": " + reason);
}

// FlatQuant looks for the least a with a^2 - K = b^2, and takes a - b, a + b.
TEST(Kronecker, AgreesWithTheDifferenceOfSquares) {
  std::map<int64_t, std::string> wanted;
  for (int64_t a = 1; a <= 256; ++a)
    for (int64_t b = 0; b < a && a + b <= 256; ++b)
      wanted.try_emplace(a * a - b * b,
                         std::to_string(a - b) + "x" + std::to_string(a + b));
  for (int64_t size = 1; size <= 70000; ++size) {
    if (wanted.contains(size))
      ASSERT_EQ(choose(size), wanted[size]);
    else
      ASSERT_TRUE(choose(size).starts_with("no Kronecker")) << size;
  }
}

} // namespace
