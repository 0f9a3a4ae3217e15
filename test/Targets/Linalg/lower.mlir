// Stock mlir-opt parses the result, so only upstream ops remain.
// RUN: quant-opt %s --convert-quant-to-linalg | mlir-opt | FileCheck %s

quant.recipe @int8 = "w8a8_dynamic"
quant.recipe @mxfp4 = "mxfp4"

// CHECK-LABEL: func @integers
// CHECK: linalg.contract {{.*}} : tensor<?x64xi8>, tensor<8x64xi8>) outs(%{{.*}} : tensor<?x8xi32>)
func.func @integers(%x: tensor<?x64xbf16>, %w: tensor<8x64xbf16>) -> tensor<?x8xbf16> {
  %y = quant.linear @int8 %x, %w : tensor<?x64xbf16>, tensor<8x64xbf16> -> tensor<?x8xbf16>
  return %y : tensor<?x8xbf16>
}

// 2^17 products of -128 and -128 pass the largest i32.
// CHECK-LABEL: func @too_long_for_i32
// CHECK: linalg.contract {{.*}} outs(%{{.*}} : tensor<1x8xf64>)
func.func @too_long_for_i32(%x: tensor<1x131072xf32>, %w: tensor<8x131072xf32>) -> tensor<1x8xf32> {
  %y = quant.linear @int8 %x, %w : tensor<1x131072xf32>, tensor<8x131072xf32> -> tensor<1x8xf32>
  return %y : tensor<1x8xf32>
}

// CHECK-LABEL: func @batched
// CHECK: linalg.contract {{.*}} : tensor<2x4x33xf64>, tensor<2x8x33xf64>) outs(%{{.*}} : tensor<2x4x8xf64>)
func.func @batched(%x: tensor<2x4x33xf16>, %w: tensor<2x8x33xf16>) -> tensor<2x4x8xf16> {
  %y = quant.linear @mxfp4 %x, %w : tensor<2x4x33xf16>, tensor<2x8x33xf16> -> tensor<2x4x8xf16>
  return %y : tensor<2x4x8xf16>
}

// CHECK-LABEL: func @dynamic_sizes_are_checked
// CHECK: cf.assert %{{.*}}, "quant.dequantize: scale must have
// CHECK: linalg.generic
func.func @dynamic_sizes_are_checked(%q: tensor<?x64xi8>, %s: tensor<?x1xf32>) -> tensor<?x64xf32> {
  %y = quant.dequantize %q from <int8, scale = f32, block = [1, all]> scale(%s : tensor<?x1xf32>)
      : tensor<?x64xi8> -> tensor<?x64xf32>
  return %y : tensor<?x64xf32>
}

// CHECK-LABEL: func @upstream_ops_stay
// CHECK-NEXT: quant.qcast
func.func @upstream_ops_stay(%x: tensor<4xf32>) -> tensor<4x!quant.uniform<i8:f32, 0.5>> {
  %q = quant.qcast %x : tensor<4xf32> to tensor<4x!quant.uniform<i8:f32, 0.5>>
  return %q : tensor<4x!quant.uniform<i8:f32, 0.5>>
}
