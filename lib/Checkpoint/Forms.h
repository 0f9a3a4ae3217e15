//===- Forms.h - What names a form, and what tells it apart ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_CHECKPOINT_FORMS_H
#define QUANTIR_LIB_CHECKPOINT_FORMS_H

#include "quantir/Checkpoint/Layer.h"
#include "llvm/ADT/SmallString.h"

namespace quantir::checkpoint {

/// Other forms may have the same.
std::string getFunctionName(const Form &form);

/// Tells apart any two forms whose functions or tensors' names differ.
llvm::SmallString<256> getKey(const Form &form, bool hasFunction);

} // namespace quantir::checkpoint

#endif // QUANTIR_LIB_CHECKPOINT_FORMS_H
