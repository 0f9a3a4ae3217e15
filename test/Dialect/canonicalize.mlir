// RUN: quant-opt %s --canonicalize | FileCheck %s

#mxfp4 = #quantir.format<e2m1, scale = e8m0, block = [1, 32]>
#int4 = #quantir.format<int4, scale = f32>
#fp8 = #quantir.format<e4m3, scale = f32>
#offset = #quantir.format<int8, scale = f32, zero_point>

quant.recipe @r = "mxfp4"

// CHECK-LABEL: @alpha(
// CHECK: quant.scaled_mm %arg0 as <bf16>, %arg0 as <bf16> :
// CHECK: quant.scaled_mm {{.*}} alpha(
func.func @alpha(%x: tensor<4x8xbf16>) -> (tensor<4x4xf32>, tensor<4x4xf32>) {
  %one = arith.constant dense<1.0> : tensor<1xf32>
  %two = arith.constant dense<2.0> : tensor<1xf32>
  %0 = quant.scaled_mm %x as <bf16>, %x as <bf16> alpha(%one : tensor<1xf32>)
      : tensor<4x8xbf16>, tensor<4x8xbf16> -> tensor<4x4xf32>
  %1 = quant.scaled_mm %x as <bf16>, %x as <bf16> alpha(%two : tensor<1xf32>)
      : tensor<4x8xbf16>, tensor<4x8xbf16> -> tensor<4x4xf32>
  return %0, %1 : tensor<4x4xf32>, tensor<4x4xf32>
}

// CHECK-LABEL: @unit_clip_ratio(
// CHECK-NEXT: quant.quantize %arg0 to <{{[^>]*}}> :
// CHECK-NEXT: quant.kronecker_quant %arg0, %arg1, %arg1 to <{{[^>]*}}> :
// CHECK-NEXT: quant.linear @r %arg0, %arg0 :
func.func @unit_clip_ratio(%x: tensor<4x4xf16>, %f: tensor<2x2xf16>)
    -> (tensor<4x2xi8>, tensor<4x2xi8>, tensor<4x4xf16>) {
  %one = arith.constant dense<1.0> : tensor<f32>
  %0:2 = quant.quantize %x to #mxfp4 clip_ratio(%one : tensor<f32>)
      : tensor<4x4xf16> -> tensor<4x2xi8>, tensor<4x1xi8>
  %1:2 = quant.kronecker_quant %x, %f, %f to #mxfp4
      clip_ratio(%one : tensor<f32>)
      : tensor<4x4xf16>, tensor<2x2xf16>, tensor<2x2xf16>
      -> tensor<4x2xi8>, tensor<4x1xi8>
  %2 = quant.linear @r %x, %x clip_ratio(%one : tensor<f32>)
      : tensor<4x4xf16>, tensor<4x4xf16> -> tensor<4x4xf16>
  return %0#0, %1#0, %2 : tensor<4x2xi8>, tensor<4x2xi8>, tensor<4x4xf16>
}

// CHECK-LABEL: @zero_points(
// CHECK: quant.quantize %arg0 to [[PLAIN:<int8, scale = f32>]] scale(%arg1 : tensor<f32>) :
// CHECK: quant.dequantize %values from [[PLAIN]] scale(%arg1 : tensor<f32>) :
// CHECK: quant.fake_quant %0 through [[PLAIN]] scale(%arg1 : tensor<f32>) :
// CHECK: quant.scaled_mm %values as <int8, scale = f32, zero_point>, %values as [[PLAIN]] lhs_scale(%arg1 : tensor<f32>) lhs_zero_point(%{{.*}} : tensor<i8>) rhs_scale(%arg1 : tensor<f32>) :
func.func @zero_points(%x: tensor<4x4xf32>, %s: tensor<f32>)
    -> (tensor<4x4xf32>, tensor<4x4xf32>) {
  %zero = arith.constant dense<0> : tensor<i8>
  %three = arith.constant dense<3> : tensor<i8>
  %q = quant.quantize %x to #offset scale(%s : tensor<f32>)
      zero_point(%zero : tensor<i8>) : tensor<4x4xf32> -> tensor<4x4xi8>
  %0 = quant.dequantize %q from #offset scale(%s : tensor<f32>)
      zero_point(%zero : tensor<i8>) : tensor<4x4xi8> -> tensor<4x4xf32>
  %1 = quant.fake_quant %0 through #offset scale(%s : tensor<f32>)
      zero_point(%zero : tensor<i8>) : tensor<4x4xf32>
  %2 = quant.scaled_mm %q as #offset, %q as #offset
      lhs_scale(%s : tensor<f32>) lhs_zero_point(%three : tensor<i8>)
      rhs_scale(%s : tensor<f32>) rhs_zero_point(%zero : tensor<i8>)
      : tensor<4x4xi8>, tensor<4x4xi8> -> tensor<4x4xf32>
  return %1, %2 : tensor<4x4xf32>, tensor<4x4xf32>
}

// Only `k` can say that K is odd.
// CHECK-LABEL: @product_k(
// CHECK: rhs_scale(%arg2 : tensor<f32>) :
// CHECK: rhs_scale(%arg2 : tensor<f32>) k(%c7) :
func.func @product_k(%a: tensor<2x?xi8>, %b: tensor<2x4xi8>, %s: tensor<f32>)
    -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %c7 = arith.constant 7 : index
  %c8 = arith.constant 8 : index
  %0 = quant.scaled_mm %a as #int4, %b as #int4
      lhs_scale(%s : tensor<f32>) rhs_scale(%s : tensor<f32>) k(%c8)
      : tensor<2x?xi8>, tensor<2x4xi8> -> tensor<2x2xf32>
  %1 = quant.scaled_mm %a as #int4, %b as #int4
      lhs_scale(%s : tensor<f32>) rhs_scale(%s : tensor<f32>) k(%c7)
      : tensor<2x?xi8>, tensor<2x4xi8> -> tensor<2x2xf32>
  return %0, %1 : tensor<2x2xf32>, tensor<2x2xf32>
}

