// NVFP4: E2M1 values, an E4M3 scale for every 16, and one f32 scale for the whole
// tensor. All of the scales are computed here; a checkpoint's would be passed as
// `weight_scale`, `weight_outer_scale` and `input_outer_scale`.
//
//   quant-run examples/nvfp4.mlir --check

quant.recipe @nvfp4 = "nvfp4"

func.func @linear(%x: tensor<?x1024xbf16>,
                  %weight: tensor<512x1024xbf16> {quantir.weight})
    -> tensor<?x512xbf16> {
  %y = quant.linear @nvfp4 %x, %weight
      : tensor<?x1024xbf16>, tensor<512x1024xbf16> -> tensor<?x512xbf16>
  return %y : tensor<?x512xbf16>
}
