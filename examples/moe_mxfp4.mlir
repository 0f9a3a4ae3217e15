// gpt-oss's mixture of experts, in small: each token takes 2 of 8 experts, whose
// MXFP4 weights and biases lie as its checkpoint stores them, with gates and ups
// in turns. One launch multiplies all experts.
//
//   quant-run examples/moe_mxfp4.mlir --dims=5 --check
//   quant-run examples/moe_mxfp4.mlir --dims=5 --target=mi355x --simulate --check

quant.recipe @experts = "mxfp4_w4a16"

!rows = tensor<?x192xbf16>

func.func @block(%x: !rows, %logits: tensor<?x8xbf16>,
                 %gate_up: tensor<8x256x96xi8> {quantir.weight},
                 %gate_up_scale: tensor<8x256x6xi8> {quantir.weight},
                 %gate_up_bias: tensor<8x256xbf16> {quantir.weight},
                 %down: tensor<8x192x64xi8> {quantir.weight},
                 %down_scale: tensor<8x192x4xi8> {quantir.weight},
                 %down_bias: tensor<8x192xbf16> {quantir.weight}) -> !rows {
  %ids, %weights = quant.route %logits renormalize
      : tensor<?x8xbf16> -> tensor<?x2xi32>, tensor<?x2xf32>
  %y = quant.moe @experts %x, %ids, %weights, %gate_up, %down
      gate_up_scale(%gate_up_scale : tensor<8x256x6xi8>)
      gate_up_bias(%gate_up_bias : tensor<8x256xbf16>)
      down_scale(%down_scale : tensor<8x192x4xi8>)
      down_bias(%down_bias : tensor<8x192xbf16>)
      interleaved limit 7.0 alpha 1.702 shift 1.0
      : !rows, tensor<?x2xi32>, tensor<?x2xf32>, tensor<8x256x96xi8>,
        tensor<8x192x64xi8> -> !rows
  return %y : !rows
}
