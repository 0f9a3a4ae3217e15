// TOSA ops are lowered ahead of the recipe. The expected values are worked out
// by hand: the products are [-2, 17] and [5, 6.5], and MXFP4 rounds the weight 5
// to 4.

// RUN: quant-run %s | FileCheck %s --check-prefix=FLOAT
// RUN: quant-run %s --target=sm_80 --simulate | FileCheck %s --check-prefix=FLOAT
// FLOAT: result 0: tensor<2x2xf32> [0, 17, 5, 6.5]

// RUN: quant-run %s --recipe=mxfp4_w4a16 | FileCheck %s --check-prefix=QUANTIZED
// QUANTIZED: result 0: tensor<2x2xf32> [0, 16, 5, 5.5]

func.func @layer() -> tensor<2x2xf32> {
  %x = "tosa.const"() {values = dense<[[[1.0, 2.0], [1.0, 0.25]]]> : tensor<1x2x2xf32>}
      : () -> tensor<1x2x2xf32>
  %w = "tosa.const"() {values = dense<[[[6.0, 5.0], [-4.0, 6.0]]]> : tensor<1x2x2xf32>}
      : () -> tensor<1x2x2xf32>
  %zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %product = tosa.matmul %x, %w, %zero, %zero
      : (tensor<1x2x2xf32>, tensor<1x2x2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x2x2xf32>
  %shape = tosa.const_shape {values = dense<2> : tensor<2xindex>} : () -> !tosa.shape<2>
  %flat = tosa.reshape %product, %shape : (tensor<1x2x2xf32>, !tosa.shape<2>) -> tensor<2x2xf32>
  %y = tosa.clamp %flat {min_val = 0.0 : f32, max_val = 99.0 : f32}
      : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
