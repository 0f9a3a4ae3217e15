// RUN: quant-opt %s --split-input-file --verify-diagnostics

func.func @R1_rank(%w: tensor<4xi32>) {
  // expected-error @below {{input is tensor<4xi32>, but must be a matrix of i8 or i32 (rule R1)}}
  %0 = quant.repack %w from 4 along 0 to 8
      : tensor<4xi32> -> tensor<32xi8>
  return
}

// -----

func.func @R1_element(%w: tensor<2x4xi16>) {
  // expected-error @below {{input is tensor<2x4xi16>, but must be a matrix of i8 or i32 (rule R1)}}
  %0 = quant.repack %w from 4 along 0 to 8
      : tensor<2x4xi16> -> tensor<8x4xi8>
  return
}

// -----

func.func @R1_axis(%w: tensor<2x4xi32>) {
  // expected-error @below {{axis is -1, but must be 0 or 1 (rule R1)}}
  %0 = quant.repack %w from 4 along -1 to 8
      : tensor<2x4xi32> -> tensor<2x32xi8>
  return
}

// -----

func.func @R2_bits(%w: tensor<2x3xi32>) {
  // expected-error @below {{a field has 3 bits, but must have 4 or 8 (rule R2)}}
  %0 = quant.repack %w from 3 along 1 to 8
      : tensor<2x3xi32> -> tensor<2x32xi8>
  return
}

// -----

func.func @R2_result_bits(%w: tensor<2x4xi32>) {
  // expected-error @below {{a field has 0 bits, but must have 4 or 8 (rule R2)}}
  %0 = quant.repack %w from 4 along 1 to 0
      : tensor<2x4xi32> -> tensor<2x32xi8>
  return
}

// -----

func.func @R2_offset(%w: tensor<2x4xi32>) {
  // expected-error @below {{offset is 256, but must be from -255 to 255 (rule R2)}}
  %0 = quant.repack %w from 4 along 1 to 8 offset 256
      : tensor<2x4xi32> -> tensor<2x32xi8>
  return
}

// -----

func.func @R3(%w: tensor<2x4xi32>) {
  // expected-error @below {{order is [0, 2, 2, 3], but must be a permutation of 0 to 3 (rule R3)}}
  %0 = quant.repack %w from 8 along 1 to 8 order [0, 2, 2, 3]
      : tensor<2x4xi32> -> tensor<2x16xi8>
  return
}

// -----

func.func @R4_dynamic(%w: tensor<2x?xi32>) {
  // expected-error @below {{count is given, but the size along axis is dynamic (rule R4)}}
  %0 = quant.repack %w from 4 along 1 to 8 count 5
      : tensor<2x?xi32> -> tensor<2x5xi8>
  return
}

// -----

func.func @R4_range(%w: tensor<2x4xi32>) {
  // expected-error @below {{count is 24, but must be from 25 to 32 for 4 words (rule R4)}}
  %0 = quant.repack %w from 4 along 1 to 8 count 24
      : tensor<2x4xi32> -> tensor<2x24xi8>
  return
}

// -----

func.func @R5_element(%w: tensor<2x4xi32>) {
  // expected-error @below {{result has element type i32, but must have i8 (rule R5)}}
  %0 = quant.repack %w from 4 along 1 to 8
      : tensor<2x4xi32> -> tensor<2x32xi32>
  return
}

// -----

func.func @R5_shape(%w: tensor<2x4xi32>) {
  // expected-error @below {{but must have 1 to hold the input's fields (rule R5)}}
  %0 = quant.repack %w from 4 along 1 to 4 transposed
      : tensor<2x4xi32> -> tensor<32x2xi8>
  return
}
