// RUN: quant-opt %s --quant-apply-recipe=recipe=mxfp8 --verify-diagnostics | FileCheck %s

// CHECK: quant.recipe @mxfp8 =
// CHECK-NOT: quant.recipe
quant.recipe @mxfp8 = "mxfp8"

// CHECK-LABEL: func @no_weights(%arg0: tensor<?x64xf32>, %arg1: tensor<64x8xf32> {quantir.weight})
// CHECK-NEXT: tensor.empty() : tensor<8x64xf32>
// CHECK-NEXT: %[[W:.*]] = linalg.transpose ins(%arg1
// CHECK-NEXT: %[[Y:.*]] = quant.linear @mxfp8 %arg0, %[[W]] {quantir.kernel = "mine"} : tensor<?x64xf32>, tensor<8x64xf32> -> tensor<?x8xf32>
// CHECK-NEXT: return %[[Y]]
func.func @no_weights(%x: tensor<?x64xf32>, %w: tensor<64x8xf32>) -> tensor<?x8xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %x, %c0 : tensor<?x64xf32>
  %empty = tensor.empty(%m) : tensor<?x8xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x8xf32>) -> tensor<?x8xf32>
  %y = linalg.matmul {quantir.kernel = "mine"} ins(%x, %w : tensor<?x64xf32>, tensor<64x8xf32>)
      outs(%zeros : tensor<?x8xf32>) -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}

// CHECK-LABEL: func @not_only_a_weight(%arg0: tensor<8x8xf32>, %arg1: tensor<8x8xf32>) ->
// CHECK: %[[Y:.*]] = quant.linear
// CHECK: linalg.generic {{.*}} ins(%[[Y]], %arg1
// CHECK: arith.addf
func.func @not_only_a_weight(%x: tensor<8x8xf32>, %w: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %y = linalg.matmul ins(%x, %w : tensor<8x8xf32>, tensor<8x8xf32>) outs(%w : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %y : tensor<8x8xf32>
}

// What torch.nn.Linear becomes on a batch.
// CHECK-LABEL: func @broadcast_weight
// CHECK-NEXT: %[[Y:.*]] = quant.linear @mxfp8 %arg0, %arg1 bias(%arg2 : tensor<8xf32>) : tensor<2x4x64xf32>, tensor<8x64xbf16> -> tensor<2x4x8xf32>
// CHECK-NEXT: return %[[Y]]
func.func @broadcast_weight(%x: tensor<2x4x64xf32>, %w: tensor<8x64xbf16> {quantir.weight}, %b: tensor<8xf32>) -> tensor<2x4x8xf32> {
  %wide = arith.extf %w : tensor<8x64xbf16> to tensor<8x64xf32>
  %e0 = tensor.empty() : tensor<64x8xf32>
  %t = linalg.transpose ins(%wide : tensor<8x64xf32>) outs(%e0 : tensor<64x8xf32>) permutation = [1, 0]
  %e1 = tensor.empty() : tensor<2x64x8xf32>
  %all = linalg.broadcast ins(%t : tensor<64x8xf32>) outs(%e1 : tensor<2x64x8xf32>) dimensions = [0]
  %e2 = tensor.empty() : tensor<2x4x8xf32>
  %init = linalg.broadcast ins(%b : tensor<8xf32>) outs(%e2 : tensor<2x4x8xf32>) dimensions = [0, 1]
  %y = linalg.batch_matmul ins(%x, %all : tensor<2x4x64xf32>, tensor<2x64x8xf32>) outs(%init : tensor<2x4x8xf32>) -> tensor<2x4x8xf32>
  return %y : tensor<2x4x8xf32>
}

// CHECK-LABEL: func @batched_weight
// CHECK: quant.linear @mxfp8 %arg0, {{.*}} : tensor<2x4x64xf16>, tensor<2x8x64xf16> -> tensor<2x4x8xf16>
func.func @batched_weight(%x: tensor<2x4x64xf16>, %w: tensor<2x64x8xf16> {quantir.weight}) -> tensor<2x4x8xf16> {
  %zeros = arith.constant dense<0.0> : tensor<2x4x8xf16>
  %y = linalg.batch_matmul ins(%x, %w : tensor<2x4x64xf16>, tensor<2x64x8xf16>) outs(%zeros : tensor<2x4x8xf16>) -> tensor<2x4x8xf16>
  return %y : tensor<2x4x8xf16>
}

// CHECK-LABEL: func @weight_on_the_left
// CHECK: %[[X:.*]] = linalg.transpose ins(%arg1
// CHECK: %[[Y:.*]] = quant.linear @mxfp8 %[[X]], %arg0 :
// CHECK: %[[T:.*]] = linalg.transpose ins(%[[Y]]
// CHECK: return %[[T]]
func.func @weight_on_the_left(%w: tensor<8x64xf32> {quantir.weight}, %x: tensor<64x4xf32>) -> tensor<8x4xf32> {
  %empty = tensor.empty() : tensor<8x4xf32>
  %y = linalg.matmul ins(%w, %x : tensor<8x64xf32>, tensor<64x4xf32>) outs(%empty : tensor<8x4xf32>) -> tensor<8x4xf32>
  return %y : tensor<8x4xf32>
}

// CHECK-LABEL: func @generic
// CHECK-NEXT: quant.linear @mxfp8 %arg0, %arg1 : tensor<4x64xbf16>, tensor<8x64xbf16> -> tensor<4x8xf32>
// CHECK-NEXT: return
func.func @generic(%x: tensor<4x64xbf16>, %w: tensor<8x64xbf16>) -> tensor<4x8xf32> {
  %zeros = arith.constant dense<0.0> : tensor<4x8xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(k, m, n) -> (m, k)>, affine_map<(k, m, n) -> (n, k)>, affine_map<(k, m, n) -> (m, n)>],
      iterator_types = ["reduction", "parallel", "parallel"]}
      ins(%x, %w : tensor<4x64xbf16>, tensor<8x64xbf16>) outs(%zeros : tensor<4x8xf32>) {
  ^bb0(%a: bf16, %b: bf16, %sum: f32):
    %wide_a = arith.extf %a : bf16 to f32
    %wide_b = arith.extf %b : bf16 to f32
    %product = arith.mulf %wide_b, %wide_a : f32
    %next = arith.addf %product, %sum : f32
    linalg.yield %next : f32
  } -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// A cast that rounds is part of the meaning.
