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
#include "quantir/TensorIO/Slice.h"

#include <variant>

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
  /// The part of the stored tensor that `shape` is, in a shard.
  Slice slice = {};
};

/// Whether it is applied to the input, before or as that is quantized.
bool treatsInput(const Argument &argument);

/// The routed experts of a module. The form's parts are those of each expert in
/// turn, which end with its down projection; or two that are stacked already.
struct Mixture {
  int64_t partsPerExpert;
  /// How many experts a token takes.
  int64_t chosen;
  std::optional<float> limit;
  /// Whether the activation is gpt-oss's, on gates and ups in turns.
  bool isGptOss;
  /// The id of the first expert that the form has.
  int64_t first = 0;
};

struct Norm {
  float epsilon;
  /// Whether the stored weight is one less than the factor.
  bool addsOne;
  bool hasResidual;
};

/// A step of decoding, which writes the new keys and values and attends.
struct Attention {
  int64_t heads;
  int64_t cacheHeads;
  int64_t channels;
  int64_t pageSize;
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
  /// For each part of a fused layer, the first whose input is treated alike.
  std::vector<size_t> inputOwners = {};
  /// What it is, unless it is linear. The recipe's weight is then that of the
  /// experts or the format of the cache.
  std::variant<std::monostate, Mixture, Norm, Attention> block = {};
  /// Of a shard: the part of the last dimension that its input and result are,
  /// and whether the result must be summed over all ranks.
  std::optional<Cut> inputCut = {};
  std::optional<Cut> resultCut = {};
  bool isPartial = false;
  /// Empty if the layer has none.
  std::string function = {};

  bool isQuantized() const { return recipe.weight.scale.has_value(); }
  const Argument *find(Role role) const;
  int64_t getSize(const Rotation &rotation) const;
  /// A matrix of `role` after repacking, but with a number in each element.
  Shape getLogicalShape(Role role) const;
  /// What a tensor in `slot` should be stored as.
  Shape getStoredShape(const Slot &slot) const;
  /// The dimension of that which follows N, or K, if any does.
  std::optional<unsigned> findAxis(const Slot &slot, Split split) const;
  /// The names of what the function takes before the layer's tensors.
  llvm::SmallVector<llvm::StringRef> getInputNames() const;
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
  /// Of a layer that is stored fused: the heads of the keys, and again of the
  /// values, that follow the queries; or whether all ups follow all gates.
  int64_t cacheHeads = 0;
  bool hasGatesFirst = false;
  /// One for each of the form's arguments, if the checkpoint has its tensors.
  llvm::ArrayRef<const StoredTensor *> tensors = {};
  /// The layers that a fused one or a mixture consists of.
  llvm::ArrayRef<Layer> parts = {};
};

/// "f16", "bf16" or "f32".
llvm::StringRef nameFloatType(Element type);
/// "[4, 8]", with a question mark for an unknown size.
std::string describeShape(llvm::ArrayRef<int64_t> shape);

} // namespace quantir::checkpoint

#endif // QUANTIR_CHECKPOINT_LAYER_H
