//===- Resolver.cpp - From names to layers --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Resolver.h"

#include "Forms.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

static Recipe getFloatRecipe(Element type) {
  return {.name = "", .weight = {type == Element::FP16 ? type : Element::BF16}};
}

Resolver::Resolver(Description &description, TensorIndex &index,
                   Problems &problems)
    : description(description), index(index), problems(problems),
      fusions(description.options.fusions),
      floats(description.makeScheme(
          getFloatRecipe(description.summary.floatType))) {
  floats[Role::Weight].type = getStoredType(description.summary.floatType);
  interleavesGates = description.getModelKey("model_type").word() == "gpt_oss";
  append_range(fusions, getUsualFusions());
  for (const Fusion &fusion : fusions)
    if (description.rules.mentions(fusion.name))
      namedFusions.push_back(fusion);
}

/// A rule that names a fused layer also holds for its parts.
const Rule *Resolver::findRule(StringRef name, Kind kind) const {
  const Rule *best = description.rules.match(name, kind);
  StringRef last = getLastPart(name);
  for (const Fusion &fusion : namedFusions) {
    if (!is_contained(fusion.parts, last))
      continue;
    const Rule *rule = description.rules.match(
        (name.drop_back(last.size()) + fusion.name).str(), kind);
    if (rule && rule->pattern.contains(fusion.name) &&
        (!best || rule->rank < best->rank))
      best = rule;
  }
  return best;
}

static StringRef explainFloat(Kind kind, bool hasRules) {
  if (!hasRules)
    return "not quantized";
  static constexpr std::pair<Kind, StringLiteral> kReasons[] = {
      {NotLinear, "embeddings and norms stay float"},
      {Router, "routers stay float"},
      {Head, "the output head stays float"},
      {Tower, "encoders stay float"},
      {Auxiliary, "auxiliary layers stay float"}};
  for (auto [known, reason] : kReasons)
    if (kind == known)
      return reason;
  return "no target matches";
}

void Resolver::compareWithEngines(const Layer &layer, Kind kind,
                                  const Rule &rule) {
  const Rule *other = description.engineRules.match(layer.name, kind);
  if (other && !(other->scheme->recipe == rule.scheme->recipe))
    problems.add(Severity::Warning,
                 " was exported under " + rule.text +
                     ", but an engine that goes by the file's order takes " +
                     other->text,
                 {layer.name});
}

bool Resolver::unstacks(StringRef name) const {
  const Rule *rule = findRule(name, RoutedExpert);
  return rule && rule->scheme && !rule->scheme->isStackable;
}

Layer Resolver::resolve(const LayerShape &shape) {
  StringRef name = shape.name;
  Kind kind = classify(name);
  const Rule *rule = findRule(name, kind);
  Layer layer{.name = name,
              .rule = rule ? StringRef(rule->text)
                           : explainFloat(kind, !description.rules.empty()),
              .split = getSplit(name, kind),
              .heads = shape.heads,
              .cacheHeads = shape.cacheHeads,
              .hasGatesFirst =
                  name.ends_with("gate_up_proj") && !interleavesGates};
  Request request{shape, &floats, description.summary.floatType, {}};
  if (rule && rule->scheme) {
    request.scheme = rule->scheme;
    if (!description.engineRules.empty())
      compareWithEngines(layer, kind, *rule);
  }
  for (const RotationRule &rotation : description.rotations)
    if (const Rule *target = rotation.layers.match(name, kind);
        target && target->scheme)
      request.rotations.push_back(&rotation.rotation);

  if (kind == NotLinear)
    layer.form = intern(startForm({{}, &floats, request.floatType, {}}, floats),
                        /*hasFunction=*/false);
  else if (index.getAll().empty())
    plan(layer, request);
  else
    bind(layer, std::move(request), kind);
  return layer;
}

