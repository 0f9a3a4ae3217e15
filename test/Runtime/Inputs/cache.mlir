func.func @cache(%cache: tensor<?x4x2x8xi8>, %values: tensor<2x2x8xf32>,
                 %slots: tensor<2xi32>, %scale: tensor<2x8xf32>)
    -> tensor<?x4x2x8xi8> {
  %new = quant.cache_write %cache, %values, %slots, %scale
      : tensor<?x4x2x8xi8>, tensor<2x2x8xf32>, tensor<2xi32>, tensor<2x8xf32>
      -> tensor<?x4x2x8xi8>
  return %new : tensor<?x4x2x8xi8>
}
