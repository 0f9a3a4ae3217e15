// RUN: quant-opt %s --split-input-file --verify-diagnostics

func.func @L1_undeclared(%x: tensor<4x32xf16>, %w: tensor<2x32xf16>) {
  // expected-error @below {{recipe is @r, but must name a quant.recipe (rule L1)}}
  %0 = quant.linear @r %x, %w : tensor<4x32xf16>, tensor<2x32xf16>
      -> tensor<4x2xf16>
  return
}

// -----

func.func private @r()
func.func @L1_not_a_recipe(%x: tensor<4x32xf16>, %w: tensor<2x32xf16>) {
  // expected-error @below {{recipe is @r, but must name a quant.recipe (rule L1)}}
  %0 = quant.linear @r %x, %w : tensor<4x32xf16>, tensor<2x32xf16>
      -> tensor<4x2xf16>
  return
}

// -----

quant.recipe @r = "mxfp4"
func.func @L2_k(%x: tensor<4x32xf16>, %w: tensor<32x2xf16>) {
  // expected-error @below {{weight has size 2 in dimension 1, but must have 32 to match the input (rule L2)}}
  %0 = quant.linear @r %x, %w : tensor<4x32xf16>, tensor<32x2xf16>
      -> tensor<4x2xf16>
  return
}

// -----

quant.recipe @r = "mxfp8"
func.func @L2_type(%x: tensor<4x32xf16>, %w: tensor<2x32xi8>) {
  // expected-error @below {{weight has element type i8, but must have f32, bf16 or f16 unless weight_scale is given (rule L2)}}
  %0 = quant.linear @r %x, %w : tensor<4x32xf16>, tensor<2x32xi8>
      -> tensor<4x2xf16>
  return
}

// -----

quant.recipe @r = "nvfp4"
func.func @L2_other_parts(%x: tensor<4x32xf16>, %w: tensor<2x32xf16>,
    %g: tensor<f32>) {
  // expected-error @below {{weight_outer_scale is given, but a weight without weight_scale is not quantized yet (rule L2)}}
  %0 = quant.linear @r %x, %w weight_outer_scale(%g : tensor<f32>)
      : tensor<4x32xf16>, tensor<2x32xf16> -> tensor<4x2xf16>
  return
}

// -----

// expected-note @below {{the recipe is declared here}}
quant.recipe @r = <dynamic, weight = <int8, scale = f32, zero_point>>
func.func @L3(%x: tensor<4x32xf16>, %w: tensor<2x32xf16>) {
  // expected-error @below {{weight_scale is missing, but a weight with a zero point must be quantized already under recipe @r (rule L3)}}
  %0 = quant.linear @r %x, %w : tensor<4x32xf16>, tensor<2x32xf16>
      -> tensor<4x2xf16>
  return
}

// -----

// expected-note @below {{the recipe is declared here}}
quant.recipe @r = "w4a16"
func.func @L4_scale(%x: tensor<4x32xf16>, %w: tensor<2x32xf16>,
    %s: tensor<f32>) {
  // expected-error @below {{input_scale is given, but inputs have no scale under recipe @r (rule L4)}}
  %0 = quant.linear @r %x, %w input_scale(%s : tensor<f32>)
      : tensor<4x32xf16>, tensor<2x32xf16> -> tensor<4x2xf16>
  return
}

// -----

// expected-note @below {{the recipe is declared here}}
quant.recipe @r = "qat-w4a16_mx_BF16_E2M1_BF16"
func.func @L4_clip_ratio(%x: tensor<4x32xf16>, %w: tensor<2x32xf16>,
    %c: tensor<f32>) {
  // expected-error @below {{clip_ratio is given, but inputs have no scale under recipe @r (rule L4)}}
  %0 = quant.linear @r %x, %w clip_ratio(%c : tensor<f32>)
      : tensor<4x32xf16>, tensor<2x32xf16> -> tensor<4x2xf16>
  return
}

// -----

// expected-note @below {{the recipe is declared here}}
quant.recipe @r = "w8a8"
func.func @L5_static(%x: tensor<4x32xf16>, %w: tensor<2x32xf16>) {
  // expected-error @below {{input_scale is missing, but the static strategy stores it under recipe @r (rule L5)}}
  %0 = quant.linear @r %x, %w : tensor<4x32xf16>, tensor<2x32xf16>
      -> tensor<4x2xf16>
  return
}

// -----

