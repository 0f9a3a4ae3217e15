// RUN: quant-opt %s --split-input-file --verify-diagnostics

func.func @N1(%x: tensor<4x?xf32>, %w: tensor<8xf32>) {
  // expected-error @below {{but must have a static size of 1 to 65536 (rule N1)}}
  %0 = quant.rms_norm %x, %w epsilon 1.0e-6
      : tensor<4x?xf32>, tensor<8xf32> -> tensor<4x?xf32>
  return
}

// -----

func.func @N2(%x: tensor<4x8xf32>, %w: tensor<7xf32>) {
  // expected-error @below {{to match a row of the input (rule N2)}}
  %0 = quant.rms_norm %x, %w epsilon 1.0e-6
      : tensor<4x8xf32>, tensor<7xf32> -> tensor<4x8xf32>
  return
}

// -----

func.func @N3(%x: tensor<4x8xf32>, %w: tensor<8xf32>, %r: tensor<4x8xf32>) {
  // expected-error @below {{there is a residual (rule N3)}}
  %0 = quant.rms_norm %x, %w epsilon 1.0e-6 residual(%r : tensor<4x8xf32>)
      : tensor<4x8xf32>, tensor<8xf32> -> tensor<4x8xf32>
  return
}

// -----

func.func @N4(%x: tensor<4x8xf32>, %w: tensor<8xf32>) {
  // expected-error @below {{but must be finite and not negative (rule N4)}}
  %0 = quant.rms_norm %x, %w epsilon -1.0
      : tensor<4x8xf32>, tensor<8xf32> -> tensor<4x8xf32>
  return
}

// -----

func.func @S1(%x: tensor<f32>) {
  // expected-error @below {{input has rank 0, but must have rank 1 or more (rule S1)}}
  %0 = quant.swiglu %x
      : tensor<f32> -> tensor<f32>
  return
}

// -----

func.func @S2(%x: tensor<4x7xf32>) {
  // expected-error @below {{input has rows of 7, but must hold as many gates as ups (rule S2)}}
  %0 = quant.swiglu %x
      : tensor<4x7xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @S3(%x: tensor<4x8xf32>) {
  // expected-error @below {{like input (rule S3)}}
  %0 = quant.swiglu %x
      : tensor<4x8xf32> -> tensor<4x4xf16>
  return
}

// -----

func.func @S4(%x: tensor<4x8xf32>) {
  // expected-error @below {{but must be finite and positive (rule S4)}}
  %0 = quant.swiglu %x limit 0.0
      : tensor<4x8xf32> -> tensor<4x4xf32>
  return
}
