//===- Description.h - What a checkpoint's JSON files say -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_CHECKPOINT_DESCRIPTION_H
#define QUANTIR_LIB_CHECKPOINT_DESCRIPTION_H

#include "Models/Architecture.h"
#include "Rules.h"

namespace quantir::checkpoint {

/// A rotation, and the layers that it runs with: those whose rule has a scheme.
struct RotationRule {
  Rotation rotation;
  RuleList layers;
};

/// A family's reader turns its part of the files into rules and schemes.
class Description {
public:
  /// `path` is a folder, or a file in it.
  static llvm::Expected<std::unique_ptr<Description>>
  read(llvm::StringRef path, const Options &options, Problems &problems);
  Description(const Options &options, Problems &problems)
      : options(options), problems(problems) {}

  /// A scheme for `recipe` in the public layout, for a reader to adjust. If the
  /// inputs' scales can be neither stored nor computed, `inputs` is refused.
  Scheme makeScheme(const Recipe &recipe, Json inputs = {}) const;
  /// A lasting copy, which equal schemes share. A bad recipe refuses `source`.
  const Scheme *keep(const Scheme &scheme, Json source);
  const std::deque<Scheme> &getSchemes() const { return schemes; }

  /// A key of the model's config, which may lie in its `text_config`.
  Json getModelKey(llvm::StringRef key) const;
  /// Notes how keys and values are cached, unless `source` is absent.
  void setAttention(Json source, llvm::StringRef scheme);
  void warn(Json source, const llvm::Twine &message);
  /// The first value that was refused in any file.
  llvm::Error takeError();

  const Options options;
  std::string folder;
  /// All of config.json.
  Json config;
  Summary summary;
  RuleList rules;
  /// The same targets in the order that engines try them, where it differs.
  RuleList engineRules;
  /// In the order in which they run.
  std::deque<RotationRule> rotations;
  /// The layers that the description names, if it names them one by one.
  std::vector<LayerShape> layers;
  /// The tensors that it names.
  std::vector<llvm::StringRef> tensors;
  /// Whether there are no other layers.
  bool namesEveryLayer = false;

private:
  llvm::Expected<Json> load(llvm::StringRef name);
  llvm::Error find(llvm::StringRef path);

  Problems &problems;
  std::vector<std::unique_ptr<JsonFile>> files;
  std::deque<Scheme> schemes;
};

/// Refuses `value`, and lists what is `supported` in its place.
void refuseUnsupported(Json value, const llvm::Twine &supported);

/// The row of `table` whose name `value` is, in any letter case. Any other
/// value is refused, and gives the first row.
template <typename Table>
const auto &chooseRow(Json value, const Table &table) {
  std::string word = value.word();
  llvm::SmallVector<llvm::StringRef> names;
  for (const auto &row : table) {
    if (row.name.equals_insensitive(word))
      return row;
    names.push_back(row.name);
  }
  refuseUnsupported(value, llvm::join(names, ", "));
  return *std::begin(table);
}

/// `value` in lower case, which must be one of `words`; the first if absent.
llvm::StringRef chooseWord(Json value, llvm::ArrayRef<llvm::StringRef> words);
/// The same for a number, which is required.
int64_t chooseNumber(Json value, llvm::ArrayRef<int64_t> numbers);
/// A positive number, or `Format::kAll` for -1.
int64_t readGroupSize(Json value,
                      std::optional<int64_t> fallback = std::nullopt);
/// Sets the block of `format` from two numbers, or from text such as "128x128".
void readBlock(Json value, Format &format);
/// "FP8" and its like, from a name or an object with `type` and `num_bits`.
std::string describeCache(Json scheme);

// The families. Each is given the object that describes the quantization.

void readCompressedTensors(Description &description, Json settings);
void readFp8(Description &description, Json settings);
void readMxfp4(Description &description, Json settings);
void readGptq(Description &description, Json settings);
void readAwq(Description &description, Json settings);
void readModelOpt(Description &description, Json settings);
void readModelSlim(Description &description, Json settings);
void readQuark(Description &description, Json settings);

/// Adds the skip lists of the methods that Transformers itself defines.
void addUnconverted(RuleList &rules, Json settings);

// The parts of compressed-tensors.

void readTransforms(Description &description, Json settings);
/// Adds one of its targets: a name, an expression or a module's class. Returns
/// false for a class whose layers are not known.
bool addModuleRule(RuleList &rules, llvm::StringRef key, Json entry,
                   const Scheme *scheme);

} // namespace quantir::checkpoint

#endif // QUANTIR_LIB_CHECKPOINT_DESCRIPTION_H