// expected-note @below {{the recipe is declared here}}
quant.recipe @r = "trainable_pertensor_INT8_INT8_BF16"
func.func @L5_trainable(%x: tensor<4x32xf16>, %w: tensor<2x32xf16>) {
  // expected-error @below {{input_scale is missing, but the trainable strategy stores it under recipe @r (rule L5)}}
  %0 = quant.linear @r %x, %w : tensor<4x32xf16>, tensor<2x32xf16>
      -> tensor<4x2xf16>
  return
}

// -----

// expected-note @below {{the recipe is declared here}}
quant.recipe @r = "w8a8_dynamic"
func.func @L5_dynamic(%x: tensor<4x32xf16>, %w: tensor<2x32xf16>,
    %s: tensor<4x1xf32>) {
  // expected-error @below {{input_scale is given, but the dynamic strategy computes it under recipe @r (rule L5)}}
  %0 = quant.linear @r %x, %w input_scale(%s : tensor<4x1xf32>)
      : tensor<4x32xf16>, tensor<2x32xf16> -> tensor<4x2xf16>
  return
}

// -----

// expected-note @below {{the recipe is declared here}}
quant.recipe @r = "w4a4_mxfp4_flatquant"
func.func @L6_missing(%x: tensor<4x32xf16>, %w: tensor<2x32xf16>,
    %l: tensor<4x4xf16>) {
  // expected-error @below {{right is missing, but inputs take a Kronecker transform under recipe @r (rule L6)}}
  %0 = quant.linear @r %x, %w left(%l : tensor<4x4xf16>)
      : tensor<4x32xf16>, tensor<2x32xf16> -> tensor<4x2xf16>
  return
}

// -----

// expected-note @below {{the recipe is declared here}}
quant.recipe @r = "mxfp4"
func.func @L6_given(%x: tensor<4x32xf16>, %w: tensor<2x32xf16>,
    %l: tensor<4x4xf16>) {
  // expected-error @below {{left is given, but inputs take no transform under recipe @r (rule L6)}}
  %0 = quant.linear @r %x, %w left(%l : tensor<4x4xf16>)
      : tensor<4x32xf16>, tensor<2x32xf16> -> tensor<4x2xf16>
  return
}

// -----

// expected-note @below {{the recipe is declared here}}
quant.recipe @r = <delayed, inputs = <int4, scale = f32, block = [1, all]>,
    weight = <int4, scale = f32, block = [1, all]>, transform = kronecker>
func.func @L6_stored_scale(%x: tensor<4x32xf16>, %w: tensor<2x32xf16>,
    %l: tensor<4x4xf16>, %r: tensor<8x8xf16>, %s: tensor<4x1xf32>) {
  // expected-error @below {{input_scale is given, but a Kronecker transform computes it under recipe @r (rule L6)}}
  %0 = quant.linear @r %x, %w input_scale(%s : tensor<4x1xf32>)
      left(%l : tensor<4x4xf16>) right(%r : tensor<8x8xf16>)
      : tensor<4x32xf16>, tensor<2x32xf16> -> tensor<4x2xf16>
  return
}

// -----

quant.recipe @r = "mxfp4"
func.func @M1(%x: tensor<4x32xf16>, %w: tensor<32xf16>) {
  // expected-error @below {{weight has rank 1, but must have rank 2 or 3 (rule M1)}}
  %0 = quant.linear @r %x, %w : tensor<4x32xf16>, tensor<32xf16>
      -> tensor<4x2xf16>
  return
}

// -----

quant.recipe @r = "mxfp4"
func.func @M4(%x: tensor<4x32xf16>, %w: tensor<2x32xf16>, %b: tensor<4xf16>) {
  // expected-error @below {{bias has size 4 in dimension 0, but must have 2}}
  %0 = quant.linear @r %x, %w bias(%b : tensor<4xf16>)
      : tensor<4x32xf16>, tensor<2x32xf16> -> tensor<4x2xf16>
  return
}

// -----

quant.recipe @r = "mxfp4"
func.func @M5(%x: tensor<4x32xf16>, %w: tensor<2x32xf16>) {
  // expected-error @below {{result has size 32 in dimension 1, but must have 2}}
  %0 = quant.linear @r %x, %w : tensor<4x32xf16>, tensor<2x32xf16>
      -> tensor<4x32xf16>
  return
}

// -----

