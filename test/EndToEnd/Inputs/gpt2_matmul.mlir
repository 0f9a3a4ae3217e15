func.func @c_attn(%x: tensor<?x768xf32>,
                  %weight: tensor<768x2304xf32> {quantir.weight})
    -> tensor<?x2304xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %x, %c0 : tensor<?x768xf32>
  %empty = tensor.empty(%m) : tensor<?x2304xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x2304xf32>)
      -> tensor<?x2304xf32>
  %y = linalg.matmul
      ins(%x, %weight : tensor<?x768xf32>, tensor<768x2304xf32>)
      outs(%init : tensor<?x2304xf32>) -> tensor<?x2304xf32>
  return %y : tensor<?x2304xf32>
}
