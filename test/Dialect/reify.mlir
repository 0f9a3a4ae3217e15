// RUN: quant-opt %s --resolve-ranked-shaped-type-result-dims --cse \
// RUN:   | FileCheck %s --implicit-check-not=' = quant'

#mxfp4 = #quantir.format<e2m1, scale = e8m0, block = [1, 32]>
#int4 = #quantir.format<int4, scale = f32>

// CHECK-LABEL: @quantize(
// CHECK: %[[K:.*]] = tensor.dim %arg0, %c1
// CHECK-DAG: %[[ODD:.*]] = arith.addi %[[K]], %c1
// CHECK-DAG: %[[BYTES:.*]] = arith.divui %[[ODD]], %c2
// CHECK-DAG: %[[PARTIAL:.*]] = arith.addi %[[K]], %c31
// CHECK-DAG: %[[BLOCKS:.*]] = arith.divui %[[PARTIAL]], %c32
// CHECK: return %[[BYTES]], %[[BLOCKS]]
func.func @quantize(%x: tensor<4x?xf32>) -> (index, index) {
  %c1 = arith.constant 1 : index
  %q, %s = quant.quantize %x to #mxfp4
      : tensor<4x?xf32> -> tensor<4x?xi8>, tensor<4x?xi8>
  %0 = tensor.dim %q, %c1 : tensor<4x?xi8>
  %1 = tensor.dim %s, %c1 : tensor<4x?xi8>
  return %0, %1 : index, index
}

// CHECK-LABEL: @dequantize_and_fake_quant(
// CHECK-NEXT: return %arg2
func.func @dequantize_and_fake_quant(%q: tensor<?xi8>, %s: tensor<f32>,
                                     %k: index) -> index {
  %c0 = arith.constant 0 : index
  %x = quant.dequantize %q from #int4 scale(%s : tensor<f32>) k(%k)
      : tensor<?xi8> -> tensor<?xf32>
  %y = quant.fake_quant %x through #int4 : tensor<?xf32>
  %0 = tensor.dim %y, %c0 : tensor<?xf32>
  return %0 : index
}

// CHECK-LABEL: @kronecker_quant(
// CHECK: return %c32
func.func @kronecker_quant(%x: tensor<?xf16>, %f: tensor<8x8xf16>) -> index {
  %c0 = arith.constant 0 : index
  %q, %s = quant.kronecker_quant %x, %f, %f to #mxfp4
      : tensor<?xf16>, tensor<8x8xf16>, tensor<8x8xf16>
      -> tensor<?xi8>, tensor<?xi8>
  %0 = tensor.dim %q, %c0 : tensor<?xi8>
  return %0 : index
}

// CHECK-LABEL: @scaled_mm(
// CHECK-DAG: %[[M:.*]] = tensor.dim %arg0, %c1
// CHECK-DAG: %[[N:.*]] = tensor.dim %arg1, %c1
// CHECK: return %c3, %[[M]], %[[N]]
func.func @scaled_mm(%a: tensor<?x?x8xbf16>, %b: tensor<3x?x8xbf16>)
    -> (index, index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %y = quant.scaled_mm %a as <bf16>, %b as <bf16>
      : tensor<?x?x8xbf16>, tensor<3x?x8xbf16> -> tensor<?x?x?xf32>
  %0 = tensor.dim %y, %c0 : tensor<?x?x?xf32>
  %1 = tensor.dim %y, %c1 : tensor<?x?x?xf32>
  %2 = tensor.dim %y, %c2 : tensor<?x?x?xf32>
  return %0, %1, %2 : index, index, index
}

quant.recipe @r = "mxfp4"
func.func private @step(memref<?x?xf16>, memref<?x?xf16>)

// CHECK-LABEL: @linear_and_kernel(
// CHECK: %[[N:.*]] = tensor.dim %arg1, %c0
// CHECK: return %[[N]]
func.func @linear_and_kernel(%x: tensor<?x?xf16>, %w: tensor<?x?xf16>) -> index {
  %c1 = arith.constant 1 : index
  %y = quant.linear @r %x, %w
      : tensor<?x?xf16>, tensor<?x?xf16> -> tensor<?x?xf16>
  %z = quantir.kernel @step ins(%x : tensor<?x?xf16>) outs(%y : tensor<?x?xf16>)
  %0 = tensor.dim %z, %c1 : tensor<?x?xf16>
  return %0 : index
}
