//===- State.h - What the stand-in driver keeps ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TEST_RUNTIME_STANDIN_STATE_H
#define QUANTIR_TEST_RUNTIME_STANDIN_STATE_H

#include "StandIn.h"
#include "quantir/Simulator/Device.h"
#include "llvm/ADT/StringMap.h"

#include <deque>
#include <functional>
#include <map>
#include <mutex>

namespace quantir::standin {

struct Chip {
  llvm::StringRef name;
  /// The most that a kernel can have, and what it has without asking.
  uint32_t sharedBytes;
  uint32_t defaultSharedBytes;
  bool isHopperOrLater;
};

/// Its contents wait until the stream is synchronized.
struct Stream {
  enum class Capture : uint8_t { None, Active, Invalidated };
  using Work = std::function<llvm::Error()>;

  Context *context = nullptr;
  std::vector<Work> pending;
  Capture capture = Capture::None;
  std::vector<Work> graph;
};

struct Context {
  int device = 0;
  unsigned long long id = 0;
  Stream defaultStream;
};

struct Function {
  unsigned long long contextId = 0;
  std::string simulatedName;
  std::vector<size_t> parameterBytes;
  bool waitsForGrid = false;
  uint32_t sharedBytes = 0;
};

struct Module {
  llvm::StringMap<Function> functions;
};

struct State {
  std::recursive_mutex lock;
  bool isInitialized = false;
  std::vector<Chip> devices;
  std::map<std::string, std::unique_ptr<sim::Device>> simulators;
  std::map<int, Context *> primaryContexts;
  std::deque<Context> contexts;
  std::deque<Stream> streams;
  std::deque<Module> modules;
  /// Sizes by address.
  std::map<uintptr_t, size_t> allocations;
  unsigned long long lastId = 0;
  int resources = 0;
  float milliseconds = 0;
  llvm::StringMap<int> injected;
  std::string log;
};

State &getState();
/// Null if the thread has none.
Context *getCurrent();
const Chip &getChip();
sim::Device &getSimulator();

/// Prints why, as a driver's debug output would.
Result refuse(Result result, const llvm::Twine &reason);
/// For a call that is no work of a stream, and that a capture may not survive.
Result checkUnsafeCall();

} // namespace quantir::standin

#endif // QUANTIR_TEST_RUNTIME_STANDIN_STATE_H
