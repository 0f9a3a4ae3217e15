"""`--quant-shard`: the shards of a function combine to what PyTorch computes."""

import re

import pytest
import torch

from Blocks import judges, programs
from Blocks.conftest import execute, seeded
from Blocks.judges import assert_close, randn

__all__ = ["execute", "seeded"]


@pytest.fixture
def shards(run, execute):
    """Each rank's result, given the whole tensors."""

    def shards(source, inputs, count, split="none"):
        for rank in range(count):
            option = f"--quant-shard=tp={count} rank={rank} split={split}"
            shard = run("quant-opt", option, input=source).stdout
            is_partial = bool(re.search(r"-> \(.*quantir.partial", shard))
            assert is_partial == (split != "column" or "quant.moe" in shard)
            yield execute(shard, "cpu", inputs)[0]

    return shards


def linear(recipe, n, k):
    types = {"x": ("?", k), "w": (n, k), "bias": (n,)}
    arguments = {name: programs.tensor(shape, "bf16") for name, shape in types.items()}
    body = "%y = quant.linear @recipe %x, %w bias(bias) : $x, $w -> $y"
    y = programs.tensor(("?", n), "bf16")
    return programs.function(arguments, body, {"y": y}, recipe, ["w", "bias"])


@pytest.mark.parametrize("count", [2, 4])
def test_columns(shards, count):
    x, w, bias = randn(3, 64), randn(40, 64), randn(40)
    parts = shards(linear("w8a8_dynamic", 40, 64), [x, w, bias], count, "column")
    wanted = judges.linear(judges.int8_rows(x), judges.int8_rows(w), bias)
    assert_close(torch.cat(list(parts), 1), wanted, 2**-10)


@pytest.mark.parametrize("count", [2, 4])
def test_rows_where_scales_span_the_cut(shards, count):
    x, w, bias = randn(3, 64), randn(40, 64), randn(40, scale=9)
    parts = shards(linear("w8a8_dynamic", 40, 64), [x, w, bias], count, "row")
    x, w = (judges.int8_rows(t.unflatten(1, (count, -1))).flatten(1) for t in (x, w))
    assert_close(sum(parts), judges.linear(x, w, bias))


MLP = """
  %both = quant.linear @recipe %x, %gate_up weight_scale(gate_up_scale)
      {quantir.split = "column"} : $x, $gate_up -> tensor<?x256xbf16>
  %h = quant.swiglu %both SETTINGS : tensor<?x256xbf16> -> tensor<?x128xbf16>
  %y = quant.linear @recipe %h, %down weight_scale(down_scale) bias(bias)
      {quantir.split = "row"} : tensor<?x128xbf16>, $down -> $y"""


def mx(x):
    return judges.to_mxfp4(x)[2]


@pytest.mark.parametrize(("count", "gpt_oss"), [(2, True), (4, False)])
def test_columns_into_rows(shards, count, gpt_oss):
    x, bias = randn(3, 64), randn(64)
    *first, gate_up = judges.to_mxfp4(randn(256, 64, scale=0.2))
    *second, down = judges.to_mxfp4(randn(64, 128))
    names = ["gate_up", "gate_up_scale", "down", "down_scale"]
    weights = {
        name: programs.tensor(part.shape, "i8")
        for name, part in zip(names, first + second, strict=True)
    } | {"bias": "tensor<64xbf16>"}
    rows = "tensor<?x64xbf16>"
    body = MLP.replace("SETTINGS", programs.GPT_OSS * gpt_oss)
    source = programs.function(
        {"x": rows} | weights, body, {"y": rows}, "mxfp4", weights
    )
    active = judges.swiglu(judges.linear(mx(x), gate_up), gpt_oss)
    y = sum(shards(source, [x, *first, *second, bias], count))
    assert_close(y, judges.linear(mx(active), down, bias))


@pytest.mark.parametrize(("count", "split"), [(4, "expert"), (2, "row")])
def test_experts(shards, count, split):
    routing = [randn(6, 64), torch.randint(0, 4, (6, 2)).int(), torch.rand(6, 2)]
    gate_up, down = randn(4, 128, 64, scale=0.2), randn(4, 64, 64)
    biases = randn(4, 128), randn(4, 64)
    source = programs.moe("mxfp4_w4a16", "?", 64, 64, 4, 2, bias=True)

    def expert(index, x):
        both = judges.linear(x, mx(gate_up[index]), biases[0][index])
        return judges.linear(judges.swiglu(both), mx(down[index]), biases[1][index])

    y = sum(shards(source, [*routing, gate_up, down, *biases], count, split))
    assert_close(y, judges.moe(*routing, 4, expert), 2**-7)


@pytest.mark.parametrize("count", [2, 4])
def test_flatquant(shards, count):
    """With four ranks the left factor mixes their shards, and must not pass."""
    x, right = randn(3, 256), torch.randint(-2, 3, (16, 16)) / 4
    left = torch.block_diag(*torch.randint(-2, 3, (2, 8, 8)) / 4)
    codes, scales, weight = judges.to_mxfp4(randn(24, 256))
    weights = {"w": "tensor<24x128xi8>", "scale": "tensor<24x8xi8>"}
    weights |= dict.fromkeys(["left", "right"], "tensor<16x16xf32>")
    source = programs.function(
        {"x": "tensor<3x256xbf16>"} | weights,
        """%y = quant.linear @recipe %x, %w weight_scale(scale) left(left) right(right)
            : $x, $w -> $y""",
        {"y": "tensor<3x24xbf16>"},
        "w4a4_mxfp4_flatquant",
        weights,
    )
    y = sum(shards(source, [x, codes, scales, left, right], count, "row"))
    tiles = (x.double().view(3, 16, 16) @ right.double()).bfloat16()
    rotated = (left.double().T @ tiles.double()).bfloat16().flatten(1)
    if count == 2:
        assert_close(y, judges.linear(mx(rotated), weight))
    else:
        assert y.isnan().all()
