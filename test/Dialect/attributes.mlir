// RUN: quant-opt %s | quant-opt | FileCheck %s
// RUN: quant-opt %s --emit-bytecode | quant-opt | FileCheck %s

// CHECK-LABEL: @formats
// CHECK-SAME: a = #quantir.format<bf16>
// CHECK-SAME: b = #quantir.format<int4, scale = f32, block = [1, all], limit = 6.1, zero_point, outer = row, rounding = nearest_away>
// CHECK-SAME: c = #quantir.format<e2m1, scale = e8m0, block = [all, 32], rule = even>
func.func private @formats() attributes {
  a = #quantir.format<bf16>,
  b = #quantir.format<int4, rounding = nearest_away, outer = row, zero_point,
                      limit = 6.1, block = [1, all], scale = f32>,
  c = #quantir.format<E2M1, scale = E8M0, block = [all, 32], rule = even>
}

// CHECK-LABEL: @defaults_are_not_printed
// CHECK-SAME: a = #quantir.format<e4m3, scale = f32>
// CHECK-SAME: b = #quantir.format<hif8, scale = f32>
// CHECK-SAME: c = #quantir.format<hif8, scale = f32, limit = 224.0, rounding = nearest_even>
// CHECK-SAME: d = #quantir.recipe<dynamic, weight = <int8, scale = f32>>
func.func private @defaults_are_not_printed() attributes {
  a = #quantir.format<e4m3, scale = f32, block = [all, all], rule = floor,
                      limit = 448.0, outer = none, rounding = nearest_even>,
  b = #quantir.format<hif8, scale = f32, limit = 15.0, rounding = nearest_away>,
  c = #quantir.format<hif8, scale = f32, limit = 224.0, rounding = nearest_even>,
  d = #quantir.recipe<dynamic, transform = none,
                      weight = <int8, scale = f32, limit = 127.0>>
}

// CHECK: @bare = <"mxfp4", dynamic, inputs = [[MXFP4:<e2m1, scale = e8m0, block = \[1, 32\]>]], weight = [[MXFP4]]>
// CHECK: @bracketed = <"mxfp4", dynamic, inputs = [[MXFP4]], weight = [[MXFP4]]>
// CHECK: @prefixed = <"mxfp4", dynamic, inputs = [[MXFP4]], weight = [[MXFP4]]>
quant.recipe @bare = "mxfp4"
quant.recipe @bracketed = <"MXFP4">
quant.recipe @prefixed = #quantir.recipe<"mxfp4">

// CHECK: @flat = <"w4a4_mxfp4_flatquant", dynamic, inputs = [[MXFP4]], weight = [[MXFP4]], transform = kronecker>
quant.recipe @flat = "w4a4_mxfp4_flatquant"

// CHECK: @mx = <"dynamic_{{.*}}", dynamic, inputs = [[MXFP8:<e4m3, scale = e8m0, block = \[1, 32\]>]], weight = [[MXFP8]], grads = [[MXFP8]]>
// CHECK: @mx_default = <"dynamic_{{.*}}", dynamic, inputs = [[MXFP8]], weight = [[MXFP8]], grads = <e5m2, scale = e8m0, block = [1, 32]>>
quant.recipe @mx = "dynamic_MX-1-1-32_E4M3_E4M3_E4M3"
quant.recipe @mx_default = "dynamic_mx_E4M3_E4M3_E5M2"

// CHECK: @blockwise = <"{{.*}}", dynamic, inputs = <e4m3, scale = f32, block = [1, 128]>, weight = <e4m3, scale = f32, block = [128, 128]>, grads = <e4m3, scale = f32, block = [1, 128]>>
quant.recipe @blockwise = "dynamic_blockwise-1-128-128_E4M3_E4M3_E4M3"

// CHECK: @hif8 = <"{{.*}}", dynamic, inputs = <hif8, scale = f32>, weight = <hif8, scale = f32>, grads = <hif8, scale = f32, limit = 224.0>>
quant.recipe @hif8 = "dynamic_pertensor_HiF8_HiF8_HiF8"

// CHECK: @qat = [[QAT:<"qat-w4a16_.*", qat-w4a16, inputs = <bf16>]], weight = [[MXFP4]], grads = <bf16>>
// CHECK: @qat_em_dash = [[QAT]], weight = [[MXFP4]], grads = <bf16>>
quant.recipe @qat = "qat-w4a16_MX-1-1-32_BF16_E2M1_BF16"
quant.recipe @qat_em_dash = "qat—w4a16_MX-1-1-32_BF16_E2M1_BF16"

// In the full form the name is a label, which is never looked up.
// CHECK: @label = <"mxfp4", trainable, weight = <fp16>>
// CHECK: @escaped = <"a \22b\22 >", delayed, weight = <bf16>>
quant.recipe @label = <"mxfp4", trainable, weight = <fp16>>
quant.recipe @escaped = <"a \"b\" >", delayed, weight = <bf16>>

// CHECK-LABEL: @discardable(
// CHECK-SAME: {quantir.weight}) attributes {quantir.prepare = @formats, quantir.run = @formats}
// CHECK: {quantir.recipe = #quantir.recipe<"w4a16", dynamic, weight = <int4, scale = f32, block = [1, 128]>>}
// CHECK: {quantir.recipe = "nvfp4"}
// CHECK: {quantir.recipe = @flat}
func.func @discardable(%x: tensor<4xf32> {quantir.weight})
    attributes {quantir.prepare = @formats, quantir.run = @formats} {
  %0 = arith.negf %x {quantir.recipe = #quantir.recipe<"w4a16">} : tensor<4xf32>
  %1 = arith.negf %x {quantir.recipe = "nvfp4"} : tensor<4xf32>
  %2 = arith.negf %x {quantir.recipe = @flat} : tensor<4xf32>
  return
}
