//===- Layer.h - The layers of a checkpoint -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_CHECKPOINT_LAYER_H
#define QUANTIR_CHECKPOINT_LAYER_H

#include "quantir/Checkpoint/Scheme.h"
#include "quantir/Numerics/Kronecker.h"
#include "quantir/Numerics/Split.h"

namespace quantir::checkpoint {

/// In a shape, 0 stands for a size that is not known.
using Shape = llvm::SmallVector<int64_t, 4>;

/// A tensor's entry in a safetensors header.
struct StoredTensor {
  llvm::StringRef name;
  /// Relative to the checkpoint's folder.
  llvm::StringRef file;
  /// None if it is a type that cannot be read.
  std::optional<DataType> type;
  Shape shape;
  uint64_t offset = 0;
};

/// A tensor that a layer's function takes, as it is stored.
struct Argument {
  Slot slot;
  std::string suffix;
  DataType type;
  Shape shape;
  /// The rotation that it belongs to, if any.
  const Rotation *rotation = nullptr;
};

/// What layers share that differ only in their numbers: one function runs them.
struct Form {
  const Scheme *scheme;
  /// The scheme's, corrected by what the tensors show.
  Recipe recipe;
  /// Of the model, and so of the layer's input and result.
  Element floatType;
  /// N, K, and E if experts are stacked.
  int64_t outputs = 0;
  int64_t inputs = 0;
  int64_t experts = 0;
  KroneckerFactors factors = {0, 0};
  /// In the order in which they run.
  std::vector<const Rotation *> rotations = {};
  /// They follow the input.
  std::vector<Argument> arguments = {};
  /// For a fused layer, whose arguments are theirs in turn.
  std::vector<const Form *> parts = {};
  /// Empty if the layer has none.
  std::string function = {};

  bool isQuantized() const { return recipe.weight.scale.has_value(); }
  const Argument *find(Role role) const;
  int64_t getSize(const Rotation &rotation) const;
  /// A matrix of `role` after repacking, but with a number in each element.
  Shape getLogicalShape(Role role) const;
  /// What a tensor in `slot` should be stored as.
  Shape getStoredShape(const Slot &slot) const;
  /// "fp8_w8a8".
  std::string getLabel() const;
};

/// A form in a few words, such as e4m3, block:128x128 and dynamic.
struct Verdict {
  explicit Verdict(const Form &form);

  struct Operand {
    std::string type;
    std::string granularity;
    bool operator==(const Operand &) const = default;
  };
  Operand weight;
  Operand inputs;
  llvm::StringRef strategy;

  std::string describe() const;
  bool operator==(const Verdict &) const = default;
};

struct Layer {
  llvm::StringRef name;
  const Form *form = nullptr;
  /// What decided its scheme.
  llvm::StringRef rule = {};
  Split split = Split::None;
  /// The attention heads that a split must keep whole; 0 if none are known.
  int64_t heads = 0;
  /// One for each of the form's arguments, if the checkpoint has its tensors.
  llvm::ArrayRef<const StoredTensor *> tensors = {};
  /// The layers that a fused one consists of.
  llvm::ArrayRef<Layer> parts = {};
};

/// "f16", "bf16" or "f32".
llvm::StringRef nameFloatType(Element type);
/// "[4, 8]", with a question mark for an unknown size.
std::string describeShape(llvm::ArrayRef<int64_t> shape);

} // namespace quantir::checkpoint

#endif // QUANTIR_CHECKPOINT_LAYER_H
