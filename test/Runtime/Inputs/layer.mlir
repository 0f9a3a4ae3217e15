quant.recipe @recipe = "w8a8_dynamic"

func.func @layer(%x: tensor<?x272xf32>,
    %weight: tensor<136x272xf32> {quantir.weight}) -> tensor<?x136xf32> {
  %y = quant.linear @recipe %x, %weight
      : tensor<?x272xf32>, tensor<136x272xf32> -> tensor<?x136xf32>
  return %y : tensor<?x136xf32>
}
