// RUN: quant-opt %s --quant-select-kernels=target=avx2 --quant-generate-kernels=target=avx2 -o %t
// RUN: FileCheck %s --input-file=%t
// RUN: quant-opt %t --convert-quant-kernels-to-calls | mlir-opt | FileCheck %s --check-prefix=CALLS

quant.recipe @r = "mxfp4_w4a16"

// Two layers of one shape share their functions; a third shape gets its own.
// CHECK-LABEL: func.func @f
// CHECK: quantir.kernel @[[PACK:.*pack_weight]] ins(%arg1, %arg2 :
// CHECK: quantir.kernel @[[MULTIPLY:.*multiply]] ins
// CHECK: quantir.kernel @[[PACK]] ins(%arg3, %arg4 :
// CHECK: quantir.kernel @[[MULTIPLY]] ins
// CHECK: quantir.kernel @[[PACK]]_{{[0-9]+}} ins(%arg5, %arg6 :
// CHECK: return

// CALLS-LABEL: func.func @f(%arg0: tensor<?x32xbf16>,
// CALLS-SAME:    -> tensor<?x8xbf16>
// CALLS: %[[W:.*]] = bufferization.to_buffer %arg1 read_only
// CALLS: %[[OUT:.*]] = memref.alloc
// CALLS: call @{{.*}}pack_weight(%[[W]], %{{.*}}, %[[OUT]])
// CALLS: bufferization.to_tensor %[[OUT]] restrict :
func.func @f(%x: tensor<?x32xbf16>, %w0: tensor<32x16xi8>, %s0: tensor<32x1xi8>,
             %w1: tensor<32x16xi8>, %s1: tensor<32x1xi8>,
             %w2: tensor<8x16xi8>, %s2: tensor<8x1xi8>) -> tensor<?x8xbf16> {
  %0 = quant.linear @r %x, %w0 weight_scale(%s0 : tensor<32x1xi8>)
      : tensor<?x32xbf16>, tensor<32x16xi8> -> tensor<?x32xbf16>
  %1 = quant.linear @r %0, %w1 weight_scale(%s1 : tensor<32x1xi8>)
      : tensor<?x32xbf16>, tensor<32x16xi8> -> tensor<?x32xbf16>
  %2 = quant.linear @r %1, %w2 weight_scale(%s2 : tensor<8x1xi8>)
      : tensor<?x32xbf16>, tensor<8x16xi8> -> tensor<?x8xbf16>
  return %2 : tensor<?x8xbf16>
}
