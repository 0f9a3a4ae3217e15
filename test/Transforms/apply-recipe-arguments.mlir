// RUN: quant-opt %s --split-input-file --quant-apply-recipe --verify-diagnostics \
// RUN:   --mlir-use-nameloc-as-prefix | FileCheck %s

// CHECK-LABEL: func @caller(
// CHECK-SAME: %input_scale: tensor<f32> {quantir.weight}, %input_zero_point: tensor<i8> {quantir.weight},
// CHECK-SAME: %[[SCALE:input_scale_[0-9]]]: tensor<f32> {quantir.weight}, %[[ZERO:input_zero_point_[0-9]]]: tensor<i8> {quantir.weight})
// CHECK-NEXT: call @layer(%arg0, %arg1, %input_scale, %input_zero_point)
// CHECK-NEXT: call @layer(%0, %arg1, %[[SCALE]], %[[ZERO]])
func.func @caller(%x: tensor<8xf32>, %w: tensor<8x8xf32> {quantir.weight}) -> tensor<8xf32> {
  %0 = call @layer(%x, %w) : (tensor<8xf32>, tensor<8x8xf32>) -> tensor<8xf32>
  %1 = call @layer(%0, %w) : (tensor<8xf32>, tensor<8x8xf32>) -> tensor<8xf32>
  return %1 : tensor<8xf32>
}

// CHECK-LABEL: func private @layer(
// CHECK-SAME: %input_scale: tensor<f32> {quantir.weight}, %input_zero_point: tensor<i8> {quantir.weight})
// CHECK: quant.linear @w8a8 {{.*}} input_scale(%input_scale : tensor<f32>) input_zero_point(%input_zero_point
func.func private @layer(%x: tensor<8xf32>, %w: tensor<8x8xf32>) -> tensor<8xf32> {
  %e = tensor.empty() : tensor<8xf32>
  %y = linalg.vecmat {quantir.recipe = "w8a8"} ins(%x, %w : tensor<8xf32>, tensor<8x8xf32>) outs(%e : tensor<8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

!x = tensor<?x5120xbf16>
!w = tensor<5120x8xbf16>
!y = tensor<?x8xf32>

// CHECK-LABEL: func @factors(
// CHECK-SAME: %left: tensor<64x64xbf16> {quantir.weight}, %right: tensor<80x80xbf16> {quantir.weight})
func.func @factors(%x: !x, %w: !w, %init: !y) -> !y {
  %y = linalg.matmul {quantir.recipe = "w4a4_int4_flatquant"} ins(%x, %w : !x, !w) outs(%init : !y) -> !y
  return %y : !y
}

// CHECK-LABEL: func @scale_per_token(
// CHECK-SAME: %input_scale: tensor<?x1xf32>)
func.func @scale_per_token(%x: !x, %w: !w, %init: !y) -> !y {
  %y = linalg.matmul {quantir.recipe = "static_perchannel_INT8_INT8_BF16"} ins(%x, %w : !x, !w) outs(%init : !y) -> !y
  return %y : !y
}

// CHECK-LABEL: func @nothing_stored(
// CHECK-SAME: %arg2: tensor<?x8xf32>)
func.func @nothing_stored(%x: !x, %w: !w, %init: !y) -> !y {
  %0 = linalg.matmul {quantir.recipe = "nvfp4"} ins(%x, %w : !x, !w) outs(%init : !y) -> !y
  %1 = linalg.matmul {quantir.recipe = "delayed_hif8_pertensor"} ins(%x, %w : !x, !w) outs(%0 : !y) -> !y
  return %1 : !y
}

// -----

func.func @no_factors(%x: tensor<6x6xf32>) -> tensor<6x6xf32> {
  // expected-error-re @below {{'linalg.matmul' op cannot take its recipe: {{.*}}6}}
  %y = linalg.matmul {quantir.recipe = "w4a4_mxfp4_flatquant"}
      ins(%x, %x : tensor<6x6xf32>, tensor<6x6xf32>) outs(%x : tensor<6x6xf32>) -> tensor<6x6xf32>
  return %y : tensor<6x6xf32>
}

// -----

func.func @dynamic_k(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  // expected-error @below {{needs a static K to size the Kronecker factors of its recipe, but K is dynamic}}
  %y = linalg.matmul {quantir.recipe = "w4a4_mxfp4_flatquant"}
      ins(%x, %x : tensor<?x?xf32>, tensor<?x?xf32>) outs(%x : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

quant.recipe @offsets = <dynamic, weight = <int8, scale = f32, block = [1, all], zero_point>>

func.func @weight_zero_points(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @below {{has a float weight, but its recipe needs one that is stored with zero points}}
  %y = linalg.matmul {quantir.recipe = @offsets}
      ins(%x, %x : tensor<4x4xf32>, tensor<4x4xf32>) outs(%x : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}

// -----

// expected-note @below {{the function is here}}
func.func @recursive(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %y = linalg.matmul {quantir.recipe = "w8a8"}
      ins(%x, %x : tensor<4x4xf32>, tensor<4x4xf32>) outs(%x : tensor<4x4xf32>) -> tensor<4x4xf32>
  // expected-error @below {{uses @recursive, which gains 2 argument(s) for what its recipes store; only a func.call that is not recursive can pass them}}
  %z = call @recursive(%y) : (tensor<4x4xf32>) -> tensor<4x4xf32>
  return %z : tensor<4x4xf32>
}

// -----

// expected-note @below {{the function is here}}
func.func @layer(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %y = linalg.matmul {quantir.recipe = "mxfp4_w4a8"}
      ins(%x, %x : tensor<4x4xf32>, tensor<4x4xf32>) outs(%x : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}

func.func @address() {
  // expected-error @below {{'func.constant' op uses @layer, which gains 1 argument(s)}}
  %f = constant @layer : (tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}
