// RUN: quant-opt %s --split-input-file --quant-decompose | FileCheck %s --implicit-check-not=quant. --implicit-check-not=cf.assert
// RUN: quant-opt %s --split-input-file --quant-decompose --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s --check-prefix=LOC

quant.recipe @r = "nvfp4"
quant.recipe @unused = "mxfp8"

// CHECK-LABEL: func @float_weight
// CHECK-SAME: (%[[X:.*]]: tensor<?x64xbf16>, %[[W:.*]]: tensor<8x64xf32>, %[[B:.*]]: tensor<8xf32>)
// CHECK: %[[XQ:.*]], %[[XS:.*]]:2 = quant.quantize %[[X]] to <e2m1
// CHECK: %[[WQ:.*]], %[[WS:.*]]:2 = quant.quantize %[[W]] to <e2m1
// CHECK: %[[Y:.*]] = quant.scaled_mm %[[XQ]] as {{.*}}, %[[WQ]] as
// CHECK-SAME: lhs_scale(%[[XS]]#0 {{.*}} lhs_outer_scale(%[[XS]]#1
// CHECK-SAME: rhs_scale(%[[WS]]#0 {{.*}} rhs_outer_scale(%[[WS]]#1
// CHECK-SAME: bias(%[[B]] : tensor<8xf32>) {quantir.kernel = "mine"}
// CHECK: return %[[Y]]
// LOC-LABEL: func @float_weight
// LOC-COUNT-3: quant.{{.*}} loc("layer")
func.func @float_weight(%x: tensor<?x64xbf16>, %w: tensor<8x64xf32>, %b: tensor<8xf32>) -> tensor<?x8xbf16> {
  %y = quant.linear @r %x, %w bias(%b : tensor<8xf32>) {quantir.kernel = "mine"}
      : tensor<?x64xbf16>, tensor<8x64xf32> -> tensor<?x8xbf16> loc("layer")
  return %y : tensor<?x8xbf16>
}

// -----

quant.recipe @r = "w8a8"

// CHECK-LABEL: func @stored
// CHECK: %[[XQ:.*]] = quant.quantize %arg0 to {{.*}} scale(%arg3 : tensor<f32>) zero_point(%arg4
// CHECK: quant.scaled_mm %[[XQ]] as {{.*}}, %arg1 as {{.*}} lhs_scale(%arg3 {{.*}} lhs_zero_point(%arg4 {{.*}} rhs_scale(%arg2
func.func @stored(%x: tensor<4x64xf16>, %w: tensor<8x64xi8>, %ws: tensor<8x1xf32>, %s: tensor<f32>, %z: tensor<i8>) -> tensor<4x8xf16> {
  %y = quant.linear @r %x, %w weight_scale(%ws : tensor<8x1xf32>)
      input_scale(%s : tensor<f32>) input_zero_point(%z : tensor<i8>)
      : tensor<4x64xf16>, tensor<8x64xi8> -> tensor<4x8xf16>
  return %y : tensor<4x8xf16>
}

// -----

quant.recipe @r = "w4a16"
quant.recipe @plain = "dynamic_pertensor_BF16_BF16_BF16"

// CHECK-LABEL: func @half_inputs_pass
// CHECK: quant.quantize %arg1
// CHECK: quant.scaled_mm %arg0 as <fp16>
func.func @half_inputs_pass(%x: tensor<4x64xf16>, %w: tensor<8x64xf16>) -> tensor<4x8xf16> {
  %y = quant.linear @r %x, %w : tensor<4x64xf16>, tensor<8x64xf16> -> tensor<4x8xf16>
  return %y : tensor<4x8xf16>
}

