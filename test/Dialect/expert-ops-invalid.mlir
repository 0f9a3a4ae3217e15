// RUN: quant-opt %s --split-input-file --verify-diagnostics

func.func @U1(%x: tensor<4x?xf32>) {
  // expected-error @below {{but must have a static size of 1 to 4096 (rule U1)}}
  %0, %1 = quant.route %x
      : tensor<4x?xf32> -> tensor<4x2xi32>, tensor<4x2xf32>
  return
}

// -----

func.func @U2(%x: tensor<4x3xf32>) {
  // expected-error @below {{but must have a static size of 1 to 3 (rule U2)}}
  %0, %1 = quant.route %x
      : tensor<4x3xf32> -> tensor<4x5xi32>, tensor<4x5xf32>
  return
}

// -----

func.func @O1(%ids: tensor<8xi32>) {
  // expected-error @below {{ids has rank 1, but must have rank 2 (rule O1)}}
  %0:4 = quant.sort_by_expert %ids
      : tensor<8xi32> -> tensor<3xi32>, tensor<8xi32>, tensor<8xi32>, tensor<8xi32>
  return
}

// -----

func.func @O2(%ids: tensor<4x2xi32>) {
  // expected-error @below {{for the ids (rule O2)}}
  %0:4 = quant.sort_by_expert %ids
      : tensor<4x2xi32> -> tensor<3xi32>, tensor<4xi32>, tensor<8xi32>, tensor<4x2xi32>
  return
}

// -----

func.func @G1(%x: tensor<9x8xbf16>, %w: tensor<3x4x8xbf16>, %counts: tensor<4xi32>) {
  // expected-error @below {{to hold one count per matrix of rhs (rule G1)}}
  %0 = quant.grouped_scaled_mm %x as <bf16>, %w as <bf16>, %counts
      : tensor<9x8xbf16>, tensor<3x4x8xbf16>, tensor<4xi32> -> tensor<9x4xf32>
  return
}

// -----

func.func @G2(%x: tensor<9x8xi8>, %w: tensor<3x4x8xbf16>, %counts: tensor<3xi32>, %s: tensor<3x1xf32>) {
  // expected-error @below {{but a block must not span two runs of rows (rule G2)}}
  %0 = quant.grouped_scaled_mm %x as <int8, scale = f32, block = [4, 8]>, %w as <bf16>, %counts
      lhs_scale(%s : tensor<3x1xf32>)
      : tensor<9x8xi8>, tensor<3x4x8xbf16>, tensor<3xi32> -> tensor<9x4xf32>
  return
}

// -----

func.func @G3(%x: tensor<9x8xbf16>, %w: tensor<3x4x8xbf16>, %counts: tensor<3xi32>, %b: tensor<4xf32>) {
  // expected-error @below {{to hold one value per row of rhs (rule G3)}}
  %0 = quant.grouped_scaled_mm %x as <bf16>, %w as <bf16>, %counts bias(%b : tensor<4xf32>)
      : tensor<9x8xbf16>, tensor<3x4x8xbf16>, tensor<3xi32> -> tensor<9x4xf32>
  return
}

// -----

// expected-note @below {{}}
quant.recipe @r = "w4a4_int4_flatquant"
func.func @X1(%x: tensor<5x8xf16>, %ids: tensor<5x2xi32>, %weights: tensor<5x2xf32>, %gate_up: tensor<3x12x8xf16>, %down: tensor<3x8x6xf16>) {
  // expected-error @below {{but must take none under recipe @r (rule X1)}}
  %0 = quant.moe @r %x, %ids, %weights, %gate_up, %down
      : tensor<5x8xf16>, tensor<5x2xi32>, tensor<5x2xf32>, tensor<3x12x8xf16>, tensor<3x8x6xf16> -> tensor<5x8xf16>
  return
}

// -----

// expected-note @below {{}}
quant.recipe @r = "mxfp8"
func.func @X2(%x: tensor<5x8xf16>, %ids: tensor<5x2xi32>, %weights: tensor<5x2xf32>, %gate_up: tensor<3x12x8xf16>, %down: tensor<3x8x12xf16>) {
  // expected-error @below {{for E, H and I under recipe @r (rule X2)}}
  %0 = quant.moe @r %x, %ids, %weights, %gate_up, %down
      : tensor<5x8xf16>, tensor<5x2xi32>, tensor<5x2xf32>, tensor<3x12x8xf16>, tensor<3x8x12xf16> -> tensor<5x8xf16>
  return
}

// -----

quant.recipe @r = "mxfp8"
func.func @X3(%x: tensor<5x8xf16>, %ids: tensor<5x2xi32>, %weights: tensor<5x2xf32>, %gate_up: tensor<3x12x8xf16>, %down: tensor<3x8x6xf16>) {
  // expected-error @below {{like input (rule X3)}}
  %0 = quant.moe @r %x, %ids, %weights, %gate_up, %down
      : tensor<5x8xf16>, tensor<5x2xi32>, tensor<5x2xf32>, tensor<3x12x8xf16>, tensor<3x8x6xf16> -> tensor<5x8xf32>
  return
}

// -----

// expected-note @below {{}}
quant.recipe @r = "w8a8"
func.func @L5(%x: tensor<5x8xf16>, %ids: tensor<5x2xi32>, %weights: tensor<5x2xf32>, %gate_up: tensor<3x12x8xf16>, %down: tensor<3x8x6xf16>) {
  // expected-error @below {{its inputs need it under recipe @r (rule L5)}}
  %0 = quant.moe @r %x, %ids, %weights, %gate_up, %down
      : tensor<5x8xf16>, tensor<5x2xi32>, tensor<5x2xf32>, tensor<3x12x8xf16>, tensor<3x8x6xf16> -> tensor<5x8xf16>
  return
}
