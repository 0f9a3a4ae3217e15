//===- Movement.cpp - Models of views, loads and stores -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Core.h"
#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"
#include "mlir/IR/BuiltinTypes.h"

using namespace llvm;
using namespace quantir::sim;
using namespace quantir::sim::ascend;

//===----------------------------------------------------------------------===//
// Buffers and views
//===----------------------------------------------------------------------===//

/// `given`, with the operands of `group` for its dynamic entries.
static Shape resolve(Call &call, ArrayRef<int64_t> given, StringRef group) {
  Shape all(given);
  size_t next = 0;
  for (int64_t &entry : all)
    if (mlir::ShapedType::isDynamic(entry))
      entry = next < call.count(group) ? call.get(group, next++).lane : -1;
  return all;
}

static Shape getMixed(Call &call, StringRef group) {
  return resolve(call, call.getIntegers(("static_" + group).str()), group);
}

static mlir::ShapedType getResultType(Call &call) {
  auto type =
      call.step.results.size() == 1
          ? dyn_cast<mlir::ShapedType>(call.step.op->getResultTypes()[0])
          : nullptr;
  call.require(bool(type), "must return a memref or a tensor");
  return type;
}

static void allocate(Call &call) {
  mlir::ShapedType type = getResultType(call);
  auto memref = dyn_cast<mlir::MemRefType>(type);
  View view = call.allocate(*call.step.element,
                            resolve(call, type.getShape(), "sizes"));
  view.buffer->home = getMemoryOf(type);
  call.require(!view.buffer->isGlobal(), "cannot allocate global memory");
  call.require(!memref || memref.getLayout().isIdentity(),
               "has no model for a layout");
  call.setResult(view);
}

/// HIVMOps.td: a buffer at the address that the vendor's planner chose.
static void pointerCast(Call &call) {
  mlir::ShapedType type = getResultType(call);
  std::optional<Memory> memory = type ? getMemoryOf(type) : std::nullopt;
  if (!call.require(memory && memory != Memory::GM, "needs a local memory"))
    return;
  std::shared_ptr<Buffer> &whole = call.core.memories[size_t(*memory)];
  if (!whole) {
    whole =
        std::make_shared<Buffer>(call.core.chip.capacities[size_t(*memory)]);
    whole->home = memory;
  }
  View view =
      View::dense(std::make_shared<Buffer>(whole->data, whole->size, *memory),
                  *call.step.element, resolve(call, type.getShape(), "sizes"));
  view.base = call.get("address").lane;
  call.setResult(view);
}

static void mark(Call &call) {
  int64_t copies = call.getInteger("hivm.multi_buffer", 0);
  const std::shared_ptr<Buffer> &buffer = call.get("src").buffer;
  if (copies != 0 && call.require(buffer && copies > 0 && copies <= 16,
                                  "cannot make {0} buffers of this", copies))
    buffer->copies = copies;
}

static void alias(Call &call) { call.setResult(call.get("src")); }

static void bitcast(Call &call) {
  View view = call.get("src");
  if (!getResultType(call) ||
      !call.require(view.element->bits == call.step.element->bits,
                    "changes the width of its elements"))
    return;
  view.element = call.step.element;
  call.setResult(view);
}

static void reinterpret(Call &call) {
  View view = call.get("src");
  view.offset = getMixed(call, "offsets").front();
  view.sizes = getMixed(call, "sizes");
  view.strides = getMixed(call, "strides");
  if (call.require(all_of(view.sizes, [](int64_t size) { return size >= 0; }),
                   "has the sizes {0}", toString(view.sizes)))
    call.setResult(view);
}

static void extractMetadata(Call &call) {
  const View &view = call.get("src");
  Shape numbers = {view.offset};
  append_range(numbers, concat<const int64_t>(view.sizes, view.strides));
  for (auto [slot, number] :
       zip_equal(drop_begin(call.step.results), numbers)) {
    call.core.values[slot].element = &Element::get("index");
    call.core.values[slot].lane = number;
  }
  View base = view;
  base.offset = 0;
  base.sizes = base.strides = {};
  call.core.values[call.step.results[0]] = {base};
}

static void viewBytes(Call &call) {
  const View &source = call.get("src");
  View view =
      View::dense(source.buffer, *call.step.element,
                  resolve(call, getResultType(call).getShape(), "sizes"));
  view.base = source.base + source.offset + call.get("shift").lane;
  call.setResult(view);
}

