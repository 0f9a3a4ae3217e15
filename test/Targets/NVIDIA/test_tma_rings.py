"""What the presets' shapes do not reach in the loops of sm_90a and sm_120a.

The simulated device has three processors, so every workgroup here takes
several tiles, and its ring wraps around in the middle of one.
"""

import pytest

from Targets.GPU.presets import layers

BF16 = "dynamic_pertensor_BF16_BF16_BF16"


@pytest.mark.parametrize(
    ("recipe", "shape", "schedule"),
    [
        # The widest tile: promoted or not, and the weight in registers or not.
        # An N that is a multiple of 8 leaves by TMA.
        ("fp8_block", (513, 200, 300), 0),
        ("w8a8", (513, 135, 300), 1),
        ("w4a16", (513, 136, 300), 1),
        # A medium tile splits only a long K.
        ("w8a8_dynamic", (65, 24, 4200), 0),
        # Decoding, with one warpgroup and no split.
        (BF16, (33, 456, 300), 0),
    ],
)
def test_hopper_tiles(run, recipe, shape, schedule):
    flags = ["--target=sm_90a", f"--recipe={recipe}", f"--schedule={schedule}"]
    report = run(
        "quant-run", "-", *flags, "--simulate", "--check", input=layers([shape])
    )
    assert "kernel nvidia.wgmma." in report.stdout