// CHECK-LABEL: @dequantize_k(
// CHECK-NEXT: %0 = quant.dequantize {{.*}} scale(%arg1 : tensor<f32>) : tensor<2x?xi8> -> tensor<2x7xf32>
// CHECK-NEXT: tensor.cast %0 : tensor<2x7xf32> to tensor<?x?xf32>
func.func @dequantize_k(%q: tensor<2x?xi8>, %s: tensor<f32>) -> tensor<?x?xf32> {
  %k = arith.constant 7 : index
  %0 = quant.dequantize %q from #int4 scale(%s : tensor<f32>) k(%k)
      : tensor<2x?xi8> -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// CHECK-LABEL: @identities(
// CHECK-NEXT: return %arg0
func.func @identities(%x: tensor<?xbf16>) -> tensor<?xbf16> {
  %0 = quant.quantize %x to <bf16> : tensor<?xbf16> -> tensor<?xbf16>
  %1 = quant.dequantize %0 from <bf16> : tensor<?xbf16> -> tensor<?xbf16>
  %2 = quant.fake_quant %1 through <bf16> : tensor<?xbf16>
  return %2 : tensor<?xbf16>
}

// CHECK-LABEL: @roundings_stay(
// CHECK-NEXT: quant.fake_quant
// CHECK-NEXT: quant.quantize
// CHECK-NEXT: quant.dequantize
// CHECK-NEXT: quant.quantize
func.func @roundings_stay(%x: tensor<4xbf16>) -> tensor<4xi8> {
  %0 = quant.fake_quant %x through <fp16> : tensor<4xbf16>
  %1:2 = quant.quantize %0 to #fp8 : tensor<4xbf16> -> tensor<4xi8>, tensor<f32>
  %2 = quant.dequantize %1#0 from #fp8 scale(%1#1 : tensor<f32>)
      : tensor<4xi8> -> tensor<4xbf16>
  %3:2 = quant.quantize %2 to #fp8 : tensor<4xbf16> -> tensor<4xi8>, tensor<f32>
  return %3#0 : tensor<4xi8>
}

// CHECK-LABEL: @static_sizes_flow_down(
// CHECK-NEXT: quant.fake_quant %arg0 {{.*}} : tensor<3x70xf32>
// CHECK-NEXT: quant.linear {{.*}} : tensor<3x70xf32>, tensor<3x70xf32> -> tensor<3x3xf32>
// CHECK-NEXT: quant.quantize {{.*}} : tensor<3x3xf32> -> tensor<3x2xi8>, tensor<3x1xi8>
// CHECK-NEXT: quant.scaled_mm {{.*}} : tensor<3x2xi8>, tensor<3x2xi8> -> tensor<3x3xf32>
// CHECK-NEXT: tensor.cast %{{.*}} : tensor<3x3xf32> to tensor<?x?xf32>
func.func @static_sizes_flow_down(%x: tensor<3x70xf32>) -> tensor<?x?xf32> {
  %0 = tensor.cast %x : tensor<3x70xf32> to tensor<?x?xf32>
  %1 = quant.fake_quant %0 through #fp8 : tensor<?x?xf32>
  %2 = quant.linear @r %1, %0
      : tensor<?x?xf32>, tensor<?x?xf32> -> tensor<?x?xf32>
  %q, %s = quant.quantize %2 to #mxfp4
      : tensor<?x?xf32> -> tensor<?x?xi8>, tensor<?x?xi8>
  %3 = quant.scaled_mm %q as #mxfp4, %q as #mxfp4
      lhs_scale(%s : tensor<?x?xi8>) rhs_scale(%s : tensor<?x?xi8>)
      : tensor<?x?xi8>, tensor<?x?xi8> -> tensor<?x?xf32>
  return %3 : tensor<?x?xf32>
}

// CHECK-LABEL: @factors_give_k(
// CHECK-NEXT: quant.kronecker_quant {{.*}} -> tensor<?x32xi8>, tensor<?x2xi8>
func.func @factors_give_k(%x: tensor<?x?xf16>, %f: tensor<8x8xf16>)
    -> tensor<?x?xi8> {
  %0:2 = quant.kronecker_quant %x, %f, %f to #mxfp4
      : tensor<?x?xf16>, tensor<8x8xf16>, tensor<8x8xf16>
      -> tensor<?x?xi8>, tensor<?x?xi8>
  return %0#0 : tensor<?x?xi8>
}

// The op may never run, so a mismatch behind a cast must not make the IR invalid.
// CHECK-LABEL: @casts_that_hide_errors_stay(
// CHECK-NEXT: %[[W:.*]] = tensor.cast %arg1
// CHECK-NEXT: quant.linear @r %arg0, %[[W]] weight_scale
func.func @casts_that_hide_errors_stay(%x: tensor<4x32xf16>, %w: tensor<2x9xi8>,
                                       %s: tensor<2x1xi8>) -> tensor<4x2xf16> {
  %0 = tensor.cast %w : tensor<2x9xi8> to tensor<2x?xi8>
  %1 = quant.linear @r %x, %0 weight_scale(%s : tensor<2x1xi8>)
      : tensor<4x32xf16>, tensor<2x?xi8> -> tensor<4x2xf16>
  return %1 : tensor<4x2xf16>
}
