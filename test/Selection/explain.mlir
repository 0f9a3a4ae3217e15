// RUN: quant-opt %s --quant-select-kernels="target=avx2 explain" 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=WHY --input-file=%t
// RUN: quant-opt %s --quant-select-kernels=target=avx2 --remarks-filter=quantir 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REMARK
// RUN: quant-opt %s --quant-select-kernels="target=avx2 kernel=cpu.portable.f32 explain" 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FORCED

// A choice that the IR records is kept, but must still pass the filters.
// RUN: quant-opt %s --quant-select-kernels=target=avx2 \
// RUN:   | quant-opt --quant-select-kernels=target=avx512vnni | FileCheck %s
// RUN: quant-opt %s --quant-select-kernels=target=avx512vnni \
// RUN:   | not quant-opt --quant-generate-kernels=target=avx2 2>&1 | FileCheck %s --check-prefix=STALE

// RUN: not quant-opt %s --quant-select-kernels="target=avx2 kernel=cpu.avx2.int8" 2>&1 \
// RUN:   | FileCheck %s --check-prefix=UNFIT
// RUN: not quant-opt %s --quant-select-kernels=kernel=fast 2>&1 | FileCheck %s --check-prefix=KERNEL
// RUN: not quant-opt %s --quant-select-kernels=kernel=cpu.avx2.f32,cpu.portable.f32 2>&1 \
// RUN:   | FileCheck %s --check-prefix=TWO
// RUN: not quant-opt %s --quant-select-kernels=target=sm_70 2>&1 | FileCheck %s --check-prefix=TARGET
// RUN: not quant-opt %s --quant-select-kernels=objective=speed 2>&1 | FileCheck %s --check-prefix=TAG
// RUN: not quant-opt %s --quant-decompose --quant-generate-kernels 2>&1 | FileCheck %s --check-prefix=NONE

quant.recipe @r = "w8a8_dynamic"

func.func @f(%x: tensor<?x64xf32>, %w: tensor<8x64xi8>, %s: tensor<8x1xf32>) -> tensor<?x8xf32> {
  // CHECK: quant.quantize {{.*}}quantir.kernel = "cpu.quantize"
  // CHECK: quant.scaled_mm {{.*}}quantir.kernel = "cpu.avx2.int16"
  %y = quant.linear @r %x, %w weight_scale(%s : tensor<8x1xf32>)
      : tensor<?x64xf32>, tensor<8x64xi8> -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}

// WHY:      remark: quant.quantize of tensor<?x64xf32> to (int8, f32 scale per row) on avx2
// WHY-NEXT:   chose cpu.quantize: native, 256-bit vectors
// WHY:      remark: quant.scaled_mm of (int8, f32 scale per row) by (int8, f32 scale per row) on avx2
// WHY-NEXT:   chose cpu.avx2.int16: emulated, vpmaddwd, with int8 widened exactly to int16
// WHY-NEXT:   not cpu.avx2.f32: priority 8 is below 12
// WHY-NEXT:   not cpu.portable.int16: priority 5 is below 12
// WHY-NEXT:   not cpu.portable.f32: priority 4 is below 12
// WHY-NEXT:   not cpu.avx512.int8: needs avx512vnni, not avx2
// WHY-NEXT:   not cpu.avx2.int8: its 16-bit sums would saturate on int8 by int8
// WHY-NEXT:   not cpu.avx512.f32: needs avx512vnni, not avx2

// REMARK: KernelSelection
// REMARK: chose cpu.avx2.int16

// FORCED:      chose cpu.portable.f32: emulated
// FORCED-NEXT: not cpu.avx2.int16: could run it, but cpu.portable.f32 was asked for

// STALE:      names cpu.avx512.int8, which needs avx512vnni, not avx2
// UNFIT:      error: kernel cpu.avx2.int8 cannot run quant.scaled_mm
// UNFIT-NEXT: not cpu.avx2.int8: its 16-bit sums would saturate
// KERNEL:     error: unknown kernel 'fast'; {{.*}} has cpu.avx512.int8,
// TWO:        error: kernels cpu.avx2.f32 and cpu.portable.f32 both implement quant.scaled_mm; name one
// TARGET:     error: unknown target 'sm_70'; the targets are cpu, reference, linalg,
// TAG:        error: unknown objective 'speed'; the objectives are latency, throughput, determinism
// NONE:       names no known kernel; run --quant-select-kernels first
