// MXFP4: E2M1 values with a power-of-two scale for every 32, on both sides.
// This weight is already quantized, as in a checkpoint: [N, K / 2] bytes with the
// even element in the low half, and [N, K / 32] E8M0 scales.
//
//   quant-run examples/mxfp4.mlir --check
//   quant-run examples/mxfp4.mlir --target=gfx950 --simulate --check

quant.recipe @mxfp4 = "mxfp4"

func.func @linear(%x: tensor<?x1024xbf16>,
                  %weight: tensor<512x512xi8> {quantir.weight},
                  %scales: tensor<512x32xi8> {quantir.weight})
    -> tensor<?x512xbf16> {
  %y = quant.linear @mxfp4 %x, %weight
      weight_scale(%scales : tensor<512x32xi8>)
      : tensor<?x1024xbf16>, tensor<512x512xi8> -> tensor<?x512xbf16>
  return %y : tensor<?x512xbf16>
}
