// Upstream ops around the kernels compile with nothing but libc and libm. The
// expected values are worked out by hand.

// RUN: quant-run %s --entry=scalars --dims=1 | FileCheck %s --check-prefix=SCALARS
// SCALARS: result 0: tensor<i64> [1]
// SCALARS: result 1: tensor<f32> [0]
func.func @scalars(%x: tensor<?xf32>, %s: f32) -> (index, f32) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %difference = arith.subf %s, %s : f32
  return %n, %difference : index, f32
}

// The results are a constant, one value twice, and a strided slice.
// RUN: quant-run %s --entry=copies | FileCheck %s --check-prefix=COPIES
// COPIES: result 0: tensor<2x3xi32> [1, 2, 3, 4, 5, 6]
// COPIES: result 1: tensor<2x3xi32> [2, 4, 6, 8, 10, 12]
// COPIES: result 2: tensor<2x3xi32> [2, 4, 6, 8, 10, 12]
// COPIES: result 3: tensor<2x2xi32> [2, 6, 8, 12]
// COPIES: result 4: tensor<2x4xi32> [0, 1, 2, 3, 0, 4, 5, 6]
// COPIES: result 5: tensor<2x4xi32> [2, 6, 2, 6, 8, 12, 8, 12]
func.func @copies() -> (tensor<2x3xi32>, tensor<2x3xi32>, tensor<2x3xi32>,
                        tensor<2x2xi32>, tensor<2x4xi32>, tensor<2x4xi32>) {
  %zero = arith.constant 0 : i32
  %a = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %empty = tensor.empty() : tensor<2x3xi32>
  %b = linalg.add ins(%a, %a : tensor<2x3xi32>, tensor<2x3xi32>)
      outs(%empty : tensor<2x3xi32>) -> tensor<2x3xi32>
  %slice = tensor.extract_slice %b[0, 0] [2, 2] [1, 2]
      : tensor<2x3xi32> to tensor<2x2xi32>
  %padded = tensor.pad %a low[0, 1] high[0, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : i32
  } : tensor<2x3xi32> to tensor<2x4xi32>
  %joined = tensor.concat dim(1) %slice, %slice
      : (tensor<2x2xi32>, tensor<2x2xi32>) -> tensor<2x4xi32>
  return %a, %b, %b, %slice, %padded, %joined
      : tensor<2x3xi32>, tensor<2x3xi32>, tensor<2x3xi32>, tensor<2x2xi32>,
        tensor<2x4xi32>, tensor<2x4xi32>
}

func.func private @multiply(%a: tensor<2x2xf32>, %b: tensor<2x2xf32>)
    -> tensor<2x2xf32> {
  %zeros = arith.constant dense<0.0> : tensor<2x2xf32>
  %c = linalg.matmul ins(%a, %b : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%zeros : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %c : tensor<2x2xf32>
}

// The tenth power of this matrix holds Fibonacci numbers.
// RUN: quant-run %s --entry=loop | FileCheck %s --check-prefix=LOOP
// LOOP: result 0: tensor<2x2xf32> [89, 55, 55, 34]
func.func @loop() -> tensor<2x2xf32> {
  %c1 = arith.constant 1 : index
  %c10 = arith.constant 10 : index
  %step = arith.constant dense<[[1.0, 1.0], [1.0, 0.0]]> : tensor<2x2xf32>
  %power = scf.for %i = %c1 to %c10 step %c1 iter_args(%x = %step)
      -> tensor<2x2xf32> {
    %next = func.call @multiply(%x, %step)
        : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
    scf.yield %next : tensor<2x2xf32>
  }
  return %power : tensor<2x2xf32>
}

// RUN: quant-run %s --entry=branch --dims=1 | FileCheck %s --check-prefix=THEN
// RUN: quant-run %s --entry=branch --dims=2 | FileCheck %s --check-prefix=ELSE
// THEN: result 0: tensor<1xf32> [0]
// ELSE: result 0: tensor<2xf32> [1, 1]
func.func @branch(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %single = arith.cmpi eq, %n, %c1 : index
  %y = scf.if %single -> tensor<?xf32> {
    %zeros = arith.subf %x, %x : tensor<?xf32>
    scf.yield %zeros : tensor<?xf32>
  } else {
    %ones = arith.divf %x, %x : tensor<?xf32>
    scf.yield %ones : tensor<?xf32>
  }
  return %y : tensor<?xf32>
}

// RUN: quant-run %s --entry=softmax | FileCheck %s --check-prefix=SOFTMAX
// SOFTMAX: result 0: tensor<1x2xf32> [0.268941, 0.731059]
func.func @softmax() -> tensor<1x2xf32> {
  %x = arith.constant dense<[[0.0, 1.0]]> : tensor<1x2xf32>
  %empty = tensor.empty() : tensor<1x2xf32>
  %y = linalg.softmax dimension(1) ins(%x : tensor<1x2xf32>)
      outs(%empty : tensor<1x2xf32>) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}

// RUN: not quant-run %s --entry=gather --dims=0 2>&1 | FileCheck %s --check-prefix=GATHER
// GATHER: error: @gather: tensor.extract: an index lies outside the tensor (at leftovers.mlir:[[#@LINE+6]]:
func.func @gather(%table: tensor<?xf32>, %ids: tensor<3xi32>) -> tensor<3xf32> {
  %empty = tensor.empty() : tensor<3xf32>
  %y = linalg.map ins(%ids : tensor<3xi32>) outs(%empty : tensor<3xf32>)
      (%id: i32, %unused: f32) {
    %index = arith.index_cast %id : i32 to index
    %value = tensor.extract %table[%index] : tensor<?xf32>
    linalg.yield %value : f32
  }
  return %y : tensor<3xf32>
}

// The index of a row is read and checked once for all of it.
// RUN: not quant-run %s --entry=rows --dims=0 2>&1 | FileCheck %s --check-prefix=ROWS
// ROWS: error: @rows: tensor.extract: an index lies outside the tensor
func.func @rows(%table: tensor<?x40xf32>, %ids: tensor<3xi32>) -> tensor<3x40xf32> {
  %empty = tensor.empty() : tensor<3x40xf32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<3xi32>) outs(%empty : tensor<3x40xf32>) {
  ^bb0(%id: i32, %unused: f32):
    %row = arith.index_cast %id : i32 to index
    %column = linalg.index 1 : index
    %value = tensor.extract %table[%row, %column] : tensor<?x40xf32>
    linalg.yield %value : f32
  } -> tensor<3x40xf32>
  return %y : tensor<3x40xf32>
}

// A product that starts from an empty tensor starts from zero.
// RUN: quant-run %s --entry=reshape --dims=3 | FileCheck %s --check-prefix=RESHAPE
// RESHAPE: result 0: tensor<2x2xf32> [3, 3, 3, 3]
func.func @reshape(%x: tensor<?x2xf32>) -> tensor<2x2xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %n = tensor.dim %x, %c0 : tensor<?x2xf32>
  %ones = arith.divf %x, %x : tensor<?x2xf32>
  %shape = tensor.from_elements %c2, %n : tensor<2xindex>
  %wide = tensor.reshape %ones(%shape)
      : (tensor<?x2xf32>, tensor<2xindex>) -> tensor<2x?xf32>
  %empty = tensor.empty() : tensor<2x2xf32>
  %y = linalg.matmul ins(%wide, %ones : tensor<2x?xf32>, tensor<?x2xf32>)
      outs(%empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
