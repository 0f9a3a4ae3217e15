"""Seeded data: bell-shaped for bounds and times, and small integers for equality."""

import functools
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .problems import Problem
from .quantized import Quantized, quantize
from .recipes import Format


@dataclass(frozen=True)
class Case:
    x: Tensor
    lhs: Quantized
    rhs: Quantized
    left: Tensor
    right: Tensor

    def get_tensors(self) -> dict[str, Tensor]:
        floats = {"x": self.x, "left": self.left, "right": self.right}
        return floats | self.lhs.get_parts("lhs_") | self.rhs.get_parts("rhs_")


def draw_floats(rows: int, k: int, device: str) -> Tensor:
    """Scales differ by row and by block, since equal ones hide faults of layout."""
    gains = torch.rand(rows, 1, device=device) * 4 - 2
    gains = gains + torch.rand(rows, -(-k // 32), device=device) * 2 - 1
    gains = (2**gains).repeat_interleave(32, 1)[:, :k]
    return (torch.randn(rows, k, device=device) * gains).bfloat16()


def draw_exact(format: Format, rows: int, k: int, device: str) -> Quantized:
    """A product is at most 18 x 16 units, so 58,000 of them sum exactly in f32."""

    def draw(shape: tuple[int | None, ...], low: int, high: int) -> Tensor:
        return torch.randint(low, high + 1, shape, device=device)

    parts = format.get_parts(rows, k)
    numbers = draw((rows, k), -3, 3).double()
    result = Quantized(format, numbers).with_numbers(numbers)
    if format.scale:
        result = result.with_scales((1 << draw(parts["scale"].shape, 0, 2)).double())
    if format.zero_point:
        result = replace(result, zero_point=draw((), 1, 3).to(torch.uint8))
    if format.outer:
        outer = (1 << draw(parts["outer_scale"].shape, 1, 3)).float()
        result = replace(result, outer_scale=outer)
    return result


@functools.lru_cache(maxsize=2)
def draw_weight(problem: Problem, is_exact: bool, device: str) -> Quantized:
    torch.manual_seed(0)
    if is_exact:
        return draw_exact(problem.recipe.weight, problem.n, problem.k, device)
    return quantize(problem.recipe.weight, draw_floats(problem.n, problem.k, device))


@functools.lru_cache(maxsize=2)
def draw_case(problem: Problem, m: int, is_exact: bool, device: str) -> Case:
    rhs = draw_weight(problem, is_exact, device)
    torch.manual_seed(m)
    format = problem.recipe.inputs
    if is_exact:
        x, left, right = (
            torch.randint(-3, 4, shape, device=device).bfloat16()
            for shape in [(m, problem.k), *((size, size) for size in problem.factors)]
        )
        return Case(x, draw_exact(format, m, problem.k, device), rhs, left, right)

    x = draw_floats(m, problem.k, device)
    left, right = (
        (torch.randn(size, size, device=device) / size**0.5).bfloat16()
        for size in problem.factors
    )
    stored = None
    if problem.recipe.is_static:
        # The largest inputs saturate.
        stored = Quantized(format, x, torch.tensor(0.07, device=device))
        if format.zero_point:
            zero_point = torch.tensor(3, dtype=torch.uint8, device=device)
            stored = replace(stored, zero_point=zero_point)
    return Case(x, quantize(format, x, stored), rhs, left, right)
