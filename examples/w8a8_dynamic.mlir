// Dynamic W8A8: int8 with a scale per token on the inputs and per output channel
// on the weight. The bias is added before the result is rounded.
//
//   quant-run examples/w8a8_dynamic.mlir --check
//   quant-run examples/w8a8_dynamic.mlir --target=sm_80 --simulate --check

quant.recipe @w8a8 = "w8a8_dynamic"

func.func @linear(%x: tensor<?x1024xbf16>,
                  %weight: tensor<512x1024xbf16> {quantir.weight},
                  %bias: tensor<512xbf16> {quantir.weight})
    -> tensor<?x512xbf16> {
  %y = quant.linear @w8a8 %x, %weight bias(%bias : tensor<512xbf16>)
      : tensor<?x1024xbf16>, tensor<512x1024xbf16> -> tensor<?x512xbf16>
  return %y : tensor<?x512xbf16>
}
