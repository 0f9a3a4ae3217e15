// RUN: quant-opt %s --quant-apply-recipe=recipe=mxfp8 --verify-diagnostics | FileCheck %s

#product = {
  indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                   affine_map<(m, n, k) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}

// CHECK-LABEL: func @fused
// CHECK-NEXT: %[[Y:.*]] = quant.linear @mxfp8 %arg0, %arg1
// CHECK-NEXT: return %[[Y]]
func.func @fused(%x: tensor<5x64xf32>, %w: tensor<7x64xbf16> {quantir.weight}) -> tensor<5x7xf32> {
  %zeros = arith.constant dense<0.0> : tensor<5x7xf32>
  %y = linalg.generic #product ins(%x, %w : tensor<5x64xf32>, tensor<7x64xbf16>)
      outs(%zeros : tensor<5x7xf32>) {
  ^bb0(%a: f32, %b: bf16, %c: f32):
    %wide = arith.extf %b : bf16 to f32
    %sum = math.fma %wide, %a, %c : f32
    linalg.yield %sum : f32
  } -> tensor<5x7xf32>
  return %y : tensor<5x7xf32>
}

// The accumulator is a factor here.
// CHECK-LABEL: func @horner
// CHECK-NOT: quant.linear
func.func @horner(%x: tensor<5x64xf32>, %w: tensor<7x64xf32> {quantir.weight}) -> tensor<5x7xf32> {
  %zeros = arith.constant dense<0.0> : tensor<5x7xf32>
  // expected-remark @below {{linalg.generic is not quantized: its body does more than multiply and add}}
  %y = linalg.generic #product ins(%x, %w : tensor<5x64xf32>, tensor<7x64xf32>)
      outs(%zeros : tensor<5x7xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %sum = math.fma %c, %a, %b : f32
    linalg.yield %sum : f32
  } -> tensor<5x7xf32>
  return %y : tensor<5x7xf32>
}
