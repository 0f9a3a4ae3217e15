"""Faults must come back as errors that say what happened, and where."""

import numpy as np
import pytest

from Simulator.harness import write_kernel

PRELUDE = """
  @tile = addrspace(3) global [128 x i32] undef, align 16
  @other = addrspace(3) global i32 undef"""
DATA = [np.zeros(128, np.int32)]
BARRIER = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)"
WARP_BARRIER = "call void @llvm.nvvm.bar.warp.sync(i32 -1)"
SHUFFLE = "call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %t, i32 1, i32 31)"
LDMATRIX = (
    "call i32 @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x1.b16.p3(ptr addrspace(3) @tile)"
)
S_BARRIER = "call void @llvm.amdgcn.s.barrier()"
SWIZZLE = "call i32 @llvm.amdgcn.ds.swizzle(i32 %t, i32 31)"
RELEASE = 'fence syncscope("workgroup") release'


def branch(low, high):
    return f"""
      %is_low = icmp ult i32 %t, 5
      br i1 %is_low, label %low, label %high
    low:
      {low}
      ret void
    high:
      {high}"""


def ptx(text):
    return f'call i32 asm sideeffect "{text}", "=r,l"(ptr addrspace(1) %data)'


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "load i32, ptr addrspace(1) null",
            "out of bounds: read of 4 bytes at global address 0x0, which is in no",
        ),
        (
            """%end = getelementptr i8, ptr addrspace(3) @tile, i32 512
            store i8 0, ptr addrspace(3) %end
            store i32 0, ptr addrspace(3) @other""",
            "at offset 512 of a variable of 512 bytes",
        ),
        (
            "%p = alloca i32\n store i64 0, ptr %p",
            "write of 8 bytes at private address",
        ),
        ("load <4 x i32>, ptr addrspace(1) %own", "must be a multiple of 16"),
        (ptx("ld.global.b32 $0, [$1 + 2];"), "misaligned: read of 4 bytes"),
        ("udiv i32 1, %t", "thread (0, 0, 0): integer division by zero"),
        ("%d = sub i32 -1, %t\n srem i32 u0x80000000, %d", "division overflows"),
        ("call void @llvm.trap()", "trapped"),
        (branch("", "unreachable\n never:"), "reached 'unreachable'"),
        ("br label %spin\n spin: br label %spin\n never:", "endless loop"),
        (branch(SHUFFLE, BARRIER), "lane 5 is elsewhere, at 'llvm.nvvm.barrier"),
        (branch(BARRIER, BARRIER), "divergent warp at 'llvm.nvvm.barrier"),
        (branch("", LDMATRIX), "m8n8.x1.b16.p3': lane 0 has exited"),
        (
            "call float @__nv_expf(float 1.0)",
            "no model for the instruction '__nv_expf'",
        ),
        ("call void %own()", "invalid device IR: line"),
        ("%a = add i32 %b, 1\n %b = add i32 %a, 1", "does not dominate all uses"),
        (
            ptx("mov.u32 $0, %clock;"),
            "no model for the inline PTX 'mov.u32 $0, %clock'",
        ),
        (ptx("mov.u32 $0, $7;"), "no model for the inline PTX 'mov.u32 $0, $7'"),
        (ptx("prmt.b32 $0, $1;"), "'ptx.prmt.b32' has no operand 1"),
    ],
)
def test_fault(simulator, body, message):
    prelude = PRELUDE + "\n declare float @__nv_expf(float)"
    assert message in simulator.fault(write_kernel("sm_80", body, 32, prelude), DATA)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (branch(SWIZZLE, SWIZZLE), "divergent warp at 'llvm.amdgcn.ds.swizzle'"),
        ('call void asm "s_nop 0", ""()', "no model for the inline assembly 's_nop 0'"),
        ("call void @k2()", "cannot simulate the recursive function 'k2'"),
    ],
)
def test_amd_fault(simulator, body, message):
    prelude = "define void @k2() { call void @k2() ret void }" * ("k2" in body)
    assert message in simulator.fault(write_kernel("gfx950", body, 64, prelude), DATA)


WRITE = "store i32 %t, ptr addrspace(3) %mine"
READ = "load i32, ptr addrspace(3) %theirs"
READ_FIRST = "load i32, ptr addrspace(3) @other"
FIRST_WRITES = branch("store i32 1, ptr addrspace(3) @other", "")


@pytest.mark.parametrize(
    ("chip", "distance", "steps", "races"),
    [
        ("sm_80", 1, [WRITE, READ], True),
        ("sm_80", 1, [WRITE, SHUFFLE, READ], True),
        ("sm_80", 1, [WRITE, WARP_BARRIER, READ], False),
        ("sm_80", 32, [WRITE, WARP_BARRIER, READ], True),
        ("sm_80", 32, [WRITE, BARRIER, READ], False),
        ("sm_80", 32, [WRITE, BARRIER, READ, WRITE], True),
        ("sm_80", 32, [WRITE, BARRIER, READ, BARRIER, WRITE], False),
        ("sm_80", 0, [READ_FIRST, WARP_BARRIER, READ_FIRST, FIRST_WRITES], True),
        ("sm_80", 0, ["store i32 %t, ptr addrspace(3) @other"], True),
        ("sm_80", 0, ["store i32 7, ptr addrspace(3) @other"], False),
        ("gfx950", 1, [WRITE, SWIZZLE, READ], False),
        ("gfx950", 64, [WRITE, S_BARRIER, READ], True),
        ("gfx950", 64, [WRITE, RELEASE, S_BARRIER, READ], False),
    ],
)
def test_races_are_found_in_any_order(simulator, chip, distance, steps, races):
    addresses = f"""
      %mine = getelementptr i32, ptr addrspace(3) @tile, i32 %t
      %partner = xor i32 %t, {distance}
      %theirs = getelementptr i32, ptr addrspace(3) @tile, i32 %partner"""
    kernel = write_kernel(chip, "\n".join([addresses, *steps]), 128, PRELUDE)
    for seed in range(3):
        if races:
            assert ": race: " in simulator.fault(kernel, DATA, seed=seed)
        else:
            simulator.launch(kernel, DATA, seed=seed)


@pytest.mark.parametrize(("vmcnt", "is_enough"), [(1, True), (2, False)])
def test_vmcnt_counts_loads_into_lds(simulator, vmcnt, is_enough):
    body = f"""
      call void @llvm.amdgcn.global.load.lds(
        ptr addrspace(1) %own, ptr addrspace(3) @tile, i32 4, i32 0, i32 0)
      call void @llvm.amdgcn.global.load.lds(
        ptr addrspace(1) %own, ptr addrspace(3) @tile, i32 4, i32 256, i32 0)
      call void @llvm.amdgcn.s.waitcnt(i32 {0xF70 | vmcnt})
      {S_BARRIER}
      %last = getelementptr i32, ptr addrspace(3) @tile, i32 63
      %x = load i32, ptr addrspace(3) %last
      store i32 %x, ptr addrspace(1) %data"""
    kernel = write_kernel("gfx950", body, 64, PRELUDE)
    data = [np.arange(128, dtype=np.int32)]
    if is_enough:
        assert simulator.launch(kernel, data)[0][0] == 63
    else:
        assert "missing wait: read of 4 bytes" in simulator.fault(kernel, data)
