"""What the presets leave out of the tcgen05 loop, and the fences in its PTX."""

import re

import pytest

from Targets.CPU.programs import Format, Program, tensor
from Targets.GPU.presets import SEED, layers

NVFP4 = Format("e2m1", "e4m3", (1, 16), outer="tensor")
MXFP4 = Format("e2m1", "e8m0", (1, 32))
MXFP8 = Format("e4m3", "e8m0", (1, 32))
FP8_GROUPS = Format("e4m3", block=(1, 128))
FP8_BLOCKS = Format("e4m3", block=(128, 128))
BF16 = Format("bf16")

# The kernel, both formats, the result and [matrices,] M, N, K. The simulated device
# has three processors, so nine tiles give each workgroup three: both buffers of
# sums, and the first again.
CASES = {
    "overlapping sums": ("nvfp4", NVFP4, NVFP4, "bf16", (260, 544, 64)),
    "overlapping sums, widened": ("bf16", BF16, NVFP4, "f32", (516, 260, 32)),
    "batches wrap every ring": ("mxfp4", MXFP4, MXFP4, "f32", (7, 3, 40, 1000)),
    "ones for a, batched": ("mxfp8", Format("e5m2"), MXFP4, "f16", (2, 257, 40, 64)),
    "padded by widened": (
        "mxfp8", MXFP4, Format("e1m2", "e8m0", (1, 32)), "f32", (40, 40, 160),
    ),
    "promoted blocks": ("fp8", FP8_GROUPS, FP8_BLOCKS, "bf16", (257, 264, 144)),
    "blocks for each matrix": ("fp8", FP8_BLOCKS, FP8_BLOCKS, "f32", (2, 5, 8, 144)),
    "short runs": ("fp8", FP8_GROUPS, MXFP8, "bf16", (257, 44, 160)),
    "zero points": (
        "f16", Format("fp16"), Format("int4", block=(1, 64), zero_point=True),
        "f32", (70, 24, 320),
    ),
    "unquantized": ("bf16", BF16, BF16, "bf16", (3, 40, 1104)),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_mix(run, case):
    kernel, lhs, rhs, result, (*rows, n, k) = CASES[case]
    program = Program()
    bias = tensor([n], "f32")
    program.scaled_mm(lhs, rhs, rows, n, k, result, "batch" in case, bias=bias)
    # Asynchronous work ends late under an even schedule, and early under an odd one.
    schedule = SEED + list(CASES).index(case)
    flags = ["--target=sm_100a", f"--schedule={schedule}", "--simulate", "--check"]
    report = run("quant-run", "-", *flags, input=str(program))
    checked = re.findall(r"kernel (\S+): ok", report.stdout + report.stderr)
    assert checked == [f"nvidia.tcgen05.{kernel}"]


def test_a_forced_tiling_never_starts_within_a_tile_of_scales(run):
    program = Program()
    program.scaled_mm(MXFP8, MXFP8, [70], 8, 32)
    source = re.sub(
        r"(rhs_scale\(.*?\))", r"\1 {quantir.schedule = {tiling = 0}}", str(program)
    )
    flags = ["--target=sm_100a", "--simulate", "--check"]
    assert "nvidia.tcgen05.mxfp8" in run("quant-run", "-", *flags, input=source).stdout


def leads_to(code, start, end, unless):
    """Whether control can pass from a `start` to an `end` without an `unless`."""
    labels = {line[:-1]: i for i, line in enumerate(code) if line.endswith(":")}
    pending = [i + 1 for i, line in enumerate(code) if re.search(start, line)]
    seen = set()
    while pending:
        i = pending.pop()
        if i in seen or i == len(code) or re.search(unless, code[i]):
            continue
        seen.add(i)
        if re.search(end, code[i]):
            return True
        if branch := re.search(r"bra(?:\.uni)?\s+(\S+);", code[i]):
            pending.append(labels[branch[1]])
        if not code[i].startswith(("bra", "ret")):
            pending.append(i + 1)
    return False


WAIT = r"mbarrier\.try_wait|bar\.sync"
SIGNAL = r"mbarrier\.arrive\.(?!expect)|bar\.sync"
# Between the first and the second, every path has the third. The simulator sees
# neither a missing tcgen05.fence nor a missing griddepcontrol.wait.
ORDERS = [
    (WAIT, r"tcgen05\.(ld|st|cp|mma|dealloc)", "fence::after_thread_sync"),
    (r"tcgen05\.(ld|st|alloc)", SIGNAL, "fence::before_thread_sync"),
    (r"tcgen05\.(ld|st)", "fence::before_thread_sync", r"tcgen05\.wait"),
    (r"\.entry", r"(ld|st|cp)\.\S*global", r"griddepcontrol\.wait"),
    # A later kernel that took tensor memory first would wait for this one forever.
    (r"tcgen05\.alloc", "launch_dependents", r"bar\.sync"),
]


@pytest.mark.parametrize("preset", ["mxfp4_w4a8", "w4a16"])
def test_order(run, preset):
    flags = ["--target=sm_100a", f"--recipe={preset}", "--dependent-launch", "-o", "-"]
    source = layers([("?", 1024, 1024)])
    ptx = run("quant-compile", "-", "--emit=asm", *flags, input=source).stdout
    kernels = [text for text in ptx.split(".visible") if "tcgen05.mma" in text]
    assert len(kernels) == 3
    for text in kernels:
        code = [line.split("//")[0].strip() for line in text.splitlines()]
        for start, end, fence in ORDERS:
            assert leads_to(code, start, end, unless="no such instruction")
            assert not leads_to(code, start, end, unless=fence), (start, end)
