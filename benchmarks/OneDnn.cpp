//===- OneDnn.cpp - The baseline, at its best -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Contender.h"
#include "Timing.h"
#include "llvm/Support/FormatVariadic.h"

#include <dnnl.hpp>

#include <algorithm>
#include <cmath>

using namespace quantir::benchmark;
using dnnl::memory;

static_assert(DNNL_VERSION_MAJOR == 3 && DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP,
              "the benchmark needs oneDNN 3.x, built for OpenMP");

/// One standard deviation in int8, which then spans four.
static constexpr float unit = 32;

static int8_t toInt8(float value) {
  return static_cast<int8_t>(
      std::clamp(std::rint(value * unit), -127.0F, 127.0F));
}

namespace {

class OneDnn : public Contender {
public:
  OneDnn(const Problem &problem, Baseline baseline, int64_t rows)
      : isInteger(baseline == Baseline::S8) {
    using Type = memory::data_type;
    using Order = memory::format_tag;
    Type type = isInteger ? Type::s8 : Type::f32;
    // Without VNNI, oneDNN gives up a bit of each weight and may saturate.
    tolerance = isInteger ? 0.04 : 1e-5;

    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    dnnl::matmul::primitive_desc plan(
        engine, {{rows, numInputs}, type, Order::ab},
        {{numInputs, numOutputs}, type, Order::any},
        {{rows, numOutputs}, isInteger ? Type::s32 : type, Order::ab},
        attributes);
    implementation = plan.impl_info_str();
    matmul = dnnl::matmul(plan);

    inputs =
        encode(llvm::ArrayRef(problem.inputs).take_front(rows * numInputs));
    prepared = Buffer(plan.weights_desc().get_size());
    outputs = Buffer(plan.dst_desc().get_size());
    scratch = Buffer(plan.scratchpad_desc().get_size());
    arguments = {{DNNL_ARG_SRC, wrap(plan.src_desc(), inputs)},
                 {DNNL_ARG_WEIGHTS, wrap(plan.weights_desc(), prepared)},
                 {DNNL_ARG_DST, wrap(plan.dst_desc(), outputs)},
                 {DNNL_ARG_SCRATCHPAD, wrap(plan.scratchpad_desc(), scratch)}};

    Buffer weight = encode(problem.weight);
    memory plain = wrap({{numInputs, numOutputs}, type, Order::ba}, weight);
    memory &packed = arguments[DNNL_ARG_WEIGHTS];
    prepareSeconds = measureSeconds([&] {
      dnnl::reorder(plain, packed).execute(stream, plain, packed);
      stream.wait();
    });
  }

  void run(const Buffer &weight) override {
    arguments[DNNL_ARG_WEIGHTS].set_data_handle(weight.data());
    matmul.execute(stream, arguments);
    stream.wait();
  }

  std::vector<float> getResult() const override {
    std::vector<float> result(outputs.size() / sizeof(float));
    for (size_t i = 0; i < result.size(); ++i)
      result[i] = isInteger ? outputs.data<int32_t>()[i] / (unit * unit)
                            : outputs.data<float>()[i];
    return result;
  }

private:
  Buffer encode(llvm::ArrayRef<float> values) const {
    return isInteger ? convert(values, toInt8)
                     : convert(values, [](float value) { return value; });
  }

  memory wrap(const memory::desc &layout, const Buffer &buffer) const {
    return {layout, engine, buffer.data()};
  }

  bool isInteger;
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  dnnl::matmul matmul;
  Buffer inputs, outputs, scratch;
  std::unordered_map<int, memory> arguments;
};

} // namespace

llvm::Error quantir::benchmark::limitOneDnn(Isa isa) {
  // The same limit as ONEDNN_MAX_CPU_ISA sets.
  dnnl::cpu_isa limit =
      isa == Isa::AVX2 ? dnnl::cpu_isa::avx2 : dnnl::cpu_isa::avx512_core_vnni;
  if (dnnl::set_max_cpu_isa(limit) != dnnl::status::success ||
      dnnl::get_effective_cpu_isa() != limit)
    return llvm::createStringError(
        "oneDNN cannot use that instruction set on this processor");
  return llvm::Error::success();
}

std::string quantir::benchmark::getOneDnnVersion() {
  const dnnl::version_t *version = dnnl::version();
  return llvm::formatv("{0}.{1}.{2}", version->major, version->minor,
                       version->patch);
}

std::unique_ptr<Contender>
quantir::benchmark::createOneDnn(const Problem &problem, Baseline baseline,
                                 int64_t rows) {
  return std::make_unique<OneDnn>(problem, baseline, rows);
}
