//===- Resolver.h - From names to layers ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_CHECKPOINT_RESOLVER_H
#define QUANTIR_LIB_CHECKPOINT_RESOLVER_H

#include "Binding.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/StringSaver.h"

#include <map>

namespace quantir::checkpoint {

/// Makes layers, and keeps one form for all that are alike.
class Resolver {
public:
  Resolver(Description &description, TensorIndex &index, Problems &problems);

  /// The layer of `shape`, whose name must outlive it.
  Layer resolve(const LayerShape &shape);
  /// One layer that runs `parts`, which must agree.
  llvm::Expected<Layer> fuse(llvm::StringRef name, llvm::ArrayRef<Layer> parts);
  /// One layer that stands for `members`, the matrices of a module's experts.
  llvm::Expected<Layer> stack(llvm::StringRef name,
                              llvm::ArrayRef<Layer> members);
  const Form *intern(Form form, bool hasFunction);
  /// Whether two layers would transform and quantize one input to the same
  /// bytes.
  bool treatsInputAlike(const Layer &a, const Layer &b);
  /// Whether the layer would be stored expert by expert, and not as a stack.
  bool unstacks(llvm::StringRef name) const;

  /// The user's, and then the usual ones.
  llvm::ArrayRef<Fusion> getFusions() const { return fusions; }
  llvm::StringRef save(const llvm::Twine &text) { return strings.save(text); }
  template <typename T>
  llvm::ArrayRef<T> save(const llvm::SmallVectorImpl<T> &items) {
    return llvm::ArrayRef(items).copy(memory);
  }

  Description &description;
  TensorIndex &index;
  Problems &problems;

private:
  const Rule *findRule(llvm::StringRef name, Kind kind) const;
  void compareWithEngines(const Layer &layer, Kind kind, const Rule &rule);
  void plan(Layer &layer, const Request &request);
  void bind(Layer &layer, Request request, Kind kind);
  std::optional<Binding> bindAnyScheme(Request request);

  std::vector<Fusion> fusions;
  /// Those whose own name the rules use.
  std::vector<Fusion> namedFusions;
  Scheme floats;
  bool interleavesGates;

  llvm::BumpPtrAllocator memory;
  llvm::StringSaver strings{memory};
  llvm::StringMap<Form> forms;
  llvm::StringSet<> functions;
  /// Without tensors a request decides the form, and what is wrong with it.
  using RequestKey = std::tuple<const Scheme *, int64_t, int64_t, int64_t, bool,
                                Split, std::vector<const Rotation *>>;
  std::map<RequestKey, std::pair<const Form *, Problems>> planned;
};

} // namespace quantir::checkpoint

#endif // QUANTIR_LIB_CHECKPOINT_RESOLVER_H
