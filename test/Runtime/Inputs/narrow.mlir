quant.recipe @recipe = "mxfp4"

func.func @narrow(%x: tensor<?x256xf32>,
    %weight: tensor<520x256xf32> {quantir.weight}) -> tensor<?x520xf32> {
  %y = quant.linear @recipe %x, %weight
      : tensor<?x256xf32>, tensor<520x256xf32> -> tensor<?x520xf32>
  return %y : tensor<?x520xf32>
}
