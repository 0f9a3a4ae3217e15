// RUN: quant-opt %s | quant-opt -o %t
// RUN: FileCheck %s < %t
// RUN: quant-opt %s --mlir-print-op-generic | quant-opt | diff %t -
// RUN: quant-opt %s --emit-bytecode | quant-opt | diff %t -

// Bytecode from before version 5 holds properties as plain attributes.
// RUN: quant-opt %s --emit-bytecode --emit-bytecode-version=4 | quant-opt \
// RUN:   | diff %t -

#mxfp4 = #quantir.format<e2m1, scale = e8m0, block = [1, 32]>
#nvfp4 = #quantir.format<e2m1, scale = e4m3, block = [1, 16], outer = tensor>
#int4 = #quantir.format<int4, scale = f32, block = [1, all]>
#fp8 = #quantir.format<e4m3, scale = f32, block = [128, 128]>
#full = #quantir.format<int8, scale = f32, block = [1, 4], zero_point, outer = row>

// CHECK-LABEL: @quantize(
// CHECK: quant.quantize %arg0 to <e2m1, scale = e4m3, block = [1, 16], outer = tensor> : tensor<?x33xbf16> -> tensor<?x17xi8>, tensor<?x3xi8>, tensor<f32>
// CHECK: outer = tensor> outer_scale(%arg1 : tensor<1xf32>) : tensor<?x33xbf16> -> tensor<?x17xi8>, tensor<?x3xi8>
// CHECK: block = [1, 32]> clip_ratio(%arg1 : tensor<1xf32>) : tensor<?x33xbf16> -> tensor<5x?xi8>, tensor<5x2xi8>
// CHECK: quant.quantize %arg0 to <fp16> : tensor<?x33xbf16> -> tensor<?x33xf16>
func.func @quantize(%x: tensor<?x33xbf16>, %one: tensor<1xf32>) {
  %0:3 = quant.quantize %x to #nvfp4
      : tensor<?x33xbf16> -> tensor<?x17xi8>, tensor<?x3xi8>, tensor<f32>
  %1:2 = quant.quantize %x to #nvfp4 outer_scale(%one : tensor<1xf32>)
      : tensor<?x33xbf16> -> tensor<?x17xi8>, tensor<?x3xi8>
  %2:2 = quant.quantize %x to #mxfp4 clip_ratio(%one : tensor<1xf32>)
      : tensor<?x33xbf16> -> tensor<5x?xi8>, tensor<5x2xi8>
  %3 = quant.quantize %x to <fp16> : tensor<?x33xbf16> -> tensor<?x33xf16>
  return
}

// CHECK-LABEL: @ranks_and_empty_tensors(
// CHECK: tensor<200xf32> -> tensor<200xi8>, tensor<2xf32>
// CHECK: tensor<2x3x129x0xf32> -> tensor<2x3x129x0xi8>, tensor<2x3x2x0xf32>
// CHECK: tensor<2x3x129x0xf32> -> tensor<2x3x129x0xi8>, tensor<2x3x129x1xf32>
func.func @ranks_and_empty_tensors(%row: tensor<200xf32>,
                                   %empty: tensor<2x3x129x0xf32>) {
  %0:2 = quant.quantize %row to #fp8
      : tensor<200xf32> -> tensor<200xi8>, tensor<2xf32>
  %1:2 = quant.quantize %empty to #fp8
      : tensor<2x3x129x0xf32> -> tensor<2x3x129x0xi8>, tensor<2x3x2x0xf32>
  %2:2 = quant.quantize %empty to #int4
      : tensor<2x3x129x0xf32> -> tensor<2x3x129x0xi8>, tensor<2x3x129x1xf32>
  return
}

// Optional operands go in any order and print in one.
// CHECK-LABEL: @stored_parts(
// CHECK: quant.quantize %arg0 to <{{.*}}> [[PARTS:scale\(%arg1 : tensor<2x2xf32>\) zero_point\(%arg2 : tensor<2x2xi8>\) outer_scale\(%arg3 : tensor<2x1xf32>\)]] : tensor<2x8xf32> -> tensor<2x8xi8>
// CHECK: quant.dequantize %values from <{{.*}}> [[PARTS]] : tensor<2x8xi8> -> tensor<2x8xf16>
// CHECK: quant.fake_quant %arg0 through <{{.*}}> [[PARTS]] : tensor<2x8xf32>
func.func @stored_parts(%x: tensor<2x8xf32>, %s: tensor<2x2xf32>,
                        %z: tensor<2x2xi8>, %g: tensor<2x1xf32>) {
  %0 = quant.quantize %x to #full outer_scale(%g : tensor<2x1xf32>)
      zero_point(%z : tensor<2x2xi8>) scale(%s : tensor<2x2xf32>)
      : tensor<2x8xf32> -> tensor<2x8xi8>
  %1 = quant.dequantize %0 from #full zero_point(%z : tensor<2x2xi8>)
      scale(%s : tensor<2x2xf32>) outer_scale(%g : tensor<2x1xf32>)
      : tensor<2x8xi8> -> tensor<2x8xf16>
  %2 = quant.fake_quant %x through #full scale(%s : tensor<2x2xf32>)
      zero_point(%z : tensor<2x2xi8>) outer_scale(%g : tensor<2x1xf32>)
      : tensor<2x8xf32>
  return
}

