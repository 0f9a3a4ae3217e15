// RUN: quant-opt %s --split-input-file --verify-diagnostics

func.func @T1_encoding(%x: tensor<4x8xf32, "sparse">) {
  // expected-error @below {{operand #0 has encoding "sparse", but must have none (rule T1)}}
  %0 = quant.quantize %x to <bf16> : tensor<4x8xf32, "sparse">
      -> tensor<4x8xbf16>
  return
}

// -----

func.func @T1_result_encoding(%x: tensor<4x8xf32>) {
  // expected-error @below {{result #0 has encoding "sparse", but must have none (rule T1)}}
  %0 = quant.quantize %x to <bf16> : tensor<4x8xf32>
      -> tensor<4x8xbf16, "sparse">
  return
}

// -----

func.func @T1_huge_size(%a: tensor<1x9223372036854775807xi8>,
    %s: tensor<1x1xf32>) {
  // expected-error @below {{operand #0 has type tensor<1x9223372036854775807xi8>, but must have at most 2^56 elements (rule T1)}}
  %0 = quant.scaled_mm %a as <int4, scale = f32, block = [1, all]>, %a as
      <int4, scale = f32, block = [1, all]> lhs_scale(%s : tensor<1x1xf32>)
      rhs_scale(%s : tensor<1x1xf32>)
      : tensor<1x9223372036854775807xi8>, tensor<1x9223372036854775807xi8>
      -> tensor<1x1xf32>
  return
}

// -----

func.func @T1_count_overflows(%x: tensor<4294967296x?x4294967296xf32>) {
  // expected-error @below {{but must have at most 2^56 elements (rule T1)}}
  %0 = quant.fake_quant %x through <e4m3, scale = f32>
      : tensor<4294967296x?x4294967296xf32>
  return
}

// -----

func.func @T2_scale_missing(%q: tensor<4x8xi8>) {
  // expected-error @below {{scale is missing, but format <e4m3, scale = f32> has one (rule T2)}}
  %0 = quant.dequantize %q from <e4m3, scale = f32> : tensor<4x8xi8>
      -> tensor<4x8xf32>
  return
}

// -----

func.func @T2_zero_point_missing(%q: tensor<4x8xi8>, %s: tensor<f32>) {
  // expected-error @below {{zero_point is missing, but format <int8, scale = f32, zero_point> has one (rule T2)}}
  %0 = quant.dequantize %q from <int8, scale = f32, zero_point>
      scale(%s : tensor<f32>) : tensor<4x8xi8> -> tensor<4x8xf32>
  return
}

// -----

func.func @T2_outer_scale_missing(%q: tensor<4x8xi8>, %s: tensor<4x1xi8>) {
  // expected-error @below {{outer_scale is missing, but format <e2m1, scale = e4m3, block = [1, 16], outer = tensor> has one (rule T2)}}
  %0 = quant.dequantize %q from
      <e2m1, scale = e4m3, block = [1, 16], outer = tensor>
      scale(%s : tensor<4x1xi8>) : tensor<4x8xi8> -> tensor<4x16xf32>
  return
}

// -----

func.func @T2_scale_given(%q: tensor<4x8xbf16>, %s: tensor<f32>) {
  // expected-error @below {{scale is given, but format <bf16> has none (rule T2)}}
  %0 = quant.dequantize %q from <bf16> scale(%s : tensor<f32>)
      : tensor<4x8xbf16> -> tensor<4x8xf32>
  return
}

// -----

func.func @T2_zero_point_given(%x: tensor<4x8xf32>, %s: tensor<f32>,
    %z: tensor<i8>) {
  // expected-error @below {{zero_point is given, but format <e4m3, scale = f32> has none (rule T2)}}
  %0 = quant.quantize %x to <e4m3, scale = f32> scale(%s : tensor<f32>)
      zero_point(%z : tensor<i8>) : tensor<4x8xf32> -> tensor<4x8xi8>
  return
}

// -----

func.func @T2_outer_scale_given(%x: tensor<4x8xf32>, %g: tensor<f32>) {
  // expected-error @below {{outer_scale is given, but format <e4m3, scale = f32> has none (rule T2)}}
  %0 = quant.fake_quant %x through <e4m3, scale = f32>
      outer_scale(%g : tensor<f32>) : tensor<4x8xf32>
  return
}

// -----

func.func @T3_values(%q: tensor<4x8xf8E5M2>, %s: tensor<f32>) {
  // expected-error @below {{values has element type f8E5M2, but must have i8 or ui8 or f8E4M3FN for format <e4m3, scale = f32> (rule T3)}}
  %0 = quant.dequantize %q from <e4m3, scale = f32> scale(%s : tensor<f32>)
      : tensor<4x8xf8E5M2> -> tensor<4x8xf32>
  return
}

// -----

func.func @T3_16_bit_values(%q: tensor<4x8xf16>) {
  // expected-error @below {{values has element type f16, but must have bf16 for format <bf16> (rule T3)}}
  %0 = quant.dequantize %q from <bf16> : tensor<4x8xf16> -> tensor<4x8xf32>
  return
}

