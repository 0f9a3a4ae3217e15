//===- Tiles.h - Elements, buffers and views of them ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_LIB_SIMULATOR_ASCEND_TILES_H
#define QUANTIR_LIB_SIMULATOR_ASCEND_TILES_H

#include "mlir/IR/Types.h"
#include "quantir/Simulator/Ascend.h"

#include <optional>

namespace quantir::sim::ascend {

using llvm::ArrayRef;
using llvm::SmallVector;
using llvm::StringRef;
using llvm::Twine;

/// The bits of elements in row-major order, each sign-extended.
using Lanes = SmallVector<int64_t, 0>;
using Numbers = SmallVector<double, 0>;
using Shape = SmallVector<int64_t, 4>;

/// A lane that nothing has written.
constexpr int64_t kPoisonLane = -1;

/// In the order of `HIVM_RoundModeEnum`.
enum class Rounding : uint8_t { Even, Away, Floor, Ceil, Trunc, Odd };

double roundToInteger(double number, Rounding rounding);

struct Element {
  StringRef name;
  unsigned bits;
  /// Zero for an integer.
  unsigned exponentBits = 0;
  bool hasInfinity = true;

  /// Null for a type that has no model.
  static const Element *get(mlir::Type type);
  static const Element &get(StringRef name);

  bool isFloat() const { return exponentBits != 0; }
  int64_t getBytes(int64_t count) const { return (count * bits + 7) / 8; }
  int64_t wrap(uint64_t lane) const { return llvm::SignExtend64(lane, bits); }
  uint64_t asUnsigned(int64_t lane) const {
    return lane & llvm::maskTrailingOnes<uint64_t>(bits);
  }

  /// The exact value of a float or a signed integer.
  double decode(int64_t lane) const;
  Numbers decode(const Lanes &lanes) const;
  /// Rounds to a float type. Overflow follows IEEE 754, with NaN for infinity
  /// in a type that has none.
  int64_t encode(double number, Rounding rounding = Rounding::Even) const;
  Lanes encode(const Numbers &numbers,
               Rounding rounding = Rounding::Even) const;
};

enum class Memory : uint8_t { GM, L1, L0C, UB };

/// Bytes of each memory.
using Sizes = std::array<int64_t, 4>;

struct Buffer {
  Buffer(uint8_t *data, int64_t size, Memory memory)
      : data(data), size(size), home(memory) {}
  /// Poisoned.
  explicit Buffer(int64_t size);
  Buffer(const Buffer &) = delete;
  Buffer &operator=(const Buffer &) = delete;
  ~Buffer();

  bool isGlobal() const { return home == Memory::GM; }

  std::vector<uint8_t> storage;
  uint8_t *data;
  int64_t size;
  /// Without one, it is wherever an op needs it, as the vendor's passes infer.
  std::optional<Memory> home;

  /// What it adds to `*total` for as long as it lives.
  Sizes held = {};
  Sizes *total = nullptr;
  /// The annotation `hivm.multi_buffer`.
  int64_t copies = 1;
  /// The shape of what a load last put there.
  Shape loaded;

  /// For global memory: what this launch did to each byte, and in all.
  std::unique_ptr<uint16_t, llvm::FreeDeleter> history;
  Traffic traffic;
};

/// A memref or a tensor. A tensor's buffer is written only once.
struct View {
  /// Row-major, from the start of `buffer`.
  static View dense(std::shared_ptr<Buffer> buffer, const Element &element,
                    ArrayRef<int64_t> sizes);

  int64_t getCount() const;
  /// Why it cannot be accessed, or nothing. The functions below rely on that.
  std::string findFlaw() const;

  Lanes read() const;
  void write(const Lanes &lanes) const;
  void fill(int64_t lane) const { write(Lanes(getCount(), lane)); }
  /// Notes an access by `block` to global memory. Returns the race that this
  /// makes, or nothing.
  std::string record(int64_t block, bool isWrite) const;

  std::shared_ptr<Buffer> buffer;
  const Element *element = nullptr;
  /// In bytes from the buffer's start. All else counts elements from there.
  int64_t base = 0;
  int64_t offset = 0;
  Shape sizes;
  Shape strides;
};

/// As in "16x32".
std::string toString(ArrayRef<int64_t> shape);

} // namespace quantir::sim::ascend

#endif // QUANTIR_LIB_SIMULATOR_ASCEND_TILES_H
