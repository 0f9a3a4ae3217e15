// A tensor that a later kernel reads is not overwritten in place. The probed run
// of `--check` copies such tensors, and the results must equal its.

// RUN: quant-run %s --entry=shared_empty --check | FileCheck %s
// RUN: quant-run %s --entry=result_as_start --check | FileCheck %s
// RUN: quant-run %s --entry=result_as_start --check --target=sm_80 --simulate | FileCheck %s

// CHECK: check passed

!floats = tensor<4x8xf32>
!codes = tensor<4x8xi8>

func.func @shared_empty(%x: !floats) -> (!codes, !codes, !codes) {
  %empty = tensor.empty() : !floats
  %a = linalg.add ins(%x, %x : !floats, !floats) outs(%empty : !floats) -> !floats
  %0 = quant.quantize %a to <e4m3> : !floats -> !codes
  %b = linalg.mul ins(%x, %x : !floats, !floats) outs(%empty : !floats) -> !floats
  %1 = quant.quantize %b to <e4m3> : !floats -> !codes
  %2 = quant.quantize %a to <e5m2> : !floats -> !codes
  return %0, %1, %2 : !codes, !codes, !codes
}

func.func @result_as_start(%q: !codes, %x: !floats) -> (!codes, !codes) {
  %a = quant.dequantize %q from <e4m3> : !codes -> !floats
  %b = linalg.mul ins(%x, %x : !floats, !floats) outs(%a : !floats) -> !floats
  %0 = quant.quantize %b to <e4m3> : !floats -> !codes
  %1 = quant.quantize %a to <e5m2> : !floats -> !codes
  return %0, %1 : !codes, !codes
}
