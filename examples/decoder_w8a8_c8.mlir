// One decoding step of a Llama-style block in static W8A8, over an int8 KV cache
// (C8): 4 query heads share 2 key and value heads of 64 channels. Position
// embeddings are left to the host. Each norm and the activation run in one kernel
// with the quantization after them, and Q, K and V share theirs.
//
//   quant-run examples/decoder_w8a8_c8.mlir --dims=3 --check
//   quant-run examples/decoder_w8a8_c8.mlir --dims=3 --target=h100 --simulate --check

quant.recipe @w8a8 = "w8a8"

!rows = tensor<?x256xbf16>
!heads = tensor<?x2x64xbf16>
!cache = tensor<8x16x2x64xi8>
!channels = tensor<2x64xf32>

// The scale and zero point of a layer's input.
!s = tensor<f32>
!z = tensor<i8>

func.func @decode(
    %x: !rows, %residual: !rows, %keys: !cache, %values: !cache,
    %slots: tensor<?xi32>, %pages: tensor<?x2xi32>, %lengths: tensor<?xi32>,
    %norm1: tensor<256xbf16> {quantir.weight}, %bias1: tensor<256xbf16> {quantir.weight},
    %wq: tensor<256x256xbf16> {quantir.weight}, %wk: tensor<128x256xbf16> {quantir.weight},
    %wv: tensor<128x256xbf16> {quantir.weight},
    %s1: !s {quantir.weight}, %z1: !z {quantir.weight},
    %key_scale: !channels {quantir.weight}, %key_offset: !channels {quantir.weight},
    %value_scale: !channels {quantir.weight},
    %wo: tensor<256x256xbf16> {quantir.weight},
    %s2: !s {quantir.weight}, %z2: !z {quantir.weight},
    %norm2: tensor<256xbf16> {quantir.weight}, %bias2: tensor<256xbf16> {quantir.weight},
    %gate_up: tensor<768x256xbf16> {quantir.weight},
    %s3: !s {quantir.weight}, %z3: !z {quantir.weight},
    %down: tensor<256x384xbf16> {quantir.weight},
    %s4: !s {quantir.weight}, %z4: !z {quantir.weight}) -> (!rows, !cache, !cache) {
  %c0 = arith.constant 0 : index
  %batch = tensor.dim %x, %c0 : !rows

  %h, %sum = quant.rms_norm %x, %norm1 epsilon 1.0e-6 bias(%bias1 : tensor<256xbf16>)
      residual(%residual : !rows) : !rows, tensor<256xbf16> -> !rows, !rows
  %q = quant.linear @w8a8 %h, %wq input_scale(%s1 : !s) input_zero_point(%z1 : !z)
      : !rows, tensor<256x256xbf16> -> !rows
  %k = quant.linear @w8a8 %h, %wk input_scale(%s1 : !s) input_zero_point(%z1 : !z)
      : !rows, tensor<128x256xbf16> -> tensor<?x128xbf16>
  %v = quant.linear @w8a8 %h, %wv input_scale(%s1 : !s) input_zero_point(%z1 : !z)
      : !rows, tensor<128x256xbf16> -> tensor<?x128xbf16>
  %q_heads = tensor.expand_shape %q [[0], [1, 2]] output_shape [%batch, 4, 64]
      : !rows into tensor<?x4x64xbf16>
  %k_heads = tensor.expand_shape %k [[0], [1, 2]] output_shape [%batch, 2, 64]
      : tensor<?x128xbf16> into !heads
  %v_heads = tensor.expand_shape %v [[0], [1, 2]] output_shape [%batch, 2, 64]
      : tensor<?x128xbf16> into !heads

  %new_keys = quant.cache_write %keys, %k_heads, %slots, %key_scale
      offset(%key_offset : !channels) : !cache, !heads, tensor<?xi32>, !channels -> !cache
  %new_values = quant.cache_write %values, %v_heads, %slots, %value_scale
      : !cache, !heads, tensor<?xi32>, !channels -> !cache
  %a_heads = quant.attention %q_heads, %new_keys, %new_values, %pages, %lengths,
      %key_scale, %value_scale key_offset(%key_offset : !channels)
      : tensor<?x4x64xbf16>, !cache, !cache, tensor<?x2xi32>, tensor<?xi32>,
        !channels, !channels -> tensor<?x4x64xbf16>
  %a = tensor.collapse_shape %a_heads [[0], [1, 2]] : tensor<?x4x64xbf16> into !rows
  %o = quant.linear @w8a8 %a, %wo input_scale(%s2 : !s) input_zero_point(%z2 : !z)
      : !rows, tensor<256x256xbf16> -> !rows

  %g, %sum2 = quant.rms_norm %o, %norm2 epsilon 1.0e-6 bias(%bias2 : tensor<256xbf16>)
      residual(%sum : !rows) : !rows, tensor<256xbf16> -> !rows, !rows
  %both = quant.linear @w8a8 %g, %gate_up input_scale(%s3 : !s) input_zero_point(%z3 : !z)
      : !rows, tensor<768x256xbf16> -> tensor<?x768xbf16>
  %active = quant.swiglu %both : tensor<?x768xbf16> -> tensor<?x384xbf16>
  %d = quant.linear @w8a8 %active, %down input_scale(%s4 : !s) input_zero_point(%z4 : !z)
      : tensor<?x384xbf16>, tensor<256x384xbf16> -> !rows
  // This joins the last product's epilogue.
  %y = arith.addf %d, %sum2 : !rows
  return %y, %new_keys, %new_values : !rows, !cache, !cache
}
