// Inputs/repack-1.mlirbc is this file as version 1 wrote it. Never write it again.

// RUN: quant-opt %s -o %t
// RUN: quant-opt %S/Inputs/repack-1.mlirbc | diff %t -
// RUN: FileCheck %s < %t

// CHECK: quant.repack %{{.*}} from 4 along 1 to 4 order [0, 2, 4, 6, 1, 3, 5, 7] offset -8 count 13 transposed
// CHECK: quant.repack %{{.*}} from 8 along 0 to 4 : tensor<?x?xi8>
func.func @repack(%words: tensor<5x2xi32>, %bytes: tensor<?x?xi8>) {
  %0 = quant.repack %words from 4 along 1 to 4 order [0, 2, 4, 6, 1, 3, 5, 7]
      offset -8 count 13 transposed : tensor<5x2xi32> -> tensor<13x3xi8>
  %1 = quant.repack %bytes from 8 along 0 to 4
      : tensor<?x?xi8> -> tensor<?x?xi8>
  return
}
