"""Tensor memory and tcgen05.mma, on kernels that Triton compiled."""

import re

import numpy as np
import pytest

from Simulator import blackwell_kernels
from Simulator.harness import compile_kernel
from Simulator.products import dot, pipelined_scaled_dot, scaled_dot, specialized_dot
from Simulator.test_triton import Case

# Of the two, only an address in tensor memory has brackets.
A_SHARED, A_TENSOR = r" \[ \$0 \+ \d+ \], \$1", r" \[ \$0 \+ \d+ \], \[ \$1"


@pytest.mark.parametrize(
    ("left", "right", "tile", "transpose", "kind"),
    [
        ("f16", "f16", (128, 16, 16), False, "f16"),
        ("bf16", "bf16", (64, 32, 64), True, "f16"),
        ("e4m3", "e5m2", (128, 32, 64), True, "f8f6f4"),
        ("s8", "s8", (128, 32, 128), False, "i8"),
    ],
)
def test_products(simulator, left, right, tile, transpose, kind):
    case = dot("sm_100a", left, right, tile, transpose)
    case.check(simulator, f"tcgen05.mma.*kind::{kind}")


@pytest.mark.parametrize(
    ("left", "right", "block", "n", "instruction"),
    [
        ("e5m2", "e2m1", 32, 32, "mxf8f6f4.block_scale.block32" + A_TENSOR),
        ("e2m1", "e4m3", 32, 32, "mxf8f6f4.block_scale.block32"),
        ("e2m1", "e2m1", 16, 32, "mxf4nvf4.block_scale.block16" + A_SHARED),
    ],
)
def test_scales_from_registers(simulator, left, right, block, n, instruction):
    scaled_dot("sm_100a", left, right, block, 128, n).check(simulator, instruction)


@pytest.mark.parametrize(
    ("left", "right", "block", "n", "kind"),
    [
        ("e4m3", "e2m1", 32, 128, "mxf8f6f4"),
        ("e2m1", "e2m1", 32, 256, "mxf4"),
        ("e2m1", "e2m1", 16, 128, "mxf4nvf4"),
    ],
)
def test_scales_from_shared_memory(simulator, left, right, block, n, kind):
    pipelined_scaled_dot(left, right, block, n).check(
        simulator, rf"kind::{kind}\.block_scale\.block{block}", "tcgen05.cp"
    )


def test_warps_with_separate_roles(simulator):
    specialized_dot().check(simulator, "setmaxnreg", "tcgen05.mma", "mbarrier.arrive")


def round_trip(function, **constants):
    x = np.arange(128 * constants["N"], dtype=np.int32)
    arguments = [x, np.zeros_like(x)]
    kernel = compile_kernel(function, "sm_100a", arguments, constants)
    return Case(kernel, arguments, (1,), {1: x})


@pytest.mark.parametrize(
    ("stored", "loaded"),
    [("32x32b", "16x64b"), ("16x128b", "32x32b"), ("32x32b", "16x256b")],
)
def test_shapes_of_loads_and_stores(simulator, stored, loaded):
    case = round_trip(
        blackwell_kernels.through_tensor_memory, N=16, IN=stored, OUT=loaded
    )
    case.check(simulator, f"tcgen05.st.*{stored}", f"tcgen05.ld.*{loaded}")


def test_copy_of_whole_lanes(simulator):
    case = round_trip(blackwell_kernels.copy_to_tensor_memory, N=16)
    case.check(simulator, "tcgen05.cp.*128x256b")


@pytest.fixture(scope="module")
def case():
    """A kernel that the tests above have found right, for those below to break."""
    return scaled_dot("sm_100a", "e2m1", "e2m1", 16, 128, 32)


def count_wrong(simulator, case):
    result = simulator.launch(case.kernel, case.arguments)[4]
    return (result != case.expected[4]).mean()


def test_swapped_scales(simulator):
    case = pipelined_scaled_dot("e2m1", "e2m1", 16)
    case = case.mutate(r"(\[ \$4 \+ \d+ \]), (\[ \$5 \+ \d+ \])", r"\2, \1")
    assert count_wrong(simulator, case) > 0.9


def test_wrong_swizzle(simulator, case):
    """The top three bits of a descriptor are 4 for 64 bytes, and 6 for 32."""
    case = case.mutate(f"i32 {0x80004020 - 2**32}", f"i32 {0xC0004020 - 2**32}")
    assert count_wrong(simulator, case) > 0.9


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("dropped", "message"),
    [
        ("mbarrier.try_wait", "missing wait: .* after the tcgen05.mma"),
        ("tcgen05.wait.st", "missing wait: .* after the tcgen05.st of warp"),
        ("tcgen05.wait.ld", "missing wait: tcgen05.dealloc .* after the tcgen05.ld"),
        ("tcgen05.commit", "deadlock"),
        ("tcgen05.dealloc", "leak: the block ends with 64 columns"),
    ],
)
def test_dropped_instruction(simulator, case, dropped, message, seed):
    broken = case.mutate(f".*call void .*{dropped}.*", "")
    assert re.search(message, broken.fault(simulator, seed))
