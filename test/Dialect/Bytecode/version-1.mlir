// Inputs/version-1.mlirbc is this file as version 1 wrote it. Never write it
// again: a new version or a new op gets a new pair of files.

// RUN: quant-opt %s -o %t
// RUN: quant-opt %S/Inputs/version-1.mlirbc | diff %t -

#mxfp4 = #quantir.format<e2m1, scale = e8m0, block = [1, 32], rule = even>
#full = #quantir.format<int4, scale = f32, block = [1, 4], limit = 6.5,
                        zero_point, outer = row, rounding = nearest_away>

quant.recipe @flat = <"flat", dynamic,
    inputs = <int4, scale = f32, block = [1, all]>,
    weight = <e2m1, scale = e8m0, block = [1, 32]>,
    grads = <hif8, scale = f32, limit = 224.0>, transform = kronecker>
quant.recipe @stored = <static,
    inputs = <int4, scale = f32, block = [1, 4], zero_point, outer = row>,
    weight = <int4, scale = f32, block = [1, 4], zero_point, outer = row>>
quant.recipe @qat = <qat-w4a16, weight = <e1m2, scale = e4m3, outer = tensor>>

func.func @every_op(%x: tensor<2x8xf16>, %s: tensor<2x2xf32>,
                    %z: tensor<2x2xi8>, %g: tensor<2x1xf32>, %one: tensor<f32>,
                    %l: tensor<2x2xf16> {quantir.weight}, %r: tensor<4x4xf16>,
                    %bias: tensor<2xf16>, %k: index) {
  %q = quant.quantize %x to #full scale(%s : tensor<2x2xf32>)
      zero_point(%z : tensor<2x2xi8>) outer_scale(%g : tensor<2x1xf32>)
      : tensor<2x8xf16> -> tensor<2x4xi8>
  %0:2 = quant.quantize %x to #mxfp4 clip_ratio(%one : tensor<f32>)
      : tensor<2x8xf16> -> tensor<2x4xi8>, tensor<2x1xi8>
  %1 = quant.dequantize %q from #full scale(%s : tensor<2x2xf32>)
      zero_point(%z : tensor<2x2xi8>) outer_scale(%g : tensor<2x1xf32>) k(%k)
      : tensor<2x4xi8> -> tensor<2x?xf32>
  %2 = quant.fake_quant %x through #full scale(%s : tensor<2x2xf32>)
      zero_point(%z : tensor<2x2xi8>) outer_scale(%g : tensor<2x1xf32>)
      : tensor<2x8xf16>
  %3:2 = quant.kronecker_quant %x, %l, %r to #mxfp4
      clip_ratio(%one : tensor<f32>)
      : tensor<2x8xf16>, tensor<2x2xf16>, tensor<4x4xf16>
      -> tensor<2x4xi8>, tensor<2x1xi8>
  %4 = quant.scaled_mm %q as #full, %q as #full
      lhs_scale(%s : tensor<2x2xf32>) rhs_scale(%s : tensor<2x2xf32>)
      lhs_zero_point(%z : tensor<2x2xi8>) rhs_zero_point(%z : tensor<2x2xi8>)
      lhs_outer_scale(%g : tensor<2x1xf32>) rhs_outer_scale(%g : tensor<2x1xf32>)
      alpha(%one : tensor<f32>) bias(%bias : tensor<2xf16>) k(%k)
      : tensor<2x4xi8>, tensor<2x4xi8> -> tensor<2x2xf32>
  %5 = quant.linear @flat %x, %x
      left(%l : tensor<2x2xf16>) right(%r : tensor<4x4xf16>)
      clip_ratio(%one : tensor<f32>) bias(%bias : tensor<2xf16>)
      : tensor<2x8xf16>, tensor<2x8xf16> -> tensor<2x2xf16>
  %6 = quant.linear @stored %x, %q
      weight_scale(%s : tensor<2x2xf32>) input_scale(%s : tensor<2x2xf32>)
      weight_zero_point(%z : tensor<2x2xi8>)
      input_zero_point(%z : tensor<2x2xi8>)
      weight_outer_scale(%g : tensor<2x1xf32>)
      input_outer_scale(%g : tensor<2x1xf32>)
      : tensor<2x8xf16>, tensor<2x4xi8> -> tensor<2x2xf16>
  return
}
