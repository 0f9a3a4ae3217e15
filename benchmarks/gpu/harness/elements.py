"""Element encodings as tables, so that they work on any device and PyTorch."""

import functools
import math

import torch
from torch import Tensor

LIMITS = {"e4m3": 448, "e2m1": 6, "int8": 127, "int4": 7, "hif8": 15}


def decode_float(code: int, mantissa_bits: int, bias: int) -> float:
    exponent, mantissa = divmod(code, 1 << mantissa_bits)
    mantissa += bool(exponent) << mantissa_bits
    return math.ldexp(mantissa, max(exponent, 1) - bias - mantissa_bits)


def decode_hif8(code: int) -> float:
    """A prefix gives the exponent's width; its sign comes first, then a hidden 1."""
    bits = f"{code:07b}"
    for width, prefix in enumerate(["0001", "001", "01", "10", "11"]):
        if bits.startswith(prefix):
            exponent, mantissa = (
                bits[len(prefix) :][:width],
                bits[len(prefix) + width :],
            )
            power = int(f"{'+-'[int(exponent[0])]}1{exponent[1:]}", 2) if width else 0
            return math.ldexp(int(f"1{mantissa}", 2), power - len(mantissa))
    return math.ldexp(1, code - 23) if code else 0


def list_values(element: str) -> list[float]:
    """By code."""
    if element == "e8m0":
        return [*(math.ldexp(1, code - 127) for code in range(255)), math.nan]
    if element.startswith("int"):
        top = LIMITS[element] + 1
        return [*range(top), *range(-top, 0)]
    if element == "hif8":
        half = [math.inf if code == 0x6F else decode_hif8(code) for code in range(128)]
        return [*half, math.nan, *(-value for value in half[1:])]
    if element == "e4m3":
        half = [*(decode_float(code, 3, 7) for code in range(127)), math.nan]
    else:
        half = [decode_float(code, 1, 1) for code in range(8)]
    return [*half, *(-value for value in half)]


@functools.cache
def get_values(element: str, device: torch.device) -> Tensor:
    return torch.tensor(list_values(element), dtype=torch.float64, device=device)


@functools.cache
def get_ladder(element: str, device: torch.device) -> tuple[Tensor, Tensor]:
    """The finite values in rising order, with one zero, and their codes."""
    rungs = sorted(
        (value, code)
        for code, value in enumerate(list_values(element))
        if math.isfinite(value) and (value or not code)
    )
    codes = torch.tensor([code for _, code in rungs], device=device)
    return get_values(element, device)[codes], codes.to(torch.uint8)


def decode(element: str, codes: Tensor) -> Tensor:
    return get_values(element, codes.device)[codes.long()]


def find_rung(element: str, x: Tensor) -> Tensor:
    """Rounds to nearest and saturates."""
    values, codes = get_ladder(element, x.device)
    ties = (values[:-1] + values[1:]) / 2
    rounds_up = ties > 0 if element == "hif8" else codes[1:] % 2 == 0
    # A number that equals a boundary goes below it.
    boundaries = torch.where(rounds_up, ties - ties.abs() * 2**-40, ties)
    return torch.bucketize(x.contiguous(), boundaries)


def encode(element: str, x: Tensor) -> Tensor:
    codes = get_ladder(element, x.device)[1][find_rung(element, x)]
    sign = {"e4m3": 0x80, "e2m1": 0x8}.get(element)
    return torch.where(x.signbit(), codes | sign, codes) if sign else codes


def pack(codes: Tensor) -> Tensor:
    return codes[:, 0::2] | codes[:, 1::2] << 4


def unpack(values: Tensor) -> Tensor:
    return torch.stack([values & 15, values >> 4], dim=-1).flatten(1)
