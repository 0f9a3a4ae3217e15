//===- Audit.h - What only the whole checkpoint shows ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_CHECKPOINT_AUDIT_H
#define QUANTIR_LIB_CHECKPOINT_AUDIT_H

#include "Resolver.h"

namespace quantir::checkpoint {

/// Reports patterns that match none of `layers`. If those are only the ones
/// that the config implies, a skip list may rightly name others.
void auditRules(Description &description, const TensorIndex &index,
                llvm::ArrayRef<Layer> layers);

/// Reports tensors that the description lists and the files lack, and quantized
/// ones that belong to none of `layers`.
void auditTensors(const Description &description, const TensorIndex &index,
                  llvm::ArrayRef<Layer> layers, Problems &problems);

/// Reports layers that engines fuse, but that disagree.
void auditFusions(llvm::ArrayRef<Fusion> fusions, llvm::ArrayRef<Layer> layers,
                  Problems &problems);

} // namespace quantir::checkpoint

#endif // QUANTIR_LIB_CHECKPOINT_AUDIT_H
