//===- Vector.cpp - Models of the vector unit -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// HIVMVectorOps.td defines these ops, and ConvertHIVMToUpstream.cpp gives each
// its counterpart in `linalg` or `arith`.

#include "Core.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <cmath>

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::ascend;

/// Reads `view`, repeating it along `axes` to fill the destination.
static Lanes readRepeated(Call &call, View view, ArrayRef<int64_t> axes) {
  const Shape &sizes = call.dst.sizes;
  for (auto [axis, size, wanted] :
       zip(seq<int64_t>(sizes.size()), view.sizes, sizes))
    if (size == 1 && is_contained(axes, axis)) {
      size = wanted;
      view.strides[axis] = 0;
    }
  return call.expect("src", view, sizes, view.element) ? view.read() : Lanes();
}

/// The lanes of each source. Those from `first` on must be of `element`.
/// Nothing after a fault.
static SmallVector<Lanes, 3> readSources(Call &call, size_t count,
                                         const Element *element,
                                         size_t first = 0) {
  call.require(call.count("src") == count, "needs {0} sources", count);
  call.require(call.getIntegers("transpose").empty(),
               "has no model for transposing");
  SmallVector<Lanes, 3> sources;
  for (size_t i = 0; i < count && !call.failed(); ++i) {
    const ascend::Value &source = call.get("src", i);
    call.expect("src", source, source.sizes,
                i < first ? source.element : element);
    sources.push_back(
        source.buffer
            ? readRepeated(call, source, call.getIntegers("broadcast"))
            : Lanes(call.dst.getCount(), source.lane));
  }
  if (call.failed())
    sources.clear();
  return sources;
}

//===----------------------------------------------------------------------===//
// Elementwise ops
//===----------------------------------------------------------------------===//

template <typename Values, typename Function>
static Values combine(Values a, const Values &b, Function function) {
  std::transform(a.begin(), a.end(), b.begin(), a.begin(), function);
  return a;
}

/// Integers wrap when they are written. A double has so many digits that
/// rounding a sum, a product, a quotient or a root twice does no harm.
template <auto OnIntegers, auto OnFloats, size_t Count = 2>
static void elementwise(Call &call) {
  const Element &element = *call.dst.element;
  SmallVector<Lanes, 3> sources = readSources(call, Count, &element);
  if (!call.require(call.getInteger("is_signed", 1), "has no unsigned model"))
    return;
  if constexpr (!std::is_null_pointer_v<decltype(OnFloats)>)
    if (element.isFloat())
      return call.dst.write(
          element.encode(combine(element.decode(sources[0]),
                                 element.decode(sources.back()), OnFloats)));
  if constexpr (!std::is_null_pointer_v<decltype(OnIntegers)>)
    if (!element.isFloat())
      return call.dst.write(combine(sources[0], sources.back(), OnIntegers));
  call.fail("has no model for " + element.name);
}

constexpr auto kAdd = [](uint64_t a, uint64_t b) { return a + b; };
constexpr auto kSubtract = [](uint64_t a, uint64_t b) { return a - b; };
constexpr auto kMultiply = [](uint64_t a, uint64_t b) { return a * b; };
constexpr auto kMax = [](int64_t a, int64_t b) { return std::max(a, b); };
constexpr auto kMin = [](int64_t a, int64_t b) { return std::min(a, b); };
/// As `arith.maximumf`: NaN wins, and +0 exceeds -0.
constexpr auto kMaximum = [](double a, double b) {
  return std::isnan(a) || a > b || (a == b && std::signbit(b)) ? a : b;
};
constexpr auto kMinimum = [](double a, double b) { return -kMaximum(-a, -b); };

template <double (*Function)(double)>
static void unary(Call &call) {
  elementwise<nullptr, [](double a, double) { return Function(a); }, 1>(call);
}

/// `round` has no effect in either lowering: VecUtils.h passes 0 for it. The
/// vendor does not say what a count beyond the width gives.
template <bool IsLeft>
static void shift(Call &call) {
  const Element &element = *call.dst.element;
  SmallVector<Lanes, 3> sources = readSources(call, 2, &element);
  bool isSigned = call.getInteger("is_signed", 1);
  if (!call.require(!element.isFloat(), "needs integers"))
    return;
  call.dst.write(
      combine(sources[0], sources[1], [&](int64_t a, uint64_t count) {
        if (count >= element.bits)
          return kPoisonLane;
        if (IsLeft)
          return int64_t(uint64_t(a) << count);
        return isSigned ? a >> count : int64_t(element.asUnsigned(a) >> count);
      }));
}

