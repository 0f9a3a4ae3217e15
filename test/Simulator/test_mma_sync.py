"""mma.sync on 8-bit and 4-bit elements, with and without block scales."""

from dataclasses import replace

import numpy as np
import pytest

from Simulator.harness import write_kernel
from Simulator.products import (
    TYPES,
    dot,
    make_scales,
    make_values,
    pack,
    scaled_dot,
    unfold,
)


@pytest.mark.parametrize("chip", ["sm_89", "sm_120a"])
def test_triton_fp8(simulator, chip):
    dot(chip, "e4m3", "e5m2", (32, 32, 64)).check(simulator, "m16n8k32.*e4m3.e5m2")


@pytest.mark.parametrize(
    ("left", "right", "block", "instruction"),
    [
        ("e5m2", "e4m3", 32, "mxf8f6f4.*1X.f32.e5m2.e4m3"),
        ("e2m1", "e2m1", 32, "mxf4nvf4.*2X.*ue8m0"),
        ("e2m1", "e2m1", 16, "mxf4nvf4.*4X.*ue4m3"),
    ],
)
def test_triton_block_scales(simulator, left, right, block, instruction):
    scaled_dot("sm_120a", left, right, block, 32, 32).check(simulator, instruction)


def test_swapped_scales_change_the_result(simulator):
    case = scaled_dot("sm_120a", "e2m1", "e2m1", 16, 32, 32)
    case = case.mutate(r"\$14(, \{ 0, 0 \}, )\$15", r"$15\1$14")
    result = simulator.launch(case.kernel, case.arguments)[4]
    assert (result != case.expected[4]).mean() > 0.9


# From CuTe's MMA_Traits for sm_80 and sm_120. Each gives offsets into a matrix
# [rows, K] or [M, N] that is stored by columns.
FRAGMENTS = {
    32: (
        unfold([(4, 64), (8, 1)], [(4, 16), (2, 8), (2, 256)]),
        unfold([(4, 32), (8, 1)], [(4, 8), (2, 128)]),
    ),
    64: (
        unfold([(4, 128), (8, 1)], [(8, 16), (2, 8), (2, 512)]),
        unfold([(4, 64), (8, 1)], [(8, 8), (2, 256)]),
    ),
}
TOTALS = unfold([(4, 32), (8, 1)], [(2, 16), (2, 8)])
SCALE_ROWS = (unfold([(2, 8), (2, 0), (8, 1)], []), unfold([(4, 0), (8, 1)], []))
QUAD = np.arange(32) % 4


def run_once(launch, chip, name, words, total="float", selectors=None):
    """One instruction, of which each lane takes its registers from a row of `words`."""
    types = ["i32"] * 6 + [total] * 4 + ["i32"] * (2 if selectors else 0)
    body = f"%row = getelementptr [{len(types)} x i32], ptr addrspace(1) %data, i32 %t"
    for i, kind in enumerate(types):
        body += f"""
          %p{i} = getelementptr i32, ptr addrspace(1) %row, i32 {i}
          %r{i} = load {kind}, ptr addrspace(1) %p{i}"""
    operands = [f"{kind} %r{i}" for i, kind in enumerate(types)]
    for i, (byte, thread) in enumerate(selectors or []):
        operands[10 + i] += f", i16 {byte}, i16 {thread}"
    result = "{" + ", ".join([total] * 4) + "}"
    body += f"""
      %d = call {result} @llvm.nvvm.mma.{name}({", ".join(operands)})
      store {result} %d, ptr addrspace(1) %row"""
    return launch(write_kernel(chip, body, 32), [words])


def make_fragments(random, k, left, right):
    """The matrices A, B and C, and the registers that hold them."""
    matrices, registers = [], []
    for rows, element, layout in zip((16, 8), (left, right), FRAGMENTS[k], strict=True):
        matrices.append(make_values(random, (rows, k), element))
        held = matrices[-1].T.ravel()[layout]
        codes = held.astype(TYPES.get(element, np.int8)).view(np.uint8)
        registers.append(pack(codes) if k == 64 else codes << 2 * (element == "e2m1"))
    c = random.integers(-99, 99, (16, 8)).astype("i4" if left == "s4" else "f4")
    return [*matrices, c], [*registers, c.T.ravel()[TOTALS].view(np.uint8)]


@pytest.mark.parametrize(
    ("chip", "k", "left", "right", "suffix"),
    [
        ("sm_80", 64, "s4", "s4", "s4"),
        ("sm_89", 32, "e5m2", "e4m3", "f32.e5m2.e4m3.f32"),
        ("sm_120a", 32, "e2m1", "e4m3", "kind.f8f6f4.f32.e2m1.e4m3.f32"),
    ],
)
def test_cute_layouts(simulator, chip, k, left, right, suffix):
    (a, b, c), registers = make_fragments(np.random.default_rng(2), k, left, right)
    name, total = f"m16n8k{k}.row.col.{suffix}", "i32" if left == "s4" else "float"
    [words] = run_once(simulator.launch, chip, name, np.hstack(registers), total)
    expected = (a @ b.T + c).T.ravel()[TOTALS]
    np.testing.assert_array_equal(words.view(c.dtype)[:, :4], expected)


