// --check follows primitives wherever they are.

// DEFINE: %{check} = quant-run %s --check --entry
// DEFINE: %{says} = FileCheck %s --check-prefix

quant.recipe @mxfp4 = "mxfp4"
quant.recipe @flatquant = "w4a4_int4_flatquant"

// K is odd and dynamic, so the product takes it as an index.
// RUN: %{check}=odd --dims=2,3,77,5 | %{says}=ODD
// RUN: %{check}=odd --dims=2,3,77,5 --target=linalg | %{says}=ODD
// ODD: result 0: tensor<2x3x5xf16>
// ODD: on exact sums: all 30 results are equal
// ODD: check passed
func.func @odd(%x: tensor<?x?x?xf16>, %w: tensor<?x?xf16> {quantir.weight})
    -> tensor<?x?x?xf16> {
  %y = quant.linear @mxfp4 %x, %w
      : tensor<?x?x?xf16>, tensor<?x?xf16> -> tensor<?x?x?xf16>
  return %y : tensor<?x?x?xf16>
}

// RUN: %{check}=control | %{says}=CONTROL
// CONTROL-COUNT-3: kernel {{.*}}: ok
// CONTROL-COUNT-2: kernel {{.*}}: not reached with these inputs
// CONTROL: check passed
func.func @control(%x: tensor<?x32xf32>, %w: tensor<32x32xf32> {quantir.weight})
    -> tensor<?x32xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %y = scf.for %i = %c0 to %c3 step %c1 iter_args(%h = %x) -> tensor<?x32xf32> {
    %next = quant.linear @mxfp4 %h, %w
        : tensor<?x32xf32>, tensor<32x32xf32> -> tensor<?x32xf32>
    scf.yield %next : tensor<?x32xf32>
  }
  %m = tensor.dim %x, %c0 : tensor<?x32xf32>
  %single = arith.cmpi eq, %m, %c1 : index
  %z = scf.if %single -> tensor<?x32xf32> {
    %rounded = quant.fake_quant %y through <int8, scale = f32> : tensor<?x32xf32>
    scf.yield %rounded : tensor<?x32xf32>
  } else {
    scf.yield %y : tensor<?x32xf32>
  }
  return %z : tensor<?x32xf32>
}

// The weight is transformed by ordinary ops while it is prepared.
// RUN: %{check}=transform | %{says}=TRANSFORM
// TRANSFORM: kernel {{.*}}kronecker: ok
// TRANSFORM: check passed
func.func @transform(%x: tensor<?x48xbf16>, %w: tensor<9x48xbf16> {quantir.weight},
                     %l: tensor<6x6xbf16> {quantir.weight},
                     %r: tensor<8x8xbf16> {quantir.weight}) -> tensor<?x9xbf16> {
  %y = quant.linear @flatquant %x, %w left(%l : tensor<6x6xbf16>)
      right(%r : tensor<8x8xbf16>)
      : tensor<?x48xbf16>, tensor<9x48xbf16> -> tensor<?x9xbf16>
  return %y : tensor<?x9xbf16>
}

// The weight is a resource: [6, 1] and [-3, 6]. So the result is [6 * 6 + 2 * 1,
// 6 * -3 + 2 * 6], also from bytecode and from a module that is already lowered.
// RUN: %{check}=resource | %{says}=RESOURCE
// RUN: quant-opt %s --emit-bytecode | quant-run - --entry=resource | %{says}=RESOURCE
// RUN: quant-opt %s --quant-lower | quant-run - --entry=resource | %{says}=RESOURCE
// RESOURCE: result 0: tensor<1x2xf32> [38, -6]
func.func @resource() -> tensor<1x2xf32> {
  %x = arith.constant dense<[[6.0, 2.0]]> : tensor<1x2xf32>
  %w = arith.constant dense_resource<weight> : tensor<2x2xf32>
  %y = quant.linear @mxfp4 %x, %w : tensor<1x2xf32>, tensor<2x2xf32> -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}

{-#
  dialect_resources: {
    builtin: {weight: "0x040000000000C0400000803F000040C00000C040"}
  }
#-}
