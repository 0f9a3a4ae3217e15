"""Quantized tensors, by the rules of docs/numerics.md for finite numbers.

The arithmetic is float64, rounded to f32 after each step. PyTorch's own f32 would
not do: on a GPU it divides by a constant by multiplying with the reciprocal.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from . import elements
from .recipes import Format


def f32(x: Tensor) -> Tensor:
    return x.float().double()


def bf16(x: Tensor) -> Tensor:
    return x.float().bfloat16().double()


def find_amax(format: Format, x: Tensor) -> Tensor:
    if not format.block:
        return x.abs().amax()
    rows, k = x.shape
    height, width = format.block[0], format.block[1] or k
    padded = torch.nn.functional.pad(x.abs(), (0, -k % width, 0, -rows % height))
    return padded.view(-(-rows // height), height, -1, width).amax(dim=(1, 3))


@dataclass(frozen=True)
class Quantized:
    """In the public layout. All bytes are uint8."""

    format: Format
    values: Tensor
    scale: Tensor | None = None
    zero_point: Tensor | None = None
    outer_scale: Tensor | None = None

    def get_parts(self, prefix: str) -> dict[str, Tensor]:
        return {
            prefix + name: part
            for name, part in vars(self).items()
            if isinstance(part, Tensor)
        }

    def with_parts(self, prefix: str, parts: dict[str, Tensor]) -> "Quantized":
        return replace(self, **{key.removeprefix(prefix): parts[key] for key in parts})

    def with_numbers(self, numbers: Tensor) -> "Quantized":
        if not self.format.scale:
            return replace(self, values=numbers.bfloat16())
        codes = elements.encode(self.format.element, numbers)
        packed = elements.pack(codes) if self.format.is_packed else codes
        return replace(self, values=packed)

    def with_scales(self, numbers: Tensor) -> "Quantized":
        if self.format.scale == "f32":
            return replace(self, scale=numbers.float())
        if self.format.scale == "e4m3":
            return replace(self, scale=elements.encode("e4m3", numbers))
        codes = torch.frexp(numbers).exponent + 126
        return replace(self, scale=codes.to(torch.uint8))

    def get_numbers(self) -> Tensor:
        """The elements, without scales or zero point."""
        if not self.format.scale:
            return self.values.double()
        codes = elements.unpack(self.values) if self.format.is_packed else self.values
        return elements.decode(self.format.element, codes)

    def get_scales(self) -> Tensor:
        """One for each block."""
        if self.scale is None:
            return self.values.new_ones((), dtype=torch.float64)
        if self.format.scale in ("e4m3", "e8m0"):
            return elements.decode(self.format.scale, self.scale)
        return self.scale.double()

    def get_zero_point(self) -> Tensor | float:
        return (
            0 if self.zero_point is None else elements.decode("int8", self.zero_point)
        )

    def get_outer_scale(self) -> Tensor | float:
        return 1 if self.outer_scale is None else self.outer_scale.double()

    def spread(self, blocks: Tensor, shape: torch.Size) -> Tensor:
        """Gives each element its block's number, or something that broadcasts so."""
        for dim, size in enumerate(self.format.block or ()):
            if size > 1:
                blocks = blocks.repeat_interleave(size, dim).narrow(dim, 0, shape[dim])
        return blocks

    def get_factors(self, shape: torch.Size) -> Tensor:
        return self.spread(self.get_scales() * self.get_outer_scale(), shape)

    def dequantize(self) -> Tensor:
        numbers = self.get_numbers() - self.get_zero_point()
        return numbers * self.get_factors(numbers.shape)

    def normalize(self, x: Tensor) -> Tensor:
        """What is cast to an element, under these scales."""
        outer = 1 if self.outer_scale is None else f32(1 / self.outer_scale.double())
        x = f32(x * self.spread(f32(outer / self.get_scales()), x.shape))
        return x if self.zero_point is None else f32(x + self.get_zero_point())


def choose_scales(format: Format, x: Tensor) -> Quantized:
    """The values are left as `x`."""
    result = Quantized(format, x)
    amax, limit = find_amax(format, x), elements.LIMITS[format.element]
    if format.scale == "e8m0":
        exponent = torch.frexp(amax).exponent - math.frexp(limit)[1]
        codes = torch.where(amax > 0, exponent + 127, 0).clamp(0, 254)
        return replace(result, scale=codes.to(torch.uint8))
    scales = f32(amax / limit)
    if not format.outer:
        return result.with_scales(scales.clamp(min=2.0**-126))
    top = 448 if format.scale == "e4m3" else 1
    outer = amax.amax(dim=1, keepdim=True) if format.outer == "row" else amax.amax()
    outer = f32(outer / (limit * top)).clamp(min=2.0**-120)
    result = result.with_scales(f32(scales / outer).clamp(2.0**-6, top))
    return replace(result, outer_scale=outer.float())


def quantize(format: Format, x: Tensor, stored: Quantized | None = None) -> Quantized:
    if not format.scale:
        return Quantized(format, x)
    x = x.double()
    scales = stored or choose_scales(format, x)
    return scales.with_numbers(scales.normalize(x))
