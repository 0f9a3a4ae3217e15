// Inputs/training-1.mlirbc is this file as it was first written: the ops in version 1
// and the recipe in version 2. Never write it again.

// RUN: quant-opt %s -o %t
// RUN: quant-opt %S/Inputs/training-1.mlirbc | diff %t -
// RUN: FileCheck %s < %t

// CHECK: history = 16, amax = most_recent, margin = 2, interval = 3>
quant.recipe @delayed = <"delayed_hif8_pertensor", margin = 2, interval = 3, history = 16,
    amax = most_recent>

// CHECK-LABEL: @casts
// CHECK-SAME: {quantir.name = "arg0"}
// CHECK: quant.amax %{{.*}} finite unless(
// CHECK: quant.quantize_both %{{.*}} scale({{.*}}) amax
// CHECK: quant.quantize_both %{{.*}} outer_scale(
func.func @casts(%x: tensor<?x32xf16> {quantir.name = "arg0"}, %s: tensor<f32>) {
  %0 = quant.amax %x finite unless(%s : tensor<f32>) : tensor<?x32xf16> -> tensor<f32>
  %1:3 = quant.quantize_both %x to <e5m2, scale = f32> scale(%s : tensor<f32>) amax
      : tensor<?x32xf16> -> tensor<?x32xi8>, tensor<32x?xi8>, tensor<f32>
  %2:4 = quant.quantize_both %x to <e2m1, scale = e4m3, block = [1, 16], outer = tensor>
      outer_scale(%s : tensor<f32>)
      : tensor<?x32xf16> -> tensor<?x16xi8>, tensor<?x2xi8>, tensor<32x?xi8>, tensor<32x?xi8>
  return
}
