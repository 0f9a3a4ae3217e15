//===- Scheme.h - How a checkpoint stores a layer -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_CHECKPOINT_SCHEME_H
#define QUANTIR_CHECKPOINT_SCHEME_H

#include "quantir/Numerics/Recipe.h"
#include "quantir/Numerics/Spelling.h"
#include "quantir/TensorIO/Tensor.h"

namespace quantir::checkpoint {

/// What a tensor is to its layer. Up to `Bias`, the operands of `quant.linear`.
enum class Role : uint8_t {
  Weight,
  WeightScale,
  WeightZeroPoint,
  WeightOuterScale,
  InputScale,
  InputZeroPoint,
  InputOuterScale,
  Left,
  Right,
  ClipRatio,
  Bias,
  /// The group of each column of the weight, where groups are scattered.
  GroupIndex,
  /// A factor for each column of the input.
  Smoothing,
  /// The input's scale times the weight's, for each row of the weight.
  ProductScale,
  /// Is added to the integer product. It holds the bias and cancels the input's
  /// zero point.
  ProductBias,
  RotationMatrix,
  /// Permutes both the rows and the columns of that matrix.
  RotationOrder,
  /// Of an attention's cache.
  KeyScale,
  KeyOffset,
  ValueScale,
  ValueOffset,
};

/// How integers lie in words, as `quant.repack` describes it.
struct Packing {
  /// 0 if the tensor needs no repacking.
  unsigned bits = 0;
  unsigned axis = 1;
  /// Whether a word holds its even numbers first, then its odd ones.
  bool isInterleaved = false;
  int offset = 0;
  /// Is added to each whole word first, so that it carries between fields.
  int32_t wordOffset = 0;

  bool operator==(const Packing &) const = default;
};

enum class Presence : uint8_t {
  Required,
  /// Optional, but assumed to be there until the tensors are known.
  Likely,
  Optional,
  /// Should change nothing, as zero offsets do. It is applied if it does.
  Neutral,
  /// The same, but the family's own kernels never apply it.
  Unused,
};

/// One tensor of a layer.
struct Slot {
  Role role;
  /// What follows the layer's name. The first is the usual one.
  std::vector<llvm::StringRef> suffixes;
  /// What is assumed until a file says otherwise.
  DataType type;
  Presence presence = Presence::Required;
  Packing packing = {};
  bool isTransposed = false;
  /// Whether values are divided by it, where ours multiply.
  bool isDivisor = false;

  bool operator==(const Slot &) const = default;
};

/// A recipe, and the tensors that hold a layer under it.
struct Scheme {
  /// Has a slot for each operand that `recipe` needs, in the public layout and
  /// under the most common name, and an optional bias.
  Scheme(const Recipe &recipe, Element floatType);

  /// The slot for `role`, which must exist.
  Slot &operator[](Role role);
  const Slot *find(Role role) const;
  /// Adds a slot, in place of any for the same role.
  Slot &add(const Slot &slot);
  void remove(Role role);

  Recipe recipe;
  std::vector<Slot> slots;
  /// Tensors that may lie beside these, and do not change the layer's result.
  std::vector<llvm::StringRef> bystanders;
  /// Is tried if the tensors do not fit this one.
  const Scheme *alternative = nullptr;
  /// A warning for every layer that has this scheme.
  llvm::StringRef caveat;

  /// Whether the weight's scale may be either f32 or e8m0.
  bool takesEitherScale = false;
  /// Whether the shape of the weight's scale decides the size of its groups.
  bool infersGroups = false;
  /// Whether one tensor may hold all experts, as [E, N, K].
  bool isStackable = false;
  /// Whether the inputs' scale and zero point come from each row's extremes.
  bool fitsRowRange = false;
  /// Whether the clip ratio clamps each row, in place of shrinking amax.
  bool clampsRows = false;
  /// The most ranks for which the left Kronecker factor is block-diagonal; 0 if
  /// the family has no such notion.
  int64_t mostRanks = 0;

  bool operator==(const Scheme &) const = default;
};

/// A product with a square matrix, in runs of its size, that runs with a layer.
struct Rotation {
  std::string name;
  bool isOnOutput = false;
  /// 0 for the whole row.
  int64_t size = 0;
  /// Whether the matrix holds 1 and -1, and is divided by its size's root.
  bool isHadamard = false;
  /// Whether it is Sylvester's, and so need not be stored.
  bool isSylvester = false;
  /// Whether training has moved its elements from 1 and -1.
  bool isTrained = false;
  bool isPermuted = false;
  bool isInverse = false;
};

/// The type in which tensors hold `element`.
DataType getStoredType(Element element);

} // namespace quantir::checkpoint

template <>
struct quantir::Spelling<quantir::checkpoint::Role> {
  static constexpr std::array words = {"weight",
                                       "weight_scale",
                                       "weight_zero_point",
                                       "weight_outer_scale",
                                       "input_scale",
                                       "input_zero_point",
                                       "input_outer_scale",
                                       "left",
                                       "right",
                                       "clip_ratio",
                                       "bias",
                                       "group_index",
                                       "smoothing",
                                       "product_scale",
                                       "product_bias",
                                       "rotation_matrix",
                                       "rotation_order",
                                       "key_scale",
                                       "key_offset",
                                       "value_scale",
                                       "value_offset"};
};

#endif // QUANTIR_CHECKPOINT_SCHEME_H
