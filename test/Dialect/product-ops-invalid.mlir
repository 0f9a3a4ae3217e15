// RUN: quant-opt %s --split-input-file --verify-diagnostics

func.func @M1_rhs(%a: tensor<4x8xbf16>, %b: tensor<8xbf16>) {
  // expected-error @below {{rhs has rank 1, but must have rank 2 or 3 (rule M1)}}
  %0 = quant.scaled_mm %a as <bf16>, %b as <bf16>
      : tensor<4x8xbf16>, tensor<8xbf16> -> tensor<4xf32>
  return
}

// -----

func.func @M1_lhs(%a: tensor<bf16>, %b: tensor<2x8xbf16>) {
  // expected-error @below {{lhs has rank 0, but must have rank 1 or more (rule M1)}}
  %0 = quant.scaled_mm %a as <bf16>, %b as <bf16>
      : tensor<bf16>, tensor<2x8xbf16> -> tensor<2xf32>
  return
}

// -----

func.func @M1_batch(%a: tensor<4x8xbf16>, %b: tensor<3x2x8xbf16>) {
  // expected-error @below {{lhs has rank 2, but must have rank 3 like the batched rhs (rule M1)}}
  %0 = quant.scaled_mm %a as <bf16>, %b as <bf16>
      : tensor<4x8xbf16>, tensor<3x2x8xbf16> -> tensor<3x4x2xf32>
  return
}

// -----

func.func @M2_not_4_bit(%a: tensor<4x8xbf16>, %b: tensor<2x4xi8>,
    %s: tensor<2x1xf32>, %k: index) {
  // expected-error @below {{k is given, but only a product of two packed sides takes it (rule M2)}}
  %0 = quant.scaled_mm %a as <bf16>, %b as <int4, scale = f32, block = [1, all]>
      rhs_scale(%s : tensor<2x1xf32>) k(%k) : tensor<4x8xbf16>, tensor<2x4xi8>
      -> tensor<4x2xf32>
  return
}

// -----

func.func @M2_huge(%a: tensor<2x?xi8>, %b: tensor<2x?xi8>,
    %s: tensor<2x1xf32>) {
  %k = arith.constant 9223372036854775807 : index
  // expected-error @below {{k is 9223372036854775807, but must be from 0 to 2^56 (rule M2)}}
  %0 = quant.scaled_mm %a as <int4, scale = f32, block = [1, all]>, %b as
      <int4, scale = f32, block = [1, all]> lhs_scale(%s : tensor<2x1xf32>)
      rhs_scale(%s : tensor<2x1xf32>) k(%k) : tensor<2x?xi8>, tensor<2x?xi8>
      -> tensor<2x2xf32>
  return
}

// -----

func.func @M3_type(%a: tensor<4x8xbf16>, %b: tensor<2x8xbf16>,
    %c: tensor<bf16>) {
  // expected-error @below {{alpha has element type bf16, but must have f32 (rule M3)}}
  %0 = quant.scaled_mm %a as <bf16>, %b as <bf16> alpha(%c : tensor<bf16>)
      : tensor<4x8xbf16>, tensor<2x8xbf16> -> tensor<4x2xf32>
  return
}

// -----

func.func @M3_shape(%a: tensor<4x8xbf16>, %b: tensor<2x8xbf16>,
    %c: tensor<1x2xf32>) {
  // expected-error @below {{alpha has size 2 in dimension 1, but must have 1 to hold one element (rule M3)}}
  %0 = quant.scaled_mm %a as <bf16>, %b as <bf16> alpha(%c : tensor<1x2xf32>)
      : tensor<4x8xbf16>, tensor<2x8xbf16> -> tensor<4x2xf32>
  return
}

// -----

func.func @M4_size(%a: tensor<4x8xbf16>, %b: tensor<2x8xbf16>,
    %c: tensor<4xf32>) {
  // expected-error @below {{bias has size 4 in dimension 0, but must have 2 to hold one value per column of the result (rule M4)}}
  %0 = quant.scaled_mm %a as <bf16>, %b as <bf16> bias(%c : tensor<4xf32>)
      : tensor<4x8xbf16>, tensor<2x8xbf16> -> tensor<4x2xf32>
  return
}

