// Block FP8, as DeepSeek-V3 stores it: an E4M3 weight with an f32 scale for every
// 128x128 block. Inputs get a scale for every 1x128 on each call.
//
//   quant-run examples/fp8_block.mlir --check

quant.recipe @fp8_block = "fp8_block"

func.func @linear(%x: tensor<?x1024xbf16>,
                  %weight: tensor<512x1024xf8E4M3FN> {quantir.weight},
                  %scales: tensor<4x8xf32> {quantir.weight})
    -> tensor<?x512xbf16> {
  %y = quant.linear @fp8_block %x, %weight
      weight_scale(%scales : tensor<4x8xf32>)
      : tensor<?x1024xbf16>, tensor<512x1024xf8E4M3FN> -> tensor<?x512xbf16>
  return %y : tensor<?x512xbf16>
}
