"""A comparison whose results have been checked, and how it is timed."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from .library import Call

# Long enough for the other side's idle threads to stop spinning.
TURN_SECONDS = 0.05
LEAST_ROUNDS = 5


class WrongResult(Exception):
    pass


def check(what: str, found: Tensor, wanted: Tensor, tolerance: float) -> None:
    """In the 2-norm."""
    error = (found.double() - wanted.double()).norm() / wanted.double().norm()
    if not error <= tolerance:
        raise WrongResult(f"{what} is off by {error:.2g}, more than {tolerance:.2g}")


@dataclass
class Race:
    """Each side is a list of calls that does the work `repeats` times over."""

    name: str
    # The most that our time may be, over that of the best rival.
    goal: float
    ours: Sequence[Call]
    rivals: dict[str, Sequence[Call]]
    repeats: int = 1

    def run(self, seconds: float) -> dict[str, float]:
        """The best time of each side, ours first. They take turns."""
        sides = {"ours": self.ours} | self.rivals
        best = dict.fromkeys(sides, math.inf)
        end, rounds = time.perf_counter() + seconds, 0
        while rounds < LEAST_ROUNDS or time.perf_counter() < end:
            rounds += 1
            for name, calls in sides.items():
                turn_end = time.perf_counter() + TURN_SECONDS
                while (start := time.perf_counter()) < turn_end:
                    for call in calls:
                        call()
                    taken = (time.perf_counter() - start) / self.repeats
                    best[name] = min(best[name], taken)
        return best