static void compare(Call &call) {
  // Each mode accepts some of: less, equal, greater, unordered.
  constexpr std::array<unsigned, 6> kAccepted = {0b0010, 0b1101, 0b0001,
                                                 0b0100, 0b0110, 0b0011};
  unsigned accepted = kAccepted[call.getCase(
      "compare_mode", {"eq", "ne", "lt", "gt", "ge", "le"})];
  const Element *element =
      call.count("src") ? call.get("src").element : nullptr;
  SmallVector<Lanes, 3> sources = readSources(call, 2, element);
  if (!call.require(call.dst.element->bits <= 8, "needs a mask for 'dst'"))
    return;
  auto test = [&](auto a, auto b) {
    return accepted >> (a < b ? 0 : a == b ? 1 : a > b ? 2 : 3) & 1;
  };
  Lanes &a = sources[0], &b = sources[1];
  if (element->isFloat()) {
    Numbers x = element->decode(a), y = element->decode(b);
    for (auto [lane, left, right] : zip_equal(a, x, y))
      lane = test(left, right);
  } else if (call.getInteger("is_signed", 1)) {
    a = combine(a, b, test);
  } else {
    a = combine(a, b, [&](uint64_t x, uint64_t y) { return test(x, y); });
  }
  call.dst.write(a);
}

static void choose(Call &call) {
  SmallVector<Lanes, 3> sources = readSources(call, 3, call.dst.element, 1);
  if (call.failed())
    return;
  for (auto [mask, a, b] : zip_equal(sources[0], sources[1], sources[2]))
    mask = mask ? a : b;
  call.dst.write(sources[0]);
}

/// ascend910b saturates integers: the vendor builds `overflow_mode = saturate`
/// from plain casts, and has library code for `truncwithoverflow`. ascend950
/// saturates only on request (InitEntryKernel.cpp, ArithToHIVMAVE.cpp).
static void convert(Call &call) {
  const Element *from = call.count("src") ? call.get("src").element : nullptr;
  const Element &to = *call.dst.element;
  SmallVector<Lanes, 3> sources = readSources(call, 1, from);
  constexpr unsigned kWrapping = 6;
  unsigned mode =
      call.getCase("round_mode", {"rint", "round", "floor", "ceil", "trunc",
                                  "odd", "truncwithoverflow"});
  bool isUnsigned = call.getCase("cast", {"cast_signed", "cast_unsigned"});
  bool isAsked = call.getInteger("enable_saturate", 0);
  if (!call.require(!isAsked || !to.isFloat(), "has no saturating model"))
    return;
  Rounding rounding = mode == kWrapping ? Rounding::Trunc : Rounding(mode);
  bool saturates =
      mode != kWrapping && (isAsked || !call.core.chip.isRegisterBased);

  Lanes &lanes = sources[0];
  if (!from->isFloat() && (isUnsigned || from->bits == 1))
    for (int64_t &lane : lanes)
      lane = from->asUnsigned(lane);
  Numbers numbers = from->decode(lanes);
  if (from == &to || !to.isFloat())
    if (from->isFloat() && to.bits != 1)
      for (double &number : numbers)
        number = roundToInteger(number, rounding);
  if (to.isFloat())
    return call.dst.write(to.encode(numbers, rounding));

  int64_t low = isUnsigned ? 0 : minIntN(to.bits);
  int64_t high = maxIntN(std::min(to.bits + isUnsigned, 64U));
  for (auto [lane, number] : zip_equal(lanes, numbers)) {
    if (to.bits == 1) {
      lane = number != 0;
      continue;
    }
    if (from->isFloat())
      lane = std::isnan(number)          ? 0
             : std::abs(number) < 0x1p63 ? int64_t(number)
             : number < 0                ? low
                                         : high;
    if (saturates)
      lane = std::clamp(lane, low, high);
  }
  call.dst.write(lanes);
}

//===----------------------------------------------------------------------===//
// Ops that move lanes
//===----------------------------------------------------------------------===//

