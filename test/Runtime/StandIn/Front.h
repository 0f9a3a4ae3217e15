//===- Front.h - What Cuda.cpp and Hip.cpp share --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_TEST_RUNTIME_STANDIN_FRONT_H
#define QUANTIR_TEST_RUNTIME_STANDIN_FRONT_H

#include "../../../lib/Runtime/VendorCalls.h"
#include "StandIn.h"
#include "quantir/Runtime/Driver.h"

#include <type_traits>
#include <utility>

namespace quantir::standin {

/// Whether a parameter of ours can stand for the vendor's.
template <typename Ours, typename Theirs>
constexpr bool isPassedAlike() {
  using Target = std::remove_pointer_t<Ours>;
  if constexpr (std::is_pointer_v<Ours> && !std::is_void_v<Target>)
    return std::is_pointer_v<Theirs> &&
           sizeof(Target) == sizeof(std::remove_pointer_t<Theirs>);
  else
    return sizeof(Ours) == sizeof(Theirs) && std::is_scalar_v<Theirs> &&
           !std::is_floating_point_v<Theirs>;
}

template <typename Status, typename... Ours, typename... Theirs>
constexpr bool isCalledAlike(int (*)(Ours...), Status (*)(Theirs...)) {
  return isPassedAlike<int, Status>() && (isPassedAlike<Ours, Theirs>() && ...);
}

template <typename Status>
struct StatusRow {
  Result result;
  Status status;
  const char *name;
  const char *text;
};

/// A thread starts in the mode "global", which is 0.
template <typename Mode>
Result exchangeCaptureMode(Mode *mode, Mode relaxed) {
  static thread_local Mode current = {};
  current = std::exchange(*mode, current);
  setCaptureRelaxed(current == relaxed);
  return Result::Success;
}

/// One of our objects as the vendor's handle, or back.
template <typename To, typename From>
To as(From handle) {
  return reinterpret_cast<To>(handle);
}

} // namespace quantir::standin

#define CHECK_CALL(symbol, parameters)                                         \
  static_assert(isCalledAlike((int(*) parameters) nullptr, symbol), #symbol);
#define CHECK_VALUE(ours, theirs) static_assert(int{ours} == int{theirs});
#define ROW(result, status, text) {Result::result, status, #status, text}

/// The body of a driver call. It needs `Status` and `kStatuses`.
#define FORWARD(...)                                                           \
  Call call(__func__);                                                         \
  if (call.injected)                                                           \
    return static_cast<Status>(call.injected);                                 \
  Result result = __VA_ARGS__;                                                 \
  for (const auto &row : kStatuses)                                            \
    if (row.result == result)                                                  \
      return row.status;                                                       \
  __builtin_trap()

/// The body of a call that describes a status.
#define DESCRIBE(wanted, field, out, invalid)                                  \
  for (const auto &row : kStatuses)                                            \
    if (row.status == (wanted)) {                                              \
      *(out) = row.field;                                                      \
      return Status{};                                                         \
    }                                                                          \
  *(out) = nullptr;                                                            \
  return invalid

#endif // QUANTIR_TEST_RUNTIME_STANDIN_FRONT_H
