func.func @layer(%x: tensor<?x64xbf16>, %w: tensor<64x48xbf16> {quantir.weight})
    -> tensor<?x48xbf16> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : bf16
  %m = tensor.dim %x, %c0 : tensor<?x64xbf16>
  %empty = tensor.empty(%m) : tensor<?x48xbf16>
  %init = linalg.fill ins(%zero : bf16) outs(%empty : tensor<?x48xbf16>)
      -> tensor<?x48xbf16>
  %y = linalg.matmul ins(%x, %w : tensor<?x64xbf16>, tensor<64x48xbf16>)
      outs(%init : tensor<?x48xbf16>) -> tensor<?x48xbf16>
  return %y : tensor<?x48xbf16>
}
