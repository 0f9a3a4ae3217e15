"""The paged cache and attention on simulated chips."""

import numpy as np
import pytest

from Blocks import programs
from Targets.GPU.casts import Program, execute
from Targets.GPU.rows import attention, cache_write


def test_write(run, tmp_path, chip, rng):
    program = Program()
    program.results += [
        cache_write(program, rng, (3, 1, 3, 7), "e5m2", "f32"),
        cache_write(program, rng, (2, 4, 2, 200), "e4m3", "f16"),
    ]
    execute(run, tmp_path, chip, program, "--check")


# The lengths, the query's heads, a page's (S, G, D), and the codes.
SHAPES = {
    "many_splits": ([1300, 3], 4, (16, 1, 64), "int8"),
    "a_padded_group": ([300, -4], 14, (6, 2, 128), "e4m3"),
    "several_passes": ([5, 0, 19], 71, (2, 1, 256), "int8"),
    "the_widest_odd_head": ([20, 3], 3, (3, 1, 1023), "e5m2"),
    "fewer_channels_than_heads": ([300], 8, (1, 1, 1), "e4m3"),
}


@pytest.mark.parametrize("case", SHAPES)
def test_attention(run, tmp_path, chip, rng, case):
    program = Program()
    y = attention(program, rng, *SHAPES[case], "f32", dynamic=case == "many_splits")
    program.results.append(y)
    execute(run, tmp_path, chip, program, "--check")


@pytest.mark.parametrize("pages", [0, 1])
def test_only_a_lack_of_tokens_gives_zeros(simulate, pages):
    """A head whose logits are all minus infinity is NaN, as is one with a NaN."""
    query = np.float32([[[-np.inf] * 4, [np.nan] * 4, [1] * 4]])
    cache, scale = np.ones((pages, 2, 1, 4), np.int8), np.ones((1, 4), np.float32)
    inputs = [query, cache, cache, np.int32([[0]]), np.int32([2]), scale, scale]
    source = programs.attention(1, 3, ("?", 2, 1, 4), 1, element="f32")
    [y] = simulate(source, inputs, results=1)
    np.testing.assert_array_equal(y[0, :, 0], [np.nan, np.nan, 1] if pages else 0)
