//===- StorageOps.td - From other packings to ours ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_DIALECT_STORAGEOPS_TD
#define QUANTIR_DIALECT_STORAGEOPS_TD

include "quantir/Dialect/Base.td"

def Quant_RepackOp : Quant_PureOp<"repack", [InferShapedTypeOpAdaptor]> {
  let summary = "Brings packed integers into the public layout";
  let description = [{
    Checkpoints pack integers in many ways. This op reads a matrix of words,
    each of which holds fields of `bits` bits, and writes fields of
    `result_bits` bits into bytes:

    1. Each word is replaced by its fields, from the low bits up, along `axis`.
    2. Each field plus `offset` is read as a two's complement number of `bits`
       bits, so the sum wraps.
    3. The matrix is transposed if the op says so.
    4. The low `result_bits` bits of each number are stored. Two 4-bit numbers
       share a byte, the even column low, and an odd row ends in a zero.

    | Attribute | Meaning |
    |---|---|
    | `order` | Field i of a word is number `order[i]` of that word's run. By default it is number i. |
    | `count` | How many numbers lie along `axis`, if the last word is padded. |

    - **R1.** `input` is a matrix of i8 or i32, and `axis` is 0 or 1.
    - **R2.** `bits` and `result_bits` are 4 or 8, and `offset` is from -255 to
      255.
    - **R3.** `order` is a permutation of a word's fields.
    - **R4.** `count` needs a static size along `axis`, and ends in the last
      word.
    - **R5.** The result holds i8, in the shape that these steps give.

    ```mlir
    // AWQ's [K, N / 8] words, whose codes 0 to 15 stand for -8 to 7.
    func.func @from_awq(%words: tensor<256x16xi32>) -> tensor<128x128xi8> {
      %w = quant.repack %words from 4 along 1 to 4
          order [0, 2, 4, 6, 1, 3, 5, 7] offset -8 transposed
          : tensor<256x16xi32> -> tensor<128x128xi8>
      return %w : tensor<128x128xi8>
    }
    ```
  }];
  let arguments = (ins
    AnyRankedTensor:$input,
    I64Attr:$bits,
    I64Attr:$axis,
    I64Attr:$result_bits,
    OptionalAttr<I64ArrayAttr>:$order,
    OptionalAttr<I64Attr>:$offset,
    OptionalAttr<I64Attr>:$count,
    UnitAttr:$transposed);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $input `from` $bits `along` $axis `to` $result_bits
    oilist(`order` $order | `offset` $offset | `count` $count
         | `transposed` $transposed)
    attr-dict `:` type($input) `->` type($result)
  }];
  let extraClassDeclaration = [{
    int64_t getFieldsPerWord();
    /// `order`, or else the fields in turn.
    ::llvm::SmallVector<int64_t> getFieldOrder();
  }];
}

#endif // QUANTIR_DIALECT_STORAGEOPS_TD
