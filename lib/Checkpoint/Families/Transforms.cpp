//===- Transforms.cpp - compressed-tensors' rotations ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Description.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

static Rotation readRotation(Json group, Json application) {
  StringRef type = chooseWord(group["type"],
                              {"hadamard", "random-hadamard", "random-matrix"});
  Rotation rotation{.name = group.getKey().str(),
                    .isOnOutput = application["location"].word() == "output",
                    .size = group["head_dim"].integer(0),
                    .isHadamard = type != "random-matrix",
                    .isTrained = group["requires_grad"].boolean(false),
                    .isInverse = application["inverse"].boolean(false)};
  rotation.isSylvester = type == "hadamard" && !rotation.isTrained;
  rotation.isPermuted =
      rotation.isHadamard && group["randomize"].boolean(false);
  if (rotation.size < 0 || rotation.size > Format::kMaxBlock)
    group["head_dim"].require("from 1 to " + Twine(Format::kMaxBlock));
  return rotation;
}

void checkpoint::readTransforms(Description &description, Json settings) {
  // A rule needs some scheme to tell a target from a layer that is ignored.
  static const Scheme kTarget({}, Element::BF16);
  for (Json group : settings["config_groups"].members()) {
    for (Json application : group["apply"].elements()) {
      Json location = application["location"];
      if (!location)
        location.require("given");
      // These are in the weights already. Those of attention are in no layer.
      if (chooseWord(location,
                     {"weight_input", "weight_output", "input", "output"})
              .starts_with("weight"))
        continue;
      // The exporter's hooks on an input run last to first.
      Rotation rotation = readRotation(group, application);
      RotationRule &rule = rotation.isOnOutput
                               ? description.rotations.emplace_back(rotation)
                               : description.rotations.emplace_front(rotation);
      for (Json entry : getPatterns(application["ignore"]))
        addModuleRule(rule.layers, "ignore", entry, nullptr);
      SmallVector<Json> targets = getPatterns(application["targets"]);
      if (targets.empty())
        application["targets"].require("a list of layers");
      for (Json entry : targets)
        if (!addModuleRule(rule.layers, "target", entry, &kTarget))
          entry.refuse("names a class, but an online transform is supported "
                       "only on Linear and on layers by name");
    }
  }
}
