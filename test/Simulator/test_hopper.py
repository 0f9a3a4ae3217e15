"""TMA, mbarriers and wgmma must run Triton's kernels to NumPy's exact answer."""

import re
from dataclasses import replace

import numpy as np
import pytest
from ml_dtypes import bfloat16
from triton.experimental.gluon.language import NVMMASharedLayout

from Simulator import hopper_kernels
from Simulator.harness import Descriptor, compile_kernel
from Simulator.intrinsics import spell_as_intrinsics
from Simulator.products import TYPES
from Simulator.test_triton import Case


def make_case(function, arguments, expected, grid=(1,), chip="sm_90a", **keywords):
    """Keywords in capitals are constants, and the others are options."""
    constants = {key: keywords.pop(key) for key in list(keywords) if key.isupper()}
    kernel = compile_kernel(function, chip, arguments, constants, **keywords)
    return Case(kernel, arguments, grid, expected)


def gemm(left, right, tile, transpose=False, negate=False, **options):
    """Ragged in M, N and K. All sums are exact in 14 bits, or else in 32."""
    m, n, k = 80, 112, 400
    limit = 4 if left[0] == "e" else 127
    random = np.random.default_rng(0)
    a, b = (random.integers(-limit, limit + 1, (rows, k)) for rows in (m, n))
    order = slice(None, None, -1 if transpose else 1)
    arguments = [
        Descriptor(
            (values.T if transpose else values).astype(TYPES[element], order="C"),
            (rows, tile[2])[order],
        )
        for values, element, rows in ((a, left, tile[0]), (b, right, tile[1]))
    ]
    c = np.full((m, n), -1, np.int32 if left == "s8" else np.float32)
    return make_case(
        hopper_kernels.gemm,
        [*arguments, Descriptor(c, tile[:2]), k],
        {2: (-a if negate else a) @ b.T},
        (-(-m // tile[0]), -(-n // tile[1])),
        TRANS=transpose,
        NEGATE=negate,
        **options,
    )


def ring_gemm():
    """Two warpgroups take seven steps through three stages."""
    m, n, k = 120, 24, 800
    random = np.random.default_rng(1)
    a, b = (random.integers(-4, 5, (rows, k)) for rows in (m, n))
    arguments = [
        Descriptor(a.astype(TYPES["e4m3"]), (128, 128), NVMMASharedLayout(128, 8)),
        Descriptor(b.astype(TYPES["e4m3"]), (32, 128), NVMMASharedLayout(128, 8)),
        Descriptor(np.ones((m, n), bfloat16), (128, 32), NVMMASharedLayout(64, 16)),
        k,
    ]
    expected = {2: (a @ b.T).astype(bfloat16)}
    return make_case(
        hopper_kernels.ring_gemm, arguments, expected, STAGES=3, num_warps=8
    )


@pytest.mark.parametrize(
    ("left", "right", "tile", "transpose", "negate", "wgmma"),
    [
        ("e4m3", "e5m2", (64, 64, 128), False, False, r"n64k32.f32.e4m3.e5m2 \S+ \$"),
        ("e5m2", "e4m3", (64, 16, 64), False, False, r"n16k32.f32.e5m2.e4m3 \S+ \$"),
        ("s8", "s8", (64, 32, 32), False, False, r"n32k32.s32.s8.s8 \S+ \$"),
        ("s8", "s8", (64, 32, 128), False, True, r"n32k32.s32.s8.s8 \S+ {"),
        ("bf16", "bf16", (64, 256, 64), False, False, r"n256k16.f32.bf16.bf16 \S+ \$"),
        ("bf16", "bf16", (64, 16, 32), True, True, r"n16k16.f32.bf16.bf16 \S+ {"),
        (
            "f16",
            "f16",
            (64, 128, 32),
            True,
            False,
            r"n128k16.f32.f16.f16 .* 1, 1, 1, 1;",
        ),
    ],
)
def test_wgmma(simulator, left, right, tile, transpose, negate, wgmma):
    gemm(left, right, tile, transpose, negate).check(
        simulator, f"wgmma.mma_async.*{wgmma}", "tensor.2d.shared", "tensor.2d.global"
    )


def test_producer_and_consumers(simulator):
    ring_gemm().check(simulator, "setmaxnreg.inc", "stmatrix", "aligned.count", "elect")


def test_plain_stores_feed_wgmma(simulator):
    a, b = np.random.default_rng(2).integers(-99, 99, (2, 64, 16))
    arguments = [a.astype(bfloat16), b.astype(bfloat16), np.ones((64, 64), np.float32)]
    case = make_case(hopper_kernels.product, arguments, {2: a @ b.T}, M=64, N=64, K=16)
    case.check(simulator, "wgmma.mma_async", "fence.proxy.async")
    message = case.mutate(r".*call .*fence\.proxy.*", "").fault(simulator)
    assert re.search("missing fence: .* write by thread .* asynchronous read", message)


def shift(shape, block, source, target, dtype):
    x = np.random.default_rng(3).integers(1, 99, shape).astype(dtype)
    margin = max(block)

    def window(start):
        return tuple(
            slice(margin + first, margin + first + size)
            for first, size in zip(start, block, strict=True)
        )

    y = np.pad(np.full_like(x, -1), margin)
    y[window(target)] = np.pad(x, margin)[window(source)] + np.arange(block[-1])
    arguments = [Descriptor(x, block), Descriptor(np.full_like(x, -1), block)]
    expected = {1: y[(slice(margin, -margin),) * x.ndim]}
    return make_case(hopper_kernels.shift, arguments, expected, AT=source, TO=target)


@pytest.mark.parametrize(
    ("shape", "block", "source", "target", "dtype"),
    [
        ((203,), (128,), (-8,), (96,), np.float16),
        ((5, 12), (8, 4), (-1, 8), (2, 4), np.int32),
        ((3, 9, 48), (2, 8, 32), (1, -3, 32), (2, 4, 16), np.int8),
        ((3, 3, 5, 12), (2, 2, 4, 8), (-1, 0, 2, -4), (0, 2, 0, 8), np.int32),
        ((2, 3, 2, 3, 8), (2, 2, 2, 2, 4), (0, 2, 0, 1, 4), (1, 0, 0, 2, 0), np.int32),
    ],
)
def test_tensor_copies_fill_and_clip(simulator, shape, block, source, target, dtype):
    case = shift(shape, block, source, target, dtype)
    tensor = f"tensor.{len(shape)}d"
    case.check(simulator, f"{tensor}.shared", f"{tensor}.global")
    spell_as_intrinsics(case, in_cluster=len(shape) % 2).check(simulator)


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ((0, 2), (0, 0), "first coordinate of a tensor copy is 2, which must be"),
        ((0, 0), (-1, 0), "cannot start at a negative coordinate"),
    ],
)
def test_bad_coordinates(simulator, source, target, message):
    assert message in shift((5, 12), (8, 4), source, target, np.int32).fault(simulator)


