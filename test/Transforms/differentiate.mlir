// RUN: quant-opt %s --split-input-file --verify-diagnostics --quant-differentiate | FileCheck %s

quant.recipe @r = "fp8_block"

// The input is saved only as its columns, in blocks of 1x128 like the gradient's.
// CHECK-LABEL: func.func @layer_forward
// CHECK-COUNT-2: quant.quantize_both
// CHECK: quant.scaled_mm
// CHECK-LABEL: func.func @layer_backward
// CHECK-NOT: "arg
// CHECK-NOT: linalg.transpose
// CHECK: %[[DY:.*]]:4 = quant.quantize_both
// CHECK: quant.scaled_mm %[[DY]]#0 as <e4m3, scale = f32, block = [1, 128]>, %{{.*}} as <e4m3, scale = f32, block = [128, 128]>
// CHECK: quant.scaled_mm %[[DY]]#2 as <e4m3, scale = f32, block = [1, 128]>, %{{.*}} as <e4m3, scale = f32, block = [1, 128]>
// CHECK-LABEL: func.func @layer_export
// CHECK-SAME: "layer0.weight_scale"
func.func @layer(%x: tensor<?x256xbf16>, %w: tensor<128x256xbf16>) -> tensor<?x128xbf16> {
  %y = quant.linear @r %x, %w : tensor<?x256xbf16>, tensor<128x256xbf16> -> tensor<?x128xbf16>
  return %y : tensor<?x128xbf16>
}

// -----

quant.recipe @r = "delayed_mx_E4M3_E4M3_E4M3"

func.func @delayed_blocks(%x: tensor<4x32xf32>) -> tensor<4x4xf32> {
  // expected-error @below {{has no gradient: delayed scaling needs one f32 scale for a tensor}}
  %y = quant.linear @r %x, %x : tensor<4x32xf32>, tensor<4x32xf32> -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}

// -----

func.func @unknown_op(%x: tensor<4x32xf32>) -> tensor<4x16xf32> {
  // expected-error @below {{has no gradient; those that have one are quant.linear}}
  %y = quant.swiglu %x : tensor<4x32xf32> -> tensor<4x16xf32>
  return %y : tensor<4x16xf32>
}

// -----

func.func @unknown_function(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{'math.sin' op has no gradient; those that have one are arith.addf}}
  %y = math.sin %x : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// expected-error @below {{no result of @integers depends on an argument that can have a gradient}}
func.func @integers(%x: tensor<4xi32>) -> tensor<4xi32> {
  return %x : tensor<4xi32>
}
