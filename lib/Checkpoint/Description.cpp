//===- Description.cpp - Finding the description and its family -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Description.h"

#include "Tensors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace quantir;
using namespace quantir::checkpoint;

namespace {
struct Family {
  StringRef name;
  void (*read)(Description &, Json);
  /// What else `quant_method` may call it.
  std::array<StringRef, 2> aliases;
  /// Gives it away where `quant_method` is missing.
  StringRef telltale;
};

/// A file that holds a description apart from config.json.
struct SideFile {
  StringRef name;
  /// What it is unless it says otherwise.
  StringRef family;
};
} // namespace

constexpr Family kFamilies[] = {
    {"modelopt", readModelOpt, {"modelopt_fp4", "modelopt_fp8"}, "quant_algo"},
    {"compressed-tensors",
     readCompressedTensors,
     {"compressed_tensors", "sparseml"},
     "config_groups"},
    {"quark", readQuark, {}, "global_quant_config"},
    {"modelslim", readModelSlim, {"ascend", "msmodelslim"}, "model_quant_type"},
    {"fp8", readFp8, {}, "activation_scheme"},
    {"mxfp4", readMxfp4, {}, {}},
    {"gptq", readGptq, {}, "desc_act"},
    {"awq", readAwq, {}, "w_bit"}};

constexpr StringLiteral kConfig = "config.json";
/// It outranks config.json, which may still describe the model it came from.
constexpr SideFile kModelSlimFile = {"quant_model_description.json",
                                     "modelslim"};
constexpr SideFile kSideFiles[] = {{"hf_quant_config.json", "modelopt"},
                                   {"quantize_config.json", "gptq"},
                                   {"quant_config.json", "awq"},
                                   {"quantization_config.json", ""}};

static void refuseMethod(Json telltale, StringRef method) {
  telltale.refuse(
      "belongs to " + method +
      ", which is not supported; the supported methods are " +
      join(map_range(kFamilies, [](auto &f) { return f.name; }), ", "));
}

static const Family &chooseFamily(Json settings, StringRef assumed) {
  Json method = settings["quant_method"];
  std::string word = method.word();
  // Some of ModelOpt's files call themselves by what they were made from.
  if (settings["quant_algo"] && (word == "fp8" || word.starts_with("modelopt")))
    return kFamilies[0];
  for (const Family &family : kFamilies)
    if (word.empty() ? !family.telltale.empty() && settings[family.telltale]
                     : is_contained(family.aliases, word))
      return family;
  for (const Family &family : kFamilies)
    if (word.empty() && family.name == assumed)
      return family;
  if (Json flag = settings.first({"load_in_4bit", "load_in_8bit"});
      flag && word.empty())
    refuseMethod(flag, "bitsandbytes");
  return chooseRow(method, kFamilies);
}

static Element readFloatType(const Description &description) {
  struct FloatType {
    StringRef name;
    Element type;
  };
  using enum Element;
  static constexpr FloatType kTypes[] = {
      {"bfloat16", BF16}, {"float16", FP16}, {"float32", F32}, {"bf16", BF16},
      {"fp16", FP16},     {"f16", FP16},     {"half", FP16},   {"fp32", F32},
      {"f32", F32},       {"float", F32},    {"auto", BF16}};
  Json value = description.getModelKey("dtype");
  if (!value)
    value = description.getModelKey("torch_dtype");
  std::string word = value.word();
  StringRef name = word;
  name.consume_front("torch.");
  for (const FloatType &known : kTypes)
    if (name == known.name)
      return known.type;
  // Some configs name the type of the weights here.
  if (!name.empty() && !name.starts_with("float8"))
    refuseUnsupported(value, "bfloat16, float16, float32");
  return BF16;
}

/// Absent if there is no such file.
Expected<Json> Description::load(StringRef name) {
  SmallString<128> path(folder);
  sys::path::append(path, name);
  if (!sys::fs::exists(path) && !sys::fs::is_symlink_file(path))
    return Json();
  if (Error error = JsonFile::read(path).moveInto(files.emplace_back())) {
    files.pop_back();
    return error;
  }
  Json root = files.back()->getRoot();
  if (!root.isObject())
    return createStringError(path + ": the file must hold a JSON object");
  return root;
}

/// Whether `root` is a description itself, and no model's config.
static bool isSideFile(Json root) {
  return root.first({"quant_method", "quant_algo", "producer", "bits", "w_bit",
                     "model_quant_type"}) &&
         !root["quantization_config"];
}

static bool hasTensorKeys(Json root) {
  return any_of(root.members(),
                [](Json entry) { return entry.getKey().ends_with(".weight"); });
}

