"""Norms and activations on simulated chips, alone and inside a quantize kernel."""

import re

import numpy as np

from Blocks import programs
from Reference.primitives import F32, Format
from Targets.GPU.casts import MXFP4, NVFP4, TOKEN, Program, execute
from Targets.GPU.rows import norm, swiglu


def test_alone(run, tmp_path, chip, rng):
    program = Program()
    program.results += [
        # Several rows to a wave, and a row that the registers do not hold.
        norm(program, rng, (37, 20), "f16", "f32"),
        norm(program, rng, (2, 20008), "f32", residual=False),
        swiglu(program, rng, (5, 7), "f16"),
        swiglu(program, rng, (2, 3, 200), "f32", "interleaved"),
    ]
    execute(run, tmp_path, chip, program, "--check")


def test_inside_a_quantization(run, tmp_path, chip, rng):
    program = Program()
    outer = {"outer_scale": program.argument(np.array(0.5, F32))}
    cases = [
        # The weight's loads end elsewhere than the input's.
        (norm, (5, 40), ["bf16", "f32"], Format("int4", "f32", TOKEN), {}),
        (norm, (2, 40000), [], NVFP4, outer),
        # No shuffle finds the amax of these blocks.
        (norm, (37, 200), [], Format("e4m3", "f32", (1, 96)), {}),
        (norm, (2, 9004), [], Format("e2m1", "e8m0", (1, 6)), {}),
        (swiglu, (5, 1031), ["f16"], Format("int8", "f32", TOKEN), {}),
        (swiglu, (5, 72), ["bf16", "interleaved"], MXFP4, {}),
    ]
    for add, shape, options, to, stored in cases:
        floats = add(program, rng, shape, *options)
        program.results.append(program.quantize(floats, to, shape, **stored)["values"])
    _, report = execute(run, tmp_path, chip, program, "--check")
    assert len(re.findall(r" with quant\.\w+: ok", report)) == len(cases)


def test_one_launch_writes_a_staged_input_and_the_sum(run, chip):
    source = programs.norm(("?", 200), residual=True, recipe="fp8_block")
    lowered = run("quant-opt", "-", f"--quant-lower=target={chip}", input=source).stdout
    steps = re.findall(r"gpu\.func @quantir_\w+?_((?:quantize|rms_norm)\w*)", lowered)
    assert [step for step in steps if "cast" not in step] == ["quantize_staged_rows"]
