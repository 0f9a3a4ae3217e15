// MXFP8: E4M3 values with a power-of-two scale for every 32, on both sides.
// The weight is [N, K] and arrives as floats. Because it is marked as a weight,
// it is quantized and packed once, not on every call.
//
//   quant-run examples/mxfp8.mlir --check

quant.recipe @mxfp8 = "mxfp8"

func.func @linear(%x: tensor<?x1024xbf16>,
                  %weight: tensor<512x1024xbf16> {quantir.weight})
    -> tensor<?x512xbf16> {
  %y = quant.linear @mxfp8 %x, %weight
      : tensor<?x1024xbf16>, tensor<512x1024xbf16> -> tensor<?x512xbf16>
  return %y : tensor<?x512xbf16>
}
