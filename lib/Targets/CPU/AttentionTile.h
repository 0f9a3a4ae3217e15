//===- AttentionTile.h - The innermost loops of attention -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_TARGETS_CPU_ATTENTIONTILE_H
#define QUANTIR_LIB_TARGETS_CPU_ATTENTIONTILE_H

#include "Matrix.h"

// The query heads of a group go in *bundles*, which share each widened key and
// value. The lanes of a vector of logits take a bundle's heads in turns.
//
//   queries = for each head of a bundle, a row of f32
//   state   = such rows of weighted sums of codes, then a vector of the largest
//             logits, then one of partial sums of the weights

namespace quantir::cpu {

constexpr int64_t kTileTokens = 32;

struct BundleLayout {
  BundleLayout(const VectorUnit &unit, int64_t groupHeads, int64_t depth)
      : lanes(unit.lanes), heads(groupHeads > 2    ? 4
                                 : groupHeads == 2 ? 2
                                                   : 1),
        vectors(llvm::divideCeilSigned(depth, lanes)),
        rowBytes(4 * lanes * vectors), queryBytes(heads * rowBytes),
        top(queryBytes), total(top + 4 * lanes), stateBytes(total + 4 * lanes) {
  }

  int64_t lanes;
  int64_t heads;
  /// Of one row, which zeros pad.
  int64_t vectors, rowBytes;
  int64_t queryBytes;
  /// Offsets in the state, and its size.
  int64_t top, total, stateBytes;
};

/// `count` tokens, as `kTileTokens` i64 offsets into a cache. Those past
/// `count` repeat the first.
struct TokenList {
  Expr offsets;
  Expr count;
};

class AttentionTile {
public:
  AttentionTile(const BundleLayout &layout, const Matrix &keys,
                const Matrix &values)
      : e(keys.e), layout(layout), lanes(layout.lanes), keys(keys),
        values(values) {}

  /// Gives `state` no tokens. Only then is its largest logit minus infinity.
  void clear(Expr state) const;
  void prefetchKeys(const TokenList &tokens) const;
  /// Adds `tokens`, of which there are some, to `state` by an online softmax,
  /// and prefetches the keys of `next`.
  void attend(Expr queries, Expr state, const TokenList &tokens,
              const TokenList &next) const;

private:
  Expr loadOffset(const TokenList &tokens, Expr token) const;
  Expr loadCodes(const Matrix &cache, Expr offset, Expr column) const;
  void prefetch(const Matrix &cache, Expr offset) const;
  Expr multiplyKeys(Expr queries, const TokenList &tokens, Expr first) const;
  void addValues(Expr state, Expr decay, Expr weights, const TokenList &tokens,
                 const TokenList &next) const;

  Emitter &e;
  const BundleLayout &layout;
  int64_t lanes;
  const Matrix &keys;
  const Matrix &values;
};

} // namespace quantir::cpu

#endif // QUANTIR_LIB_TARGETS_CPU_ATTENTIONTILE_H
