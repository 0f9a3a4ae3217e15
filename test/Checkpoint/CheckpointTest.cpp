//===- CheckpointTest.cpp - The readers without the tool ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantir/Checkpoint/Checkpoint.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

#include <gtest/gtest.h>

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

static Expected<std::unique_ptr<Checkpoint>> openConfig(StringRef text) {
  SmallString<128> folder;
  EXPECT_FALSE(sys::fs::createUniqueDirectory("checkpoint", folder));
  std::error_code code;
  raw_fd_ostream((folder + "/config.json").str(), code) << text;
  auto checkpoint = Checkpoint::open(folder);
  EXPECT_FALSE(sys::fs::remove_directories(folder));
  return checkpoint;
}

TEST(Checkpoint, GivesRecipesShapesAndShards) {
  std::unique_ptr<Checkpoint> checkpoint = cantFail(openConfig(R"({
      "model_type": "llama", "hidden_size": 256, "intermediate_size": 1024,
      "num_attention_heads": 4, "torch_dtype": "float16",
      "quantization_config": {"quant_method": "awq", "bits": 4}})"));
  EXPECT_EQ(checkpoint->getSummary().family, "awq");
  EXPECT_EQ(checkpoint->getLayers().size(), 8U);

  Layer layer = cantFail(checkpoint->findLayer("model.layers.0.mlp.down_proj"));
  Format expected{Element::INT4, Element::F32, 1, 128};
  expected.zeroPoint = true;
  EXPECT_EQ(layer.form->recipe.weight, expected);
  EXPECT_EQ(layer.form->find(Role::Weight)->suffix, ".qweight");
  EXPECT_EQ(layer.form->find(Role::Weight)->shape, Shape({1024, 32}));

  std::optional<Layer> shard =
      checkpoint->getShard(layer, {1, 4}, Severity::Error);
  ASSERT_TRUE(shard);
  const Argument *zeros = shard->form->find(Role::WeightZeroPoint);
  EXPECT_EQ(zeros->shape, Shape({2, 32}));
  EXPECT_EQ(zeros->slice, Slice({{0, 8, {{2, 4}}}}));
  EXPECT_TRUE(checkpoint->getProblems().get().empty());
  EXPECT_FALSE(checkpoint->getShard(layer, {0, 16}, Severity::Warning));
  EXPECT_EQ(checkpoint->getProblems().get().size(), 1U);
}

TEST(Checkpoint, ReturnsErrors) {
  std::string message =
      toString(openConfig(R"({"quantization_config": {"quant_method": "hqq"}})")
                   .takeError());
  EXPECT_TRUE(StringRef(message).contains(
      "config.json:1:42: quantization_config.quant_method is 'hqq'"))
      << message;
}