// CHECK-LABEL: @dequantize_other_types_of_byte(
// CHECK: scale(%arg1 : tensor<?x?xf8E8M0FNU>) k(%arg2) : tensor<?x?xui8> -> tensor<?x?xf32>
func.func @dequantize_other_types_of_byte(
    %q: tensor<?x?xui8>, %s: tensor<?x?xf8E8M0FNU>, %k: index) {
  %0 = quant.dequantize %q from #mxfp4 scale(%s : tensor<?x?xf8E8M0FNU>) k(%k)
      : tensor<?x?xui8> -> tensor<?x?xf32>
  return
}

// CHECK-LABEL: @kronecker_quant(
// CHECK: quant.kronecker_quant %arg0, %arg1, %arg2 to <e2m1, scale = e8m0, block = [1, 32], rule = rceil> : tensor<2x?x11008xf16>, tensor<86x86xf32>, tensor<128x128xbf16> -> tensor<2x?x5504xi8>, tensor<2x?x344xi8>
// CHECK: to <int4, scale = f32, block = [1, all]> clip_ratio(%arg3 : tensor<f32>) :
func.func @kronecker_quant(%x: tensor<2x?x11008xf16>, %l: tensor<86x86xf32>,
                           %r: tensor<128x128xbf16>, %c: tensor<f32>) {
  %0:2 = quant.kronecker_quant %x, %l, %r
      to <e2m1, scale = e8m0, block = [1, 32], rule = rceil>
      : tensor<2x?x11008xf16>, tensor<86x86xf32>, tensor<128x128xbf16>
      -> tensor<2x?x5504xi8>, tensor<2x?x344xi8>
  %1:2 = quant.kronecker_quant %x, %l, %r to #int4 clip_ratio(%c : tensor<f32>)
      : tensor<2x?x11008xf16>, tensor<86x86xf32>, tensor<128x128xbf16>
      -> tensor<2x?x5504xi8>, tensor<2x?x1xf32>
  return
}

// CHECK-LABEL: @scaled_mm(
// CHECK: quant.scaled_mm %arg0 as <int8, {{.*}}>, %arg0 as <int8, {{.*}}> lhs_scale(%arg1 : tensor<2x2xf32>) lhs_zero_point(%arg2 : tensor<2x2xi8>) lhs_outer_scale(%arg3 : tensor<2x1xf32>) rhs_scale(%arg1 : tensor<2x2xf32>) rhs_zero_point(%arg2 : tensor<2x2xi8>) rhs_outer_scale(%arg3 : tensor<2x1xf32>) alpha(%arg4 : tensor<1x1xf32>) bias(%arg5 : tensor<2xf16>) {quantir.kernel = "mine"} : tensor<2x8xi8>, tensor<2x8xi8> -> tensor<2x2xbf16>
func.func @scaled_mm(%q: tensor<2x8xi8>, %s: tensor<2x2xf32>,
                     %z: tensor<2x2xi8>, %g: tensor<2x1xf32>,
                     %alpha: tensor<1x1xf32>, %bias: tensor<2xf16>) {
  %0 = quant.scaled_mm %q as #full, %q as #full
      lhs_scale(%s : tensor<2x2xf32>) rhs_scale(%s : tensor<2x2xf32>)
      lhs_zero_point(%z : tensor<2x2xi8>) rhs_zero_point(%z : tensor<2x2xi8>)
      lhs_outer_scale(%g : tensor<2x1xf32>) rhs_outer_scale(%g : tensor<2x1xf32>)
      alpha(%alpha : tensor<1x1xf32>) bias(%bias : tensor<2xf16>)
      {quantir.kernel = "mine"}
      : tensor<2x8xi8>, tensor<2x8xi8> -> tensor<2x2xbf16>
  return
}