/// Narrows `view`. Fails unless that lies within it, or is empty.
static bool narrow(Call &call, View &view, const Shape &offsets,
                   const Shape &sizes, const Shape &steps) {
  Shape whole = std::exchange(view.sizes, sizes);
  for (auto [offset, size, step, limit, stride] :
       zip_equal(offsets, sizes, steps, whole, view.strides)) {
    if (size < 0 || (!is_contained(sizes, 0) &&
                     (offset < 0 || step < 0 ||
                      offset + __int128(size - 1) * step >= limit)))
      call.fail(formatv("is out of bounds: it takes {0} at [{1}] from {2}",
                        toString(sizes), iterator_range(offsets),
                        toString(whole)));
    view.offset += uint64_t(offset) * stride;
    stride *= uint64_t(step);
  }
  return !call.failed();
}

static void slice(Call &call) {
  View view = call.get("src");
  if (!narrow(call, view, getMixed(call, "offsets"), getMixed(call, "sizes"),
              getMixed(call, "strides")))
    return;
  if (auto dropped = mlir::computeRankReductionMask(
          call.getIntegers("static_sizes"), getResultType(call).getShape()))
    for (size_t axis : reverse(seq(view.sizes.size())))
      if (dropped->contains(axis)) {
        view.sizes.erase(view.sizes.begin() + axis);
        view.strides.erase(view.strides.begin() + axis);
      }
  call.setResult(view);
}

static SmallVector<mlir::ReassociationIndices> getReassociation(Call &call) {
  SmallVector<mlir::ReassociationIndices> groups;
  for (auto axes :
       cast<mlir::ArrayAttr>(call.step.attributes.get("reassociation"))
           .getAsRange<mlir::ArrayAttr>())
    groups.push_back(
        map_to_vector<2>(axes.getAsRange<mlir::IntegerAttr>(),
                         [](mlir::IntegerAttr axis) { return axis.getInt(); }));
  return groups;
}

static void expandShape(Call &call) {
  const View &source = call.get("src");
  View view = source;
  view.sizes = getMixed(call, "output_shape");
  view.strides.assign(view.sizes.size(), 1);
  for (auto [axes, size, stride] :
       zip(getReassociation(call), source.sizes, source.strides)) {
    uint64_t count = 1;
    for (int64_t axis : reverse(axes)) {
      view.strides[axis] = count * stride;
      count *= view.sizes[axis];
    }
    call.require(int64_t(count) == size, "changes the number of elements");
  }
  call.setResult(view);
}

static void collapseShape(Call &call) {
  View source = call.get("src");
  // A slice of a tensor has no layout to keep.
  if (isa<mlir::TensorType>(getResultType(call)) &&
      View::dense(nullptr, *source.element, source.sizes).strides !=
          source.strides) {
    View copy = call.allocate(*source.element, source.sizes);
    if (call.failed())
      return;
    copy.write(source.read());
    source = copy;
  }
  View view = source;
  view.sizes = view.strides = {};
  for (ArrayRef<int64_t> axes : getReassociation(call)) {
    uint64_t count = 1, stride = 1;
    for (int64_t axis : reverse(axes)) {
      if (count == 1)
        stride = source.strides[axis];
      call.require(source.sizes[axis] <= 1 || source.getCount() == 0 ||
                       source.strides[axis] == int64_t(count * stride),
                   "joins dimensions that are not contiguous");
      count *= source.sizes[axis];
    }
    view.sizes.push_back(count);
    view.strides.push_back(stride);
  }
  call.setResult(view);
}

/// The one element that the scalar unit reads or writes.
static std::optional<View> getElement(Call &call, bool isWrite) {
  View view = call.get("src");
  Shape indices, ones(view.sizes.size(), 1);
  for (const ascend::Value &index : call.getAll("indices"))
    indices.push_back(index.lane);
  if (!narrow(call, view, indices, ones, ones))
    return std::nullopt;
  std::string flaw = view.findFlaw();
  if (flaw.empty() && view.buffer->isGlobal())
    flaw = view.record(call.core.block, isWrite);
  if (!call.require(flaw.empty(), "{0}", flaw))
    return std::nullopt;
  return view;
}

static void loadScalar(Call &call) {
  if (std::optional<View> view = getElement(call, /*isWrite=*/false))
    call.setResult(view->read().front());
}

static void storeScalar(Call &call) {
  if (std::optional<View> view = getElement(call, /*isWrite=*/true))
    view->fill(call.get("value").lane);
}

//===----------------------------------------------------------------------===//
// Transfers
//===----------------------------------------------------------------------===//

