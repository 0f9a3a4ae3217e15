//===- Splitting.h - What keeps a layer from being split ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_CHECKPOINT_SPLITTING_H
#define QUANTIR_LIB_CHECKPOINT_SPLITTING_H

#include "Tensors.h"

namespace quantir::checkpoint {

/// Warns of whatever keeps `layer`, which is not fused, from being split among
/// `ranks`, and says which numbers of ranks would work.
void warnOfSplit(const Layer &layer, int64_t ranks, TensorIndex &index,
                 Problems &problems);

} // namespace quantir::checkpoint

#endif // QUANTIR_LIB_CHECKPOINT_SPLITTING_H
