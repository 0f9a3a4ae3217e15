//===- Cube.cpp - Models of the cube unit ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A matrix is a tensor of rank 2, or a memref of rank 4 once the vendor's
// passes have laid it out. They also add nd2nz, load_scale and fixpipe.

#include "Core.h"
#include "mlir/IR/BuiltinTypes.h"

#include <cmath>
#include <numeric>

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::ascend;

/// The rows of a fractal, and the bytes of each.
constexpr int64_t kFractalRows = 16, kRowBytes = 32;
/// The elements that share an MX scale.
constexpr int64_t kScaleBlock = 32;

namespace {
/// Finds an element among the lanes of a view. Rank 4 is the layout that
/// nd2nz.cpp writes: strips of columns, each of them row-major.
struct Matrix {
  Matrix(Call &call, StringRef name, const View &view) {
    const Shape &sizes = view.sizes;
    if (!call.require(sizes.size() == 2 || sizes.size() == 4,
                      "needs a matrix for '{0}'", name))
      return;
    width = sizes.back();
    rows = sizes.size() == 2 ? sizes[0] : sizes[1] * sizes[2];
    columns = sizes.size() == 2 ? width : sizes[0] * width;
  }

  int64_t locate(int64_t row, int64_t column) const {
    if (column < width)
      return row * width + column;
    return (column / width * rows + row) * width + column % width;
  }

  int64_t rows = 0, columns = 0, width = 0;
};

/// A or B, as lines along K.
struct Factor {
  Factor(Call &call, StringRef name, bool isAlongRows)
      : view(call.get(name)), matrix(call, name, view),
        isAlongRows(isAlongRows),
        lines(isAlongRows ? matrix.rows : matrix.columns),
        depth(isAlongRows ? matrix.columns : matrix.rows) {}

  /// The first `count` lines, cut to `length`.
  Lanes read(int64_t count, int64_t length) const {
    Lanes all = view.read(), lanes;
    lanes.reserve(count * length);
    for (int64_t line = 0; line < count; ++line)
      for (int64_t k = 0; k < length; ++k)
        lanes.push_back(
            all[isAlongRows ? matrix.locate(line, k) : matrix.locate(k, line)]);
    return lanes;
  }

  /// The lines and the depth that a load gave it, if it comes from one.
  std::pair<int64_t, int64_t> getLoaded() const {
    const Shape &loaded = view.buffer->loaded;
    if (loaded.size() != 2 ||
        view.getCount() * view.element->bits != view.buffer->size * 8)
      return {lines, depth};
    return {loaded[!isAlongRows], loaded[isAlongRows]};
  }

  const View &view;
  Matrix matrix;
  bool isAlongRows;
  int64_t lines, depth;
};

struct Product {
  /// Checks the operands, and finds the sizes that the device would use.
  explicit Product(Call &call);
  /// Adds lines of `x` times lines of `y`, each `length` long, to C.
  void accumulate(const Numbers &x, const Numbers &y, int64_t length);

  Call &call;
  Factor a, b;
  Matrix c;
  int64_t m, k, n;
};
} // namespace

Product::Product(Call &call)
    : call(call), a(call, "a", !call.has("a_transpose")),
      b(call, "b", call.has("b_transpose")), c(call, "dst", call.dst),
      m(call.get("real_m").lane), k(call.get("real_k").lane),
      n(call.get("real_n").lane) {
  // NormalizeMatmul.cpp replaces the sizes of a product of tensors: with those
  // of the tiles on ascend950, and else with those of their loaded parts.
  if (!call.step.results.empty() && !call.has("already_set_real_mkn")) {
    call.require(a.depth == b.depth, "multiplies {0}x{1} by {2}x{3}", a.lines,
                 a.depth, b.depth, b.lines);
    std::tie(m, k, n) = std::tuple(a.lines, a.depth, b.lines);
    if (!call.core.chip.isRegisterBased) {
      std::tie(m, k) = a.getLoaded();
      n = b.getLoaded().first;
    }
  }
  call.require(std::min({m, k, n}) >= 0 && m <= std::min(a.lines, c.rows) &&
                   k <= std::min(a.depth, b.depth) &&
                   n <= std::min(b.lines, c.columns),
               "is out of bounds: m, k, n are {0}, {1}, {2}, but A is {3}x{4}, "
               "B is {5}x{6} and C is {7}x{8}",
               m, k, n, a.lines, a.depth, b.depth, b.lines, c.rows, c.columns);
  call.expect("b", b.view, b.view.sizes, a.view.element);

  // LocalMmad.cpp cuts K to fit L0A and L0B, of 64 KiB each, but not M or N.
  int64_t slice = std::max(kRowBytes, a.view.element->getBytes(kFractalRows));
  call.require(std::max(a.lines, b.lines) * slice <= 64 << 10,
               "overflows L0A or L0B with {0} lines",
               std::max(a.lines, b.lines));
}

