// NVFP4 takes a reduction over the tensor, one over each block, and a way back.

func.func @nvfp4(%x: tensor<?x256xbf16>) -> tensor<?x256xbf16> {
  %y = quant.fake_quant %x
      through <e2m1, scale = e4m3, block = [1, 16], outer = tensor>
      : tensor<?x256xbf16>
  return %y : tensor<?x256xbf16>
}
