//===- Audit.cpp - What only the whole checkpoint shows -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Audit.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

static StringRef getParent(StringRef name) {
  return name.contains('.') ? name.rsplit('.').first : "";
}

/// Other families' lists cover a module's children, which misleads.
static void auditParents(Description &description, ArrayRef<Layer> layers) {
  DenseSet<StringRef> parents;
  for (const Layer &layer : layers) {
    StringRef parent = getParent(layer.name);
    while (!parent.empty() && parents.insert(parent).second)
      parent = getParent(parent);
  }
  for (const Rule &rule : description.rules.getAll())
    if (!rule.isUsed && !rule.scheme && parents.contains(rule.pattern) &&
        rule.isWholeName)
      description.warn(rule.source,
                       "has the pattern '" + rule.pattern +
                           "', which must be a whole name here, and so skips "
                           "none of the layers inside that module");
}

void checkpoint::auditRules(Description &description, const TensorIndex &index,
                            ArrayRef<Layer> layers) {
  bool hasTensors = !index.getAll().empty();
  SmallVector<StringRef> names = {"lm_head", "model.embed_tokens"};
  for (const Layer &layer : layers)
    names.push_back(layer.name);
  for (const StoredTensor &tensor : index.getAll()) {
    names.push_back(tensor.name);
    names.push_back(tensor.name.rsplit('.').first);
  }
  auto report = [&](const RuleList &rules, bool includesSkips) {
    for (const Rule *rule : rules.findUnused(names, includesSkips))
      description.warn(rule->source,
                       "has the pattern '" + rule->pattern +
                           "', which matches no layer" +
                           (hasTensors ? "" : " that config.json implies"));
  };
  report(description.rules, hasTensors);
  for (const RotationRule &rotation : description.rotations)
    report(rotation.layers, /*includesSkips=*/false);
  if (!hasTensors)
    auditParents(description, layers);
}

void checkpoint::auditTensors(const Description &description,
                              const TensorIndex &index, ArrayRef<Layer> layers,
                              Problems &problems) {
  for (StringRef name : description.tensors) {
    auto [module, last] = name.rsplit('.');
    if (last != "weight" && !index.lookup(name) &&
        !index.getWithPrefix(module + ".").empty())
      problems.add(
          last == "weight_scale_second" ? Severity::Error : Severity::Warning,
          "." + last + " is described, but is not in the files", {module});
  }

  DenseSet<StringRef> owners(layers.size());
  for (const Layer &layer : layers)
    owners.insert(layer.name);
  for (const StoredTensor &tensor : index.getAll())
    if (tensor.type && *tensor.type != DataType::Bool &&
        sizeOf(*tensor.type) == 1 && tensor.shape.size() >= 2 &&
        !owners.contains(getParent(tensor.name)) && getLayerOf(tensor).empty())
      problems.add(Severity::Warning,
                   " looks quantized, but has no name that a supported family "
                   "gives a layer's tensors, and is not checked",
                   {tensor.name, tensor.file});
}

void checkpoint::auditFusions(ArrayRef<Fusion> fusions, ArrayRef<Layer> layers,
                              Problems &problems) {
  // A module's layers lie together.
  while (!layers.empty()) {
    StringRef parent = getParent(layers.front().name);
    ArrayRef<Layer> siblings = layers.take_while(
        [&](const Layer &layer) { return getParent(layer.name) == parent; });
    layers = layers.drop_front(siblings.size());
    for (const Fusion &fusion : fusions) {
      const Layer *first = nullptr;
      for (const Layer &layer : siblings) {
        if (!is_contained(fusion.parts, getLastPart(layer.name)))
          continue;
        first = first ? first : &layer;
        if (layer.form != first->form &&
            !(layer.form->recipe == first->form->recipe))
          problems.add(Severity::Warning,
                       formatv(" is {0}, but {1} is {2}, so an engine cannot "
                               "fuse them as {3}",
                               Verdict(*layer.form).describe(),
                               getLastPart(first->name),
                               Verdict(*first->form).describe(), fusion.name),
                       {layer.name});
      }
    }
  }
}
