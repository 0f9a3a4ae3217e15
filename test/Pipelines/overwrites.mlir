// A tensor that a later kernel reads is not overwritten in place. The probed run
// of `--check` keeps such tensors alive, and the results must equal its own.

// RUN: quant-run %s --entry=shared_empty --check | FileCheck %s
// RUN: quant-run %s --entry=result_as_start --check | FileCheck %s
// RUN: quant-run %s --entry=result_as_start --check --target=sm_80 --simulate | FileCheck %s

// CHECK: check passed

!floats = tensor<4x8xf32>

func.func @shared_empty(%x: !floats) -> (tensor<f32>, tensor<f32>, tensor<f32>) {
  %empty = tensor.empty() : !floats
  %a = linalg.add ins(%x, %x : !floats, !floats) outs(%empty : !floats) -> !floats
  %0 = quant.amax %a : !floats -> tensor<f32>
  %b = linalg.mul ins(%x, %x : !floats, !floats) outs(%empty : !floats) -> !floats
  %1 = quant.amax %b : !floats -> tensor<f32>
  %2 = quant.amax %a finite : !floats -> tensor<f32>
  return %0, %1, %2 : tensor<f32>, tensor<f32>, tensor<f32>
}

func.func @result_as_start(%x: !floats) -> (tensor<f32>, tensor<f32>) {
  %a = quant.swiglu %x, %x : !floats, !floats -> !floats
  %b = linalg.mul ins(%a, %x : !floats, !floats) outs(%a : !floats) -> !floats
  %0 = quant.amax %b : !floats -> tensor<f32>
  %1 = quant.amax %a : !floats -> tensor<f32>
  return %0, %1 : tensor<f32>, tensor<f32>
}
