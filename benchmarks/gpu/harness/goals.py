"""The speed goals, which are set for an H100."""

from dataclasses import dataclass

from .problems import GOAL_SHAPE, Problem
from .recipes import RECIPES
from .tasks import Outcome, Task


@dataclass(frozen=True)
class Goal:
    name: str
    least: float
    # None if a time is missing, as that of a wrong result is.
    ratio: float | None

    @property
    def verdict(self) -> str:
        if self.ratio is None:
            return "not measured"
        return "met" if self.ratio >= self.least else "MISSED"


def get_bandwidth(outcome: Outcome | None) -> float | None:
    if outcome and outcome.bytes and outcome.seconds:
        return outcome.bytes / outcome.seconds
    return None


def judge_goals(outcomes: dict[Task, Outcome], copy_bandwidth: float) -> list[Goal]:
    def find(recipe: str, m: int, column: str) -> Outcome | None:
        return outcomes.get(Task(Problem(recipe, *GOAL_SHAPE), m, column))

    def share_of_copy(recipe: str, m: int, column: str) -> Goal:
        bandwidth = get_bandwidth(find(recipe, m, column))
        name = f"{recipe} {column}, M = {m}, over the copy bandwidth"
        return Goal(name, 0.8, bandwidth and bandwidth / copy_bandwidth)

    times = {
        column: outcome.seconds
        for column in ("product", "scaled", "bare", "fast")
        if (outcome := find("fp8_block", 4096, column)) and outcome.seconds
    }
    ours = times.pop("product", None)
    ratio = min(times.values()) / ours if ours and times else None
    return [
        Goal("fp8_block product, M = 4096, over cuBLASLt's best FP8 rate", 0.9, ratio),
        *(share_of_copy("fp8_block", m, "product") for m in (1, 16, 64)),
        *(
            share_of_copy(name, 4096, "quantize")
            for name, recipe in RECIPES.items()
            if recipe.inputs.scale
        ),
    ]
