"""Delayed scaling: the state that goes in and comes out."""

import pytest
import torch
from en_dtypes import hifloat8

from Blocks import judges
from Blocks.judges import assert_close, randn
from Training.layers import given, linear

HYBRID = "delayed_pertensor_E4M3_E4M3_E5M2"
ROLES = ("input", "weight", "grads")


def start(history):
    parts = {
        "history": torch.zeros(history),
        "scale": torch.tensor(0.0),
        "step": torch.tensor(0, dtype=torch.int32),
    }
    return {
        f"layer0.{role}.{part}": value
        for role in ROLES
        for part, value in parts.items()
    }


def follow(differentiate, target, options, amaxes):
    """What the input is multiplied by after each step; 0 while that is not set."""
    training = differentiate(
        linear(f'<"{HYBRID}", history = 2{options}>', (1,), 16, 16), ""
    )
    tensors, multipliers = start(2) | {"arg1": torch.eye(16)}, []
    for amax in amaxes:
        tensors["arg0"] = torch.zeros(1, 16).index_fill(1, torch.tensor(3), -amax)
        tensors |= training("forward", target, tensors)
        scale = tensors["layer0.input.scale"].item()
        multipliers.append(scale and 1 / scale)
    return pytest.approx(multipliers, rel=1e-6)


@pytest.mark.in_turns
def test_transformer_engines_example(differentiate, target):
    assert follow(differentiate, target, "", [2, 8, 1, 1]) == [224, 56, 56, 448]


@pytest.mark.parametrize(
    ("options", "amaxes", "multipliers"),
    [
        (", amax = most_recent", [2, 8, 1], [224, 56, 448]),
        (", margin = 2", [2, 8], [56, 14]),
        (", interval = 3", [2, 8, 4, 16, 1, 1], [224, 224, 56, 56, 56, 448]),
        ("", [0, 4, torch.inf, torch.nan, 0, 1], [0, 112, 112, 112, 112, 448]),
    ],
)
def test_options_and_bad_steps(differentiate, options, amaxes, multipliers):
    assert follow(differentiate, "cpu", options, amaxes) == multipliers


def through_hif8(x, scale):
    codes = (x.float() * (1 / scale)).numpy().astype(hifloat8)
    return torch.from_numpy(codes.astype("float64")) * scale


def through_fp8(element):
    def through(x, scale):
        most = torch.finfo(element).max
        return (x.float() * (1 / scale)).clamp(-most, most).to(element).double() * scale

    return through


E4M3, E5M2 = (through_fp8(one) for one in (torch.float8_e4m3fn, torch.float8_e5m2))
CASTS = {
    "delayed_hif8_pertensor": [
        (through_hif8, 15),
        (through_hif8, 15),
        (through_hif8, 224),
    ],
    HYBRID: [(E4M3, 448), (E4M3, 448), (E5M2, 57344)],
}


@pytest.mark.parametrize("recipe", CASTS)
@pytest.mark.in_turns
def test_a_step_casts_with_the_scale_of_the_one_before(differentiate, target, recipe):
    training = differentiate(linear(recipe, ("?",), 40, 72))
    state, scales = start(1024), None
    for size in (1, 3):
        floats = (
            randn(21, 72, scale=size),
            randn(40, 72, scale=1 / size),
            randn(21, 40, scale=size),
        )
        state = training("step", target, state | given(*floats[:2], dy=floats[2]))
        casts = list(zip(floats, CASTS[recipe], strict=True))
        # The first step has only its own.
        scales = scales or [x.float().abs().max() / limit for x, (_, limit) in casts]
        x, w, dy = (
            cast(x, scale) for (x, (cast, _)), scale in zip(casts, scales, strict=True)
        )
        assert_close(state["result0"], judges.linear(x, w), 2**-10)
        assert_close(state["grad.arg0"], judges.linear(dy, w.T), 2**-10)
        assert_close(state["grad.arg1"], judges.linear(dy.T, x.T), 2**-10)
        for role, tensor in zip(ROLES, floats, strict=True):
            assert state[f"layer0.{role}.history"][0] == tensor.abs().max()
