// A training step in MXFP8. `--quant-differentiate` derives the gradients of the
// input, the weight and the bias; each tensor is read once and quantized along both
// of its axes. Alone, the file is the forward pass.
//
//   quant-run examples/training_mxfp8.mlir --check
//   quant-opt examples/training_mxfp8.mlir --quant-differentiate
//   quant-run examples/training_mxfp8.mlir --differentiate --dims=77 --check

quant.recipe @mxfp8 = "mxfp8"

func.func @layer(%x: tensor<?x256xbf16>, %weight: tensor<128x256xf32> {quantir.weight},
                 %bias: tensor<128xf32> {quantir.weight}) -> tensor<?x128xbf16> {
  %y = quant.linear @mxfp8 %x, %weight bias(%bias : tensor<128xf32>)
      : tensor<?x256xbf16>, tensor<128x256xf32> -> tensor<?x128xbf16>
  return %y : tensor<?x128xbf16>
}