static double dot(const double *x, const double *y, int64_t length) {
  // Separate sums let the compiler use vectors.
  std::array<double, 8> sums = {};
  int64_t i = 0;
  for (; i + 8 <= length; i += 8)
    for (int64_t j = 0; j < 8; ++j)
      sums[j] += x[i + j] * y[i + j];
  for (; i < length; ++i)
    sums[0] += x[i] * y[i];
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

/// HIVMMacroOps.td: C = C + A x B, where `init_condition` first clears C. The
/// vendor does not say how a sum is rounded; here it is rounded once.
void Product::accumulate(const Numbers &x, const Numbers &y, int64_t length) {
  Lanes lanes = call.get("dst").read();
  // LocalMmad.cpp returns at once, and so does not clear.
  if (m == 0 || k == 0 || n == 0)
    return call.dst.write(lanes);
  bool clears = call.get("init_condition").lane;
  const Element &element = *call.dst.element;
  Lanes results(lanes.size(), kPoisonLane);
  for (int64_t row = 0; row < m; ++row)
    for (int64_t column = 0; column < n; ++column) {
      int64_t place = c.locate(row, column);
      double sum = dot(&x[row * length], &y[column * length], length) +
                   (clears ? 0 : element.decode(lanes[place]));
      results[place] = element.isFloat() ? element.encode(sum) : int64_t(sum);
    }
  call.dst.write(results);

  int64_t rowElements = kRowBytes / a.view.element->getBytes(1);
  ++call.core.counts.cubeTiles;
  call.core.counts.multiplyAdds += alignTo(a.lines, kFractalRows) *
                                   alignTo(b.lines, kFractalRows) *
                                   alignTo(a.depth, rowElements) * (length / k);
}

/// The types are those that LocalMmad.cpp registers.
static void mmad(Call &call) {
  Product product(call);
  const Element &element = *product.a.view.element;
  call.require(element.isFloat() || element.bits == 8, "cannot multiply {0}",
               element.name);
  if (!call.expect("dst", call.dst, call.dst.sizes,
                   &Element::get(element.isFloat() ? "f32" : "i32")))
    return;
  auto [m, k, n] = std::tuple(product.m, product.k, product.n);
  product.accumulate(element.decode(product.a.read(m, k)),
                     element.decode(product.b.read(n, k)), k);
}

/// loadMXScale.cpp: fractals of 16 rows and 2 columns, in row-major order.
static int64_t locateScale(int64_t row, int64_t column, int64_t columns) {
  return (row / kFractalRows * (columns / 2) + column / 2) * kFractalRows * 2 +
         row % kFractalRows * 2 + column % 2;
}

/// The first `count` lines of a factor, times their E8M0 scales.
static Numbers readScaled(Call &call, const Factor &factor, StringRef name,
                          bool isFP4, int64_t count, int64_t k) {
  const View &view = call.get(name);
  int64_t length = k << isFP4, blocks = (factor.depth << isFP4) / kScaleBlock;
  bool isLaidOut = call.step.results.empty();
  // LocalMmadMx.cpp works in pairs of blocks.
  call.require(length % (2 * kScaleBlock) == 0,
               "needs a multiple of 64 elements along K, but has {0}", length);
  if (isLaidOut)
    call.require(view.getCount() >=
                     int64_t(alignTo(count, kFractalRows)) * blocks,
                 "has too few scales in '{0}'", name);
  else
    call.expect(name, view, {factor.lines, blocks}, &Element::get("i8"));
  // load_scale would lay them out for the narrower tile.
  const Shape &loaded = view.buffer->loaded;
  if (!call.require(loaded.empty() || loaded.back() == blocks,
                    "needs all {0} columns of '{1}' to be loaded", blocks,
                    name))
    return {};

  Lanes lanes = factor.read(count, k), scales = view.read();
  Numbers numbers;
  if (isFP4) {
    constexpr std::array<double, 8> kE2M1 = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
    for (int64_t byte : lanes)
      for (int64_t code : {byte, byte >> 4})
        numbers.push_back(code & 8 ? -kE2M1[code & 7] : kE2M1[code & 7]);
  } else {
    numbers = factor.view.element->decode(lanes);
  }
  for (int64_t line = 0; line < count; ++line)
    for (int64_t block = 0; block < length / kScaleBlock; ++block) {
      uint8_t code = scales[isLaidOut ? locateScale(line, block, blocks)
                                      : line * blocks + block];
      double scale = code == 0xFF ? NAN : std::ldexp(1, code - 127);
      for (int64_t i = 0; i < kScaleBlock; ++i)
        numbers[line * length + block * kScaleBlock + i] *= scale;
    }
  return numbers;
}

/// LocalMmadMx.cpp has one FP8 type for both factors, or FP4 for both. Then K
/// counts bytes, each with two neighbours along K. It always clears C.
static void mmadMx(Call &call) {
  constexpr int64_t kFP4 = 3;
  call.require(call.core.chip.isRegisterBased, "does not exist on {0}",
               call.core.chip.name);
  Product product(call);
  const Element &element = *product.a.view.element;
  bool isFP4 = element.name == "i8";
  call.require(isFP4 ? call.getInteger("lhsFormat", 0) == kFP4 &&
                           call.getInteger("rhsFormat", 0) == kFP4
                     : element.bits == 8 &&
                           call.getInteger("lhsFormat", 0) != kFP4,
               "needs FP8, or i8 with both formats set to 3");
  call.require(call.get("init_condition").lane,
               "cannot accumulate: the device library always clears C");
  if (!call.expect("dst", call.dst, call.dst.sizes, &Element::get("f32")))
    return;
  Numbers x =
      readScaled(call, product.a, "scaleA", isFP4, product.m, product.k);
  Numbers y =
      readScaled(call, product.b, "scaleB", isFP4, product.n, product.k);
  if (!call.failed())
    product.accumulate(x, y, product.k << isFP4);
}

/// Calls `move(place in plain, place in laidOut)` for each element of `plain`.
static void forEachElement(Call &call, const View &plain, const View &laidOut,
                           function_ref<void(int64_t, int64_t)> move) {
  Matrix matrix(call, "a layout", laidOut);
  if (!call.require(plain.sizes.size() == 2 && plain.sizes[0] <= matrix.rows &&
                        plain.sizes[1] <= matrix.columns,
                    "is out of bounds: {0} does not fit {1}",
                    toString(plain.sizes), toString(laidOut.sizes)))
    return;
  for (int64_t row = 0; row < plain.sizes[0]; ++row)
    for (int64_t column = 0; column < plain.sizes[1]; ++column)
      move(row * plain.sizes[1] + column, matrix.locate(row, column));
}

/// nd2nz.cpp.
static void nd2nz(Call &call) {
  const View &source = call.get("src");
  call.require(!call.getInteger("init_out_buffer", 0),
               "has no model for filling");
  call.expect("dst", call.dst, call.dst.sizes, source.element);
  Lanes from = source.read(), to = call.dst.read();
  forEachElement(call, source, call.dst,
                 [&](int64_t plain, int64_t laid) { to[laid] = from[plain]; });
  call.dst.write(to);
}

/// loadMXScale.cpp, which takes the layout from the source's shape. It never
/// sees `is_transposed`.
static void loadScale(Call &call) {
  const View &source = call.get("src");
  if (!call.require(source.sizes.size() == 2 && source.sizes[1] % 2 == 0 &&
                        int64_t(alignTo(source.sizes[0], kFractalRows)) *
                                source.sizes[1] <=
                            call.dst.getCount(),
                    "cannot lay out {0} in {1}", toString(source.sizes),
                    toString(call.dst.sizes)))
    return;
  int64_t columns = source.sizes[1];
  Lanes to = call.dst.read();
  for (auto [place, lane] : enumerate(source.read()))
    to[locateScale(place / columns, place % columns, columns)] = lane;
  call.dst.write(to);
}

/// Fixpipe.cpp, which takes the sizes from the destination.
static void fixpipe(Call &call) {
  const View &source = call.get("src");
  call.require(call.has("dma_mode"), "has a model only for nz2nd");
  call.getCase("dma_mode", {"nz2nd"});
  call.getCase("pre_relu", {"NO_RELU"});
  call.require(!call.getInteger("channel_split", 0),
               "has no model for splitting");
  unsigned mode =
      call.getCase("pre_quant", {"NO_QUANT", "F322F16", "F322BF16"});
  const Element &to =
      mode ? Element::get(mode == 1 ? "f16" : "bf16") : *source.element;
  call.expect("dst", call.dst, call.dst.sizes, &to);
  Lanes from = source.read(), lanes(call.dst.getCount());
  forEachElement(call, call.dst, source, [&](int64_t plain, int64_t laid) {
    lanes[plain] = from[laid];
  });
  call.dst.write(mode ? to.encode(source.element->decode(lanes)) : lanes);
}

ArrayRef<Model> ascend::getCubeModels() {
  static const Model models[] = {
      {"hivm.hir.mmadL1", mmad,
       "a:l1 b:l1 init_condition real_m real_k real_n dst:l0c events*",
       "a_transpose b_transpose already_set_real_mkn", Unit::Cube},
      {"hivm.hir.mmadmxL1", mmadMx,
       "a:l1 b:l1 scaleA:l1 scaleB:l1 init_condition real_m real_k real_n "
       "dst:l0c events*",
       "lhsFormat rhsFormat already_set_real_mkn", Unit::Cube},
      {"hivm.hir.nd2nz", nd2nz, "src:gm dst:l1",
       "dst_continuous init_out_buffer", Unit::Cube},
      {"hivm.hir.load_scale", loadScale, "src:gm dst:l1", "is_transposed",
       Unit::Cube},
      {"hivm.hir.fixpipe", fixpipe, "src:l0c dst:gm",
       "dma_mode pre_quant pre_relu channel_split", Unit::Cube},
  };
  return models;
}
