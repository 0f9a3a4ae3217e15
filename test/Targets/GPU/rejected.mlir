// RUN: quant-opt %s --split-input-file --verify-diagnostics \
// RUN:   --quant-select-kernels='target=sm_80 kernel=nvidia.mma.int8'

func.func @groups(%a: tensor<4x96xi8>, %s: tensor<f32>, %groups: tensor<4x2xf32>)
    -> tensor<4x4xf32> {
  // expected-error @below {{the rhs has a scale per 48 columns, but that must be a multiple of 32}}
  %y = quant.scaled_mm %a as <int8, scale = f32>,
      %a as <int8, scale = f32, block = [1, 48]>
      lhs_scale(%s : tensor<f32>) rhs_scale(%groups : tensor<4x2xf32>)
      : tensor<4x96xi8>, tensor<4x96xi8> -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}

// -----

func.func @zero_point(%a: tensor<4x256xi8>, %s: tensor<f32>, %z: tensor<i8>)
    -> tensor<4x4xf32> {
  // expected-error @below {{the rhs has a zero point, but must have none}}
  %y = quant.scaled_mm %a as <int8, scale = f32>,
      %a as <int8, scale = f32, zero_point>
      lhs_scale(%s : tensor<f32>) rhs_scale(%s : tensor<f32>)
      rhs_zero_point(%z : tensor<i8>)
      : tensor<4x256xi8>, tensor<4x256xi8> -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}

// -----

func.func @element(%a: tensor<4x256xi8>, %s: tensor<f32>) -> tensor<4x4xf32> {
  // expected-error @below {{the lhs elements are e4m3, which int8 cannot hold}}
  %y = quant.scaled_mm %a as <e4m3, scale = f32>, %a as <int8, scale = f32>
      lhs_scale(%s : tensor<f32>) rhs_scale(%s : tensor<f32>)
      : tensor<4x256xi8>, tensor<4x256xi8> -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}
