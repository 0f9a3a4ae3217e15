// Generated kernels record their chip, and serve no other.

// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: quant-opt %s --quant-lower=target=avx512vnni | mlir-opt -o cpu.mlir
// RUN: quant-opt %s --quant-lower=target=a100 | mlir-opt -o gpu.mlir
// DEFINE: %{says} = 2>&1 | FileCheck %s --check-prefix

// RUN: quant-compile cpu.mlir --target=avx512vnni -o same.s
// RUN: quant-compile gpu.mlir --target=sm_80 -o same.ptx

// RUN: not quant-compile cpu.mlir --target=avx2 -o other.s %{says}=CPU -DTARGET=avx2
// RUN: not quant-run cpu.mlir --target=sm_80 --simulate %{says}=CPU -DTARGET=sm_80
// RUN: not quant-opt cpu.mlir --quant-lower=target=linalg %{says}=CPU -DTARGET=linalg
// CPU: cpu.mlir:{{.*}} error: @quantir_{{.*}} was generated for avx512vnni, but the target is [[TARGET]];

// RUN: not quant-compile gpu.mlir --target=gfx950 -o other.s %{says}=GPU
// GPU: error: @quantir_{{.*}} was generated for sm_80, but the target is gfx950;
// RUN: not ls other.s

// RUN: not quant-run gpu.mlir --target=sm_80 --simulate --check %{says}=CHECKED
// CHECKED: error: --check has no reference for kernels that are already generated

quant.recipe @recipe = "w8a8_dynamic"

func.func @f(%x: tensor<4x64xf32>, %w: tensor<16x64xf32> {quantir.weight})
    -> tensor<4x16xf32> {
  %y = quant.linear @recipe %x, %w
      : tensor<4x64xf32>, tensor<16x64xf32> -> tensor<4x16xf32>
  return %y : tensor<4x16xf32>
}