// -----

func.func @T3_scale(%q: tensor<4x16xi8>, %s: tensor<4x1xf32>) {
  // expected-error @below {{scale has element type f32, but must have i8 or ui8 or f8E8M0FNU}}
  %0 = quant.dequantize %q from <e2m1, scale = e8m0, block = [1, 32]>
      scale(%s : tensor<4x1xf32>) : tensor<4x16xi8> -> tensor<4x32xf32>
  return
}

// -----

func.func @T3_zero_point(%q: tensor<4x8xi8>, %s: tensor<f32>, %z: tensor<i32>) {
  // expected-error @below {{zero_point has element type i32, but must have i8}}
  %0 = quant.dequantize %q from <int8, scale = f32, zero_point>
      scale(%s : tensor<f32>) zero_point(%z : tensor<i32>) : tensor<4x8xi8>
      -> tensor<4x8xf32>
  return
}

// -----

func.func @T3_result(%x: tensor<4x8xf32>) {
  // expected-error @below {{result values has element type f8E4M3FN, but must have i8 for}}
  %0:2 = quant.quantize %x to <e4m3, scale = f32> : tensor<4x8xf32>
      -> tensor<4x8xf8E4M3FN>, tensor<f32>
  return
}

// -----

func.func @T4_unpacked_values(%q: tensor<4x32xi8>, %s: tensor<4x1xi8>) {
  // expected-error @below {{values has size 32 in dimension 1, but must have 16 for shape 4x32 in format <e2m1, scale = e8m0, block = [1, 32]> (rule T4)}}
  %0 = quant.dequantize %q from <e2m1, scale = e8m0, block = [1, 32]>
      scale(%s : tensor<4x1xi8>) : tensor<4x32xi8> -> tensor<4x32xf32>
  return
}

// -----

func.func @T4_partial_block(%q: tensor<?x33xi8>, %s: tensor<?x1xi8>) {
  // expected-error @below {{scale has size 1 in dimension 1, but must have 2 for shape ?x33 in format <e4m3, scale = e8m0, block = [1, 32]> (rule T4)}}
  %0 = quant.dequantize %q from <e4m3, scale = e8m0, block = [1, 32]>
      scale(%s : tensor<?x1xi8>) : tensor<?x33xi8> -> tensor<?x33xf32>
  return
}

// -----

func.func @T4_block_rows(%q: tensor<2x129x128xi8>, %s: tensor<2x1x1xf32>) {
  // expected-error @below {{scale has size 1 in dimension 1, but must have 2 for shape 2x129x128}}
  %0 = quant.dequantize %q from <e4m3, scale = f32, block = [128, 128]>
      scale(%s : tensor<2x1x1xf32>) : tensor<2x129x128xi8>
      -> tensor<2x129x128xf32>
  return
}

// -----

func.func @T4_scale_rank(%q: tensor<4x8xi8>, %s: tensor<4xf32>) {
  // expected-error @below {{scale has rank 1, but must have rank 2 for shape 4x8}}
  %0 = quant.dequantize %q from <int8, scale = f32, block = [1, all]>
      scale(%s : tensor<4xf32>) : tensor<4x8xi8> -> tensor<4x8xf32>
  return
}

// -----

func.func @T4_per_tensor_scale(%q: tensor<4x8xi8>, %s: tensor<2xf32>) {
  // expected-error @below {{scale has size 2 in dimension 0, but must have 1}}
  %0 = quant.dequantize %q from <e4m3, scale = f32> scale(%s : tensor<2xf32>)
      : tensor<4x8xi8> -> tensor<4x8xf32>
  return
}

// -----

func.func @T4_outer_scale(%q: tensor<4x64xi8>, %s: tensor<4x1xf32>,
    %g: tensor<f32>) {
  // expected-error @below {{outer_scale has rank 0, but must have rank 2 for shape 4x128}}
  %0 = quant.dequantize %q from
      <int4, scale = f32, block = [1, 128], outer = row>
      scale(%s : tensor<4x1xf32>) outer_scale(%g : tensor<f32>)
      : tensor<4x64xi8> -> tensor<4x128xf32>
  return
}

// -----

func.func @T4_result(%x: tensor<4x64xf32>) {
  // expected-error @below {{result scale has size 1 in dimension 1, but must have 2 for shape 4x64}}
  %0:2 = quant.quantize %x to <e2m1, scale = e8m0, block = [1, 32]>
      : tensor<4x64xf32> -> tensor<4x32xi8>, tensor<4x1xi8>
  return
}

// -----

func.func @T4_result_rank(%x: tensor<4x8xf32>) {
  // expected-error @below {{result scale has rank 1, but must have rank 0}}
  %0:2 = quant.quantize %x to <e4m3, scale = f32> : tensor<4x8xf32>
      -> tensor<4x8xi8>, tensor<1xf32>
  return
}
