"""What Triton does not emit for Hopper, against values worked out from the manual."""

import numpy as np
import pytest
import torch
from mmasim.nv_ptx import WGMMA

from Simulator.harness import TensorMap, write_kernel
from Simulator.products import TYPES

PRELUDE = """
  @tile = addrspace(3) global [16384 x i8] undef, align 1024
  @barrier = addrspace(3) global i64 undef"""
TILE, BARRIER = "ptr addrspace(3) @tile", "ptr addrspace(3) @barrier"
SYNC = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)"
FENCE = "call void @llvm.nvvm.fence.proxy.async()"


def kernel(body, threads):
    return write_kernel("sm_90a", body, threads, PRELUDE)


def ptx(text):
    """$0 is the thread's index, $1 the tile, $2 the barrier and $3 the array."""
    operands = f"i32 %t, {TILE}, {BARRIER}, ptr addrspace(1) %data"
    return f'call void asm sideeffect "{{ {text} }}", "r,r,r,l"({operands})\n'


def run_wgmma(simulator, name, a, b, c):
    """One instruction, with A in registers and B unswizzled."""
    n = len(b)
    thread = np.arange(128)[:, None]
    rows = thread // 32 * 16 + thread % 32 // 4
    word, index = np.arange(4), np.arange(n // 2)
    a = a.view(np.int32)[rows + word % 2 * 8, word // 2 * 4 + thread % 4]
    places = rows + index // 2 % 2 * 8, index // 4 * 8 + thread % 4 * 2 + index % 2
    # Core matrices of 8 rows by 16 bytes: 128 bytes apart along K, 256 along N.
    b = b.view(np.int32).reshape(n // 8, 8, 2, 4).transpose(0, 2, 1, 3)
    b = np.resize(b, (128, 16))
    data = np.hstack([b, a, c.view(np.int32)[places]])

    totals = ", ".join(f"d{i}" for i in index)
    options = "" if "s32" in name else ", 1, 1" + ", 0" * ("f16" in name)
    loads = "".join(f"ld.global.b32 a{i}, [$0 + {64 + 4 * i}];" for i in word)
    loads += "".join(f"ld.global.b32 d{i}, [$0 + {80 + 4 * i}];" for i in index)
    stores = "".join(f"st.global.b32 [$0 + {80 + 4 * i}], d{i};" for i in index)
    body = f"""
      %row = getelementptr [{data.shape[1]} x i32], ptr addrspace(1) %data, i32 %t
      %part = load <16 x i32>, ptr addrspace(1) %row, align 4
      %place = getelementptr <16 x i32>, {TILE}, i32 %t
      store <16 x i32> %part, ptr addrspace(3) %place
      {FENCE}
      {SYNC}
      call void asm sideeffect "{{ .reg .b32 a<4>, d<{n // 2}>; {loads}
        wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.{name} {{{totals}}}, {{a0, a1, a2, a3}},
          {16 << 32 | 8 << 16}, 1{options};
        wgmma.commit_group.sync.aligned;
        wgmma.wait_group.sync.aligned 0; {stores} }}", "l"(ptr addrspace(1) %row)"""
    (data,) = simulator.launch(kernel(body, 128), [data])
    result = np.zeros_like(c)
    result[places] = data[:, 20:].view(c.dtype)
    return result


@pytest.mark.parametrize(
    ("left", "right", "n"),
    [("e4m3", "e4m3", 200), ("e4m3", "e5m2", 8), ("e5m2", "e5m2", 56)],
)
def test_fp8_sums_are_those_of_mma_sim(simulator, left, right, n):
    """Bit for bit, but for the payload of a NaN."""
    random = np.random.default_rng(0)

    def make(rows, element):
        """Rows of every size, with subnormals, zeros, and a NaN or an infinity."""
        limits = random.integers(1, 0x7C, (rows, 1))
        codes = random.integers(0, limits, (rows, 32), np.uint8)
        codes |= random.integers(0, 2, (rows, 32), np.uint8) << 7
        codes[1, 3] = 0x7C if element == "e5m2" else 0x7F
        dtype = getattr(torch, np.dtype(TYPES[element]).name)
        return codes, torch.from_numpy(codes).view(dtype)

    (a, left_tensor), (b, right_tensor) = make(64, left), make(n, right)
    c = np.ldexp(random.normal(size=(64, n)), random.integers(-30, 20, (64, n)))
    c = (c * random.integers(0, 2, (64, n))).astype(np.float32)
    name = f"m64n{n}k32.f32.{left}.{right}"
    expected = WGMMA("Hopper", name)(left_tensor, right_tensor.T, torch.from_numpy(c))
    np.testing.assert_array_equal(run_wgmma(simulator, name, a, b, c), expected)


@pytest.mark.parametrize("saturates", [False, True])
def test_integer_overflow(simulator, saturates):
    random = np.random.default_rng(1)
    a = random.integers(-128, 128, (64, 32), np.int8)
    b = random.integers(0, 256, (24, 32), np.uint8)
    c = random.choice(np.int32([2**31 - 9, 9 - 2**31]), (64, 24))
    exact = a.astype(int) @ b.T + c
    expected = exact.clip(-(2**31), 2**31 - 1) if saturates else exact.astype(np.int32)
    name = "m64n24k32.s32.s8.u8" + ".satfinite" * saturates
    np.testing.assert_array_equal(run_wgmma(simulator, name, a, b, c), expected)


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("trans", ["", ".trans"])
def test_stmatrix(simulator, count, trans):
    matrices = np.arange(256, dtype=np.int16).reshape(4, 8, 8)
    registers = "".join(
        f"%r{i} = extractelement <4 x i32> %registers, i32 {i}\n" for i in range(4)
    )
    body = f"""
      %p = getelementptr <4 x i32>, ptr addrspace(1) %data, i32 %t
      %registers = load <4 x i32>, ptr addrspace(1) %p
      {registers}
      %row = getelementptr <4 x i32>, {TILE}, i32 %t
      call void @llvm.nvvm.stmatrix.sync.aligned.m8n8.x{count}{trans}.b16.p3(
        ptr addrspace(3) %row, {", ".join(f"i32 %r{i}" for i in range(count))})
      %stored = load <4 x i32>, ptr addrspace(3) %row
      store <4 x i32> %stored, ptr addrspace(1) %p"""
    data = matrices.reshape(4, 32, 2).transpose(1, 0, 2)
    (result,) = simulator.launch(kernel(body, 32), [data])
    expected = matrices.transpose(0, 2, 1) if trans else matrices
    expected[count:] = -1
    np.testing.assert_array_equal(result.reshape(4, 8, 8), expected)


INIT = "mbarrier.init.shared.b64 [$2], 1;"
EXPECT = "mbarrier.arrive.expect_tx.shared.b64 _, [$2], 32;"
LOAD = "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes"
LOAD += " [$1], [$3], 32, [$2];"
WAIT = ".reg .pred p; ask: mbarrier.try_wait.parity.shared.b64 p, [$2], 0; @!p bra ask;"
STORE = "cp.async.bulk.global.shared::cta.bulk_group [$3 + 48], [$1 + 16], 16;"
FINISH = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("is_inline", [False, True])
def test_bulk_copies(simulator, is_inline, seed):
    load, store = ptx(LOAD), ptx(STORE)
    if not is_inline:
        load = f"""call void @llvm.nvvm.cp.async.bulk.global.to.shared.cta(
          {TILE}, {BARRIER}, ptr addrspace(1) %data, i32 32, i64 0, i1 0)\n"""
        store = f"""
          %to = getelementptr i8, ptr addrspace(1) %data, i32 48
          %from = getelementptr i8, {TILE}, i32 16
          call void @llvm.nvvm.cp.async.bulk.shared.cta.to.global(
            ptr addrspace(1) %to, ptr addrspace(3) %from, i32 16, i64 0, i1 0)\n"""
    # What the thread sees of the store before its wait goes into word 0.
    peek = ptx(".reg .b32 x; ld.global.b32 x, [$3 + 48]; st.global.b32 [$3], x;")
    body = ptx(INIT + EXPECT) + load + ptx(WAIT) + store + peek + ptx(FINISH)
    data = [np.arange(16, dtype=np.int32)]
    (result,) = simulator.launch(kernel(body, 1), data, seed=seed)
    assert list(result) == [4 if seed else 12, *range(1, 12), 4, 5, 6, 7]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (EXPECT, "is not initialized"),
        (INIT + "st.shared.b32 [$2], 0;" + EXPECT, "has been overwritten"),
        (INIT + "mbarrier.arrive.shared.b64 _, [$2], 2;", "gets 2 arrivals"),
        (INIT + WAIT, "phase 0 lacks 1 of 1 arrivals and 0 bytes"),
        (INIT + EXPECT + LOAD, "the block ends during the bulk copy"),
        (INIT + LOAD.replace("32", "24"), "must be a multiple of 16"),
        (INIT + LOAD.replace("[$3]", "[$3 + 48]"), "out of bounds: asynchronous read"),
        (STORE + "st.shared.b32 [$1 + 20], 0;", "after the bulk store of thread"),
        ("prefetch.tensormap [$3];", "out of bounds: read of 128 bytes"),
        ("bar.sync 16;", "there is no barrier 16"),
        ("bar.sync 1, 48;", "cannot count 48 threads"),
        ("bar.sync 1, 64;", "waits at barrier 1 for 64 threads"),
        ("bra nowhere;", "no model for the inline PTX"),
        ("{ .reg .b32 x; } mov.b32 x, 0;", "inline PTX 'mov.b32 x, 0'"),
    ],
)
def test_fault(simulator, text, message):
    assert message in simulator.fault(kernel(ptx(text), 1), [np.zeros(16, np.int32)])


PRODUCE, CONSUME = "st.shared.b32 [$1], 7;", "ld.shared.b32 x, [$1];"
ARRIVE = "mbarrier.arrive.shared.b64 _, [$2];"


@pytest.mark.parametrize(
    ("first", "second", "third", "races"),
    [
        (PRODUCE + "bar.arrive 1, 64;", "bar.sync 1, 64;" + CONSUME, "", False),
        (PRODUCE + "bar.sync 1, 64;", "bar.arrive 1, 64;" + CONSUME, "", True),
        (PRODUCE + "bar.sync 1, 64;", "bar.sync 1, 64;", CONSUME, True),
        (PRODUCE + ARRIVE, WAIT + CONSUME, "", False),
        (ARRIVE + PRODUCE, WAIT + CONSUME, "", True),
        # Order is transitive, and every reader must be waited for.
        (
            PRODUCE + ARRIVE,
            WAIT + "bar.sync 1, 64;",
            "bar.sync 1, 64;" + CONSUME,
            False,
        ),
        (CONSUME + ARRIVE, CONSUME, WAIT + PRODUCE, True),
    ],
)
def test_handoff_between_warps(simulator, first, second, third, races):
    text = f"""
      .reg .pred is; .reg .b32 x;
      setp.eq.u32 is, $0, 0; @is {INIT.replace("1;", "32;")} bar.sync 0;
      setp.ge.u32 is, $0, 64; @is bra third;
      setp.ge.u32 is, $0, 32; @is bra second;
      {{ {first} }} bra done;
      second: {{ {second} }} bra done;
      third: {{ {third} }}
      done:"""
    for seed in range(3):
        arguments = kernel(ptx(text), 96), [np.zeros(1, np.int32)]
        if races:
            assert ": race: " in simulator.fault(*arguments, seed=seed)
        else:
            simulator.launch(*arguments, seed=seed)


def test_packing_moves_and_election(simulator):
    body = """
      %x = call i32 asm "{
        .reg .b16 low, high; .reg .pred p;
        mov.b32 {low, high}, 0f12345678; // A float's bits.
        mov.b32 $0, {high, low};
        elect.sync _|p, 0xffffffff;
        @p mov.b32 $0, -1;
      }", "=r"()
      store i32 %x, ptr addrspace(1) %own"""
    (result,) = simulator.launch(kernel(body, 32), [np.zeros(32, np.int32)])
    assert sorted(result) == [-1] + [0x56781234] * 31


@pytest.mark.parametrize(
    ("data_type", "swizzle", "sizes", "strides", "box", "message"),
    [
        (16, 0, (16,), (), (16,), "there is no data type 16"),
        (0, 0, (16,) * 6, (16,) * 5, (16,) * 6, "its rank is 6"),
        (0, 0, (0,), (), (16,), "size 0 is 0"),
        (0, 0, (2**32 + 1,), (), (16,), "must be 1 to 2^32"),
        (0, 0, (16, 2), (24,), (16, 1), "stride 0 is 24, but must be a multiple of 16"),
        (0, 0, (16, 2), (2**40,), (16, 1), "below 2^40"),
        (7, 0, (16, 2), (32,), (16, 1), "must cover the 64 bytes"),
        (0, 0, (16, 2), (16,), (16, 257), "box size 1 is 257"),
        (1, 0, (16,), (), (4,), "has 64 bits, but must have a multiple of 16 bytes"),
        (7, 64, (16,), (), (32,), "128 bytes, more than the swizzle's 64"),
        (0, 16, (16,), (), (16,), "no swizzle of 16 bytes"),
        (13, 0, (33,), (), (32,), "must be a multiple of 2"),
        (14, 0, (64,), (), (128,), "must be a multiple of 128"),
        (14, 0, (128, 2), (80,), (128, 1), "must be a multiple of 32"),
        (14, 0, (128,), (), (64,), "needs 128 as box size 0"),
        (14, 64, (128,), (), (128,), "a swizzle of 0 or 128"),
    ],
)
def test_bad_tensor_map(simulator, data_type, swizzle, sizes, strides, box, message):
    argument = TensorMap(np.zeros(4, np.int32), data_type, swizzle, sizes, strides, box)
    assert message in simulator.fault(kernel("", 1), [argument])


@pytest.mark.parametrize("seed", range(2))
def test_polling_leaves_a_thread_free_to_go_on(simulator, seed):
    """It asks thrice about a phase that only its own arrival will end."""
    ask = "mbarrier.test_wait.shared.b64 p, [$2], phase; st.global.b32 [$3 + {}], p;"
    text = f"""
      .reg .pred p; .reg .b64 phase;
      mbarrier.init.shared.b64 [$2], 2;
      mbarrier.arrive.shared.b64 phase, [$2];
      {"".join(ask.format(offset) for offset in (0, 4, 8))}
      {ARRIVE} {ask.format(12)}"""
    data = [np.full(4, -1, np.int32)]
    (result,) = simulator.launch(kernel(ptx(text), 1), data, seed=seed)
    assert list(result) == [0, 0, 0, 1]


def test_each_thread_has_its_own_copy_of_a_byval_parameter(simulator):
    body = """
      %old = load i32, ptr %word
      %new = add i32 %old, %t
      store i32 %new, ptr %word
      %again = load i32, ptr %word
      store i32 %again, ptr addrspace(1) %own"""
    case = kernel(body, 8).mutate(r"%data\) {", "%data, ptr byval(i32) %word) {")
    assert list(simulator.launch(case, [np.zeros(8, np.int32), 5])[0]) == [
        *range(5, 13)
    ]


def test_prefetch_checks_the_tensor_map(simulator):
    body = """
      call void @llvm.nvvm.griddepcontrol.wait()
      %parameter = addrspacecast ptr %map to ptr addrspace(101)
      call void @llvm.nvvm.prefetch.tensormap.p101(ptr addrspace(101) %parameter)"""
    parameter = 'ptr byval([128 x i8]) align 64 "nvvm.grid_constant" %map'
    case = kernel(body, 1).mutate(r"%data\) {", f"%data, {parameter}) {{")
    data = np.zeros(4, np.int32)
    simulator.launch(case, [data, TensorMap(data, 0, 0, (16,), (), (16,))])
    assert "not from cuTensorMapEncodeTiled" in simulator.fault(case, [data, 0])
    case = case.mutate("align 64", "align 16")
    assert "must be a multiple of 64" in simulator.fault(case, [data, 0])