static void broadcast(Call &call) {
  const ascend::Value &source = call.get("src");
  if (!call.expect("src", source, source.sizes, call.dst.element))
    return;
  // A scalar also fills a buffer in L1 (VBrcOp::inferCoreType).
  if (!source.buffer)
    return call.dst.fill(source.lane);
  Lanes lanes = readRepeated(call, source, call.getIntegers("broadcast_dims"));
  if (!call.failed())
    call.dst.write(lanes);
}

/// The view whose axis `i` is axis `order[i]` of `view`.
static View permute(const View &view, ArrayRef<int64_t> order) {
  View result = view;
  result.sizes = mlir::applyPermutation(view.sizes, order);
  result.strides = mlir::applyPermutation(view.strides, order);
  return result;
}

static void transpose(Call &call) {
  ArrayRef<int64_t> order = call.getIntegers("permutation");
  auto axes = to_vector(seq<int64_t>(call.get("src").sizes.size()));
  if (!call.require(std::ranges::is_permutation(order, axes),
                    "needs a permutation of its dimensions"))
    return;
  View source = permute(call.get("src"), order);
  if (call.expect("dst", call.dst, source.sizes, source.element))
    call.dst.write(source.read());
}

/// Every second element along the last dimension.
static View getChannel(Call &call, View view, int64_t channel) {
  if (call.require(!view.sizes.empty() && view.sizes.back() % 2 == 0,
                   "needs an even number of columns")) {
    view.offset += channel * view.strides.back();
    view.sizes.back() /= 2;
    view.strides.back() *= 2;
  }
  return view;
}

static void interleave(Call &call) {
  call.require(call.count("src") == 2 &&
                   call.getInteger("interleave_channel_nums", 2) == 2,
               "has a model only for two channels");
  for (int64_t channel = 0; channel < 2 && !call.failed(); ++channel) {
    View half = getChannel(call, call.dst, channel);
    const View &source = call.get("src", channel);
    if (call.expect("src", source, half.sizes, half.element))
      half.write(source.read());
  }
}

static void deinterleave(Call &call) {
  call.require(call.has("index_mode") && call.getInteger("channel_num", 2) == 2,
               "has a model only for one of two channels");
  View half =
      getChannel(call, call.get("src"),
                 call.getCase("index_mode", {"CHANNEL_0", "CHANNEL_1"}));
  if (call.expect("dst", call.dst, half.sizes, half.element))
    call.dst.write(half.read());
}

static void arange(Call &call) {
  const View &dst = call.dst;
  if (!call.require(call.count("strides") == dst.sizes.size(),
                    "needs a stride for each dimension"))
    return;
  Lanes lanes = {call.getOr("offset", 0)};
  for (auto [size, stride] : zip_equal(dst.sizes, call.getAll("strides")))
    for (uint64_t start : std::exchange(lanes, {}))
      for (int64_t i = 0; i < size; ++i)
        lanes.push_back(start + uint64_t(i) * stride.lane);
  if (dst.element->isFloat())
    lanes = dst.element->encode(Element::get("i64").decode(lanes));
  dst.write(lanes);
}

/// Folds each run of `length` values into what `results` holds.
template <typename Values, typename Function>
static void fold(Values &results, const Values &values, int64_t length,
                 Function function) {
  for (auto [index, result] : enumerate(results))
    for (auto value : ArrayRef(values).slice(index * length, length))
      result = function(result, value);
}

