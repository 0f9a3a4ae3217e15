// RUN: quant-opt %s --split-input-file --verify-diagnostics

func.func @Q1(%x: tensor<f32>) {
  // expected-error @below {{input has rank 0, but must have rank 1 or more (rule Q1)}}
  %0:2 = quant.quantize %x to <e4m3, scale = f32> : tensor<f32>
      -> tensor<i8>, tensor<f32>
  return
}

// -----

func.func @Q1_fake_quant(%x: tensor<f32>) {
  // expected-error @below {{input has rank 0, but must have rank 1 or more (rule Q1)}}
  %0 = quant.fake_quant %x through <e4m3, scale = f32> : tensor<f32>
  return
}

// -----

func.func @Q2_scale(%x: tensor<4x8xf32>, %z: tensor<i8>) {
  // expected-error @below {{scale is missing, but format <int8, scale = f32, zero_point> has a zero point, so both must be stored (rule Q2)}}
  %0:2 = quant.quantize %x to <int8, scale = f32, zero_point>
      zero_point(%z : tensor<i8>) : tensor<4x8xf32>
      -> tensor<4x8xi8>, tensor<f32>
  return
}

// -----

func.func @Q2_zero_point(%x: tensor<4x8xf32>, %s: tensor<f32>) {
  // expected-error @below {{zero_point is missing, but format <int8, scale = f32, zero_point> has a zero point, so both must be stored (rule Q2)}}
  %0 = quant.fake_quant %x through <int8, scale = f32, zero_point>
      scale(%s : tensor<f32>) : tensor<4x8xf32>
  return
}

// -----

func.func @Q3(%x: tensor<4x16xf32>, %s: tensor<4x1xi8>) {
  // expected-error @below {{outer_scale is missing, but a stored scale is relative to it (rule Q3)}}
  %0:2 = quant.quantize %x to
      <e2m1, scale = e4m3, block = [1, 16], outer = tensor>
      scale(%s : tensor<4x1xi8>) : tensor<4x16xf32>
      -> tensor<4x8xi8>, tensor<f32>
  return
}

// -----

func.func @Q4_stored_scale(%x: tensor<4x8xf32>, %s: tensor<f32>) {
  // expected-error @below {{clip_ratio is given, but no scale is computed (rule Q4)}}
  %0 = quant.quantize %x to <e4m3, scale = f32> scale(%s : tensor<f32>)
      clip_ratio(%s : tensor<f32>) : tensor<4x8xf32> -> tensor<4x8xi8>
  return
}

// -----

func.func @Q4_outer_scale(%x: tensor<4x16xf32>, %c: tensor<f32>) {
  // expected-error @below {{clip_ratio is given, but format <e2m1, scale = e4m3, block = [1, 16], outer = tensor> has an outer scale (rule Q4)}}
  %0:3 = quant.quantize %x to
      <e2m1, scale = e4m3, block = [1, 16], outer = tensor>
      clip_ratio(%c : tensor<f32>) : tensor<4x16xf32>
      -> tensor<4x8xi8>, tensor<4x1xi8>, tensor<f32>
  return
}

// -----

func.func @Q5_type(%x: tensor<4x8xf32>, %c: tensor<f16>) {
  // expected-error @below {{clip_ratio has element type f16, but must have f32 (rule Q5)}}
  %0:2 = quant.quantize %x to <e4m3, scale = f32> clip_ratio(%c : tensor<f16>)
      : tensor<4x8xf32> -> tensor<4x8xi8>, tensor<f32>
  return
}

// -----

func.func @Q5_shape(%x: tensor<4x8xf32>, %c: tensor<4xf32>) {
  // expected-error @below {{clip_ratio has size 4 in dimension 0, but must have 1 to hold one element (rule Q5)}}
  %0:2 = quant.quantize %x to <e4m3, scale = f32> clip_ratio(%c : tensor<4xf32>)
      : tensor<4x8xf32> -> tensor<4x8xi8>, tensor<f32>
  return
}

// -----

func.func @Q5_zero(%x: tensor<4x8xf32>) {
  %c = arith.constant dense<0.0> : tensor<f32>
  // expected-error @below {{clip_ratio is 0.0, but must be in (0, 1] (rule Q5)}}
  %0:2 = quant.quantize %x to <e4m3, scale = f32> clip_ratio(%c : tensor<f32>)
      : tensor<4x8xf32> -> tensor<4x8xi8>, tensor<f32>
  return
}

// -----

