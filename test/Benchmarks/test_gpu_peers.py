"""The peers of benchmarks/gpu, as far as they go without a GPU."""

import types

import pytest
import torch
import triton
from torchao.prototype.mx_formats.utils import to_blocked

from harness import peers, triton_product
from harness.operands import draw_case
from harness.problems import Problem
from Simulator.harness import TARGETS, cache_dir


def make_launch(recipe, m, chip, *key):
    problem = Problem(recipe, 144, 512)
    case = draw_case(problem, m, False, "cpu")
    return peers.list_peers(problem, m, chip)[key].make_launch(case.lhs, case.rhs)


@pytest.mark.parametrize("m", [1, 64])
def test_vendor_arguments(monkeypatch, m):
    """On meta tensors PyTorch checks sizes, strides and types as for CUDA."""
    # The form with `out` has no such check.
    scaled_mm = torch._scaled_mm
    monkeypatch.setattr(torch, "_scaled_mm", lambda *a, out, **k: scaled_mm(*a, **k))
    for column, recipes, chips, _ in peers.VENDOR_PEERS:
        for recipe in recipes:
            launch = make_launch(recipe, m, (*chips, "sm_80")[0], column, "")
            y = launch.call({key: t.to("meta") for key, t in launch.tensors.items()})
            assert y.shape == launch.tensors["y"].shape


def test_block_scale_strides(monkeypatch):
    """Only the CUDA operator looks at these."""
    launch = make_launch("fp8_block", 5, "sm_90a", "scaled", "")
    monkeypatch.setattr(torch, "_scaled_mm", lambda *tensors, **_: tensors)
    layouts = [(t.shape, t.stride()) for t in launch.call(launch.tensors)[2:]]
    assert layouts == [((8, 4), (1, 8)), ((4, 2), (1, 4))]


def test_scale_tiles():
    scales = torch.randint(256, (131, 7), dtype=torch.uint8)
    assert torch.equal(peers.tile_scales(scales), to_blocked(scales))


@pytest.mark.parametrize(
    ("recipe", "config", "instruction"),
    [
        ("fp8_block", "64x64,warps=4,stages=6,tma", "f32.e4m3.e4m3"),
        ("w8a8_dynamic", "64x32,warps=4,stages=6", "s32.s8.s8"),
    ],
)
def test_triton_compiles(monkeypatch, recipe, config, instruction):
    """Through the launch itself, which Triton stops short of the GPU."""
    driver = types.SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: TARGETS["sm_90a"],
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    monkeypatch.setenv("TRITON_CACHE_DIR", str(cache_dir()))
    kernel, run = triton_product.multiply, triton_product.multiply.run
    monkeypatch.setattr(kernel, "run", lambda *a, **k: run(*a, **k | {"warmup": True}))

    launch = make_launch(recipe, 64, "sm_90a", "triton", config)
    ptx = launch.call(launch.tensors).asm["ptx"]
    assert "wgmma.mma_async" in ptx
    assert instruction in ptx
    assert ("cp.async.bulk.tensor" in ptx) == config.endswith("tma")
