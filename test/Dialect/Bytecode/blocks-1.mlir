// Inputs/blocks-1.mlirbc is this file as version 1 wrote it. Never write it again.

// RUN: quant-opt %s -o %t
// RUN: quant-opt %S/Inputs/blocks-1.mlirbc | diff %t -
// RUN: FileCheck %s < %t

quant.recipe @w8a8 = "w8a8"

// CHECK-LABEL: @rows
// CHECK-SAME: quantir.slice = [{dim = 0 : i64, of = 64 : i64, ranges = array<i64: 8, 24>}]
// CHECK: quant.rms_norm %{{.*}} epsilon 2.500000e-01 bias({{.*}}) residual(
// CHECK: quant.swiglu %{{.*}} interleaved limit 7.000000e+00 alpha 1.500000e+00 shift 1.000000e+00
// CHECK: quant.swiglu %{{.*}}, %{{.*}} : tensor<?x16xf16>, tensor<?x16xf16>
func.func @rows(%x: tensor<?x16xf16>,
                %w: tensor<16xf32> {quantir.slice = [{dim = 0, of = 64, ranges = array<i64: 8, 24>}]})
    -> (tensor<?x16xf16> {quantir.partial}) {
  %y, %sum = quant.rms_norm %x, %w epsilon 0.25 bias(%w : tensor<16xf32>)
      residual(%x : tensor<?x16xf16>)
      : tensor<?x16xf16>, tensor<16xf32> -> tensor<?x16xf16>, tensor<?x16xf16>
  %0 = quant.swiglu %y interleaved limit 7.0 alpha 1.5 shift 1.0
      : tensor<?x16xf16> -> tensor<?x8xf16>
  %1 = quant.swiglu %y, %sum : tensor<?x16xf16>, tensor<?x16xf16> -> tensor<?x16xf16>
  return %1 : tensor<?x16xf16>
}

// CHECK-LABEL: @experts
// CHECK: quant.route %{{.*}} renormalize
// CHECK: quant.moe @w8a8 {{.*}} down_input_zero_point({{.*}}) limit 3.000000e+00 {quantir.split = "expert"}
// CHECK: quant.sort_by_expert
// CHECK: quant.grouped_scaled_mm %{{.*}} as <fp16>, %{{.*}} as <fp16>, %{{.*}} bias(
func.func @experts(%x: tensor<?x8xf16>, %logits: tensor<?x3xf32>,
                   %gate_up: tensor<3x12x8xf16>, %down: tensor<3x8x6xf16>,
                   %s: tensor<3xf32>, %z: tensor<3xi8>, %bias: tensor<3x12xf32>) {
  %ids, %weights = quant.route %logits renormalize
      : tensor<?x3xf32> -> tensor<?x2xi32>, tensor<?x2xf32>
  %y = quant.moe @w8a8 %x, %ids, %weights, %gate_up, %down
      gate_up_input_scale(%s : tensor<3xf32>) gate_up_input_zero_point(%z : tensor<3xi8>)
      down_input_scale(%s : tensor<3xf32>) down_input_zero_point(%z : tensor<3xi8>)
      limit 3.0 {quantir.split = "expert"}
      : tensor<?x8xf16>, tensor<?x2xi32>, tensor<?x2xf32>, tensor<3x12x8xf16>,
        tensor<3x8x6xf16> -> tensor<?x8xf16>
  %order:4 = quant.sort_by_expert %ids
      : tensor<?x2xi32> -> tensor<3xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?x2xi32>
  %0 = quant.grouped_scaled_mm %x as <fp16>, %gate_up as <fp16>, %order#0
      bias(%bias : tensor<3x12xf32>)
      : tensor<?x8xf16>, tensor<3x12x8xf16>, tensor<3xi32> -> tensor<?x12xf32>
  return
}

// CHECK-LABEL: @cache
// CHECK: quant.cache_write {{.*}} offset(
// CHECK: quant.attention {{.*}} value_offset({{.*}}) factor 5.000000e-01
func.func @cache(%c: tensor<?x4x2x8xi8>, %q: tensor<3x2x8xf16>, %i: tensor<3xi32>,
                 %pages: tensor<3x?xi32>, %s: tensor<2x8xf32>) {
  %new = quant.cache_write %c, %q, %i, %s offset(%s : tensor<2x8xf32>)
      : tensor<?x4x2x8xi8>, tensor<3x2x8xf16>, tensor<3xi32>, tensor<2x8xf32>
      -> tensor<?x4x2x8xi8>
  %y = quant.attention %q, %new, %c, %pages, %i, %s, %s
      value_offset(%s : tensor<2x8xf32>) factor 0.5
      : tensor<3x2x8xf16>, tensor<?x4x2x8xi8>, tensor<?x4x2x8xi8>, tensor<3x?xi32>,
        tensor<3xi32>, tensor<2x8xf32>, tensor<2x8xf32> -> tensor<3x2x8xf16>
  return
}
