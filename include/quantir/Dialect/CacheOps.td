//===- CacheOps.td - The paged cache of keys and values -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTIR_DIALECT_CACHEOPS_TD
#define QUANTIR_DIALECT_CACHEOPS_TD

include "quantir/Dialect/Base.td"

def Quant_CacheTensor : RankedTensorOf<[I8, F8E4M3FN, F8E5M2]>;
def Quant_ChannelTensor : RankedTensorOf<[F32]>;

def Quant_CacheWriteOp : Quant_PureOp<"cache_write", [], /*hasProperties=*/0> {
  let summary = "Quantizes keys or values into a paged cache";
  let description = [{
    ```
    result = cache
    result[slots[t]] = cast(values[t] * (1 / scale) + offset)
    ```

    The cache is `[pages, S, G, D]`: pages of S tokens, each with G heads of D
    channels. Its element type, int8 or FP8, is what values are cast to, as
    `quant.quantize` casts them under a stored scale. Slot s is token `s mod S` of
    page `s div S`. A slot outside the cache is skipped, as padding needs. If two
    tokens have one slot, each of its channels gets either's.

    A [library](../library.md) may be given the same memory for the cache and the
    result. Then only the slots are touched.

    - **C1.** `cache` has rank 4. S, G and D are static, and D is 1 to 1,024.
    - **C2.** `values` is `[T, G, D]`, `slots` is `[T]`, and `scale` and `offset`
      are `[G, D]`.
    - **C3.** The result has the cache's type.

    ```mlir
    func.func @write(%cache: tensor<?x16x2x64xi8>, %k: tensor<?x2x64xbf16>,
                     %slots: tensor<?xi32>, %scale: tensor<2x64xf32>)
        -> tensor<?x16x2x64xi8> {
      %new = quant.cache_write %cache, %k, %slots, %scale
          : tensor<?x16x2x64xi8>, tensor<?x2x64xbf16>, tensor<?xi32>,
            tensor<2x64xf32> -> tensor<?x16x2x64xi8>
      return %new : tensor<?x16x2x64xi8>
    }
    ```
  }];
  let arguments = (ins
    Quant_CacheTensor:$cache,
    Quant_FloatTensor:$values,
    Quant_IndexTensor:$slots,
    Quant_ChannelTensor:$scale,
    Optional<Quant_ChannelTensor>:$offset);
  let results = (outs Quant_CacheTensor:$result);
  let assemblyFormat = [{
    $cache `,` $values `,` $slots `,` $scale
    (`offset` `(` $offset^ `:` type($offset) `)`)?
    attr-dict `:` type($cache) `,` type($values) `,` type($slots) `,`
    type($scale) `->` type($result)
  }];
}

def Quant_AttentionOp : Quant_PureOp<"attention", [
    Quant_OptionalOperands<"0, 1, 2, 3, 4, 5, 6">]> {
  let summary = "One step of decoding over a quantized paged cache";
  let description = [{
    ```
    key[t] = (keys[t] - key_offset) * key_scale, and likewise value[t]
    result = sum over t of softmax(factor * query . key[t]) * value[t]
    ```

    Token t of sequence b is token `t mod S` of page `pages[b, t div S]`, for each
    t below `lengths[b]`. Query head h reads head `h div (H / G)` of the caches.
    `factor` is `1 / sqrt(D)` by default.

    A length is cut off at the sequence's pages, and a page outside the cache is
    left out. A sequence without tokens gives zeros. No other slot of the caches
    affects the result, whatever it holds.

    - **A1.** `keys` and `values` have one type, which follows C1.
    - **A2.** `query` is `[B, H, D]`, where H is static and a multiple of G.
    - **A3.** `pages` is `[B, P]` and `lengths` is `[B]`. The scales and offsets
      are `[G, D]`.
    - **A4.** The result has the query's type, and `factor` is finite.

    ```mlir
    func.func @decode(%q: tensor<?x8x64xbf16>, %k: tensor<?x16x2x64xi8>,
                      %v: tensor<?x16x2x64xi8>, %pages: tensor<?x?xi32>,
                      %lengths: tensor<?xi32>, %ks: tensor<2x64xf32>,
                      %vs: tensor<2x64xf32>) -> tensor<?x8x64xbf16> {
      %y = quant.attention %q, %k, %v, %pages, %lengths, %ks, %vs
          : tensor<?x8x64xbf16>, tensor<?x16x2x64xi8>, tensor<?x16x2x64xi8>,
            tensor<?x?xi32>, tensor<?xi32>, tensor<2x64xf32>, tensor<2x64xf32>
          -> tensor<?x8x64xbf16>
      return %y : tensor<?x8x64xbf16>
    }
    ```
  }];
  let arguments = (ins
    Quant_FloatTensor:$query,
    Quant_CacheTensor:$keys,
    Quant_CacheTensor:$values,
    Quant_IndexTensor:$pages,
    Quant_IndexTensor:$lengths,
    Quant_ChannelTensor:$key_scale,
    Quant_ChannelTensor:$value_scale,
    Optional<Quant_ChannelTensor>:$key_offset,
    Optional<Quant_ChannelTensor>:$value_offset,
    OptionalAttr<F32Attr>:$factor);
  let results = (outs Quant_FloatTensor:$result);
  let assemblyFormat = [{
    $query `,` $keys `,` $values `,` $pages `,` $lengths `,` $key_scale `,`
    $value_scale
    oilist(
        `key_offset` `(` $key_offset `:` type($key_offset) `)`
      | `value_offset` `(` $value_offset `:` type($value_offset) `)`
      | `factor` $factor)
    attr-dict `:` type($query) `,` type($keys) `,` type($values) `,`
    type($pages) `,` type($lengths) `,` type($key_scale) `,` type($value_scale)
    `->` type($result)
  }];
  let extraClassDeclaration = [{
    /// `factor`, or its default.
    float getLogitFactor();
  }];
}

#endif // QUANTIR_DIALECT_CACHEOPS_TD