// -----

func.func @M4_rank(%a: tensor<4x8xbf16>, %b: tensor<2x8xbf16>,
    %c: tensor<1x2xf32>) {
  // expected-error @below {{bias has rank 2, but must have rank 1}}
  %0 = quant.scaled_mm %a as <bf16>, %b as <bf16> bias(%c : tensor<1x2xf32>)
      : tensor<4x8xbf16>, tensor<2x8xbf16> -> tensor<4x2xf32>
  return
}

// -----

func.func @M5_size(%a: tensor<4x8xbf16>, %b: tensor<2x8xbf16>) {
  // expected-error @below {{result has size 2 in dimension 0, but must have 4 for the product of its operands (rule M5)}}
  %0 = quant.scaled_mm %a as <bf16>, %b as <bf16>
      : tensor<4x8xbf16>, tensor<2x8xbf16> -> tensor<2x4xf32>
  return
}

// -----

func.func @M5_rank(%a: tensor<3x4x8xbf16>, %b: tensor<2x8xbf16>) {
  // expected-error @below {{result has rank 2, but must have rank 3}}
  %0 = quant.scaled_mm %a as <bf16>, %b as <bf16>
      : tensor<3x4x8xbf16>, tensor<2x8xbf16> -> tensor<12x2xf32>
  return
}

// -----

func.func @T2_lhs_scale(%a: tensor<4x8xi8>, %b: tensor<2x8xbf16>) {
  // expected-error @below {{lhs_scale is missing, but format <e4m3, scale = f32> has one (rule T2)}}
  %0 = quant.scaled_mm %a as <e4m3, scale = f32>, %b as <bf16>
      : tensor<4x8xi8>, tensor<2x8xbf16> -> tensor<4x2xf32>
  return
}

// -----

func.func @T4_one_k(%a: tensor<4x8xbf16>, %b: tensor<2x16xbf16>) {
  // expected-error @below {{rhs has size 16 in dimension 1, but must have 8 for shape 2x8 in format <bf16> (rule T4)}}
  %0 = quant.scaled_mm %a as <bf16>, %b as <bf16>
      : tensor<4x8xbf16>, tensor<2x16xbf16> -> tensor<4x2xf32>
  return
}

// -----

func.func @T4_one_batch(%a: tensor<3x4x8xbf16>, %b: tensor<5x2x8xbf16>) {
  // expected-error @below {{rhs has size 5 in dimension 0, but must have 3}}
  %0 = quant.scaled_mm %a as <bf16>, %b as <bf16>
      : tensor<3x4x8xbf16>, tensor<5x2x8xbf16> -> tensor<3x4x2xf32>
  return
}

// -----

func.func @T4_k_from_the_other_side(%a: tensor<4x?xi8>, %b: tensor<2x64xbf16>,
    %s: tensor<4x1xi8>) {
  // expected-error @below {{lhs_scale has size 1 in dimension 1, but must have 2 for shape 4x64}}
  %0 = quant.scaled_mm %a as <e2m1, scale = e8m0, block = [1, 32]>, %b as <bf16>
      lhs_scale(%s : tensor<4x1xi8>) : tensor<4x?xi8>, tensor<2x64xbf16>
      -> tensor<4x2xf32>
  return
}

// -----

func.func @T4_constant_k(%a: tensor<2x4xi8>, %b: tensor<2x4xi8>,
    %s: tensor<2x1xf32>) {
  %k = arith.constant 9 : index
  // expected-error @below {{lhs has size 4 in dimension 1, but must have 5 for shape 2x9}}
  %0 = quant.scaled_mm %a as <int4, scale = f32, block = [1, all]>, %b as
      <int4, scale = f32, block = [1, all]> lhs_scale(%s : tensor<2x1xf32>)
      rhs_scale(%s : tensor<2x1xf32>) k(%k) : tensor<2x4xi8>, tensor<2x4xi8>
      -> tensor<2x2xf32>
  return
}
