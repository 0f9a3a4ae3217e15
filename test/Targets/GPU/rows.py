"""Adds norms, activations and the cache's ops to a function of many."""

import numpy as np

from Reference.primitives import F32, cast
from Targets.GPU.casts import NAN_CODES, clauses, noise
from Targets.GPU.shapes import tensor

CODES = {"int8": "i8", "e4m3": "f8E4M3FN", "e5m2": "f8E5M2"}


def norm(program, rng, shape, element="bf16", weights="bf16", residual=True):
    """With a residual it has a bias too, and its sum is among the results."""
    x = program.argument(noise(rng, shape), element)
    weight = program.argument(noise(rng, shape[-1:]), weights)
    operands = {}
    if residual:
        operands["bias"] = program.argument(noise(rng, shape[-1:]), element)
        operands["residual"] = program.argument(noise(rng, shape, False), element)
    y, *total = program.add(
        f"quant.rms_norm {x[0]}, {weight[0]} epsilon 1.0e-6 {clauses(operands)}"
        f" : {x[1]}, {weight[1]}",
        [x[1]] * (1 + residual),
    )
    program.results += total
    return y


def swiglu(program, rng, shape, element="bf16", layout=""):
    """`shape` is the result's. `layout` is "", "interleaved" or "apart"."""
    shapes = [shape] * 2 if layout == "apart" else [(*shape[:-1], 2 * shape[-1])]
    inputs = [program.argument(noise(rng, each), element) for each in shapes]
    names, types = (", ".join(column) for column in zip(*inputs, strict=True))
    op = f"quant.swiglu {names} {layout.replace('apart', '')} : {types}"
    return program.add(op, [tensor(shape, element)])[0]


def _cache(program, codes, element):
    dtype = np.int8 if element == "int8" else np.uint8
    return program.argument(codes.view(dtype), CODES[element])


def _channels(program, rng, shape, low, high):
    return program.argument(rng.uniform(low, high, shape).astype(F32))


def cache_write(program, rng, shape, codes, element="bf16"):
    """Some slots lie outside the cache, and one is given twice."""
    cache = _cache(program, rng.integers(256, size=shape, dtype=np.uint8), codes)
    end = shape[0] * shape[1]
    slots = np.int32([end, -1, 0, 0, 2**31 - 1, 1, end - 1])
    values = program.argument(noise(rng, (len(slots), *shape[2:])), element)
    scale = _channels(program, rng, shape[2:], 0.01, 1)
    offset = clauses({"offset": _channels(program, rng, shape[2:], -5, 5)})
    operands = cache, values, program.argument(slots, "i32"), scale
    names, types = (", ".join(column) for column in zip(*operands, strict=True))
    return program.add(f"quant.cache_write {names} {offset} : {types}", [cache[1]])[0]


def attention(program, rng, lengths, heads, page, codes, element="bf16", dynamic=False):
    """`page` is (S, G, D). The first sequence has a page outside the caches, and the
    slots that no sequence reaches hold NaN."""
    size, batch = page[0], len(lengths)
    most = -(-max(lengths) // size)
    pages = rng.permutation(batch * most).reshape(batch, most).astype(np.int32)
    unused = np.ones((batch * most, size), bool)
    pages[0, 1:2] = -1
    for row, length in zip(pages, lengths, strict=True):
        for token in range(length):
            if row[token // size] >= 0:
                unused[row[token // size], token % size] = False

    def cache():
        numbers = np.clip(rng.normal(0, 30, (batch * most, *page)), -127, 127)
        bits = cast(codes, numbers.astype(F32)).astype(np.uint8)
        bits[unused] = NAN_CODES.get(codes, 0)
        return _cache(program, bits, codes)

    query = rng.standard_normal((batch, heads, page[2]), F32)
    operands = [program.argument(query, element), cache(), cache()]
    operands += [
        program.argument(table, "i32", dynamic) for table in (pages, np.int32(lengths))
    ]
    operands += [_channels(program, rng, page[1:], 0.01, 0.1) for _ in "kv"]
    offsets = {
        f"{side}_offset": _channels(program, rng, page[1:], -9, 9)
        for side in ("key", "value")
        if codes == "int8"
    }
    names, types = (", ".join(column) for column in zip(*operands, strict=True))
    op = f"quant.attention {names} {clauses(offsets)} : {types}"
    return program.add(op, [operands[0][1]])[0]