void Resolver::plan(Layer &layer, const Request &request) {
  const LayerShape &shape = request.shape;
  auto [entry, isNew] = planned.try_emplace(
      {request.scheme, shape.outputs, shape.inputs, shape.experts,
       shape.hasBias, layer.split, request.rotations});
  auto &[form, found] = entry->second;
  if (isNew) {
    Form fresh = planForm(request, found);
    // A rotation needs sizes, and float experts are stacked either way round.
    bool isComplete =
        found.countErrors() == 0 &&
        (fresh.experts == 0 || request.scheme->isStackable) &&
        (fresh.rotations.empty() || (fresh.outputs != 0 && fresh.inputs != 0));
    form = intern(std::move(fresh), isComplete);
  }
  layer.form = form;
  for (const Problem &problem : found.get())
    problems.add(problem.severity, problem.message, {layer.name});
}

std::optional<Binding> Resolver::bindAnyScheme(Request request) {
  std::optional<Binding> best;
  for (const Scheme &scheme : description.getSchemes()) {
    request.scheme = &scheme;
    Binding binding = bindTensors(request, index);
    if (binding.problems.countErrors() == 0 &&
        (!best || binding.tensors.size() > best->tensors.size()))
      best = std::move(binding);
  }
  return best;
}

static bool hasScale(StringRef layer, const Scheme &scheme,
                     const TensorIndex &index) {
  return any_of(scheme.slots, [&](const Slot &slot) {
    return (slot.role == Role::WeightScale ||
            slot.role == Role::ProductScale) &&
           any_of(slot.suffixes, [&](StringRef suffix) {
             return index.lookup(layer + suffix);
           });
  });
}

/// The tensors have the last word on whether a layer is quantized.
void Resolver::bind(Layer &layer, Request request, Kind kind) {
  StringRef name = layer.name;
  const StoredTensor *weight = findWeight(name, index);
  Problem::Place place{name, weight ? weight->file : ""};
  bool isFloat = weight && isWideFloat(weight->type);
  bool isExpected = (kind & (Ordinary | RoutedExpert)) == 0;
  if (isFloat && request.scheme != &floats &&
      !hasScale(name, *request.scheme, index)) {
    if (!isExpected)
      problems.add(Severity::Warning,
                   " is stored as floats without a scale, though the config "
                   "quantizes it; an engine needs it in the skip list",
                   place);
    request.scheme = &floats;
    layer.rule = "stored without a scale";
  }

  // Nothing in the file says which way a stack of other experts lies.
  if (weight && weight->shape.size() == 3 && !request.scheme->isStackable) {
    request.shape = {name, 0, 0, weight->shape.front()};
    layer.form = intern(startForm(request, *request.scheme), false);
    auto isScale = [](const StoredTensor &tensor) {
      return getLastPart(tensor.name).contains("scale");
    };
    if (!isFloat && none_of(index.getWithPrefix(name), isScale))
      problems.add(Severity::Error, " is quantized, but has no scale", place);
    else if (!isFloat)
      problems.add(Severity::Warning,
                   " stacks its experts in a layout that is not read, so it is "
                   "not checked and has no function",
                   place);
    return;
  }

  std::optional<Binding> binding;
  if (!isFloat && request.scheme == &floats)
    binding = bindAnyScheme(request);
  if (binding) {
    if (!isExpected || findRule(name, kind))
      problems.add(Severity::Warning,
                   " is stored quantized, though the config leaves it float; "
                   "an engine would misread it",
                   place);
    layer.rule = "stored with a scale";
  } else {
    binding = bindTensors(request, index);
    if (weight && !isFloat && description.summary.source.empty())
      problems.add(Severity::Error,
                   "the weights are quantized, but neither config.json nor a "
                   "file beside it says how");
  }
  problems.append(binding->problems);

  const Form &form = binding->form;
  const LayerShape &implied = request.shape;
  bool isValid = binding->problems.countErrors() == 0;
  if (isValid && implied.outputs != 0 && implied.inputs != 0 &&
      (form.outputs != implied.outputs || form.inputs != implied.inputs))
    problems.add(Severity::Warning,
                 " has the shape " +
                     describeShape({form.outputs, form.inputs}) +
                     ", but the sizes in config.json give " +
                     describeShape({implied.outputs, implied.inputs}),
                 place);
  if (isValid)
    layer.tensors = ArrayRef(binding->tensors).copy(memory);
  else
    binding->form.arguments.clear();
  layer.form = intern(std::move(binding->form), isValid);
}

