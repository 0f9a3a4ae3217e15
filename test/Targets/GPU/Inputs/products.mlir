// With every size dynamic, each product gets all of its device functions.

quant.recipe @int8 = "w8a8_dynamic"
quant.recipe @mxfp4 = "mxfp4"

func.func @a(%x: tensor<?x?xbf16>, %w: tensor<?x?xbf16>, %bias: tensor<?xbf16>)
    -> tensor<?x?xbf16> {
  %y = quant.linear @int8 %x, %w bias(%bias : tensor<?xbf16>)
      : tensor<?x?xbf16>, tensor<?x?xbf16> -> tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}

func.func @b(%x: tensor<?x?xbf16>, %w: tensor<?x?xbf16>, %bias: tensor<?xbf16>)
    -> tensor<?x?xbf16> {
  %y = quant.linear @mxfp4 %x, %w bias(%bias : tensor<?xbf16>)
      : tensor<?x?xbf16>, tensor<?x?xbf16> -> tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
