// RUN: quant-opt %s --split-input-file --verify-diagnostics

func.func @C1(%c: tensor<4x?x2x8xi8>, %v: tensor<3x2x8xf16>, %slots: tensor<3xi32>, %s: tensor<2x8xf32>) {
  // expected-error @below {{but must have a static size of 1 to 65536 (rule C1)}}
  %0 = quant.cache_write %c, %v, %slots, %s
      : tensor<4x?x2x8xi8>, tensor<3x2x8xf16>, tensor<3xi32>, tensor<2x8xf32> -> tensor<4x?x2x8xi8>
  return
}

// -----

func.func @C2(%c: tensor<?x16x2x8xi8>, %v: tensor<3x2x8xf16>, %slots: tensor<4xi32>, %s: tensor<2x8xf32>) {
  // expected-error @below {{to match the values (rule C2)}}
  %0 = quant.cache_write %c, %v, %slots, %s
      : tensor<?x16x2x8xi8>, tensor<3x2x8xf16>, tensor<4xi32>, tensor<2x8xf32> -> tensor<?x16x2x8xi8>
  return
}

// -----

func.func @C3(%c: tensor<?x16x2x8xi8>, %v: tensor<3x2x8xf16>, %slots: tensor<3xi32>, %s: tensor<2x8xf32>) {
  // expected-error @below {{like cache (rule C3)}}
  %0 = quant.cache_write %c, %v, %slots, %s
      : tensor<?x16x2x8xi8>, tensor<3x2x8xf16>, tensor<3xi32>, tensor<2x8xf32> -> tensor<?x16x2x8xf8E5M2>
  return
}

// -----

func.func @A1(%q: tensor<3x4x8xf16>, %k: tensor<?x16x2x8xi8>, %v: tensor<?x16x2x8xf8E4M3FN>, %pages: tensor<3x?xi32>, %lengths: tensor<3xi32>, %ks: tensor<2x8xf32>, %vs: tensor<2x8xf32>) {
  // expected-error @below {{like keys (rule A1)}}
  %0 = quant.attention %q, %k, %v, %pages, %lengths, %ks, %vs
      : tensor<3x4x8xf16>, tensor<?x16x2x8xi8>, tensor<?x16x2x8xf8E4M3FN>, tensor<3x?xi32>, tensor<3xi32>, tensor<2x8xf32>, tensor<2x8xf32> -> tensor<3x4x8xf16>
  return
}

// -----

func.func @A2(%q: tensor<3x5x8xf16>, %k: tensor<?x16x2x8xi8>, %v: tensor<?x16x2x8xi8>, %pages: tensor<3x?xi32>, %lengths: tensor<3xi32>, %ks: tensor<2x8xf32>, %vs: tensor<2x8xf32>) {
  // expected-error @below {{query has 5 heads, but must have a multiple of the caches' 2 (rule A2)}}
  %0 = quant.attention %q, %k, %v, %pages, %lengths, %ks, %vs
      : tensor<3x5x8xf16>, tensor<?x16x2x8xi8>, tensor<?x16x2x8xi8>, tensor<3x?xi32>, tensor<3xi32>, tensor<2x8xf32>, tensor<2x8xf32> -> tensor<3x5x8xf16>
  return
}

// -----

func.func @A3(%q: tensor<3x4x8xf16>, %k: tensor<?x16x2x8xi8>, %v: tensor<?x16x2x8xi8>, %pages: tensor<3x?xi32>, %lengths: tensor<3xi32>, %ks: tensor<16xf32>, %vs: tensor<2x8xf32>) {
  // expected-error @below {{to match the caches (rule A3)}}
  %0 = quant.attention %q, %k, %v, %pages, %lengths, %ks, %vs
      : tensor<3x4x8xf16>, tensor<?x16x2x8xi8>, tensor<?x16x2x8xi8>, tensor<3x?xi32>, tensor<3xi32>, tensor<16xf32>, tensor<2x8xf32> -> tensor<3x4x8xf16>
  return
}

// -----

func.func @A4(%q: tensor<3x4x8xf16>, %k: tensor<?x16x2x8xi8>, %v: tensor<?x16x2x8xi8>, %pages: tensor<3x?xi32>, %lengths: tensor<3xi32>, %ks: tensor<2x8xf32>, %vs: tensor<2x8xf32>) {
  // expected-error @below {{like query (rule A4)}}
  %0 = quant.attention %q, %k, %v, %pages, %lengths, %ks, %vs
      : tensor<3x4x8xf16>, tensor<?x16x2x8xi8>, tensor<?x16x2x8xi8>, tensor<3x?xi32>, tensor<3xi32>, tensor<2x8xf32>, tensor<2x8xf32> -> tensor<3x4x8xf32>
  return
}
