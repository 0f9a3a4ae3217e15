// RUN: quant-opt %s --inline | FileCheck %s
// RUN: quant-opt %s --mlir-print-op-generic | quant-opt --inline | FileCheck %s
// RUN: quant-opt %s --emit-bytecode | quant-opt --inline | FileCheck %s

// Upstream's ops and types share the dialect with ours, and all of them inline.

!stored = tensor<4x!quant.uniform<i8:f32, 2.0>>

func.func private @step(memref<4xf32>, memref<4xf32>)

func.func private @callee(%x: tensor<4xf32>) -> !stored {
  %0 = quant.fake_quant %x through <e4m3, scale = f32> : tensor<4xf32>
  %1 = quantir.kernel @step ins(%0 : tensor<4xf32>) outs(%x : tensor<4xf32>)
  %2 = quant.qcast %1 : tensor<4xf32> to !stored
  return %2 : !stored
}

// CHECK-NOT: @callee
// CHECK: func.func @caller
// CHECK-NEXT: quant.fake_quant %arg0 through <e4m3, scale = f32>
// CHECK-NEXT: quantir.kernel @step
// CHECK-NEXT: quant.qcast %1 : tensor<4xf32> to tensor<4x!quant.uniform<i8:f32, 2.000000e+00>>
func.func @caller(%x: tensor<4xf32>) -> !stored {
  %0 = call @callee(%x) : (tensor<4xf32>) -> !stored
  return %0 : !stored
}