def test_padded_nibbles(simulator):
    """Triton expects the packed bytes only, and knows where the padding is."""
    x = np.random.default_rng(4).integers(0, 256, (13, 128), np.uint8)
    source = Descriptor(x, (16, 64), NVMMASharedLayout(128, 8, fp4_padded=True))
    arguments = [source, np.ones((16, 64), np.uint8)]
    expected = {1: np.pad(x[:, 64:], ((0, 3), (0, 0)))}
    case = make_case(hopper_kernels.padded_nibbles, arguments, expected, chip="sm_100a")
    case.check(simulator, r"expect_tx.*, 1024;")


def test_cp_async_reports_to_an_mbarrier(simulator):
    x = np.arange(512, dtype=np.int32)
    case = make_case(hopper_kernels.reverse, [x, -x], {1: x[::-1]})
    case.check(simulator, "cp.async.mbarrier.arrive.noinc")
    message = case.mutate(r".*try_wait.*", "").fault(simulator, seed=1)
    assert re.search("missing wait: read .* after the cp.async of thread", message)


def test_redux(simulator):
    x = np.random.default_rng(5).integers(-(10**6), 10**6, 128, np.int32)
    bits = x.view(np.uint32)
    results = [x.sum(), x.min(), x.max(), np.bitwise_xor.reduce(x)]
    expected = {1: np.array([*results, bits.min(), bits.max()]).astype(np.int32)}
    case = make_case(hopper_kernels.extremes, [x, np.zeros(6, np.int32)], expected)
    case.check(simulator, *(f"redux.sync.{op}" for op in ("add", "umin", "max", "xor")))


