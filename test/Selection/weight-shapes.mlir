// RUN: quant-opt %s --quant-lower=target=avx2 | FileCheck %s

// Packing reads the scales by the weight's own shape, so the function that packs
// must check them, although K comes from the input.

// CHECK-LABEL: func.func private @f_prepare_weights
// CHECK: cf.assert {{.*}}rhs_scale{{.*}}dimension 0
// CHECK: cf.assert {{.*}}rhs_scale{{.*}}dimension 1
// CHECK: call @{{.*}}pack_weight
func.func @f(%x: tensor<?x?xbf16>, %w: tensor<?x?xi8> {quantir.weight},
             %s: tensor<?x?xf32> {quantir.weight}) -> tensor<?x?xf32> {
  %y = quant.scaled_mm %x as <bf16>, %w as <int4, scale = f32, block = [1, 128]>
      rhs_scale(%s : tensor<?x?xf32>) : tensor<?x?xbf16>, tensor<?x?xi8> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
