// RUN: quant-opt %s --split-input-file --verify-diagnostics

func.func @V1(%x: tensor<4x32xf32>, %s: tensor<f32>) {
  // expected-error @below {{(rule V1)}}
  %0 = quant.amax %x : tensor<4x32xf32> -> tensor<1xf32>
  return
}

// -----

func.func @B1(%x: tensor<32xf32>, %s: tensor<f32>) {
  // expected-error @below {{(rule B1)}}
  %0:2 = quant.quantize_both %x to <e4m3, scale = f32> scale(%s : tensor<f32>)
      : tensor<32xf32> -> tensor<32xi8>, tensor<32xi8>
  return
}

// -----

func.func @B2_blocks(%x: tensor<4x32xf32>, %s: tensor<f32>) {
  // expected-error @below {{for a B of 16, 32, 64 or 128 (rule B2)}}
  %0:4 = quant.quantize_both %x to <e4m3, scale = f32, block = [1, all]>
      : tensor<4x32xf32> -> tensor<4x32xi8>, tensor<4x1xf32>, tensor<32x4xi8>, tensor<32x1xf32>
  return
}

// -----

func.func @B2_scale(%x: tensor<4x32xf32>, %s: tensor<f32>) {
  // expected-error @below {{one for the tensor must be stored (rule B2)}}
  %0:2 = quant.quantize_both %x to <e4m3, scale = f32>
      : tensor<4x32xf32> -> tensor<4x32xi8>, tensor<32x4xi8>
  return
}

// -----

func.func @B3(%x: tensor<4x32xf32>, %s: tensor<f32>) {
  // expected-error @below {{it must be stored (rule B3)}}
  %0:4 = quant.quantize_both %x to <e4m3, scale = e4m3, block = [1, 32], outer = tensor>
      : tensor<4x32xf32> -> tensor<4x32xi8>, tensor<4x1xi8>, tensor<32x4xi8>, tensor<32x1xi8>
  return
}

// -----

func.func @B4(%x: tensor<4x32xf32>, %s: tensor<f32>) {
  // expected-error @below {{has 4 results, but must have 5 (rule B4)}}
  %0:4 = quant.quantize_both %x to <e4m3, scale = e8m0, block = [1, 32]> amax
      : tensor<4x32xf32> -> tensor<4x32xi8>, tensor<4x1xi8>, tensor<32x4xi8>, tensor<32x1xi8>
  return
}

// -----

func.func @not_transposed(%x: tensor<4x32xf32>, %s: tensor<f32>) {
  // expected-error @below {{column values}}
  %0:4 = quant.quantize_both %x to <e4m3, scale = e8m0, block = [1, 32]>
      : tensor<4x32xf32> -> tensor<4x32xi8>, tensor<4x1xi8>, tensor<4x32xi8>, tensor<32x1xi8>
  return
}

// -----

// expected-error @below {{history, amax, margin and interval need the strategy 'delayed', but it is 'dynamic'}}
quant.recipe @not_delayed = <"mxfp8", history = 4>

// -----

// expected-error @below {{interval is 0, but must be from 1 to 1048576}}
quant.recipe @never = <"delayed_hif8_pertensor", interval = 0>
