// Upstream's own tools run the result, as it is and tiled by a size that divides
// no block. The expected values are worked out by hand.

// DEFINE: %{run} = mlir-opt --one-shot-bufferize=bufferize-function-boundaries \
// DEFINE:     --convert-linalg-to-loops --expand-strided-metadata --lower-affine \
// DEFINE:     --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts \
// DEFINE:   | mlir-runner --entry-point-result=void \
// DEFINE:     --shared-libs=%llvm_libs/libmlir_runner_utils.so,%llvm_libs/libmlir_c_runner_utils.so \
// DEFINE:   | FileCheck %s

// RUN: quant-opt %s --convert-quant-to-linalg -o %t
// RUN: cat %t | %{run}
// RUN: mlir-opt %t --transform-preload-library=transform-library-paths=%S/Inputs/tile.mlir \
// RUN:   --transform-interpreter -o %t.tiled
// RUN: FileCheck %s --check-prefix=TILED < %t.tiled
// RUN: cat %t.tiled | %{run}

// TILED-LABEL: func @extreme_scales
// TILED: linalg.contract {{.*}} : tensor<1x?xf64>, tensor<2x?xf64>)

func.func private @printMemrefF32(tensor<*xf32> {bufferization.access = "read"})

func.func @print(%t: tensor<?x?xf32>) {
  %any = tensor.cast %t : tensor<?x?xf32> to tensor<*xf32>
  call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
  return
}

// An odd K and a partial block. The first block's scale is 1, and its ties go to
// even codes; the second's is 16.
// CHECK: {{\[}}[0, 1, -2, 6, 96]]
func.func @ragged() {
  %x = arith.constant dense<[[0.25, 0.75, -2.5, 7.0, 100.0]]> : tensor<1x5xf32>
  %any = tensor.cast %x : tensor<1x5xf32> to tensor<?x?xf32>
  %y = quant.fake_quant %any through <e2m1, scale = e8m0, block = [1, 4]> : tensor<?x?xf32>
  call @print(%y) : (tensor<?x?xf32>) -> ()
  return
}

// 2^-127 * 2^127 over 32 ones, and over 32 sixes, although 6 * 2^127 is no f32.
// CHECK: {{\[}}[32, 192]]
func.func @extreme_scales() {
  %x = arith.constant dense<0x22> : tensor<1x16xui8>
  %xs = arith.constant dense<0> : tensor<1x1xui8>
  %w = arith.constant dense<"0x2222222222222222222222222222222277777777777777777777777777777777"> : tensor<2x16xi8>
  %ws = arith.constant dense<254> : tensor<2x1xi8>
  %y = quant.scaled_mm %x as <e2m1, scale = e8m0, block = [1, 32]>, %w as <e2m1, scale = e8m0, block = [1, 32]>
      lhs_scale(%xs : tensor<1x1xui8>) rhs_scale(%ws : tensor<2x1xi8>)
      : tensor<1x16xui8>, tensor<2x16xi8> -> tensor<?x?xf32>
  call @print(%y) : (tensor<?x?xf32>) -> ()
  return
}

// CHECK: {{\[}}[3, -896, 2, 0.25]]
func.func @typed_storage() {
  %q = arith.constant dense<[[1.5, -448.0, 8.0, 1.0]]> : tensor<1x4xf8E4M3FN>
  %s = arith.constant dense<[[2.0, 0.25]]> : tensor<1x2xf8E8M0FNU>
  %y = quant.dequantize %q from <e4m3, scale = e8m0, block = [1, 2]> scale(%s : tensor<1x2xf8E8M0FNU>)
      : tensor<1x4xf8E4M3FN> -> tensor<?x?xf32>
  call @print(%y) : (tensor<?x?xf32>) -> ()
  return
}

// (x + 128) is [255, 0, 128, 1], whose products with the rows are 643 and -1.
// CHECK: {{\[}}[1929.5, -13]]
func.func @zero_point_alpha_and_bias() {
  %x = arith.constant dense<[[127, -128, 0, -127]]> : tensor<1x4xi8>
  %xs = arith.constant dense<0.5> : tensor<1xf32>
  %xz = arith.constant dense<-128> : tensor<i8>
  %w = arith.constant dense<[[1, 2, 3, 4], [0, 9, 0, -1]]> : tensor<2x4xi8>
  %ws = arith.constant dense<[[2.0], [8.0]]> : tensor<2x1xf32>
  %alpha = arith.constant dense<3.0> : tensor<f32>
  %bias = arith.constant dense<[0.5, -1.0]> : tensor<2xf16>
  %y = quant.scaled_mm %x as <int8, scale = f32, zero_point>, %w as <int8, scale = f32, block = [1, all]>
      lhs_scale(%xs : tensor<1xf32>) lhs_zero_point(%xz : tensor<i8>) rhs_scale(%ws : tensor<2x1xf32>)
      alpha(%alpha : tensor<f32>) bias(%bias : tensor<2xf16>)
      : tensor<1x4xi8>, tensor<2x4xi8> -> tensor<?x?xf32>
  call @print(%y) : (tensor<?x?xf32>) -> ()
  return
}

// X right = [[1, 3], [0, 1]], and [[1, 0], [4, -5]] times that has an amax of 7.
// CHECK: {{\[}}[1, 3, 4, 7]]
func.func @kronecker() {
  %x = arith.constant dense<[[1.0, 2.0, 0.0, 1.0]]> : tensor<1x4xf16>
  %left = arith.constant dense<[[1.0, 4.0], [0.0, -5.0]]> : tensor<2x2xf16>
  %right = arith.constant dense<[[1.0, 1.0], [0.0, 1.0]]> : tensor<2x2xf16>
  %q, %s = quant.kronecker_quant %x, %left, %right to <int4, scale = f32, block = [1, all]>
      : tensor<1x4xf16>, tensor<2x2xf16>, tensor<2x2xf16> -> tensor<1x2xi8>, tensor<1x1xf32>
  %y = quant.dequantize %q from <int4, scale = f32, block = [1, all]> scale(%s : tensor<1x1xf32>)
      : tensor<1x2xi8> -> tensor<1x4xf32>
  %any = tensor.cast %y : tensor<1x4xf32> to tensor<?x?xf32>
  call @print(%any) : (tensor<?x?xf32>) -> ()
  return
}

func.func @main() {
  call @ragged() : () -> ()
  call @extreme_scales() : () -> ()
  call @typed_storage() : () -> ()
  call @zero_point_alpha_and_bias() : () -> ()
  call @kronecker() : () -> ()
  return
}