@pytest.mark.parametrize(
    ("kind", "left", "right", "scale", "selectors"),
    [
        ("mxf8f6f4.scale.1x", "e4m3", "e2m1", "ue8m0", [(3, 1), (1, 2)]),
        ("mxf8f6f4", "e2m1", "e5m2", "ue8m0", [(2, 0), (0, 3)]),
        ("mxf4.scale.2x", "e2m1", "e2m1", "ue8m0", [(2, 1), (0, 1)]),
        ("mxf4", "e2m1", "e2m1", "ue8m0", [(0, 0), (2, 0)]),
        ("mxf4nvf4.scale.4x", "e2m1", "e2m1", "ue4m3", [(0, 1), (0, 3)]),
    ],
)
def test_scale_selectors(simulator, kind, left, right, scale, selectors):
    k, blocks = (32, 1) if "f8" in kind else (64, 4 if scale == "ue4m3" else 2)
    random = np.random.default_rng(3)
    matrices, registers = make_fragments(random, k, left, right)
    for i, (byte, thread) in enumerate(selectors):
        stored, factors = make_scales(random, (len(matrices[i]), blocks), scale)
        matrices[i] = matrices[i] * np.repeat(factors, k // blocks, axis=1)
        # What is not selected is a NaN.
        word = np.full((32, 4), 0xFF, np.uint8)
        word[:, byte : byte + blocks] = stored.view(np.uint8)[SCALE_ROWS[i].ravel()]
        word[(QUAD // 2, QUAD)[i] != thread] = 0xFF
        registers.append(word)
    name = f"block.scale.m16n8k{k}.row.col.{kind}.f32.{left}.{right}.f32.{scale}"
    [words] = run_once(
        simulator.launch, "sm_120a", name, np.hstack(registers), selectors=selectors
    )
    a, b, c = matrices
    expected = (a @ b.T + c).T.ravel()[TOTALS]
    np.testing.assert_array_equal(words.view(np.float32)[:, :4], expected)


@pytest.mark.parametrize(
    ("chip", "expected"), [("sm_89", 2**14 + 32), ("sm_120a", 2**14 + 64)]
)
def test_ada_keeps_13_fraction_bits(simulator, chip, expected):
    """Beside 2^14 a product counts in units of 2, so 1 is lost and 3 is cut."""
    a = np.tile([1, 3], (32, 8)).astype(TYPES["e4m3"])
    b = np.ones((32, 8), TYPES["e4m3"])
    c = np.full((32, 4), 2**14, np.float32)
    words = np.hstack([x.view(np.uint8) for x in (a, b, c)])
    name = "m16n8k32.row.col.f32.e4m3.e4m3.f32"
    [words] = run_once(simulator.launch, chip, name, words)
    assert (words.view(np.float32)[:, :4] == expected).all()


MXF4 = "block.scale.m16n8k64.row.col.mxf4.f32.e2m1.e2m1.f32.ue8m0"
MIXED = "block.scale.m16n8k32.row.col.mxf8f6f4.f32.e4m3.e2m1.f32.ue8m0"


@pytest.mark.parametrize(
    ("chip", "name", "selectors", "message"),
    [
        ("sm_120a", MXF4, [(0, 0), (1, 0)], "byte 1 and thread 0 for the scales of B"),
        ("sm_120a", MXF4, [(0, 2), (0, 0)], "byte 0 and thread 2 for the scales of A"),
        ("sm_120a", MIXED, [(0, 0), (0, 0)], "e2m1 element in bits 2 to 5"),
        ("sm_100a", MXF4, [(0, 0), (0, 0)], "sm_100a lacks the instruction"),
    ],
)
def test_misuse(simulator, chip, name, selectors, message):
    words = np.full((32, 48), 0x03, np.uint8)
    assert message in run_once(simulator.fault, chip, name, words, selectors=selectors)


def test_ampere_has_no_fp8(simulator):
    case = dot("sm_89", "e4m3", "e5m2", (32, 32, 64))
    case = replace(case, kernel=replace(case.kernel, chip="sm_80"))
    assert "sm_80 lacks the instruction" in case.fault(simulator)


def test_movmatrix(simulator):
    body = """
      %x = load i32, ptr addrspace(1) %own
      %r = call i32 asm "movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;", "=r,r"(i32 %x)
      store i32 %r, ptr addrspace(1) %own"""
    matrix = np.arange(64, dtype=np.uint16).reshape(8, 8)
    [result] = simulator.launch(write_kernel("sm_80", body, 32), [matrix])
    np.testing.assert_array_equal(result, matrix.T)


def test_ldmatrix_gives_each_nibble_a_byte(simulator):
    body = """
      %row = getelementptr <4 x i32>, ptr addrspace(1) %data, i32 %t
      %tile = getelementptr <4 x i32>, ptr addrspace(3) @tile, i32 %t
      %x = load <4 x i32>, ptr addrspace(1) %row
      store <4 x i32> %x, ptr addrspace(3) %tile
      %r = call {i32, i32, i32, i32}
        @llvm.nvvm.ldmatrix.sync.aligned.m8n16.x4.b8x16.b4x16_p64(
          ptr addrspace(3) %tile)
      store {i32, i32, i32, i32} %r, ptr addrspace(1) %row"""
    tile = "@tile = internal addrspace(3) global [32 x <4 x i32>] undef"
    codes = np.random.default_rng(4).integers(0, 16, (32, 32), np.uint8)
    [result] = simulator.launch(write_kernel("sm_120a", body, 32, tile), [pack(codes)])
    by_lane = codes[:, :16].reshape(4, 32, 4).transpose(1, 0, 2)
    np.testing.assert_array_equal(result, by_lane.reshape(32, 16))