// CHECK-LABEL: @scaled_mm_shapes(
// CHECK: tensor<7xf16>, tensor<5x4xi8> -> tensor<5xf32>
// CHECK: k(%arg5) : tensor<3x?x4xi8>, tensor<5x4xi8> -> tensor<3x?x5xf32>
// CHECK: tensor<3x?x4xi8>, tensor<3x?x4xi8> -> tensor<3x?x?xf32>
func.func @scaled_mm_shapes(%row: tensor<7xf16>, %w: tensor<5x4xi8>,
                            %ws: tensor<5x1xf32>, %b: tensor<3x?x4xi8>,
                            %bs: tensor<3x?x1xf32>, %k: index) {
  %0 = quant.scaled_mm %row as <fp16>, %w as #int4
      rhs_scale(%ws : tensor<5x1xf32>)
      : tensor<7xf16>, tensor<5x4xi8> -> tensor<5xf32>
  %1 = quant.scaled_mm %b as #int4, %w as #int4
      lhs_scale(%bs : tensor<3x?x1xf32>) rhs_scale(%ws : tensor<5x1xf32>) k(%k)
      : tensor<3x?x4xi8>, tensor<5x4xi8> -> tensor<3x?x5xf32>
  %2 = quant.scaled_mm %b as #int4, %b as #int4
      lhs_scale(%bs : tensor<3x?x1xf32>) rhs_scale(%bs : tensor<3x?x1xf32>)
      : tensor<3x?x4xi8>, tensor<3x?x4xi8> -> tensor<3x?x?xf32>
  return
}

quant.recipe @stored = <static,
    inputs = <int8, scale = f32, block = [1, 4], zero_point, outer = row>,
    weight = <int8, scale = f32, block = [1, 4], zero_point, outer = row>>
quant.recipe @flat = "w4a4_int4_flatquant"
quant.recipe @delayed = "delayed_hif8_pertensor"
quant.recipe @nvfp4 = "nvfp4"

// CHECK-LABEL: @linear_stored(
// CHECK: quant.linear @stored %arg0, %arg1 weight_scale(%arg2 : tensor<2x2xf32>) weight_zero_point(%arg3 : tensor<2x2xi8>) weight_outer_scale(%arg4 : tensor<2x1xf32>) input_scale(%arg2 : tensor<2x2xf32>) input_zero_point(%arg3 : tensor<2x2xi8>) input_outer_scale(%arg4 : tensor<2x1xf32>) : tensor<2x8xf32>, tensor<2x8xi8> -> tensor<2x2xf32>
func.func @linear_stored(%x: tensor<2x8xf32>, %w: tensor<2x8xi8>,
                         %s: tensor<2x2xf32>, %z: tensor<2x2xi8>,
                         %g: tensor<2x1xf32>) {
  %0 = quant.linear @stored %x, %w
      input_scale(%s : tensor<2x2xf32>) weight_scale(%s : tensor<2x2xf32>)
      input_zero_point(%z : tensor<2x2xi8>)
      weight_zero_point(%z : tensor<2x2xi8>)
      input_outer_scale(%g : tensor<2x1xf32>)
      weight_outer_scale(%g : tensor<2x1xf32>)
      : tensor<2x8xf32>, tensor<2x8xi8> -> tensor<2x2xf32>
  return
}

// CHECK-LABEL: @linear_float_weight(
// CHECK: quant.linear @flat %arg0, %arg1 left(%arg2 : tensor<4x4xf16>) right(%arg2 : tensor<4x4xf16>) clip_ratio(%arg3 : tensor<f32>) bias(%arg4 : tensor<8xf32>) :
// CHECK: quant.linear @delayed %arg0, %arg1 input_scale(%arg3 : tensor<f32>) :
// CHECK: quant.linear @delayed %arg0, %arg0 : tensor<3x?x16xf16>, tensor<3x?x16xf16> -> tensor<3x?x?xf16>
// CHECK: quant.linear @nvfp4 %arg0, %arg1 input_outer_scale(%arg3 : tensor<f32>) :
func.func @linear_float_weight(
    %x: tensor<3x?x16xf16>, %w: tensor<8x16xf32> {quantir.weight},
    %f: tensor<4x4xf16>, %one: tensor<f32>, %b: tensor<8xf32>) {
  %0 = quant.linear @flat %x, %w
      left(%f : tensor<4x4xf16>) right(%f : tensor<4x4xf16>)
      clip_ratio(%one : tensor<f32>) bias(%b : tensor<8xf32>)
      : tensor<3x?x16xf16>, tensor<8x16xf32> -> tensor<3x?x8xf16>
  %1 = quant.linear @delayed %x, %w input_scale(%one : tensor<f32>)
      : tensor<3x?x16xf16>, tensor<8x16xf32> -> tensor<3x?x8xf16>
  %2 = quant.linear @delayed %x, %x
      : tensor<3x?x16xf16>, tensor<3x?x16xf16> -> tensor<3x?x?xf16>
  %3 = quant.linear @nvfp4 %x, %w input_outer_scale(%one : tensor<f32>)
      : tensor<3x?x16xf16>, tensor<8x16xf32> -> tensor<3x?x8xf16>
  return
}

func.func private @step(memref<?xf32>, index, memref<4xi8>)

// CHECK-LABEL: @kernel(
// CHECK: quantir.kernel @step ins(%arg0, %arg1 : tensor<?xf32>, index) outs(%arg2 : tensor<4xi8>)
func.func @kernel(%x: tensor<?xf32>, %n: index, %out: tensor<4xi8>) {
  %0 = quantir.kernel @step ins(%x, %n : tensor<?xf32>, index)
                            outs(%out : tensor<4xi8>)
  return
}
