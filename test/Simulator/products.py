"""Matrix products for the narrow types of Ada and Blackwell, with exact sums."""

import numpy as np
from ml_dtypes import bfloat16, float4_e2m1fn, float8_e4m3fn, float8_e5m2

from Simulator import blackwell_kernels
from Simulator.harness import Descriptor, compile_kernel
from Simulator.test_triton import Case

TYPES = {
    "s8": np.int8,
    "f16": np.float16,
    "bf16": bfloat16,
    "e4m3": float8_e4m3fn,
    "e5m2": float8_e5m2,
    "e2m1": float4_e2m1fn,
}


def make_values(random, shape, element):
    """Integers of the whole range, or else the values of FP4."""
    if element in ("s8", "s4"):
        limit = 128 if element == "s8" else 8
        return random.integers(-limit, limit, shape)
    return random.integers(0, 16, shape, np.uint8).view(float4_e2m1fn).astype(float)


def pack(codes):
    return (codes[..., ::2] & 15 | codes[..., 1::2] << 4).astype(np.uint8)


def make_scales(random, shape, element):
    """Stored scales and their values. Equal ones would hide a wrong layout."""
    if element == "ue4m3":
        values = random.choice([0.5, 0.75, 1, 1.5, 2, 3], shape)
        return values.astype(float8_e4m3fn), values
    exponents = random.integers(-2, 3, shape)
    return (exponents + 127).astype(np.uint8), 2.0**exponents


def scaled_operand(random, rows, k, element, block):
    values = make_values(random, (rows, k), element)
    data = values.astype(TYPES[element]).view(np.uint8)
    scale = "ue4m3" if block == 16 else "ue8m0"
    scales, factors = make_scales(random, (rows, k // block), scale)
    data = pack(data) if element == "e2m1" else data
    return data, scales, values * np.repeat(factors, block, axis=1)


def dot(chip, left, right, tile, transpose=False):
    m, n, k = tile[0], 2 * tile[1], 3 * tile[2]
    random = np.random.default_rng(0)
    a, b = make_values(random, (m, k), left), make_values(random, (n, k), right)
    stored = [
        (values.T if transpose else values).astype(TYPES[element])
        for values, element in ((a, left), (b, right))
    ]
    c = np.full((m, n), -1, np.int32 if left == "s8" else np.float32)
    arguments = [*stored, c, n, k]
    constants = dict(zip(("BM", "BN", "BK"), tile, strict=True), TRANS=transpose)
    kernel = compile_kernel(blackwell_kernels.dot, chip, arguments, constants)
    return Case(kernel, arguments, (2,), {2: a @ b.T})


def scaled_dot(chip, left, right, block, m, n):
    k = 384
    random = np.random.default_rng(1)
    *a, a_values = scaled_operand(random, m, k, left, block)
    *b, b_values = scaled_operand(random, n, k, right, block)
    arguments = [*a, *b, np.full((m, n), -1, np.float32), k]
    constants = {"M": m, "N": n, "BK": 128, "A": left, "B": right, "BLOCK": block}
    kernel = compile_kernel(blackwell_kernels.scaled_dot, chip, arguments, constants)
    return Case(kernel, arguments, (1,), {4: a_values @ b_values.T})


def tile_scales(scales):
    """As [row tile, column tile, 512 bytes], in the order that tcgen05.cp needs."""
    rows, columns = scales.shape
    tiles = scales.reshape(rows // 128, 4, 32, columns // 4, 4)
    return tiles.transpose(0, 3, 2, 1, 4).reshape(rows // 128, columns // 4, 512)


def add_fence(kernel):
    """Triton lets TMA overwrite tcgen05.alloc's result without the ISA's fence."""
    fence = "call void @llvm.nvvm.fence.proxy.async.shared_cta()"
    return kernel.mutate(r".*tcgen05\.alloc.*", rf"\g<0>\n{fence}")


def specialized_dot():
    m, n, k = 512, 32, 384
    random = np.random.default_rng(3)
    a, b = (make_values(random, (rows, k), "e4m3") for rows in (m, n))
    arguments = [
        Descriptor(a.astype(float8_e4m3fn), (128, 128)),
        Descriptor(b.astype(float8_e4m3fn), (n, 128)),
        Descriptor(np.full((m, n), -1, np.float32), (128, n)),
        k,
        m // 128,
    ]
    kernel = compile_kernel(blackwell_kernels.specialized_dot, "sm_100a", arguments, {})
    return Case(add_fence(kernel), arguments, (1,), {2: a @ b.T})


def pipelined_scaled_dot(left, right, block, n=128):
    m, k, depth = 128, 1280, 256
    random = np.random.default_rng(2)
    arguments, values = [], []
    for rows, element in ((m, left), (n, right)):
        data, scales, value = scaled_operand(random, rows, k, element, block)
        tiles = tile_scales(scales).reshape(1, rows // 128, -1, 2, 256)
        arguments += [
            Descriptor(data, (rows, depth * data.shape[1] // k)),
            Descriptor(tiles, (1, rows // 128, depth // block // 4, 2, 256)),
        ]
        values.append(value)
    arguments += [np.full((m, n), -1, np.float32), k]
    constants = {"M": m, "N": n, "BK": depth, "A": left, "B": right, "BLOCK": block}
    kernel = compile_kernel(
        blackwell_kernels.pipelined_scaled_dot, "sm_100a", arguments, constants
    )
    return Case(add_fence(kernel), arguments, (1,), {4: values[0] @ values[1].T})


def unfold(threads, values):
    """A CuTe layout as an array [thread, value]. A mode is (size, stride)."""

    def offsets(modes):
        result = np.zeros(1, int)
        for size, stride in modes:
            result = (np.arange(size)[:, None] * stride + result).ravel()
        return result

    return offsets(threads)[:, None] + offsets(values)
