"""The paged cache, and attention over it."""

import pytest
import torch

from Blocks import judges, programs
from Blocks.judges import assert_close, randn

CODES = {"i8": torch.int8, "f8E4M3FN": torch.float8_e4m3fn}
CACHE = (7, 8, 2, 48)


def encode(x, codes):
    return x.round().clamp(-128, 127).char() if codes == "i8" else x.to(CODES[codes])


@pytest.mark.parametrize("codes", CODES)
def test_write(execute, target, codes):
    cache = encode(torch.randn(CACHE) * 20, codes)
    values, slots = randn(5, 2, 48), torch.tensor([9, -1, 55, 56, 0], dtype=torch.int32)
    scale, offset = torch.rand(2, 48) / 50 + 0.02, torch.randn(2, 48)
    source = programs.cache_write("?", ("?", *CACHE[1:]), codes, offset=True)
    [new] = execute(source, target, [cache, values, slots, scale, offset])
    wanted = cache.float().flatten(0, 1)
    written = encode(values.float() * (1 / scale) + offset, codes).float()
    wanted[[9, 55, 0]] = written[[0, 2, 4]]
    assert torch.equal(new.float().flatten(0, 1), wanted)


@pytest.mark.parametrize(("codes", "offsets"), [("i8", True), ("f8E4M3FN", False)])
def test_attention(execute, target, codes, offsets):
    query = randn(3, 6, 48)
    caches = [encode(torch.randn(CACHE) * 30, codes) for _ in range(2)]
    scales = [torch.rand(2, 48) / 20 + 0.01 for _ in range(2)]
    shifts = [torch.randn(2, 48) * 5 * offsets for _ in range(2)]
    pages = torch.tensor([[4, 0, 6], [2, 5, 5], [1, 3, 5]], dtype=torch.int32)
    lengths = torch.tensor([24, 1, 13], dtype=torch.int32)
    if codes != "i8":
        # No sequence reaches these.
        for cache in caches:
            cache.view(torch.uint8)[5] = cache.view(torch.uint8)[3, 5:] = 0x7F
    source = programs.attention("?", 6, ("?", *CACHE[1:]), "?", codes, offsets=offsets)
    inputs = [query, *caches, pages, lengths, *scales, *shifts[: 2 * offsets]]
    [y] = execute(source, target, inputs)
    keys, values = (
        (cache.double() - shift) * scale
        for cache, scale, shift in zip(caches, scales, shifts, strict=True)
    )
    assert_close(y, judges.attention(query, keys, values, pages, lengths), 2**-10)


def test_attention_leaves_out_what_is_outside_the_cache(execute, target):
    query, scale = randn(4, 2, 48), torch.full((2, 48), 0.03)
    keys, values = (encode(torch.randn(CACHE) * 30, "i8") for _ in range(2))
    pages = torch.tensor([[7, 2], [1, 0], [3, 4], [-1, 2**31 - 1]], dtype=torch.int32)
    lengths = torch.tensor([12, 2**31 - 1, -5, 16], dtype=torch.int32)
    inputs = [query, keys, values, pages, lengths, scale, scale]
    [y] = execute(programs.attention(4, 2, CACHE, 2), target, inputs)
    live = torch.tensor([[2, 2], [1, 0]])
    wanted = judges.attention(query[:2], keys * scale, values * scale, live, [4, 16])
    assert_close(y[:2], wanted, 2**-10)
    assert not y[2:].any()
