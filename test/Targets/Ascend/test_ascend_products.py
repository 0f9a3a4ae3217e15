"""Products with exact sums, against NumPy: the cases of the GPUs, and more."""

import numpy as np
import pytest

from Targets.GPU.test_gpu_products import (
    assert_rounds_to,
    int8,
    multiply,
    powers,
    test_empty_products,
    test_int8,
    test_int8_sums_pass_32_bits,
    test_int8_with_scales_per_tensor_and_per_band,
    test_int8_with_zero_points_outer_scales_and_alpha,
    test_mxfp4,
    test_mxfp4_keeps_nan_to_its_row_and_column_and_takes_extreme_scales,
)

__all__ = [
    "test_empty_products",
    "test_int8",
    "test_int8_sums_pass_32_bits",
    "test_int8_with_scales_per_tensor_and_per_band",
    "test_int8_with_zero_points_outer_scales_and_alpha",
    "test_mxfp4",
    "test_mxfp4_keeps_nan_to_its_row_and_column_and_takes_extreme_scales",
]


@pytest.mark.parametrize("blocks", [(24, 16), (16, 640)])
def test_zero_points_in_unlike_blocks(simulate, rng, blocks):
    k, operands, numbers, formats = 700, {}, [], []
    for side, rows, block in zip(["lhs", "rhs"], [3, 35], blocks, strict=True):
        grid = (rows, -(-k // block))
        values, zeros, scales = (
            int8(rng, (rows, k), 8),
            int8(rng, grid, 8),
            powers(rng, grid),
        )
        operands |= {side: values, f"{side}_scale": scales, f"{side}_zero_point": zeros}
        shifted = values.astype(np.float64) - zeros.repeat(block, 1)[:, :k]
        numbers.append(shifted * scales.repeat(block, 1)[:, :k])
        formats.append(f"<int8, scale = f32, block = [1, {block}], zero_point>")
    operands = {"lhs": operands["lhs"], "rhs": operands["rhs"]} | operands
    assert_rounds_to(multiply(simulate, formats, operands), numbers[0] @ numbers[1].T)
