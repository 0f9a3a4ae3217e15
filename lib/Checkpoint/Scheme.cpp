//===- Scheme.cpp - How a checkpoint stores a layer -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Checkpoint/Scheme.h"

using namespace quantir;
using namespace quantir::checkpoint;

DataType checkpoint::getStoredType(Element element) {
  using enum Element;
  static constexpr std::pair<Element, DataType> kTypes[] = {
      {E4M3, DataType::F8E4M3}, {E5M2, DataType::F8E5M2}, {INT8, DataType::I8},
      {BF16, DataType::BF16},   {FP16, DataType::F16},    {F32, DataType::F32}};
  for (auto [known, type] : kTypes)
    if (known == element)
      return type;
  return DataType::U8;
}

Scheme::Scheme(const Recipe &recipe, Element floatType) : recipe(recipe) {
  using enum Role;
  const Format &weight = recipe.weight;
  add({Weight, {".weight"}, getStoredType(weight.element)});
  if (weight.scale)
    add({WeightScale, {".weight_scale"}, getStoredType(*weight.scale)});
  // Exporters also write the zero points of symmetric formats.
  auto ifUsed = [](const Format &format) {
    return format.zeroPoint ? Presence::Required : Presence::Neutral;
  };
  if (weight.scale)
    add({WeightZeroPoint,
         {".weight_zero_point"},
         DataType::I8,
         ifUsed(weight)});
  if (weight.outer != OuterScale::None)
    add({WeightOuterScale, {".weight_scale_2"}, DataType::F32});
  if (recipe.storesInputScale()) {
    add({InputScale, {".input_scale"}, DataType::F32});
    add({InputZeroPoint,
         {".input_zero_point"},
         DataType::I8,
         ifUsed(*recipe.inputs)});
  }
  if (recipe.inputs && recipe.inputs->outer != OuterScale::None)
    add({InputOuterScale, {".input_scale"}, DataType::F32});
  add({Bias, {".bias"}, getStoredType(floatType), Presence::Optional});
}

Slot &Scheme::operator[](Role role) {
  assert(find(role) && "the scheme has no such slot");
  return *const_cast<Slot *>(find(role));
}

const Slot *Scheme::find(Role role) const {
  auto found =
      llvm::find_if(slots, [&](const Slot &slot) { return slot.role == role; });
  return found == slots.end() ? nullptr : &*found;
}

Slot &Scheme::add(const Slot &slot) {
  remove(slot.role);
  auto later = llvm::find_if(
      slots, [&](const Slot &other) { return other.role > slot.role; });
  return *slots.insert(later, slot);
}

void Scheme::remove(Role role) {
  llvm::erase_if(slots, [&](const Slot &slot) { return slot.role == role; });
}
