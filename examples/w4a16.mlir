// Weight-only int4, with a scale for every 128. The inputs stay in f16, and may
// have any leading dimensions: here a batch of two sequences.
//
//   quant-run examples/w4a16.mlir --check

quant.recipe @w4a16 = "w4a16"

func.func @linear(%x: tensor<2x?x1024xf16>,
                  %weight: tensor<512x1024xf16> {quantir.weight})
    -> tensor<2x?x512xf16> {
  %y = quant.linear @w4a16 %x, %weight
      : tensor<2x?x1024xf16>, tensor<512x1024xf16> -> tensor<2x?x512xf16>
  return %y : tensor<2x?x512xf16>
}