// CHECK-LABEL: func @rounding_stays
// CHECK-NEXT: %[[X:.*]] = arith.truncf
// CHECK-NEXT: quant.linear @mxfp8 %[[X]], %arg1 : tensor<64xbf16>, tensor<8x64xbf16> -> tensor<8xbf16>
func.func @rounding_stays(%x: tensor<64xf32>, %w: tensor<8x64xbf16> {quantir.weight}) -> tensor<8xbf16> {
  %narrow = arith.truncf %x : tensor<64xf32> to tensor<64xbf16>
  %empty = tensor.empty() : tensor<8xbf16>
  %y = linalg.matvec ins(%w, %narrow : tensor<8x64xbf16>, tensor<64xbf16>) outs(%empty : tensor<8xbf16>) -> tensor<8xbf16>
  return %y : tensor<8xbf16>
}

// CHECK-LABEL: func @constant_weight(%arg0: tensor<2x2xf32>) ->
// CHECK: %[[Q:.*]] = quant.linear
// CHECK: linalg.matmul ins(%[[Q]], %arg0
func.func @constant_weight(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %zeros = arith.constant dense<0.0> : tensor<2x2xf32>
  %q = linalg.matmul ins(%x, %w : tensor<2x2xf32>, tensor<2x2xf32>) outs(%zeros : tensor<2x2xf32>) -> tensor<2x2xf32>
  // expected-remark @below {{linalg.matmul is not quantized: neither operand is a weight}}
  %y = linalg.matmul ins(%q, %x : tensor<2x2xf32>, tensor<2x2xf32>) outs(%zeros : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

// CHECK-LABEL: func @slice_in_a_loop
// CHECK: scf.for
// CHECK: %[[W:.*]] = tensor.extract_slice
// CHECK-NEXT: quant.linear @mxfp8 %{{.*}}, %[[W]] :
func.func @slice_in_a_loop(%x: tensor<8xf32>, %layers: tensor<3x8x8xf32> {quantir.weight}) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %y = scf.for %i = %c0 to %c3 step %c1 iter_args(%h = %x) -> tensor<8xf32> {
    %w = tensor.extract_slice %layers[%i, 0, 0] [1, 8, 8] [1, 1, 1] : tensor<3x8x8xf32> to tensor<8x8xf32>
    %empty = tensor.empty() : tensor<8xf32>
    %next = linalg.matvec ins(%w, %h : tensor<8x8xf32>, tensor<8xf32>) outs(%empty : tensor<8xf32>) -> tensor<8xf32>
    scf.yield %next : tensor<8xf32>
  }
  return %y : tensor<8xf32>
}

// CHECK-LABEL: func @skipped
// CHECK-NOT: quant.linear
func.func @skipped(%i: tensor<4x4xi32>, %d: tensor<4x4xf64>, %m: memref<4x4xf32>, %f: tensor<4x4xf32>, %v: tensor<4xf32>,
                   %e: tensor<4x4xf32, "tiled">) {
  // expected-remark @below {{an operand has an encoding}}
  %5 = linalg.matmul ins(%f, %e : tensor<4x4xf32>, tensor<4x4xf32, "tiled">) outs(%f : tensor<4x4xf32>) -> tensor<4x4xf32>
  // expected-remark @below {{it has i32 elements, not f32, bf16 or f16}}
  %0 = linalg.matmul ins(%i, %i : tensor<4x4xi32>, tensor<4x4xi32>) outs(%i : tensor<4x4xi32>) -> tensor<4x4xi32>
  // expected-remark @below {{it has f64 elements, not f32, bf16 or f16}}
  %1 = linalg.matmul ins(%d, %d : tensor<4x4xf64>, tensor<4x4xf64>) outs(%d : tensor<4x4xf64>) -> tensor<4x4xf64>
  // expected-remark @below {{its operands are memrefs, not tensors}}
  linalg.matmul ins(%m, %m : memref<4x4xf32>, memref<4x4xf32>) outs(%m : memref<4x4xf32>)
  // expected-remark @below {{its body does more than multiply and add}}
  %2 = linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%f, %f : tensor<4x4xf32>, tensor<4x4xf32>) outs(%f : tensor<4x4xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %exp = math.exp %a : f32
    %product = arith.mulf %exp, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<4x4xf32>
  // expected-remark @below {{its loop d2 is neither a dimension of the result nor a sum over both operands}}
  %3 = linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%f, %v : tensor<4x4xf32>, tensor<4xf32>) outs(%f : tensor<4x4xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<4x4xf32>
  // expected-remark @below {{linalg.add is not quantized: it is not a product}}
  %4 = linalg.add {quantir.recipe = "mxfp4"} ins(%v, %v : tensor<4xf32>, tensor<4xf32>) outs(%v : tensor<4xf32>) -> tensor<4xf32>
  return
}

// A private function learns its weights from its calls.
// CHECK-LABEL: func private @on_the_left
// CHECK-NEXT: quant.linear @mxfp8 %arg1, %arg0 :
func.func private @on_the_left(%w: tensor<8x8xf32>, %x: tensor<8xf32>) -> tensor<8xf32> {
  %empty = tensor.empty() : tensor<8xf32>
  %y = linalg.matvec ins(%w, %x : tensor<8x8xf32>, tensor<8xf32>) outs(%empty : tensor<8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}

func.func @passes_a_weight(%x: tensor<8xf32>, %w: tensor<8x8xf32> {quantir.weight}) -> tensor<8xf32> {
  %y = call @on_the_left(%w, %x) : (tensor<8x8xf32>, tensor<8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// CHECK-LABEL: func @marked_through_a_call(%arg0: tensor<?x64xf32>, %arg1: tensor<64x8xf32> {quantir.weight})
func.func @marked_through_a_call(%x: tensor<?x64xf32>, %w: tensor<64x8xf32>) -> tensor<?x8xf32> {
  %y = call @no_weights(%x, %w) : (tensor<?x64xf32>, tensor<64x8xf32>) -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}

// CHECK-LABEL: func @already_a_layer(%arg0: tensor<8xf32>, %arg1: tensor<8x8xf32>)
func.func @already_a_layer(%x: tensor<8xf32>, %w: tensor<8x8xf32>) -> tensor<8xf32> {
  %y = quant.linear @mxfp8 %x, %w : tensor<8xf32>, tensor<8x8xf32> -> tensor<8xf32>
  return %y : tensor<8xf32>
}
