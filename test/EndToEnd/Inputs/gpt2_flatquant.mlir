quant.recipe @flatquant = "w4a4_mxfp4_flatquant"

func.func @c_attn(%x: tensor<?x768xbf16>,
                  %left: tensor<24x24xbf16> {quantir.weight},
                  %right: tensor<32x32xbf16> {quantir.weight},
                  %weight: tensor<2304x384xi8> {quantir.weight},
                  %scales: tensor<2304x24xi8> {quantir.weight})
    -> tensor<?x2304xbf16> {
  %y = quant.linear @flatquant %x, %weight
      weight_scale(%scales : tensor<2304x24xi8>)
      left(%left : tensor<24x24xbf16>) right(%right : tensor<32x32xbf16>)
      : tensor<?x768xbf16>, tensor<2304x384xi8> -> tensor<?x2304xbf16>
  return %y : tensor<?x2304xbf16>
}
