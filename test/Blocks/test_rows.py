"""Norms and activations, alone and in one kernel with a quantization."""

import pytest
import torch

from Blocks import judges, programs
from Blocks.judges import assert_close, randn


@pytest.mark.parametrize("shape", [(3, 200), (2, 2, 1031)])
def test_norm_with_bias_and_residual(execute, target, shape):
    x, residual = randn(*shape), randn(*shape, scale=3)
    weight, bias = randn(shape[-1]), randn(shape[-1])
    source = programs.norm(("?", *shape[1:]), bias=True, residual=True)
    y, total = execute(source, target, [x, weight, bias, residual], results=2)
    assert torch.equal(total, (x + residual).float())
    assert_close(y, judges.rms_norm(x + residual, weight, bias), 2**-10)


@pytest.mark.parametrize("gpt_oss", [False, True])
def test_swiglu(execute, target, gpt_oss):
    x = randn(5, 300, scale=5)
    x[0, :4] = torch.tensor([-200, 200, 90, -90])
    source = programs.swiglu((5, 150), settings=programs.GPT_OSS * gpt_oss)
    [y] = execute(source, target, [x])
    assert_close(y, judges.swiglu(x, gpt_oss), 2**-10)


def test_gpt_oss_activation_by_hand(execute, target):
    source = programs.swiglu((1, 3), "f32", programs.GPT_OSS)
    [y] = execute(source, target, [torch.tensor([[1, 2, 10, -10, torch.nan, 1]])])
    assert y[0, :2].tolist() == pytest.approx([2.537387, -41.99972], rel=1e-6)
    assert y[0, 2].isnan()


@pytest.mark.parametrize(
    ("op", "recipe"),
    [
        ("rms_norm", "w8a8"),
        ("rms_norm", "mxfp4"),
        ("swiglu", "w8a8_dynamic"),
        ("swiglu", "nvfp4"),
    ],
)
@pytest.mark.in_turns
def test_a_quantization_takes_in_its_producer(execute, target, op, recipe):
    if op == "rms_norm":
        source = programs.norm(("?", 320), bias=True, residual=True, recipe=recipe)
    else:
        source = programs.swiglu(("?", 320), apart=True, recipe=recipe)
    execute(source, target, results=0, flags=["--dims=5"])
    is_fused = f" with quant.{op}: ok" in execute.report
    assert is_fused == (target not in ("reference", "linalg"))


@pytest.mark.parametrize("kind", programs.EPILOGUES)
@pytest.mark.in_turns
def test_elementwise_ops_join_the_epilogue(execute, target, kind):
    x, w, other, row = randn(7, 96), randn(40, 96, scale=0.1), randn(7, 40), randn(40)
    source = programs.epilogue(kind, "w8a8_dynamic", "?", 40, 96)
    [y] = execute(source, target, [x, other, w, row])
    is_fused = "kernel fusion: ok" in execute.report
    assert is_fused == (target not in ("reference", "linalg"))
    p = judges.linear(judges.int8_rows(x), judges.int8_rows(w))
    wanted = {
        "residual": p + other,
        "bias_relu": (p + row).relu(),
        "gated_tanh": torch.minimum(p.tanh() * p, other),
    }
    assert_close(y, wanted[kind], 2**-10)
