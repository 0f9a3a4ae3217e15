//===- Problems.h - What is wrong with a checkpoint -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_CHECKPOINT_PROBLEMS_H
#define QUANTIR_CHECKPOINT_PROBLEMS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/Twine.h"

#include <vector>

namespace quantir::checkpoint {

/// An error means that some layer cannot run as the checkpoint describes it.
enum class Severity : uint8_t { Warning, Error };

/// One finding, with every layer that it holds for.
struct Problem {
  struct Place {
    llvm::StringRef layer;
    /// Of the tensor in question, if there is one.
    llvm::StringRef file = {};
  };

  Severity severity;
  /// If there are places, it goes on from a layer's name: ".bias is missing".
  std::string message;
  std::vector<Place> places;

  /// The message at its first place, and then the next few.
  std::string describe() const;
};

class Problems {
public:
  /// The strings of `place` must outlive this list.
  void add(Severity severity, const llvm::Twine &message,
           const Problem::Place &place = {});
  void append(const Problems &other);

  llvm::ArrayRef<Problem> get() const { return problems; }
  size_t countErrors() const;

private:
  std::vector<Problem> problems;
  llvm::StringMap<size_t> positions;
};

} // namespace quantir::checkpoint

#endif // QUANTIR_CHECKPOINT_PROBLEMS_H