Error Description::find(StringRef path) {
  if (sys::fs::file_status status;
      std::error_code code = sys::fs::status(path, status))
    return createFileError(path, code);
  bool isFolder = sys::fs::is_directory(path);
  folder = isFolder ? path : sys::path::parent_path(path);
  StringRef given = isFolder ? "" : sys::path::filename(path);
  auto isGiven = [&](const SideFile &file) { return file.name == given; };
  bool isKnown =
      isFolder || given == kConfig || isGiven(kModelSlimFile) ||
      any_of(kSideFiles, isGiven) || given.contains(".safetensors") ||
      given.starts_with("tokenizer") || given == "generation_config.json";

  Json settings;
  StringRef assumed;
  // A file of another name stands in for the one that it looks like.
  if (!isKnown) {
    if (Error error = load(given).moveInto(config))
      return error;
    assumed = hasTensorKeys(config) ? kModelSlimFile.family : "";
    if (isSideFile(config) || !assumed.empty())
      settings = std::exchange(config, {});
  }
  if (!config)
    if (Error error = load(kConfig).moveInto(config))
      return error;
  auto tryFile = [&](const SideFile &file) -> Error {
    if (!settings.isEmpty())
      return Error::success();
    assumed = file.family;
    return load(file.name).moveInto(settings);
  };
  if (Error error = tryFile(kModelSlimFile))
    return error;
  // Older versions add the scheme to the name.
  for (const std::string &name : listFolder(folder))
    if (StringRef(name).starts_with("quant_model_description_") &&
        StringRef(name).ends_with(".json"))
      if (Error error = tryFile({name, kModelSlimFile.family}))
        return error;
  for (StringRef key : {"quantization_config", "compression_config"})
    if (settings.isEmpty()) {
      settings = getModelKey(key);
      assumed = hasTensorKeys(settings) ? kModelSlimFile.family : "";
    }
  // ModelOpt's copy in config.json may hold no more than its name.
  if (!settings["quant_algo"] && !settings["quantization"] &&
      StringRef(settings["quant_method"].word()).starts_with("modelopt")) {
    Expected<Json> own = load(kSideFiles[0].name);
    if (!own)
      return own.takeError();
    settings = *own ? Json() : settings;
  }
  for (const SideFile &file : kSideFiles)
    if (Error error = tryFile(file))
      return error;
  if (!config && !settings)
    return createStringError(
        path + ": found neither config.json nor a file that describes a "
               "quantization, such as quant_model_description.json");

  summary.floatType = readFloatType(*this);
  summary.family = "none";
  if (Json mlx = config["quantization"];
      settings.isEmpty() && mlx.isObject() && mlx["bits"])
    refuseMethod(mlx, "MLX");
  if (settings.isEmpty())
    return Error::success();
  if (settings["quantization"].isObject())
    settings = settings["quantization"];
  summary.source = sys::path::filename(settings.getFileName());
  if (StringRef(settings.getPath()).starts_with("text_config"))
    rules.addDefault("outside text_config", nullptr, Tower);
  const Family &family = chooseFamily(settings, assumed);
  summary.family = family.name;
  family.read(*this, settings);
  return Error::success();
}

Expected<std::unique_ptr<Description>>
Description::read(StringRef path, const Options &options, Problems &problems) {
  auto description = std::make_unique<Description>(options, problems);
  if (Error error = description->find(path))
    return error;
  if (Error error = description->takeError())
    return error;
  return description;
}

Error Description::takeError() {
  for (const std::unique_ptr<JsonFile> &file : files)
    if (Error error = file->takeError())
      return error;
  return Error::success();
}

Scheme Description::makeScheme(const Recipe &recipe, Json inputs) const {
  bool fitsRowRange = recipe.inputs && recipe.inputs->zeroPoint &&
                      recipe.strategy == Strategy::Dynamic;
  if (recipe.storesInputScale() && !recipe.inputs->isPerTensor())
    inputs.refuse("is static, which is supported only per tensor");
  if (fitsRowRange && (recipe.inputs->blockRows != 1 ||
                       recipe.inputs->blockColumns != Format::kAll))
    inputs.refuse("is dynamic and asymmetric, which is supported only per "
                  "token");
  Scheme scheme(recipe, summary.floatType);
  // No op computes a zero point, so the layer's function supplies one.
  if (fitsRowRange) {
    scheme.fitsRowRange = true;
    scheme.recipe.strategy = Strategy::Static;
    scheme.recipe.inputs->limit.reset();
  }
  return scheme;
}

const Scheme *Description::keep(const Scheme &scheme, Json source) {
  constexpr size_t kMaxSchemes = 256;
  if (auto known = llvm::find(schemes, scheme); known != schemes.end())
    return &*known;
  if (Error error = scheme.recipe.verify())
    source.refuse("is not supported: " + toString(std::move(error)));
  if (schemes.size() < kMaxSchemes)
    return &schemes.emplace_back(scheme);
  source.refuse("is past the limit of " + Twine(kMaxSchemes) + " schemes");
  return &schemes.front();
}

Json Description::getModelKey(StringRef key) const {
  Json text = config.first({"text_config", "llm_config", "language_config"});
  return !config[key].isEmpty() || !text.isObject() ? config[key] : text[key];
}

void Description::setAttention(Json source, StringRef scheme) {
  if (source.isEmpty() || !summary.attention.empty())
    return;
  summary.attention = scheme;
  summary.attentionRule = source.getKey();
}

void Description::warn(Json source, const Twine &message) {
  problems.add(Severity::Warning, source.getPlace() + " " + message);
}
