// RUN: quant-opt %s --split-input-file --verify-diagnostics --quant-shard="tp=2 rank=1" \
// RUN:   | FileCheck %s
// RUN: not quant-opt %s --split-input-file --quant-shard="tp=2 rank=2" 2>&1 \
// RUN:   | FileCheck %s --check-prefix=RANK

// RANK: rank is 2 and tp is 2, but rank must be from 0 to tp - 1

// CHECK-LABEL: @scales_follow_their_blocks
// CHECK-SAME: tensor<?x256xbf16> {quantir.slice = [{dim = 1 : i64, of = 512 : i64, ranges = array<i64: 256, 512>}]}
// CHECK-SAME: tensor<128x256xi8> {quantir.slice
// CHECK-SAME: tensor<1x2xf32> {quantir.slice = [{dim = 1 : i64, of = 4 : i64, ranges = array<i64: 2, 4>}]}
// CHECK-SAME: -> (tensor<?x128xbf16> {quantir.partial})
// CHECK-NOT: bias
quant.recipe @r = "fp8_block"
func.func @scales_follow_their_blocks(%x: tensor<?x512xbf16>, %w: tensor<128x512xi8>,
                                      %s: tensor<1x4xf32>, %b: tensor<128xf32>) -> tensor<?x128xbf16> {
  %y = quant.linear @r %x, %w weight_scale(%s : tensor<1x4xf32>) bias(%b : tensor<128xf32>)
      {quantir.split = "row"} : tensor<?x512xbf16>, tensor<128x512xi8> -> tensor<?x128xbf16>
  return %y : tensor<?x128xbf16>
}

// -----

// An argument that is also read whole is sliced inside.
// CHECK-LABEL: @through_elementwise_ops
// CHECK-SAME: %[[BIAS:[^:]*]]: tensor<8xf16>)
// CHECK-SAME: -> (tensor<3x4xf16> {quantir.slice = [{dim = 1 : i64, of = 8 : i64, ranges = array<i64: 4, 8>}]}, tensor<8xf16>)
// CHECK: tensor.extract_slice %[[BIAS]][4] [4] [1]
// CHECK: linalg.add {{.*}} -> tensor<3x4xf16>
quant.recipe @r = "w8a8_dynamic"
func.func @through_elementwise_ops(%x: tensor<3x6xf16>, %w: tensor<8x6xf16>, %b: tensor<8xf16>)
    -> (tensor<3x8xf16>, tensor<8xf16>) {
  %p = quant.linear @r %x, %w {quantir.split = "column"}
      : tensor<3x6xf16>, tensor<8x6xf16> -> tensor<3x8xf16>
  %e = tensor.empty() : tensor<3x8xf16>
  %rows = linalg.broadcast ins(%b : tensor<8xf16>) outs(%e : tensor<3x8xf16>) dimensions = [0]
  %y = linalg.add ins(%p, %rows : tensor<3x8xf16>, tensor<3x8xf16>)
      outs(%e : tensor<3x8xf16>) -> tensor<3x8xf16>
  return %y, %b : tensor<3x8xf16>, tensor<8xf16>
}

// -----

quant.recipe @r = "mxfp4"
func.func @cuts_a_block(%x: tensor<3x96xf16>, %w: tensor<8x96xf16>) -> tensor<3x8xf16> {
  // expected-error @below {{cannot be split among 2 ranks: a shard of K = 96 has 48, which cuts a scale block of 32; it takes tp 1, 3}}
  %y = quant.linear @r %x, %w {quantir.split = "row"}
      : tensor<3x96xf16>, tensor<8x96xf16> -> tensor<3x8xf16>
  return %y : tensor<3x8xf16>
}

// -----

quant.recipe @r = "w4a4_int4_flatquant"
func.func @mixes_shards(%x: tensor<3x8xf16>, %w: tensor<8x8xf16>, %right: tensor<4x4xf32>)
    -> tensor<3x8xf16> {
  %left = arith.constant dense<[[1.0, 0.5], [0.0, 1.0]]> : tensor<2x2xf32>
  // expected-error @below {{which cuts the left factor's diagonal blocks, each for a run of 8; it takes tp 1}}
  %y = quant.linear @r %x, %w left(%left : tensor<2x2xf32>) right(%right : tensor<4x4xf32>)
      {quantir.split = "row"} : tensor<3x8xf16>, tensor<8x8xf16> -> tensor<3x8xf16>
  return %y : tensor<3x8xf16>
}

// -----

quant.recipe @r = "w8a8_dynamic"
func.func @reads_a_partial_sum(%x: tensor<3x8xf16>, %w: tensor<8x8xf16>) -> tensor<3x8xf16> {
  // expected-error @below {{gives a partial sum on each rank, which 'linalg.generic' cannot read}}
  %p = quant.linear @r %x, %w {quantir.split = "row"}
      : tensor<3x8xf16>, tensor<8x8xf16> -> tensor<3x8xf16>
  %y = arith.addf %p, %x : tensor<3x8xf16>
  return %y : tensor<3x8xf16>
}

// -----

quant.recipe @r = "w8a8_dynamic"
func.func @needs_all_columns(%x: tensor<3x8xf16>, %w: tensor<8x8xf16>, %g: tensor<8xf16>)
    -> tensor<3x8xf16> {
  // expected-error @below {{is split by column, but 'quant.rms_norm' or an op after it needs all of its result}}
  %p = quant.linear @r %x, %w {quantir.split = "column"}
      : tensor<3x8xf16>, tensor<8x8xf16> -> tensor<3x8xf16>
  %y = quant.rms_norm %p, %g epsilon 0.0 : tensor<3x8xf16>, tensor<8xf16> -> tensor<3x8xf16>
  return %y : tensor<3x8xf16>
}

// -----

quant.recipe @r = "w8a8_dynamic"
func.func @names_no_split(%x: tensor<3x8xf16>, %w: tensor<8x8xf16>) -> tensor<3x8xf16> {
  // expected-error @below {{has no 'quantir.split', and the pass was given no split}}
  %y = quant.linear @r %x, %w : tensor<3x8xf16>, tensor<8x8xf16> -> tensor<3x8xf16>
  return %y : tensor<3x8xf16>
}