@pytest.fixture(scope="module")
def ring():
    return ring_gemm()


def test_ring_of_intrinsics(simulator, ring):
    """With wgmma and its wait as MLIR spells them."""
    case = spell_as_intrinsics(ring).mutate(
        r'"(wgmma.mma_async[^"]*)\$34, 1, 1;", "([^"]*),b"(.*)i1 true',
        r'"{ .reg .pred p; setp.ne.b32 p, $34, 0; \1p, 1, 1; }", "\2,n"\3i32 1',
    )
    case = case.mutate(
        r'(?m)^(.*)"// wait for regs[^"]*"',
        r'call void @llvm.nvvm.wgmma.wait_group.sync.aligned(i64 0)\n\1""',
    )
    case.check(simulator)


def test_dropped_waits(simulator, ring):
    producer, consumer = map(re.escape, re.findall(r".*try_wait.*", ring.kernel.ir))
    for seed in (0, 1):
        message = ring.mutate(producer, "").fault(simulator, seed)
        assert re.search("missing wait: asynchronous write|gets 1 arrivals", message)
        message = ring.mutate(consumer, "").fault(simulator, seed)
        assert re.search("missing wait: .* after the (bulk copy|wgmma)", message)


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"wait_group.sync.aligned 0", "wait_group.sync.aligned 1", "an accumulator"),
        (r".*call void @llvm.nvvm.wgmma.commit.*", "", "wait: an accumulator is read"),
        (r".*call void @llvm.nvvm.wgmma.fence.*", "", "no wgmma.fence precedes"),
        (r".*call void @llvm.nvvm.fence.proxy.*", "", "missing fence: no fence.proxy"),
        (r".*call void .*bulk.wait.*", "", "block ends during the bulk store"),
        # One warpgroup frees a stage that the other may still be reading.
        (
            r".*aligned.count.*\n(?=(.*\n){0,3}.*mbarrier.arrive.shared)",
            "",
            "asynchronous write .* after the wgmma of warpgroup 1",
        ),
        (r"20480;", "20496;", "deadlock: .* lacks 0 of 1 arrivals and 16 bytes"),
        (r"20480;", "16384;", "missing wait: asynchronous read|gets 1 arrivals"),
        (r"\(i32 240\)", "(i32 248)", "setmaxnreg for 80 more registers"),
        (r"\(i32 240\)", "(i32 224)", "cannot go from 224 registers to 232"),
        (r'"nvvm.maxnreg"="168"', "", "setmaxnreg needs the kernel to state"),
        (r' "nvvm.grid_constant"', "", "must be in global memory or be a grid"),
    ],
)
def test_broken_ring(simulator, ring, pattern, replacement, message):
    case = ring.mutate(pattern, replacement)
    for seed in (0, 1):
        assert re.search(message, case.fault(simulator, seed))


def test_stage_reused_while_wgmma_reads_it(simulator):
    case = gemm("e5m2", "e4m3", (64, 16, 64))
    case = case.mutate(r"wait_group.sync.aligned 1", "wait_group.sync.aligned 2")
    for seed in (0, 1):
        assert re.search(
            "missing wait: asynchronous write .* after the wgmma of warpgroup 0",
            case.fault(simulator, seed),
        )


def test_wrong_swizzle(simulator, ring):
    first, *rest = ring.kernel.descriptors
    kernel = replace(ring.kernel, descriptors=({**first, "swizzle": 0}, *rest))
    result = simulator.launch(kernel, ring.arguments)[2]
    # The swizzle leaves every eighth row as it is.
    is_right = (result == ring.expected[2]).all(axis=1)
    np.testing.assert_array_equal(is_right, np.arange(len(result)) % 8 == 0)
