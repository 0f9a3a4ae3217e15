// RUN: quant-opt %s --split-input-file --verify-diagnostics --quant-decompose | FileCheck %s

// A host's signature stays. Two packed sides cannot tell an odd K.

// CHECK-LABEL: func.func @odd(%{{.*}}: tensor<4x7xf4E2M1FN>
// CHECK:         %[[BYTES:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<4x4xi8>)
// CHECK:         %[[K:.*]] = arith.constant 7 : index
// CHECK-NEXT:    quant.scaled_mm %[[BYTES]] as {{.*}} k(%[[K]])
func.func @odd(%a: tensor<4x7xf4E2M1FN>, %b: tensor<2x4xi8>, %s: tensor<f32>)
    -> tensor<4x2xf32> {
  %y = quant.scaled_mm %a as <e2m1, scale = f32>, %b as <e2m1, scale = f32>
      lhs_scale(%s : tensor<f32>) rhs_scale(%s : tensor<f32>)
      : tensor<4x7xf4E2M1FN>, tensor<2x4xi8> -> tensor<4x2xf32>
  return %y : tensor<4x2xf32>
}

// -----

// 0.5, -6 and 3 have the codes 0x1, 0xF and 0x5.

// CHECK-LABEL: func.func @layer
// CHECK:         cf.assert {{.*}} a typed view must have K columns
// CHECK:         %[[BYTES:.*]] = arith.constant dense<{{\[}}[-15, 5]]> : tensor<1x2xi8>
// CHECK:         quant.scaled_mm {{.*}}, %[[BYTES]] as <e2m1
quant.recipe @recipe = "mxfp4_w4a16"
func.func @layer(%x: tensor<4x?xbf16>, %s: tensor<1x1xi8>) -> tensor<4x1xbf16> {
  %w = arith.constant dense<[[0.5, -6.0, 3.0]]> : tensor<1x3xf4E2M1FN>
  %y = quant.linear @recipe %x, %w weight_scale(%s : tensor<1x1xi8>)
      : tensor<4x?xbf16>, tensor<1x3xf4E2M1FN> -> tensor<4x1xbf16>
  return %y : tensor<4x1xbf16>
}

// -----

func.func @counts_elements(%q: tensor<4x4xf4E2M1FN>, %s: tensor<f32>) {
  // expected-error @below {{values has size 4 in dimension 1, but must have 8 for shape 4x8}}
  %x = quant.dequantize %q from <e2m1, scale = f32> scale(%s : tensor<f32>)
      : tensor<4x4xf4E2M1FN> -> tensor<4x8xf32>
  return
}

// -----

func.func @only_e2m1(%q: tensor<4x4xf4E2M1FN>, %s: tensor<f32>) {
  // expected-error @below {{values has element type f4E2M1FN, but must have i8 or ui8}}
  %x = quant.dequantize %q from <int4, scale = f32> scale(%s : tensor<f32>)
      : tensor<4x4xf4E2M1FN> -> tensor<4x8xf32>
  return
}
