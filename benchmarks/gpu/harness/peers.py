"""The products that ours are timed beside. Their operands are laid out beforehand."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from . import triton_product
from .device import Launch, Tensors
from .problems import NVIDIA_CHIPS, Problem
from .quantized import Quantized


@dataclass(frozen=True)
class Peer:
    """Its result is the first M rows of the launch's tensor `y`."""

    make_launch: Callable[[Quantized, Quantized], Launch]
    # What it takes an operand to stand for.
    read: Callable[[Quantized], Tensor] = Quantized.dequantize


def pad_rows(tensor: Tensor, multiple: int) -> Tensor:
    return pad(tensor, (0, 0, 0, -len(tensor) % multiple))


def tile_scales(scales: Tensor) -> Tensor:
    """Into cuBLASLt's tiles of 128 rows by 4 columns."""
    padded = pad(pad_rows(scales, 128), (0, -scales.shape[1] % 4))
    tiles = padded.view(len(padded) // 128, 4, 32, -1, 4).permute(0, 3, 2, 1, 4)
    return tiles.flatten()


def launch_scaled_mm(
    a: Tensor,
    b: Tensor,
    scales: tuple[Tensor, Tensor],
    view_scales: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]] = lambda *both: both,
    is_packed: bool = False,
    is_fast: bool = False,
) -> Launch:
    """Copies of a launch's tensors are dense, so `view_scales` comes after them."""
    dtype = torch.float4_e2m1fn_x2 if is_packed else torch.float8_e4m3fn

    def call(tensors: Tensors) -> object:
        return torch._scaled_mm(
            tensors["a"].view(dtype),
            tensors["b"].view(dtype).t(),
            *view_scales(tensors["a_scale"], tensors["b_scale"]),
            out_dtype=torch.bfloat16,
            use_fast_accum=is_fast,
            out=tensors["y"],
        )

    y = a.new_empty((len(a), len(b)), dtype=torch.bfloat16)
    tensors = {"a": a, "b": b, "a_scale": scales[0], "b_scale": scales[1], "y": y}
    return Launch(tensors, call)


def launch_bare_fp8(lhs: Quantized, rhs: Quantized, is_fast: bool = False) -> Launch:
    one = lhs.values.new_ones((), dtype=torch.float32)
    return launch_scaled_mm(lhs.values, rhs.values, (one, one), is_fast=is_fast)


def launch_row_scales(lhs: Quantized, rhs: Quantized) -> Launch:
    scales = lhs.scale, rhs.scale
    return launch_scaled_mm(
        lhs.values, rhs.values, scales, lambda a, b: (a, b.view(1, -1))
    )


def launch_block_scales(lhs: Quantized, rhs: Quantized) -> Launch:
    # cuBLASLt needs a multiple of four rows, and the inputs' scales by column.
    scales = pad_rows(lhs.scale, 4).t().contiguous(), rhs.scale
    return launch_scaled_mm(
        pad_rows(lhs.values, 4), rhs.values, scales, lambda a, b: (a.t(), b.t())
    )


def launch_microscales(lhs: Quantized, rhs: Quantized) -> Launch:
    dtype = torch.float8_e8m0fnu if lhs.format.scale == "e8m0" else torch.float8_e4m3fn
    return launch_scaled_mm(
        lhs.values,
        rhs.values,
        (tile_scales(lhs.scale), tile_scales(rhs.scale)),
        lambda a, b: (a.view(dtype), b.view(dtype)),
        lhs.format.is_packed,
    )


def launch_bare_int8(lhs: Quantized, rhs: Quantized) -> Launch:
    # `_int_mm` needs more than 16 rows.
    a, b = pad_rows(lhs.values, 32).view(torch.int8), rhs.values.view(torch.int8)
    tensors = {"a": a, "b": b, "y": a.new_empty((len(a), len(b)), dtype=torch.int32)}
    return Launch(tensors, lambda t: torch._int_mm(t["a"], t["b"].t(), out=t["y"]))


def launch_bf16(lhs: Quantized, rhs: Quantized) -> Launch:
    a, b = lhs.dequantize().bfloat16(), rhs.dequantize().bfloat16()
    tensors = {"a": a, "b": b, "y": a.new_empty((len(a), len(b)))}
    return Launch(tensors, lambda t: torch.mm(t["a"], t["b"].t(), out=t["y"]))


def read_without_outer_scale(side: Quantized) -> Tensor:
    return side.dequantize() / side.get_outer_scale()


BLACKWELL = ("sm_100a", "sm_120a")
FP8_CHIPS = ("sm_89", "sm_90a", *BLACKWELL, "gfx950", "gfx1201")
BARE_FP8 = Peer(launch_bare_fp8, Quantized.get_numbers)
FAST_FP8 = Peer(functools.partial(launch_bare_fp8, is_fast=True), BARE_FP8.read)
MICROSCALED = Peer(launch_microscales, read_without_outer_scale)

# The column, the recipes, the chips (any if empty) and the peer.
VENDOR_PEERS = [
    ("scaled", ["fp8_block"], ("sm_90a",), Peer(launch_block_scales)),
    ("scaled", ["fp8_dynamic"], FP8_CHIPS, Peer(launch_row_scales)),
    ("scaled", ["mxfp8", "mxfp4", "nvfp4"], BLACKWELL, MICROSCALED),
    ("bare", ["fp8_block", "fp8_dynamic", "mxfp8"], FP8_CHIPS, BARE_FP8),
    ("bare", ["w8a8_dynamic", "w8a8"], (), Peer(launch_bare_int8, BARE_FP8.read)),
    ("fast", ["fp8_block", "fp8_dynamic"], FP8_CHIPS, FAST_FP8),
]


def list_peers(problem: Problem, m: int, chip: str) -> dict[tuple[str, str], Peer]:
    """By column and variant."""
    recipe = problem.recipe_name
    peers = {
        (column, ""): peer
        for column, recipes, chips, peer in VENDOR_PEERS
        if recipe in recipes and (chip in chips or not chips)
    }
    peers["bf16", ""] = Peer(launch_bf16)
    for config in triton_product.list_configs(recipe, m, chip in NVIDIA_CHIPS[2:]):
        make_launch = functools.partial(triton_product.make_launch, recipe, config)
        peers["triton", str(config)] = Peer(make_launch)
    return peers
