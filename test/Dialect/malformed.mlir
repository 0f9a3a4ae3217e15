// RUN: quant-opt %s --split-input-file --verify-diagnostics

// What only the generic form can say.

func.func @f(%x: tensor<4xbf16>) {
  // expected-error @below {{operand group #0 has 0 values, but must have 1}}
  %0 = "quant.quantize"(%x)
      <{format = #quantir.format<bf16>,
        operandSegmentSizes = array<i32: 0, 1, 0, 0, 0>}>
      : (tensor<4xbf16>) -> tensor<4xbf16>
  return
}

// -----

func.func @f(%x: tensor<4xbf16>) {
  // expected-error @below {{operand group #0 has 2 values, but must have 1}}
  %0 = "quant.fake_quant"(%x, %x)
      <{format = #quantir.format<bf16>,
        operandSegmentSizes = array<i32: 2, 0, 0, 0>}>
      : (tensor<4xbf16>, tensor<4xbf16>) -> tensor<4xbf16>
  return
}

// -----

func.func @f(%x: tensor<4xbf16>) {
  // expected-error @below {{operand group #1 has -1 values, but must have 0 or 1}}
  %0 = "quant.dequantize"(%x)
      <{format = #quantir.format<bf16>,
        operandSegmentSizes = array<i32: 1, -1, 1, 0, 0>}>
      : (tensor<4xbf16>) -> tensor<4xbf16>
  return
}

// -----

func.func @f(%x: tensor<4xbf16>) {
  // expected-error @below {{operand group #1 has 2147483647 values, but must have 0 or 1}}
  %0 = "quant.quantize"(%x)
      <{format = #quantir.format<bf16>,
        operandSegmentSizes = array<i32: 1, 2147483647, 2147483647, 2, 0>}>
      : (tensor<4xbf16>) -> tensor<4xbf16>
  return
}

// -----

func.func @f(%x: tensor<4xbf16>) {
  // expected-error @below {{operand count (1) does not match with the total size (2)}}
  %0 = "quant.quantize"(%x)
      <{format = #quantir.format<bf16>,
        operandSegmentSizes = array<i32: 1, 1, 0, 0, 0>}>
      : (tensor<4xbf16>) -> tensor<4xbf16>
  return
}

// -----

func.func @f(%x: tensor<4xbf16>) {
  // expected-error @below {{size mismatch in attribute conversion: 2 vs 5}}
  %0 = "quant.quantize"(%x)
      <{format = #quantir.format<bf16>,
        operandSegmentSizes = array<i32: 1, 0>}>
      : (tensor<4xbf16>) -> tensor<4xbf16>
  return
}

// -----

func.func @f(%x: tensor<4xbf16>) {
  // expected-error @below {{operand group #0 has 0 values, but must have 1}}
  %0 = "quant.quantize"(%x)
      <{format = #quantir.format<bf16>}>
      : (tensor<4xbf16>) -> tensor<4xbf16>
  return
}

// -----

func.func @f(%x: tensor<4xbf16>) {
  // expected-error @below {{operand group #4 has 0 values, but must have 1}}
  %0 = "quant.scaled_mm"(%x, %x)
      <{lhs_format = #quantir.format<bf16>,
        rhs_format = #quantir.format<bf16>,
        operandSegmentSizes = array<i32: 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0>}>
      : (tensor<4xbf16>, tensor<4xbf16>) -> tensor<4xbf16>
  return
}

// -----

func.func @f(%x: tensor<4xbf16>) {
  // expected-error @below {{operand group #1 has 0 values, but must have 1}}
  %0 = "quant.linear"(%x, %x)
      <{recipe = @r,
        operandSegmentSizes = array<i32: 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1>}>
      : (tensor<4xbf16>, tensor<4xbf16>) -> tensor<4xbf16>
  return
}

// -----

func.func @f(%x: tensor<4xbf16>) {
  // expected-error @below {{requires attribute 'format'}}
  %0 = "quant.quantize"(%x)
      <{operandSegmentSizes = array<i32: 1, 0, 0, 0, 0>}>
      : (tensor<4xbf16>) -> tensor<4xbf16>
  return
}

// -----

func.func @f(%x: tensor<4xbf16>) {
  // expected-error @below {{Invalid attribute `format` in property conversion}}
  %0 = "quant.quantize"(%x)
      <{format = "bf16",
        operandSegmentSizes = array<i32: 1, 0, 0, 0, 0>}>
      : (tensor<4xbf16>) -> tensor<4xbf16>
  return
}

// -----

func.func @f(%x: tensor<4xbf16>) {
  // expected-error @below {{expected 1 or more results}}
  "quant.quantize"(%x)
      <{format = #quantir.format<bf16>,
        operandSegmentSizes = array<i32: 1, 0, 0, 0, 0>}>
      : (tensor<4xbf16>) -> ()
  return
}

// -----

func.func @f(%x: tensor<*xbf16>) {
  // expected-error @below {{operand #0 must be ranked tensor}}
  %0 = "quant.quantize"(%x)
      <{format = #quantir.format<bf16>,
        operandSegmentSizes = array<i32: 1, 0, 0, 0, 0>}>
      : (tensor<*xbf16>) -> tensor<4xbf16>
  return
}

// -----

func.func @f(%x: bf16) {
  // expected-error @below {{operand #0 must be ranked tensor}}
  %0 = "quant.dequantize"(%x)
      <{format = #quantir.format<bf16>,
        operandSegmentSizes = array<i32: 1, 0, 0, 0, 0>}>
      : (bf16) -> tensor<4xbf16>
  return
}

// -----

func.func @f(%x: tensor<4xbf16>) {
  // expected-error @below {{expected 2 results}}
  %0 = "quant.kronecker_quant"(%x, %x, %x)
      <{format = #quantir.format<bf16>}>
      : (tensor<4xbf16>, tensor<4xbf16>, tensor<4xbf16>) -> tensor<4xbf16>
  return
}

// -----

// expected-error @below {{requires attribute 'recipe'}}
"quant.recipe"() <{sym_name = "r"}> : () -> ()
