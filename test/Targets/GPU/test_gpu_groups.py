"""Sorting by expert, and grouped products, on simulated chips."""

import random

import numpy as np
import pytest

from Blocks import programs
from Targets.CPU.programs import ELEMENTS, Format, Program, random_format, tensor
from Targets.GPU.presets import SEED
from Targets.GPU.test_gpu_products import MXFP4, assert_rounds_to, mxfp4


@pytest.mark.parametrize(
    ("tokens", "k", "experts"), [(341, 3, 300), (900, 5, 4096), (205, 5, 1)]
)
def test_sort_is_stable(simulate, rng, tokens, k, experts):
    ids = rng.integers(-1, experts + 1, (tokens, k), np.int32)
    ids[::3, 0] = experts - 1
    counts, of_rows, *_ = simulate(programs.sort(tokens, k, experts), [ids], results=4)
    order = np.argsort(ids, axis=None, stable=True)
    order = order[(ids.flat[order] >= 0) & (ids.flat[order] < experts)]
    assert of_rows.tolist() == [*order // k, *[-1] * (ids.size - len(order))]
    assert counts.tolist() == np.bincount(ids.flat[order], minlength=experts).tolist()


RUNS = {
    "decoding_splits_k": (9, 24, 1056, [0, 3, *[0] * 297, 4]),
    "one_long_run": (45, 130, 96, [0, 0, 41, 1]),
    "whole_and_ragged_tiles": (1100, 72, 32, [3, 1090]),
    "cut_off": (90, 17, 160, [-5, 37, -(2**31), 2**31 - 1, 2**31 - 1, 2]),
    "no_rows": (5, 9, 32, [0, -1]),
}


@pytest.mark.parametrize("runs", RUNS)
def test_runs_start_at_any_row(simulate, rng, runs):
    m, n, k, counts = RUNS[runs]
    *lhs, a = mxfp4(rng, (m, k))
    *rhs, b = mxfp4(rng, (len(counts), n, k))
    bias = rng.integers(-9, 9, (len(counts), n)).astype(np.float32)
    arguments = {
        name: tensor(array.shape, "i8")
        for name, array in zip(["a", "sa", "b", "sb"], lhs + rhs, strict=True)
    } | {"counts": tensor([len(counts)], "i32"), "bias": tensor(bias.shape, "f32")}
    body = f"""%y = quant.grouped_scaled_mm %a as {MXFP4}, %b as {MXFP4}, %counts
        lhs_scale(sa) rhs_scale(sb) bias(bias) : $a, $b, $counts -> $y"""
    source = programs.function(arguments, body, {"y": tensor((m, n), "bf16")})
    [y] = simulate(source, [*lhs, *rhs, np.int32(counts), bias], results=1)

    exact, first = np.zeros((m, n)), 0
    for expert, count in enumerate(counts):
        rows = slice(first, first := first + max(count, 0))
        exact[rows] = a[rows] @ b[expert].T + bias[expert]
    assert_rounds_to(y, exact, "bf16")


def add_grouped(program, lhs, rhs, experts, m, n, k, out):
    left, right = [m, k], [experts, n, k]
    a, w, counts = lhs.values(left), rhs.values(right), tensor([experts], "i32")
    program.add(
        f"""quant.grouped_scaled_mm {program.argument(a)} as {lhs},
            {program.argument(w)} as {rhs}, {program.argument(counts)}
            {program.optional(lhs.parts(left), "lhs_")}
            {program.optional(rhs.parts(right), "rhs_")}
            {program.optional({"bias": tensor([experts, n], out)})}
            : {a}, {w}, {counts}""",
        tensor([m, n], out),
    )


def random_products(rng, count):
    program = Program()
    for element in rng.sample(ELEMENTS, count):
        lhs = Format(element, block=(5, 1))
        while lhs.block[0] != 1 and lhs.block != ("all", "all"):
            lhs = random_format(rng, rng.choice([element, rng.choice(ELEMENTS)]))
        add_grouped(
            *(program, lhs, random_format(rng, element), rng.choice([1, 2, 5])),
            *(rng.choice([1, 9, 70]), rng.choice([1, 17, 130])),
            *(rng.choice([8, 32, 130, 578]), rng.choice(["f32", "bf16", "f16"])),
        )
    return str(program)


def test_random_formats(simulate, chip):
    simulate(random_products(random.Random(f"{SEED} {chip}"), 3))


def test_without_the_matrix_unit(simulate):
    program = Program()
    add_grouped(program, Format("bf16"), Format("fp16"), 3, 60, 5, 7, "f32")
    simulate(str(program))