// expected-note @below {{the recipe is declared here}}
quant.recipe @r = "w8a8"
func.func @Q2(%x: tensor<4x32xf16>, %w: tensor<2x32xf16>, %s: tensor<f32>) {
  // expected-error @below {{input_zero_point is missing, but format <int8, scale = f32, zero_point> has a zero point, so both must be stored under recipe @r (rule Q2)}}
  %0 = quant.linear @r %x, %w input_scale(%s : tensor<f32>)
      : tensor<4x32xf16>, tensor<2x32xf16> -> tensor<4x2xf16>
  return
}

// -----

// expected-note @below {{the recipe is declared here}}
quant.recipe @r = <static, weight = <bf16>,
    inputs = <e2m1, scale = e4m3, block = [1, 16], outer = tensor>>
func.func @Q3(%x: tensor<4x32xf16>, %w: tensor<2x32xf16>, %s: tensor<4x2xi8>) {
  // expected-error @below {{input_outer_scale is missing, but a stored input_scale is relative to it under recipe @r (rule Q3)}}
  %0 = quant.linear @r %x, %w input_scale(%s : tensor<4x2xi8>)
      : tensor<4x32xf16>, tensor<2x32xf16> -> tensor<4x2xf16>
  return
}

// -----

// expected-note @below {{the recipe is declared here}}
quant.recipe @r = "mxfp4_w4a8"
func.func @Q4(%x: tensor<4x32xf16>, %w: tensor<2x32xf16>, %s: tensor<f32>) {
  // expected-error @below {{clip_ratio is given, but no scale is computed under recipe @r (rule Q4)}}
  %0 = quant.linear @r %x, %w input_scale(%s : tensor<f32>)
      clip_ratio(%s : tensor<f32>) : tensor<4x32xf16>, tensor<2x32xf16>
      -> tensor<4x2xf16>
  return
}

// -----

// expected-note @below {{the recipe is declared here}}
quant.recipe @r = "w4a4_mxfp4_flatquant"
func.func @K4_input(%x: tensor<4x32xf16>, %w: tensor<2x32xf16>,
    %l: tensor<4x4xf16>) {
  // expected-error @below {{input has size 32 in dimension 1, but must have 16 for factors of 4 and 4 under recipe @r (rule K4)}}
  %0 = quant.linear @r %x, %w left(%l : tensor<4x4xf16>)
      right(%l : tensor<4x4xf16>) : tensor<4x32xf16>, tensor<2x32xf16>
      -> tensor<4x2xf16>
  return
}

// -----

// expected-note @below {{the recipe is declared here}}
quant.recipe @r = "w4a4_mxfp4_flatquant"
func.func @K4_weight(%x: tensor<4x?xf16>, %w: tensor<2x32xf16>,
    %l: tensor<4x4xf16>) {
  // expected-error @below {{weight has size 32 in dimension 1, but must have 16 for the factors under recipe @r (rule K4)}}
  %0 = quant.linear @r %x, %w left(%l : tensor<4x4xf16>)
      right(%l : tensor<4x4xf16>) : tensor<4x?xf16>, tensor<2x32xf16>
      -> tensor<4x2xf16>
  return
}

// -----

// expected-note @below {{the recipe is declared here}}
quant.recipe @r = "nvfp4"
func.func @T2(%x: tensor<4x32xf16>, %w: tensor<2x16xi8>, %s: tensor<2x2xi8>) {
  // expected-error @below {{weight_outer_scale is missing, but format <e2m1, scale = e4m3, block = [1, 16], outer = tensor> has one under recipe @r (rule T2)}}
  %0 = quant.linear @r %x, %w weight_scale(%s : tensor<2x2xi8>)
      : tensor<4x32xf16>, tensor<2x16xi8> -> tensor<4x2xf16>
  return
}

// -----

// expected-note @below {{the recipe is declared here}}
quant.recipe @r = "mxfp4"
func.func @T4(%x: tensor<4x32xf16>, %w: tensor<2x16xi8>, %s: tensor<2x2xi8>) {
  // expected-error @below {{weight_scale has size 2 in dimension 1, but must have 1 for shape 2x32 in format <e2m1, scale = e8m0, block = [1, 32]> under recipe @r (rule T4)}}
  %0 = quant.linear @r %x, %w weight_scale(%s : tensor<2x2xi8>)
      : tensor<4x32xf16>, tensor<2x16xi8> -> tensor<4x2xf16>
  return
}
