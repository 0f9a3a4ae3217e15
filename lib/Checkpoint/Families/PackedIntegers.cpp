//===- PackedIntegers.cpp - GPTQ and AWQ ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Description.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

constexpr unsigned kDecoderKinds = Ordinary | RoutedExpert | Auxiliary;

/// What both share: codes and zero points that count from the least integer,
/// and matrices that are [K, N].
static Scheme makeScheme(Description &description, Json bitsKey, Json groupKey,
                         bool hasZeroPoint) {
  auto bits = static_cast<unsigned>(chooseNumber(bitsKey, {4, 8}));
  Format weight{bits == 4 ? Element::INT4 : Element::INT8, Element::F32, 1,
                readGroupSize(groupKey, 128)};
  weight.zeroPoint = hasZeroPoint;
  Scheme scheme = description.makeScheme({.name = "", .weight = weight});
  for (auto [role, suffix] : {std::pair(Role::Weight, ".qweight"),
                              {Role::WeightZeroPoint, ".qzeros"},
                              {Role::WeightScale, ".scales"}}) {
    Slot &slot = scheme[role];
    slot.suffixes = {suffix};
    slot.isTransposed = true;
    slot.type = role == Role::WeightScale ? DataType::F16 : DataType::I32;
    if (role != Role::WeightScale)
      slot.packing = {.bits = bits, .offset = -(1 << (bits - 1))};
  }
  return scheme;
}

static bool isFromGptqModel(Json settings) {
  Json meta = settings["meta"];
  return meta.isObject() &&
         any_of(getPatterns(meta["quantizer"]), [](Json name) {
           return name.text().contains_insensitive("gptqmodel");
         });
}

/// `changes` overrides `settings` for some layers.
static const Scheme *readGptqScheme(Description &description, Json settings,
                                    Json changes = {}) {
  auto get = [&](ArrayRef<StringRef> keys) {
    return changes.first(keys) ? changes.first(keys) : settings.first(keys);
  };
  Scheme scheme = makeScheme(description, get({"bits"}), get({"group_size"}),
                             /*hasZeroPoint=*/!get({"sym"}).boolean(true));
  scheme[Role::Weight].packing.axis = 0;
  scheme.add({Role::GroupIndex,
              {".g_idx"},
              DataType::I32,
              get({"desc_act"}).boolean(false) ? Presence::Required
                                               : Presence::Neutral});

  // The first format stores each zero point less one. Where that is -1,
  // GPTQModel borrows from the next field and other exporters do not.
  Packing &zeros = scheme[Role::WeightZeroPoint].packing;
  if (chooseWord(get({"checkpoint_format", "format"}), {"gptq", "gptq_v2"}) ==
      "gptq") {
    if (isFromGptqModel(settings))
      zeros.wordOffset = zeros.bits == 4 ? 0x11111111 : 0x01010101;
    else
      ++zeros.offset;
  }
  chooseWord(get({"pack_dtype"}), {"int32", "torch.int32"});
  if (Json marlin = get({"is_marlin_format"}); marlin.boolean(false))
    marlin.refuse("is true, but Marlin's packing is not supported; the "
                  "supported formats are gptq, gptq_v2");
  for (StringRef key : {"rotation", "adapter"})
    if (Json extra = get({key}); !extra.isEmpty())
      extra.refuse("is set, but only plain GPTQ at 4 or 8 bits is supported");
  return description.keep(scheme, changes ? changes : settings);
}

void checkpoint::readGptq(Description &description, Json settings) {
  RuleList &rules = description.rules;
  unsigned kinds = kDecoderKinds;
  if (settings["lm_head"].boolean(false))
    kinds |= Head;
  addUnconverted(rules, settings);
  for (Json entry : settings["dynamic"].members()) {
    StringRef pattern = entry.getKey();
    if (pattern.consume_front("-:")) {
      rules.add("dynamic -:", entry, pattern, Syntax::Regex, nullptr);
      continue;
    }
    pattern.consume_front("+:");
    rules.add("dynamic +:", entry, pattern, Syntax::Regex,
              readGptqScheme(description, settings, entry), kinds);
  }

  const Scheme *scheme = readGptqScheme(description, settings);
  rules.addDefault("lm_head 'true'", scheme, kinds & Head);
  Json chosen = settings["modules_in_block_to_quantize"];
  if (chosen.isEmpty())
    chosen = settings["block_name_to_quantize"];
  if (chosen.isEmpty())
    return rules.addDefault("quant_method 'gptq'", scheme, kinds);
  for (Json group : chosen.elements())
    for (Json name : getPatterns(group))
      rules.add(chosen.getKey(), name, name.text(), Syntax::Parts, scheme,
                kinds);
  rules.addDefault("not in " + chosen.getKey(), nullptr, kDecoderKinds);
}

void checkpoint::readAwq(Description &description, Json settings) {
  addUnconverted(description.rules, settings);
  chooseWord(settings.first({"version", "checkpoint_format", "format"}),
             {"gemm", "awqlinearversion.gemm"});
  if (Json backend = settings["backend"]; backend.word() == "llm-awq")
    refuseUnsupported(backend, "autoawq");
  Scheme scheme = makeScheme(description, settings.first({"bits", "w_bit"}),
                             settings.first({"group_size", "q_group_size"}),
                             settings["zero_point"].boolean(true));
  for (Role role : {Role::Weight, Role::WeightZeroPoint})
    scheme[role].packing.isInterleaved = true;
  description.rules.addDefault(
      "quant_method 'awq'", description.keep(scheme, settings),
      kDecoderKinds | (settings["lm_head"].boolean(false) ? Head : 0));
}
