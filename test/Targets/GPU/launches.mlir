// RUN: quant-opt %s --split-input-file --quant-lower=target=sm_80 | FileCheck %s

// Static sizes leave one device function and one launch. Three rows and two
// columns of tiles; four stages of 384 rows of 64 bytes.

// CHECK:      module attributes {gpu.container_module}
// CHECK:      func.func private @quantir_nvidia_mma_int8_product(
// CHECK-NOT:    scf.
// CHECK:        gpu.launch_func @device::@[[LARGE:.*_large]] blocks in (%c6, %c1, %c1)
// CHECK-SAME:     threads in (%c256, %c1, %c1) dynamic_shared_memory_size %c98304_i32
// CHECK:      gpu.module @device [#nvvm.target<chip = "sm_80", features = "+ptx88">]
// CHECK:        gpu.func @[[LARGE]]({{(%[a-z0-9]+: !llvm.ptr(, )?)+}}) kernel
// CHECK-NOT:    gpu.func
func.func @static(%a: tensor<300x64xi8>, %b: tensor<384x64xi8>, %s: tensor<f32>)
    -> tensor<300x384xf32> {
  %y = quant.scaled_mm %a as <int8, scale = f32>, %b as <int8, scale = f32>
      lhs_scale(%s : tensor<f32>) rhs_scale(%s : tensor<f32>)
      : tensor<300x64xi8>, tensor<384x64xi8> -> tensor<300x384xf32>
  return %y : tensor<300x384xf32>
}

// -----

// A dynamic K is padded first. The host picks a tiling by M, and adds the splits
// of K if there are any. The loop around a launch keeps a grid to 2^31 threads.

// CHECK:      func.func private @quantir_nvidia_mma_int8_lhs_values(
// CHECK:      func.func private @quantir_nvidia_mma_int8_product(
// CHECK:            scf.for {{.*}} step %c16777216_i64
// CHECK:              gpu.launch_func @device::@{{.*}}_small16 {{.*}} threads in (%c128,
// CHECK:              gpu.launch_func @device::@{{.*}}_small16_reduce
// CHECK:          } else {
// CHECK:              gpu.launch_func @device::@{{.*}}_small64 {{.*}} threads in (%c128,
// CHECK:          } else {
// CHECK:            scf.for {{.*}} step %c8388608_i64
// CHECK:              gpu.launch_func @device::@{{.*}}_large {{.*}} threads in (%c256,
func.func @dynamic(%a: tensor<?x?xi8>, %b: tensor<?x?xi8>, %s: tensor<f32>)
    -> tensor<?x?xf32> {
  %y = quant.scaled_mm %a as <int8, scale = f32>, %b as <int8, scale = f32>
      lhs_scale(%s : tensor<f32>) rhs_scale(%s : tensor<f32>)
      : tensor<?x?xi8>, tensor<?x?xi8> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// CHECK-LABEL: func.func @empty(
// CHECK-NOT:     gpu.launch_func
func.func @empty(%q: tensor<0x64xi8>, %s: tensor<f32>) -> tensor<0x64xf32> {
  %y = quant.dequantize %q from <int8, scale = f32> scale(%s : tensor<f32>)
      : tensor<0x64xi8> -> tensor<0x64xf32>
  return %y : tensor<0x64xf32>
}

// -----

// A schedule gives the tiling of 16 rows to 300: 19 rows of tiles, times three
// splits. There are two stages, of 16 + 128 rows of 128 bytes.

// CHECK:      gpu.launch_func @device::@{{.*}}_small{{[0-9]+}} blocks in (%c57, %c1, %c1)
// CHECK-SAME:   dynamic_shared_memory_size %c36864_i32
// CHECK:      gpu.launch_func @device::@{{.*}}_reduce
func.func @tuned(%a: tensor<300x1024xi8>, %b: tensor<64x1024xi8>, %s: tensor<f32>)
    -> tensor<300x64xf32> {
  %y = quant.scaled_mm %a as <int8, scale = f32>, %b as <int8, scale = f32>
      lhs_scale(%s : tensor<f32>) rhs_scale(%s : tensor<f32>)
      {quantir.schedule = {tiling = 0, stages = 2, splits = 3}}
      : tensor<300x1024xi8>, tensor<64x1024xi8> -> tensor<300x64xf32>
  return %y : tensor<300x64xf32>
}