func.func @Q5_nan(%x: tensor<4x8xf32>) {
  %c = arith.constant dense<0x7FC00000> : tensor<f32>
  // expected-error @below {{clip_ratio is nan, but must be in (0, 1] (rule Q5)}}
  %0:2 = quant.quantize %x to <e4m3, scale = f32> clip_ratio(%c : tensor<f32>)
      : tensor<4x8xf32> -> tensor<4x8xi8>, tensor<f32>
  return
}

// -----

func.func @Q5_kronecker(%x: tensor<4x32xf16>, %l: tensor<4x4xf16>,
    %r: tensor<8x8xf16>) {
  %c = arith.constant dense<1.25> : tensor<f32>
  // expected-error @below {{clip_ratio is 1.25, but must be in (0, 1] (rule Q5)}}
  %0:2 = quant.kronecker_quant %x, %l, %r to
      <e2m1, scale = e8m0, block = [1, 32]> clip_ratio(%c : tensor<f32>)
      : tensor<4x32xf16>, tensor<4x4xf16>, tensor<8x8xf16>
      -> tensor<4x16xi8>, tensor<4x1xi8>
  return
}

// -----

func.func @Q6_too_few(%x: tensor<4x16xf32>) {
  // expected-error @below {{has 2 results, but must have 3: the values, the scale, the outer scale (rule Q6)}}
  %0:2 = quant.quantize %x to
      <e2m1, scale = e4m3, block = [1, 16], outer = tensor> : tensor<4x16xf32>
      -> tensor<4x8xi8>, tensor<4x1xi8>
  return
}

// -----

func.func @Q6_too_many(%x: tensor<4x8xf32>, %s: tensor<f32>) {
  // expected-error @below {{has 2 results, but must have 1: the values (rule Q6)}}
  %0:2 = quant.quantize %x to <e4m3, scale = f32> scale(%s : tensor<f32>)
      : tensor<4x8xf32> -> tensor<4x8xi8>, tensor<f32>
  return
}

// -----

func.func @D1_values(%q: tensor<bf16>) {
  // expected-error @below {{values has rank 0, but must have rank 1 or more (rule D1)}}
  %0 = quant.dequantize %q from <bf16> : tensor<bf16> -> tensor<f32>
  return
}

// -----

func.func @D1_result(%q: tensor<4x8xbf16>) {
  // expected-error @below {{result has rank 1, but must have the values' rank 2 (rule D1)}}
  %0 = quant.dequantize %q from <bf16> : tensor<4x8xbf16> -> tensor<32xf32>
  return
}

// -----

func.func @D2_not_4_bit(%q: tensor<4x?xbf16>, %k: index) {
  // expected-error @below {{k is given, but only packed 4-bit values take it (rule D2)}}
  %0 = quant.dequantize %q from <bf16> k(%k) : tensor<4x?xbf16>
      -> tensor<4x?xf32>
  return
}

// -----

func.func @D2_missing(%q: tensor<4x8xi8>, %s: tensor<4x1xf32>) {
  // expected-error @below {{k is missing, but the values are 4-bit and the result's K is dynamic (rule D2)}}
  %0 = quant.dequantize %q from <int4, scale = f32, block = [1, all]>
      scale(%s : tensor<4x1xf32>) : tensor<4x8xi8> -> tensor<4x?xf32>
  return
}

// -----

func.func @D2_static(%q: tensor<4x8xi8>, %s: tensor<4x1xf32>, %k: index) {
  // expected-error @below {{k is given, but the result's K is static (rule D2)}}
  %0 = quant.dequantize %q from <int4, scale = f32, block = [1, all]>
      scale(%s : tensor<4x1xf32>) k(%k) : tensor<4x8xi8> -> tensor<4x16xf32>
  return
}

// -----

func.func @D2_negative(%q: tensor<4x?xi8>, %s: tensor<4x1xf32>) {
  %k = arith.constant -1 : index
  // expected-error @below {{k is -1, but must be from 0 to 2^56 (rule D2)}}
  %0 = quant.dequantize %q from <int4, scale = f32, block = [1, all]>
      scale(%s : tensor<4x1xf32>) k(%k) : tensor<4x?xi8> -> tensor<4x?xf32>
  return
}

// -----

func.func @K1(%x: tensor<f16>, %l: tensor<1x1xf16>, %r: tensor<1x1xf16>) {
  // expected-error @below {{input has rank 0, but must have rank 1 or more (rule K1)}}
  %0:2 = quant.kronecker_quant %x, %l, %r to
      <e2m1, scale = e8m0, block = [1, 32]>
      : tensor<f16>, tensor<1x1xf16>, tensor<1x1xf16> -> tensor<i8>, tensor<i8>
  return
}

