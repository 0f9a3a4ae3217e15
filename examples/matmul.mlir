// A plain matrix product, as a framework exports it. Nothing here is quantized
// until a recipe is named:
//
//   quant-opt examples/matmul.mlir --quant-apply-recipe=recipe=mxfp4
//   quant-run examples/matmul.mlir --recipe=w8a8_dynamic --check --benchmark

func.func @matmul(%x: tensor<?x4096xf32>,
                  %weight: tensor<4096x4096xf32> {quantir.weight})
    -> tensor<?x4096xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %x, %c0 : tensor<?x4096xf32>
  %empty = tensor.empty(%m) : tensor<?x4096xf32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x4096xf32>)
      -> tensor<?x4096xf32>
  %y = linalg.matmul
      ins(%x, %weight : tensor<?x4096xf32>, tensor<4096x4096xf32>)
      outs(%init : tensor<?x4096xf32>) -> tensor<?x4096xf32>
  return %y : tensor<?x4096xf32>
}