/// ascend950 starts from what `dst` holds (RewriteVReduceOp), and ascend910b
/// from the identity (ReductionUtils.h). The vendor gives no order for a sum.
static void reduce(Call &call) {
  enum { Sum, Max, Min };
  unsigned kind = call.getCase("arith", {"sum", "max", "min"});
  const View &source = call.get("src");
  const Element &element = *source.element;
  ArrayRef<int64_t> axes = call.getIntegers("reduce_dims");
  Shape sizes = source.sizes, order;
  int64_t length = 1;
  for (bool isReduced : {false, true})
    for (int64_t axis : seq<int64_t>(sizes.size()))
      if (is_contained(axes, axis) == isReduced) {
        order.push_back(axis);
        length *= isReduced ? std::exchange(sizes[axis], 1) : 1;
      }
  call.require(!call.getInteger("unsigned_src", 0), "has no unsigned model");
  if (!call.expect("dst", call.dst, sizes, &element))
    return;

  Lanes lanes = permute(source, order).read();
  Lanes results = call.get("dst").read();
  if (!call.core.chip.isRegisterBased) {
    int64_t lowest =
        element.isFloat() ? element.encode(-INFINITY) : minIntN(element.bits);
    int64_t highest =
        element.isFloat() ? element.encode(INFINITY) : maxIntN(element.bits);
    llvm::fill(results, kind == Sum ? 0 : kind == Max ? lowest : highest);
  }
  if (!element.isFloat()) {
    fold(results, lanes, length, [&](int64_t a, int64_t b) -> int64_t {
      return kind == Sum ? kAdd(a, b) : kind == Max ? kMax(a, b) : kMin(a, b);
    });
    return call.dst.write(results);
  }
  Numbers numbers = element.decode(results);
  fold(numbers, element.decode(lanes), length, [&](double a, double b) {
    if (kind == Sum)
      return element.decode(element.encode(a + b));
    return kind == Max ? kMaximum(a, b) : kMinimum(a, b);
  });
  call.dst.write(element.encode(numbers));
}

ArrayRef<Model> ascend::getVectorModels() {
  auto lanewise = [](StringRef name, void (*run)(Call &),
                     StringRef attributes = "broadcast transpose is_signed") {
    return Model{name, run, "src:lanes* dst:ub temp_buffer:view?", attributes,
                 Unit::Vector};
  };
  static const Model models[] = {
      lanewise("hivm.hir.vadd", elementwise<kAdd, std::plus{}>),
      lanewise("hivm.hir.vsub", elementwise<kSubtract, std::minus{}>),
      lanewise("hivm.hir.vmul", elementwise<kMultiply, std::multiplies{}>),
      lanewise("hivm.hir.vdiv", elementwise<nullptr, std::divides{}>,
               "broadcast transpose isSigned isHP"),
      lanewise("hivm.hir.vmax", elementwise<kMax, kMaximum>),
      lanewise("hivm.hir.vmin", elementwise<kMin, kMinimum>),
      lanewise("hivm.hir.vand", elementwise<std::bit_and{}, nullptr>),
      lanewise("hivm.hir.vor", elementwise<std::bit_or{}, nullptr>),
      lanewise("hivm.hir.vxor", elementwise<std::bit_xor{}, nullptr>),
      lanewise("hivm.hir.vnot",
               elementwise<[](int64_t a, int64_t) { return ~a; }, nullptr, 1>),
      lanewise("hivm.hir.vabs", unary<std::fabs>),
      lanewise("hivm.hir.vexp", unary<std::exp>),
      lanewise("hivm.hir.vln", unary<std::log>),
      lanewise("hivm.hir.vsqrt", unary<std::sqrt>),
      lanewise("hivm.hir.vshl", shift</*IsLeft=*/true>),
      lanewise("hivm.hir.vshr", shift</*IsLeft=*/false>,
               "broadcast transpose is_signed round"),
      lanewise("hivm.hir.vcmp", compare,
               "broadcast transpose is_signed compare_mode"),
      lanewise("hivm.hir.vsel", choose),
      lanewise("hivm.hir.vcast", convert,
               "broadcast transpose round_mode cast enable_saturate"),

      {"hivm.hir.vbrc", broadcast, "src:lanes dst:local temp_buffer:view?",
       "broadcast_dims"},
      {"hivm.hir.vtranspose", transpose, "src:ub dst:ub temp_buffer:view?",
       "permutation disable_align", Unit::Vector},
      {"hivm.hir.vinterleave", interleave, "src:ub* dst:ub temp_buffer:view?",
       "interleave_channel_nums", Unit::Vector},
      {"hivm.hir.vdeinterleave", deinterleave, "src:ub dst:ub",
       "channel_num index_mode", Unit::Vector},
      {"hivm.hir.varange", arange, "dst:ub offset? strides*", "", Unit::Vector},
      {"hivm.hir.vreduce", reduce, "src:ub dst:ub temp_buffer:view?",
       "arith reduce_dims unsigned_src tie_break_left", Unit::Vector},
  };
  return models;
}
