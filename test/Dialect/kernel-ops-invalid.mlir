// RUN: quant-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{callee is @step, but must name a function}}
  %0 = quantir.kernel @step ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>)
  return
}

// -----

func.func private @step(memref<4xf32>)
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{has 2 operands, but @step takes 1}}
  %0 = quantir.kernel @step ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>)
  return
}

// -----

func.func private @step(memref<4xf32>, index)
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{operand #1 has type 'tensor<4xf32>', but @step takes 'index'}}
  %0 = quantir.kernel @step ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>)
  return
}
