// The host code of a GPU target, run against the simulator.

// Constants are uploaded, and the ops around them become kernels.
// RUN: quant-run %s --entry=constants --target=gfx950 --simulate | FileCheck %s
// RUN: quant-run %s --entry=constants --target=sm_80 --simulate | FileCheck %s
// CHECK: result 0: tensor<4xf32> [0, 0, 0, 0]
// CHECK: result 1: tensor<2xf32> [1, 3]
func.func @constants(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<2xf32>) {
  %table = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %a = arith.mulf %x, %table : tensor<4xf32>
  %b = arith.subf %a, %a : tensor<4xf32>
  %c = arith.addf %b, %table : tensor<4xf32>
  %odd = tensor.extract_slice %c[0] [2] [2] : tensor<4xf32> to tensor<2xf32>
  return %b, %odd : tensor<4xf32>, tensor<2xf32>
}

// RUN: not quant-run %s --entry=fault --dims=2 --target=sm_80 --simulate 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FAULT
// FAULT: error: @fault faulted on the simulator: {{.*}}
func.func @fault(%table: tensor<?xf32>) -> tensor<3xf32> {
  %y = tensor.generate {
  ^bb0(%i: index):
    %value = tensor.extract %table[%i] : tensor<?xf32>
    tensor.yield %value : f32
  } : tensor<3xf32>
  return %y : tensor<3xf32>
}

// RUN: not quant-run %s --entry=bound --target=sm_80 --simulate 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BOUND
// BOUND: error: 'memref.load' op would touch the memory of sm_80 from the host
func.func @bound(%x: tensor<4xf32>, %n: index) -> tensor<4xf32> {
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c1 to %n step %c1 iter_args(%in = %x) -> tensor<4xf32> {
    %twice = arith.addf %in, %in : tensor<4xf32>
    scf.yield %twice : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}
