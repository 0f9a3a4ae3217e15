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


def test_a_tile_spans_matrices_with_scales_of_their_own(run):
    source = """
      func.func @product(%x: tensor<2x5x64xi8>, %s: tensor<2x1x2xf32>,
          %w: tensor<8x64xi8>, %t: tensor<f32>) -> tensor<2x5x8xf32> {
        %y = quant.scaled_mm %x as <int8, scale = f32, block = [all, 32]>,
            %w as <int8, scale = f32>
            lhs_scale(%s : tensor<2x1x2xf32>) rhs_scale(%t : tensor<f32>)
            : tensor<2x5x64xi8>, tensor<8x64xi8> -> tensor<2x5x8xf32>
        return %y : tensor<2x5x8xf32>
      }"""
    report = run(
        "quant-run", "-", "--target=sm_90a", "--simulate", "--check", input=source
    )
    assert "kernel nvidia.wgmma.int8: ok" in report.stdout