/// HIVMDMAOps.td: `src` and `dst` have one shape and one element type.
static void transfer(Call &call) {
  const View &source = call.get("src");
  if (call.expect("src", source, call.dst.sizes, call.dst.element))
    call.dst.write(source.read());
}

/// A load may round each row up to 32 bytes with the padding, or zero; whether
/// it does depends on the path through DMA/Ubuf/Copy2D.cpp. So what was there
/// is lost, unless it is the same.
static void spoilRowEnds(const View &loaded, int64_t padding) {
  if (loaded.sizes.empty() || loaded.strides.back() != 1)
    return;
  int64_t columns = loaded.sizes.back();
  int64_t end = alignTo(columns, 256 / loaded.element->bits);
  if (loaded.sizes.size() > 1)
    end = std::min(end, loaded.strides.end()[-2]);
  View ends = loaded;
  ends.offset += columns;
  ends.sizes.back() = end - columns;
  if (end <= columns || !ends.findFlaw().empty())
    return;
  Lanes lanes = ends.read();
  for (int64_t &lane : lanes)
    lane = lane == padding ? lane : kPoisonLane;
  ends.write(lanes);
}

static void load(Call &call) {
  const View &dst = call.dst;
  int64_t padding = call.getOr("pad_value", 0);
  bool hasValue = call.getCase("pad_mode", {"PadNull", "PadValue"});
  call.require(!call.getOr("left_padding_num", 0) &&
                   !call.getOr("right_padding_num", 0),
               "has no model for a number of padding elements");
  call.require(!call.getInteger("may_implicit_transpose_with_last_axis", 0),
               "has no model for transposing");
  if (call.count("pad_value"))
    call.expect("pad_value", call.get("pad_value"), {}, dst.element);

  // LoadOp::decomposeOperation fills the whole allocation.
  if (call.getInteger("init_out_buffer", 0) &&
      call.require(call.count("pad_value") && !dst.buffer->storage.empty(),
                   "needs 'pad_value' and an allocation to fill") &&
      call.getOr("init_condition", true))
    View::dense(dst.buffer, *dst.element,
                dst.buffer->size * 8 / dst.element->bits)
        .fill(padding);
  transfer(call);
  spoilRowEnds(dst, hasValue ? padding : 0);
  dst.buffer->loaded = dst.sizes;
}

static void store(Call &call) {
  // The vendor's passes turn a store of a cube result into a fixpipe.
  Buffer &source = *call.get("src").buffer;
  call.require(source.home.value_or(Memory::UB) == Memory::UB,
               "needs 'src' in UB");
  if (!source.held[size_t(Memory::L0C)])
    call.place(source, Memory::UB);
  transfer(call);
}

ArrayRef<Model> ascend::getMemoryModels() {
  constexpr StringRef kSlice = "src:view offsets* sizes* strides*";
  constexpr StringRef kStatic = "static_offsets static_sizes static_strides";
  static const Model models[] = {
      {"memref.alloc memref.alloca tensor.empty", allocate, "sizes*",
       "alignment"},
      {"hivm.hir.pointer_cast", pointerCast, "address sizes*"},
      {"annotation.mark", mark, "src:any",
       "hivm.multi_buffer effects logical_block_num"},
      {"memref.cast tensor.cast bufferization.to_tensor", alias, "src:view",
       "restrict writable"},
      {"hivm.hir.bitcast", bitcast, "src:view"},
      {"memref.reinterpret_cast", reinterpret, kSlice, kStatic},
      {"memref.extract_strided_metadata", extractMetadata, "src:view"},
      {"memref.view", viewBytes, "src:view shift sizes*"},
      {"memref.subview tensor.extract_slice", slice, kSlice, kStatic},
      {"memref.expand_shape tensor.expand_shape", expandShape,
       "src:view output_shape*", "reassociation static_output_shape"},
      {"memref.collapse_shape tensor.collapse_shape", collapseShape, "src:view",
       "reassociation"},
      {"memref.load tensor.extract", loadScalar, "src:view indices*",
       "nontemporal markDCacheInvalidatePatternVisited"},
      {"memref.store", storeScalar, "value src:view indices*", "nontemporal"},

      {"hivm.hir.load", load,
       "src:gm dst:local pad_value? left_padding_num? right_padding_num? "
       "init_condition?",
       "pad_mode init_out_buffer may_implicit_transpose_with_last_axis "
       "eviction_policy tcoretype"},
      {"hivm.hir.store", store, "src:local dst:gm"},
      {"hivm.hir.copy", transfer, "src:ub dst:ub", "", Unit::Vector},
  };
  return models;
}