// -----

func.func @K2(%x: tensor<4x32xf16>, %l: tensor<4x4xf16>, %r: tensor<8x8xf16>) {
  // expected-error @below {{quantizes to format <e4m3, scale = e8m0, block = [1, 32]>, but must give <e2m1, scale = e8m0, block = [1, 32]> or <int4, scale = f32, block = [1, all]> (rule K2)}}
  %0:2 = quant.kronecker_quant %x, %l, %r to
      <e4m3, scale = e8m0, block = [1, 32]>
      : tensor<4x32xf16>, tensor<4x4xf16>, tensor<8x8xf16>
      -> tensor<4x32xi8>, tensor<4x1xi8>
  return
}

// -----

func.func @K3_not_square(%x: tensor<4x32xf16>, %l: tensor<4x2xf16>,
    %r: tensor<8x8xf16>) {
  // expected-error @below {{left has type tensor<4x2xf16>, but must be a square matrix of static size (rule K3)}}
  %0:2 = quant.kronecker_quant %x, %l, %r to
      <int4, scale = f32, block = [1, all]>
      : tensor<4x32xf16>, tensor<4x2xf16>, tensor<8x8xf16>
      -> tensor<4x16xi8>, tensor<4x1xf32>
  return
}

// -----

func.func @K3_dynamic(%x: tensor<4x32xf16>, %l: tensor<4x4xf16>,
    %r: tensor<?x?xf16>) {
  // expected-error @below {{right has type tensor<?x?xf16>, but must be a square matrix of static size (rule K3)}}
  %0:2 = quant.kronecker_quant %x, %l, %r to
      <int4, scale = f32, block = [1, all]>
      : tensor<4x32xf16>, tensor<4x4xf16>, tensor<?x?xf16>
      -> tensor<4x16xi8>, tensor<4x1xf32>
  return
}

// -----

func.func @K3_rank_0(%x: tensor<4x32xf16>, %l: tensor<f16>,
    %r: tensor<8x8xf16>) {
  // expected-error @below {{left has type tensor<f16>, but must be a square matrix}}
  %0:2 = quant.kronecker_quant %x, %l, %r to
      <int4, scale = f32, block = [1, all]>
      : tensor<4x32xf16>, tensor<f16>, tensor<8x8xf16>
      -> tensor<4x16xi8>, tensor<4x1xf32>
  return
}

// -----

func.func @K3_empty(%x: tensor<4x0xf16>, %l: tensor<0x0xf16>,
    %r: tensor<8x8xf16>) {
  // expected-error @below {{left has size 0, but must have 1 to 256 (rule K3)}}
  %0:2 = quant.kronecker_quant %x, %l, %r to
      <int4, scale = f32, block = [1, all]>
      : tensor<4x0xf16>, tensor<0x0xf16>, tensor<8x8xf16>
      -> tensor<4x0xi8>, tensor<4x1xf32>
  return
}

// -----

func.func @K3_too_large(%x: tensor<4x514xf16>, %l: tensor<2x2xf16>,
    %r: tensor<257x257xf16>) {
  // expected-error @below {{right has size 257, but must have 1 to 256 (rule K3)}}
  %0:2 = quant.kronecker_quant %x, %l, %r to
      <int4, scale = f32, block = [1, all]>
      : tensor<4x514xf16>, tensor<2x2xf16>, tensor<257x257xf16>
      -> tensor<4x257xi8>, tensor<4x1xf32>
  return
}

// -----

func.func @K4(%x: tensor<?x11008xf16>, %l: tensor<64x64xf16>,
    %r: tensor<128x128xf16>) {
  // expected-error @below {{input has size 11008 in dimension 1, but must have 8192 for factors of 64 and 128 (rule K4)}}
  %0:2 = quant.kronecker_quant %x, %l, %r to
      <int4, scale = f32, block = [1, all]>
      : tensor<?x11008xf16>, tensor<64x64xf16>, tensor<128x128xf16>
      -> tensor<?x5504xi8>, tensor<?x1xf32>
  return
}

// -----

func.func @T4_factors_give_k(%x: tensor<4x?xf16>, %l: tensor<4x4xf16>,
    %r: tensor<8x8xf16>) {
  // expected-error @below {{result values has size 32 in dimension 1, but must have 16 for shape 4x32}}
  %0:2 = quant.kronecker_quant %x, %l, %r to
      <int4, scale = f32, block = [1, all]>
      : tensor<4x?xf16>, tensor<4x4xf16>, tensor<8x8xf16>
      -> tensor<4x32xi8>, tensor<4x1xf32>
  return
}
