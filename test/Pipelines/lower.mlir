// RUN: quant-opt %s --quant-lower=target=reference | FileCheck %s --check-prefixes=CHECK,REFERENCE
// RUN: quant-opt %s --quant-lower=target=linalg | FileCheck %s --check-prefixes=CHECK,LINALG --implicit-check-not=" quant." --implicit-check-not=memref
// RUN: quant-opt %s --quant-lower=target=avx2 | FileCheck %s --check-prefixes=CHECK,KERNELS --implicit-check-not=" quant."
// RUN: quant-opt %s --quant-lower=target=a100 | FileCheck %s --check-prefixes=CHECK,KERNELS --implicit-check-not=" quant."
// RUN: quant-opt %s --quant-lower=target=a100 | FileCheck %s --check-prefix=DEVICE
// RUN: quant-opt %s --quant-lower="target=avx2 explain kernel=cpu.portable.f32" -o /dev/null 2>&1 | FileCheck %s --check-prefix=EXPLAIN
// RUN: not quant-opt %s --quant-lower=target=z80 2>&1 | FileCheck %s --check-prefix=TARGET
// RUN: not quant-opt %s --quant-lower=objective=joy 2>&1 | FileCheck %s --check-prefix=OBJECTIVE

// DEVICE-DAG: gpu.module
// DEVICE-DAG: gpu.launch_func
// EXPLAIN: remark: quant.scaled_mm {{.*}} on avx2
// EXPLAIN-NEXT: chose cpu.portable.f32
// TARGET: unknown target 'z80'
// OBJECTIVE: unknown objective 'joy'

quant.recipe @recipe = "w8a8_dynamic"

// The two layers share one quantized input, and the foreign op stays.
// CHECK-LABEL: func.func @layers(
// CHECK-SAME: tensor<?x64xf32>, {{.*}}) -> tensor<?x32xf32>

// REFERENCE-COUNT-2: quant.quantize
// REFERENCE-NEXT: quant.scaled_mm
// REFERENCE-NEXT: quant.quantize %arg2
// REFERENCE-NEXT: quant.scaled_mm

// LINALG: linalg.contract

// KERNELS: call @layers_prepare_weights(%arg1, %arg2)
// KERNELS-NEXT: call @layers_run(%arg0,
// KERNELS: func.func private @layers_run(

// CHECK: tosa.add {{.*}} -> tensor<?x32xf32>
func.func @layers(%x: tensor<?x64xf32>, %u: tensor<32x64xf32> {quantir.weight},
                  %v: tensor<32x64xf32> {quantir.weight}) -> tensor<?x32xf32> {
  %a = quant.linear @recipe %x, %u
      : tensor<?x64xf32>, tensor<32x64xf32> -> tensor<?x32xf32>
  %b = quant.linear @recipe %x, %v
      : tensor<?x64xf32>, tensor<32x64xf32> -> tensor<?x32xf32>
  %sum = tosa.add %a, %b
      : (tensor<?x32xf32>, tensor<?x32xf32>) -> tensor<?x32xf32>
  return %sum : tensor<?x32xf32>
}