// CHECK-LABEL: func @f32_inputs_round
// CHECK: %[[X:.*]] = quant.quantize %arg0 to <bf16>
// CHECK: quant.quantize %arg1
// CHECK: quant.scaled_mm %[[X]] as <bf16>
func.func @f32_inputs_round(%x: tensor<4x64xf32>, %w: tensor<8x64xf32>) -> tensor<4x8xf32> {
  %y = quant.linear @r %x, %w : tensor<4x64xf32>, tensor<8x64xf32> -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// CHECK-LABEL: func @only_the_other_type_is_cast
// CHECK: %[[W:.*]] = quant.quantize %arg1 to <bf16>
// CHECK: quant.scaled_mm %arg0 as <bf16>, %[[W]] as <bf16>
func.func @only_the_other_type_is_cast(%x: tensor<4x64xbf16>, %w: tensor<8x64xf16>) -> tensor<4x8xf32> {
  %y = quant.linear @plain %x, %w : tensor<4x64xbf16>, tensor<8x64xf16> -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// -----

quant.recipe @r = "delayed_hif8_pertensor"

// CHECK-LABEL: func @delayed
// CHECK: %[[Q:.*]], %[[S:.*]] = quant.quantize %arg0
// CHECK: quant.scaled_mm %[[Q]] {{.*}} lhs_scale(%[[S]]
// CHECK: quant.quantize %arg0 {{.*}} scale(%arg2
// CHECK: quant.scaled_mm {{.*}} lhs_scale(%arg2
func.func @delayed(%x: tensor<4x64xf32>, %w: tensor<8x64xi8>, %s: tensor<f32>) -> (tensor<4x8xf32>, tensor<4x8xf32>) {
  %first = quant.linear @r %x, %w weight_scale(%s : tensor<f32>)
      : tensor<4x64xf32>, tensor<8x64xi8> -> tensor<4x8xf32>
  %later = quant.linear @r %x, %w weight_scale(%s : tensor<f32>) input_scale(%s : tensor<f32>)
      : tensor<4x64xf32>, tensor<8x64xi8> -> tensor<4x8xf32>
  return %first, %later : tensor<4x8xf32>, tensor<4x8xf32>
}

// -----

quant.recipe @r = "mxfp4"
quant.recipe @mixed = "w4a8_dynamic"

// CHECK-LABEL: func @odd_k
// CHECK: %[[K:.*]] = arith.constant 33 : index
// CHECK: quant.quantize
// CHECK: quant.scaled_mm {{.*}} k(%[[K]])
func.func @odd_k(%x: tensor<4x33xf32>, %w: tensor<8x17xi8>, %s: tensor<8x2xi8>) -> tensor<4x8xf32> {
  %y = quant.linear @r %x, %w weight_scale(%s : tensor<8x2xi8>) : tensor<4x33xf32>, tensor<8x17xi8> -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// CHECK-LABEL: func @dynamic_k
// CHECK: %[[XK:.*]] = tensor.dim %arg0
// CHECK: %[[WK:.*]] = tensor.dim %arg1
// CHECK: %[[SAME:.*]] = arith.cmpi eq, %[[XK]], %[[WK]]
// CHECK: cf.assert %[[SAME]], "quant.linear: input and weight must have the same K"
// CHECK-COUNT-2: quant.quantize
// CHECK: quant.scaled_mm {{.*}} k(%[[WK]])
func.func @dynamic_k(%x: tensor<4x?xf32>, %w: tensor<8x?xf32>) -> tensor<4x8xf32> {
  %y = quant.linear @r %x, %w : tensor<4x?xf32>, tensor<8x?xf32> -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// A weight of 63 columns packs into as many bytes as one of 64.
// CHECK-LABEL: func @packing_hides_k
// CHECK: cf.assert {{.*}} must have the same K
// CHECK-COUNT-2: quant.quantize
// CHECK: quant.scaled_mm
// CHECK-NOT: k(
// CHECK: return
func.func @packing_hides_k(%x: tensor<4x64xf32>, %w: tensor<8x?xf32>) -> tensor<4x8xf32> {
  %y = quant.linear @mixed %x, %w : tensor<4x64xf32>, tensor<8x?xf32> -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// -----

// CHECK-LABEL: func @fake_quant
// CHECK: %[[Q:.*]], %[[S:.*]] = quant.quantize %arg0
// CHECK: %[[K:.*]] = tensor.dim %arg0
// CHECK: %[[Y:.*]] = quant.dequantize %[[Q]] {{.*}} scale(%[[S]] {{.*}} k(%[[K]])
// CHECK: return %[[Y]]
func.func @fake_quant(%x: tensor<4x?xbf16>) -> tensor<4x?xbf16> {
  %y = quant.fake_quant %x through <e2m1, scale = e8m0, block = [1, 32]> : tensor<4x?xbf16>
  return %y : tensor<4x?xbf16>
}

// -----

// CHECK: quant.recipe @still_named
quant.recipe @still_named = "mxfp8"

// CHECK-LABEL: func @keeps_a_used_recipe
func.func @keeps_a_used_recipe(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %y = linalg.matmul {quantir.recipe = @still_named} ins(%x, %x : tensor<4x4xf32>, tensor<4x4xf32>)
      outs(%x : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}
