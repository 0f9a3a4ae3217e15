// K is a stage and a half, so the loop's loads of the weight that lie past its
// end are alike, and LLVM merges them. A wait must not count on those.
// RUN: quant-run %s --target=gfx942 --simulate --schedule=0 --check | FileCheck %s
// RUN: quant-run %s --target=gfx90a --simulate --schedule=0 --check | FileCheck %s
// CHECK: check passed

quant.recipe @r = "w8a8_dynamic"

func.func @f(%x: tensor<129x192xbf16>, %w: tensor<17x192xbf16> {quantir.weight})
    -> tensor<129x17xbf16> {
  %y = quant.linear @r %x, %w
      : tensor<129x192xbf16>, tensor<17x192xbf16> -> tensor<129x17xbf16>
  return %y : tensor<129x17xbf16>
}
