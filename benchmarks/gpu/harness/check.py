"""Judges results against float64, with the bounds of docs/numerics.md."""

import math

import torch
from torch import Tensor

from . import elements
from .operands import Case
from .quantized import Quantized, bf16, choose_scales, quantize

# The numbers that a step of a check holds at once.
CHUNK = 1 << 25


class WrongResult(Exception):
    pass


def gamma(roundings: int) -> float:
    return math.expm1(roundings * 2.0**-24)


def require(
    is_right: Tensor, name: str, found: Tensor, expected: Tensor, first_row: int = 0
) -> None:
    if is_right.all():
        return
    places = (~is_right).nonzero()
    first = tuple(places[0].tolist())
    if places.numel():
        places[:, 0] += first_row
    raise WrongResult(
        f"{name} is {found[first].item():.9g} at {places[0].tolist()}, but must be"
        f" {expected[first].item():.9g}; {len(places)} of {found.numel()} are in doubt,"
        f" from {places.amin(0).tolist()} to {places.amax(0).tolist()}"
    )


def require_equal(
    found: dict[str, Tensor], expected: dict[str, Tensor], when: str = ""
) -> None:
    for name, tensor in found.items():
        require(tensor == expected[name], when + name, tensor, expected[name])


def get_magnitudes(side: Quantized, least: float = 0) -> Tensor:
    numbers = side.get_numbers().abs().clamp(min=least) + abs(side.get_zero_point())
    return numbers * side.get_factors(numbers.shape)


def bound_cuts(terms: Tensor, magnitudes: Tensor) -> Tensor:
    """What a narrow accumulator may lose of each row of terms."""

    def split(x: Tensor) -> Tensor:
        padded = torch.nn.functional.pad(x, (0, -x.shape[1] % 128))
        return padded.view(len(x), -1, 8, 16)

    sums = split(terms).sum(3).cumsum(2)
    ranges = sums.amax(2).clamp(min=0) - sums.amin(2).clamp(max=0)
    return 150 * 2.0**-13 * (split(magnitudes).amax(dim=(2, 3)) + ranges).sum(1)


def is_within(y: Tensor, expected: Tensor, slack: Tensor | float) -> Tensor:
    return (bf16(expected - slack) <= y) & (y <= bf16(expected + slack))


def check_product(y: Tensor, lhs: Quantized, rhs: Quantized, is_narrow: bool) -> float:
    """Returns the 2-norm of the error over that of the result."""
    a, b = lhs.dequantize(), rhs.dequantize()
    k = a.shape[1]
    a_sizes = get_magnitudes(lhs)
    b_errors = get_magnitudes(rhs) * (gamma(8) + gamma(k + 1) / 2)
    if not lhs.format.scale:
        b_errors += (bf16(b) - b).abs()

    error = norm = 0.0
    step = max(CHUNK // len(b), 1)
    for first in range(0, len(a), step):
        rows = slice(first, first + step)
        found, expected = y[rows].double(), a[rows] @ b.T
        slack = a_sizes[rows] @ b_errors.T + gamma(k + 1) / 2 * expected.abs()
        slack += k * 2.0**-126
        is_right = is_within(found, expected, slack)
        # The narrow term is no matrix product, so only those that need it get it.
        if is_narrow and not is_right.all():
            a_terms, b_terms = (
                get_magnitudes(side, 2.0**-6 if side.format.element == "e4m3" else 1)
                for side in (lhs, rhs)
            )
            for places in (~is_right).nonzero().split(max(CHUNK // k, 1)):
                i, j = places.unbind(1)
                cuts = bound_cuts(a[rows][i] * b[j], a_terms[rows][i] * b_terms[j])
                is_right[i, j] = is_within(
                    found[i, j], expected[i, j], slack[i, j] + cuts
                )
                if not is_right[i, j].all():
                    break
        require(is_right, "y", found, expected, first)
        error += (found - expected).square().sum().item()
        norm += expected.square().sum().item()
    return math.sqrt(error / norm)


def check_exact_product(y: Tensor, case: Case) -> None:
    expected = (case.lhs.dequantize() @ case.rhs.dequantize().T).float().bfloat16()
    require(y == expected, "with exact sums, y", y, expected)


def transform(case: Case, slack: float) -> tuple[Tensor, Tensor]:
    """The interval of each element of x times kron(left, right)."""
    left, right = case.left.double(), case.right.double()
    x = case.x.double().view(-1, len(left), len(right))
    sums = x @ right
    error = slack * gamma(len(right) + 1) * (x.abs() @ right.abs())
    half = bf16(sums)
    move = torch.maximum(bf16(sums + error) - half, half - bf16(sums - error))
    sums = left.T @ half
    error = left.abs().T @ (move + slack * gamma(len(left) + 1) * (half.abs() + move))
    return bf16(sums - error).flatten(1), bf16(sums + error).flatten(1)


def check_kronecker(found: Quantized, case: Case) -> None:
    low, high = transform(case, slack=1)
    least, most = (
        choose_scales(found.format, magnitudes).get_scales()
        for magnitudes in (
            torch.maximum(low, -high).clamp(min=0),
            torch.maximum(-low, high),
        )
    )
    scales = found.get_scales()
    require((least <= scales) & (scales <= most), "the scale", scales, most)

    numbers, low, high = (
        found.get_numbers(),
        found.normalize(low),
        found.normalize(high),
    )
    rung, lowest, highest = (
        elements.find_rung(found.format.element, x) for x in (numbers, low, high)
    )
    steps = torch.maximum(lowest - rung, rung - highest)
    allowed = int((steps > 0).sum().item() <= steps.numel() / 1000)
    require(steps <= allowed, "the element", numbers, (low + high) / 2)


def check_exact_kronecker(found: Quantized, case: Case) -> None:
    expected = quantize(found.format, transform(case, slack=0)[0])
    # The sign of a sum that is zero depends on the order of additions.
    require_equal(
        {"scale": found.scale, "element": found.get_numbers()},
        {"scale": expected.scale, "element": expected.get_numbers()},
        "with exact sums, the ",
    )
