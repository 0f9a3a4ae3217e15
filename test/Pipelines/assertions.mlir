// Dynamic sizes that disagree are refused, with the place and the rule.

// DEFINE: %{run} = quant-run %s --entry
// DEFINE: %{says} = 2>&1 | FileCheck %s --check-prefix

// RUN: %{run}=product --dims=2,3,3,4,2,4
// RUN: not %{run}=product --dims=2,3,5,4,2,4 %{says}=PRODUCT
// PRODUCT: error: @product: linalg.matmul: dimension 0 of operand 1 must equal dimension 1 of operand 0 (at assertions.mlir:[[#@LINE+4]]:8)
// PRODUCT-NEXT: the arguments are tensor<2x3xf32>, tensor<5x4xf32>, tensor<2x4xf32>
func.func @product(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>,
                   %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x?xf32>)
      outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// RUN: not %{run}=add --dims=2,3 %{says}=ADD
// ADD: dimension 0 of operand 1 must equal dimension 0 of operand 0
func.func @add(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.addf %a, %b : tensor<?xf32>
  return %y : tensor<?xf32>
}

// RUN: %{run}=window --dims=6,3,4
// RUN: not %{run}=window --dims=5,3,4 %{says}=WINDOW
// WINDOW: linalg.conv_1d: dimension 0 of operand 0 is too small
func.func @window(%x: tensor<?xf32>, %filter: tensor<?xf32>, %c: tensor<?xf32>)
    -> tensor<?xf32> {
  %y = linalg.conv_1d ins(%x, %filter : tensor<?xf32>, tensor<?xf32>)
      outs(%c : tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// RUN: not %{run}=cast --dims=3 %{says}=CAST
// CAST: tensor.cast: dimension 0 must be 4
func.func @cast(%x: tensor<?xf32>) -> tensor<4xf32> {
  %y = tensor.cast %x : tensor<?xf32> to tensor<4xf32>
  return %y : tensor<4xf32>
}

// RUN: %{run}=slice --dims=8
// RUN: not %{run}=slice --dims=7 %{says}=SLICE
// SLICE: tensor.extract_slice: the slice must lie within dimension 0
func.func @slice(%x: tensor<?xf32>) -> tensor<4xf32> {
  %y = tensor.extract_slice %x[1] [4] [2] : tensor<?xf32> to tensor<4xf32>
  return %y : tensor<4xf32>
}

// RUN: not %{run}=insert --dims=3,3 %{says}=INSERT
// INSERT: tensor.insert_slice: the slice must lie within dimension 0
func.func @insert(%part: tensor<?xf32>, %x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %part, %c0 : tensor<?xf32>
  %y = tensor.insert_slice %part into %x[1] [%n] [1]
      : tensor<?xf32> into tensor<?xf32>
  return %y : tensor<?xf32>
}

// RUN: not %{run}=expand --dims=6 %{says}=EXPAND
// EXPAND: tensor.expand_shape: dimension 0 must equal the product of its parts
func.func @expand(%x: tensor<?xf32>) -> tensor<?x4xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %rows = arith.divui %n, %c4 : index
  %y = tensor.expand_shape %x [[0, 1]] output_shape [%rows, 4]
      : tensor<?xf32> into tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}

// RUN: not %{run}=concat --dims=2,3 %{says}=CONCAT
// CONCAT: tensor.concat: dimension 0 must be the same in all inputs
func.func @concat(%a: tensor<?x1xf32>, %b: tensor<?x2xf32>) -> tensor<?x3xf32> {
  %y = tensor.concat dim(1) %a, %b
      : (tensor<?x1xf32>, tensor<?x2xf32>) -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}

// RUN: %{run}=reshape --dims=3
// RUN: not %{run}=reshape --dims=2 %{says}=RESHAPE
// RESHAPE: dimension 0 must equal the product of its parts (at assertions.mlir:[[#@LINE+3]]
func.func @reshape(%x: tensor<?x2xf32>) -> tensor<?xf32> {
  %shape = arith.constant dense<6> : tensor<1xi64>
  %y = tensor.reshape %x(%shape)
      : (tensor<?x2xf32>, tensor<1xi64>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// RUN: not %{run}=divide --dims=0 %{says}=DIVIDE
// DIVIDE: arith.divui: the divisor must not be zero
func.func @divide(%x: tensor<?xf32>) -> index {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %y = arith.divui %c8, %n : index
  return %y : index
}

quant.recipe @recipe = "mxfp4"

// RUN: not %{run}=weights --dims=8,7 --target=reference %{says}=WEIGHTS
// RUN: not %{run}=weights --dims=8,7 --target=linalg %{says}=WEIGHTS
// RUN: not %{run}=weights --dims=8,7 --target=cpu %{says}=WEIGHTS
// WEIGHTS: error: @weights: {{.*}}scale
func.func @weights(%x: tensor<2x64xf32>, %w: tensor<?x32xi8> {quantir.weight},
                   %s: tensor<?x2xi8> {quantir.weight}) -> tensor<2x?xf32> {
  %y = quant.linear @recipe %x, %w weight_scale(%s : tensor<?x2xi8>)
      : tensor<2x64xf32>, tensor<?x32xi8> -> tensor<2x?xf32>
  return %y : tensor<2x?xf32>
}
