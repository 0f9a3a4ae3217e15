// RUN: quant-opt %s --split-input-file --quant-decompose --cse --quant-fuse | FileCheck %s
// RUN: quant-opt %s --split-input-file --quant-lower=target=cpu | FileCheck %s --check-prefix=HOST
// RUN: quant-compile %S/../../examples/decoder_w8a8_c8.mlir --explain --emit=llvm -o %t \
// RUN:   | grep 'takes in' | FileCheck %s --check-prefix=BLOCK
// RUN: quant-compile %S/../../examples/decoder_w8a8_c8.mlir --explain --emit=llvm -o %t \
// RUN:   --no-fusion | not grep 'takes in'

// BLOCK-COUNT-2: takes in quant.rms_norm
// BLOCK-NEXT: takes in quant.swiglu
// BLOCK-NEXT: takes in linalg.generic

// The cast moves in front of the sum's reader.
// CHECK-LABEL: @shared
// CHECK: quant.rms_norm
// CHECK-NEXT: quant.quantize {{.*}}quantir.fused
// CHECK-NEXT: arith.negf
// CHECK-NOT: quantir.fused
// CHECK: return
quant.recipe @r = "mxfp8"
func.func @shared(%x: tensor<?x64xf16>, %g: tensor<64xf16>, %q: tensor<8x64xf16>, %k: tensor<4x64xf16>)
    -> (tensor<?x8xf16>, tensor<?x4xf16>, tensor<?x64xf16>) {
  %h, %sum = quant.rms_norm %x, %g epsilon 0.0 residual(%x : tensor<?x64xf16>)
      : tensor<?x64xf16>, tensor<64xf16> -> tensor<?x64xf16>, tensor<?x64xf16>
  %n = arith.negf %sum : tensor<?x64xf16>
  %0 = quant.linear @r %h, %q : tensor<?x64xf16>, tensor<8x64xf16> -> tensor<?x8xf16>
  %1 = quant.linear @r %h, %k : tensor<?x64xf16>, tensor<4x64xf16> -> tensor<?x4xf16>
  return %0, %1, %n : tensor<?x8xf16>, tensor<?x4xf16>, tensor<?x64xf16>
}

// -----

// CHECK-LABEL: @apart
// CHECK-NOT: quantir.fused
// CHECK: return
quant.recipe @tensor = "nvfp4"
quant.recipe @rows = "mxfp8"
func.func @apart(%x: tensor<2x128xf16>, %y: tensor<2x128xf16>, %w: tensor<2x64xf16>)
    -> (tensor<2x2xf16>, tensor<2x2xf16>, tensor<2x2xf16>, tensor<2x64xf16>) {
  // An outer scale needs all rows.
  %a = quant.swiglu %x : tensor<2x128xf16> -> tensor<2x64xf16>
  %0 = quant.linear @tensor %a, %w : tensor<2x64xf16>, tensor<2x64xf16> -> tensor<2x2xf16>
  // These floats are needed too.
  %b = quant.swiglu %y : tensor<2x128xf16> -> tensor<2x64xf16>
  %1 = quant.linear @rows %b, %w : tensor<2x64xf16>, tensor<2x64xf16> -> tensor<2x2xf16>
  %2 = linalg.exp ins(%1 : tensor<2x2xf16>) outs(%1 : tensor<2x2xf16>) -> tensor<2x2xf16>
  %e = tensor.empty() : tensor<2x2xf16>
  %3 = linalg.transpose ins(%0 : tensor<2x2xf16>) outs(%e : tensor<2x2xf16>) permutation = [1, 0]
  return %1, %2, %3, %b : tensor<2x2xf16>, tensor<2x2xf16>, tensor<2x2xf16>, tensor<2x64xf16>
}

// -----

// CHECK-LABEL: @epilogue
// CHECK: quant.scaled_mm {{.*}}quantir.fused
// HOST-LABEL: func.func private @epilogue_run
// HOST: linalg.exp
quant.recipe @r = "w8a8_dynamic"
func.func @epilogue(%x: tensor<?x64xf16>, %w: tensor<8x64xf16>) -> tensor<?x8xf16> {
  %p = quant.linear @r %x, %w : tensor<?x64xf16>, tensor<8x64xf16> -> tensor<?x8xf16>
  %c0 = arith.constant 0 : index
  %m = tensor.dim %p, %c0 : tensor<?x8xf16>
  %e = tensor.empty(%m) : tensor<?x8xf16>
  %y = linalg.exp ins(%p : tensor<?x8xf16>) outs(%e : tensor<?x8xf16>) -> tensor<?x8xf16>
  return %y : tensor<?x8xf16>
}
