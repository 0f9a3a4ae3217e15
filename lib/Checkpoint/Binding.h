//===- Binding.h - From a scheme and tensors to a form --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_CHECKPOINT_BINDING_H
#define QUANTIR_LIB_CHECKPOINT_BINDING_H

#include "Description.h"
#include "Tensors.h"

namespace quantir::checkpoint {

/// A layer that has its scheme, before its tensors are looked at.
struct Request {
  /// Its name must outlive any problem.
  LayerShape shape;
  const Scheme *scheme;
  Element floatType;
  std::vector<const Rotation *> rotations;
};

/// A form without arguments.
Form startForm(const Request &request, const Scheme &scheme);
llvm::SmallVector<Argument, 2> planRotation(const Form &form,
                                            const Rotation &rotation);
void checkRotations(const Form &form, llvm::StringRef name, Problems &problems);
/// The form that a layer should have.
Form planForm(const Request &request, Problems &problems);

struct Binding {
  Form form;
  /// One for each of the form's arguments, unless there is an error.
  llvm::SmallVector<const StoredTensor *> tensors = {};
  Problems problems = {};
};

/// The form that a layer's tensors have, under its scheme or an alternative.
Binding bindTensors(const Request &request, TensorIndex &index);

/// The tensor that holds the weight of `layer` under any family's name for it.
const StoredTensor *findWeight(llvm::StringRef layer, const TensorIndex &index);
/// The layer that `tensor` shows to exist, or else nothing.
llvm::StringRef getLayerOf(const StoredTensor &tensor);
bool isWideFloat(std::optional<DataType> type);

/// What a few of a tensor's numbers show.
struct Finding {
  /// Whether applying the tensor changes nothing.
  bool isNeutral = false;
  std::optional<Severity> severity = std::nullopt;
  /// Follows the tensor's name.
  std::string message = {};
};

Finding inspectValues(const Form &form, const Slot &slot,
                      const StoredTensor &tensor, TensorIndex &index);

} // namespace quantir::checkpoint

#endif // QUANTIR_LIB_CHECKPOINT_BINDING_H