const Form *Resolver::intern(Form form, bool hasFunction) {
  SmallString<256> key = getKey(form, hasFunction);
  auto [entry, isNew] = forms.try_emplace(key, std::move(form));
  Form &kept = entry->second;
  if (isNew && hasFunction) {
    std::string stem = kept.function = getFunctionName(kept);
    for (int copy = 2; !functions.insert(kept.function).second; ++copy)
      kept.function = stem + "_" + itostr(copy);
  }
  return &kept;
}

static Error describeDisagreement(StringRef name, ArrayRef<Layer> parts) {
  auto describe = [&](const Layer &part) {
    return formatv("\n  {0} {1} is {2} ({3})", part.name,
                   describeShape({part.form->outputs, part.form->inputs}),
                   Verdict(*part.form).describe(), part.rule)
        .str();
  };
  return createStringError(name +
                           " cannot be fused, since its parts disagree:" +
                           join(map_range(parts, describe), ""));
}

Expected<Layer> Resolver::stack(StringRef name, ArrayRef<Layer> members) {
  const Layer *column = find_if(
      members, [](const Layer &one) { return one.split == Split::Column; });
  const Layer &first = column == members.end() ? members.front() : *column;
  Form form{first.form->scheme, first.form->recipe, first.form->floatType, 0,
            first.form->inputs};
  auto getExpert = [](const Layer &layer) {
    return layer.name.rsplit('.').first;
  };
  DenseSet<StringRef> experts;
  for (const Layer &member : members) {
    if (!(member.form->recipe == form.recipe))
      return describeDisagreement(name, {first, member});
    experts.insert(getExpert(member));
    if (getExpert(member) == getExpert(first) && member.split == first.split)
      form.outputs += member.form->outputs;
  }
  form.experts = std::max<int64_t>(first.form->experts, experts.size());
  return Layer{.name = name,
               .form = intern(std::move(form), /*hasFunction=*/false),
               .rule = first.rule,
               .split = first.split};
}

/// Only the tensors can show it.
bool Resolver::treatsInputAlike(const Layer &a, const Layer &b) {
  auto list = [](const Layer &layer) {
    SmallVector<std::pair<Role, const StoredTensor *>> found;
    for (auto [argument, tensor] : zip(layer.form->arguments, layer.tensors))
      if (treatsInput(argument))
        found.emplace_back(argument.slot.role, tensor);
    return found;
  };
  auto read = [&](const StoredTensor &tensor) {
    return expectedToOptional(index.peek(tensor, product_of(tensor.shape)));
  };
  return !a.tensors.empty() && !b.tensors.empty() &&
         a.form->scheme == b.form->scheme &&
         a.form->rotations == b.form->rotations &&
         std::ranges::equal(list(a), list(b), [&](auto one, auto other) {
           const StoredTensor &x = *one.second, &y = *other.second;
           if (one.first != other.first || x.type != y.type ||
               x.shape != y.shape)
             return false;
           auto numbers = &x == &y ? std::nullopt : read(x);
           return &x == &y || (numbers && numbers == read(y));
         });
}

Expected<Layer> Resolver::fuse(StringRef name, ArrayRef<Layer> parts) {
  const Layer &first = parts.front();
  auto isLikeFirst = [&](const Layer &part) {
    return part.form->recipe == first.form->recipe &&
           part.form->inputs == first.form->inputs &&
           part.form->experts == first.form->experts;
  };
  if (!all_of(parts, isLikeFirst))
    return describeDisagreement(name, parts);

  Form form{first.form->scheme, first.form->recipe, first.form->floatType, 0,
            first.form->inputs, first.form->experts};
  SmallVector<StringRef> rules;
  for (const Layer &part : parts) {
    form.outputs += part.form->outputs;
    form.parts.push_back(part.form);
    form.inputOwners.push_back(find_if(parts,
                                       [&](const Layer &other) {
                                         return &other == &part ||
                                                treatsInputAlike(other, part);
                                       }) -
                               parts.begin());
    if (!is_contained(rules, part.rule))
      rules.push_back(part.rule);
  }
  bool hasFunction = none_of(
      parts, [](const Layer &part) { return part.form->function.empty(); });
  return Layer{.name = name,
               .form = intern(std::move(form), hasFunction),
               .rule = save(join(rules, "; ")),
               .split = first.split,
               .parts = parts.copy(memory)};
}
