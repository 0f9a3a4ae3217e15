// Preparing takes a temporary and a constant; running takes a workspace.
func.func @blend(%x: tensor<?x4xf32>, %w: tensor<4xf32> {quantir.weight})
    -> tensor<?x4xf32> {
  %offsets = arith.constant dense<[1.0, 2.0, 4.0, 8.0]> : tensor<4xf32>
  %moved = arith.addf %w, %offsets : tensor<4xf32>
  %squares = arith.mulf %moved, %moved : tensor<4xf32>
  %row = arith.addf %squares, %moved : tensor<4xf32>
  %spread = linalg.broadcast ins(%row : tensor<4xf32>)
      outs(%x : tensor<?x4xf32>) dimensions = [0]
  %product = arith.mulf %x, %spread : tensor<?x4xf32>
  %y = arith.addf %product, %spread : tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}
