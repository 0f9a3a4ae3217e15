// FlatQuant W4A4. Each row of x is multiplied by kron(left, right), which
// flattens its outliers, and is then quantized to MXFP4. The weight comes from a
// checkpoint with the inverse transform already folded in: [N, K] E2M1 values,
// two to a byte, and an E8M0 scale for every 32 of them.
//
//   quant-run examples/flatquant_w4a4_mxfp4.mlir --check --benchmark

quant.recipe @flatquant = "w4a4_mxfp4_flatquant"

func.func @flatquant_w4a4_mxfp4(
    %x: tensor<?x4096xbf16>,
    %left: tensor<64x64xbf16> {quantir.weight},
    %right: tensor<64x64xbf16> {quantir.weight},
    %weight: tensor<4096x2048xi8> {quantir.weight},
    %scales: tensor<4096x128xi8> {quantir.weight}) -> tensor<?x4096xbf16> {
  %y = quant.linear @flatquant %x, %weight
      weight_scale(%scales : tensor<4096x128xi8>)
      left(%left : tensor<64x64xbf16>) right(%right : tensor<64x64xbf16>)
      : tensor<?x4096xbf16>, tensor<4096x2048xi8> -> tensor<?x4096xbf16>
  return %y : tensor<?x4096xbf16>
}
