// RUN: quant-opt %s --quant-decompose | FileCheck %s

// The inversion's loop allocates nothing, even once its empty tensors are shared.
// RUN: quant-opt %s --convert-quant-to-linalg --cse \
// RUN:   | mlir-opt --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   | FileCheck %s --check-prefix=BUFFERS

quant.recipe @r = "w4a4_mxfp4_flatquant"

// CHECK-LABEL: func @quantized_weight
// CHECK-NEXT: %[[Q:.*]], %[[S:.*]] = quant.kronecker_quant %arg0, %arg1, %arg2 {{.*}} clip_ratio(%arg5
// CHECK-NEXT: quant.scaled_mm %[[Q]] as {{.*}}, %arg3 as {{.*}} lhs_scale(%[[S]] {{.*}} rhs_scale(%arg4
// CHECK-NEXT: return
func.func @quantized_weight(%x: tensor<?x32xbf16>, %left: tensor<4x4xbf16>, %right: tensor<8x8xbf16>,
                            %w: tensor<5x16xi8>, %s: tensor<5x1xi8>, %clip: tensor<f32>) -> tensor<?x5xbf16> {
  %y = quant.linear @r %x, %w weight_scale(%s : tensor<5x1xi8>)
      left(%left : tensor<4x4xbf16>) right(%right : tensor<8x8xbf16>) clip_ratio(%clip : tensor<f32>)
      : tensor<?x32xbf16>, tensor<5x16xi8> -> tensor<?x5xbf16>
  return %y : tensor<?x5xbf16>
}

// The weight is transformed in f32, and is not clipped.
// CHECK-LABEL: func @float_weight
// CHECK: %[[XQ:.*]], %{{.*}} = quant.kronecker_quant %arg0, %arg1, %arg2
// CHECK: scf.for {{.*}} -> (tensor<4x8xf64>)
// CHECK: scf.for {{.*}} -> (tensor<8x16xf64>)
// CHECK: %[[WQ:.*]], %{{.*}} = quant.kronecker_quant
// CHECK-NOT: clip_ratio
// CHECK-SAME: : tensor<5x32xf32>, tensor<4x4xf32>, tensor<8x8xf32>
// CHECK: quant.scaled_mm %[[XQ]] as {{.*}}, %[[WQ]] as

// BUFFERS-LABEL: func @float_weight
// BUFFERS: scf.for
// BUFFERS-NOT: memref.{{alloc|copy}}
// BUFFERS: linalg.copy
// BUFFERS: scf.for
// BUFFERS-NOT: memref.{{alloc|copy}}
// BUFFERS: linalg.copy
func.func @float_weight(%x: tensor<?x32xbf16>, %left: tensor<4x4xbf16>, %right: tensor<8x8xbf16>,
                        %w: tensor<5x32xbf16>, %clip: tensor<f32>) -> tensor<?x5xbf16> {
  %y = quant.linear @r %x, %w
      left(%left : tensor<4x4xbf16>) right(%right : tensor<8x8xbf16>) clip_ratio(%clip : tensor<f32>)
      : tensor<?x32xbf16>, tensor<5x32xbf16> -> tensor<?x5xbf16>
  return %y : tensor<?x5xbf16>
}
