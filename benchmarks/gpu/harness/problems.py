"""What is built and run: recipes, shapes, and the schedules of a sweep."""

import math
import re
from dataclasses import dataclass

from .recipes import RECIPES, Recipe

NVIDIA_CHIPS = ("sm_80", "sm_89", "sm_90a", "sm_100a", "sm_120a")
AMD_CHIPS = ("gfx90a", "gfx942", "gfx950", "gfx1201")

# N and K. DeepSeek-V3's are those that DeepGEMM publishes times for.
GOAL_SHAPE = (7168, 16384)
DEEPSEEK_V3 = [(2112, 7168), (24576, 1536), (32768, 512), (4096, 7168), (7168, 2048)]
LLAMA_3_8B = [(4096, 4096), (6144, 4096), (28672, 4096), (4096, 14336)]
# No tile, block or 16 bytes divide these.
RAGGED_SHAPE = (523, 1224)

TIMED_ROWS = (1, 16, 64, 256, 1024, 4096)
# One for each tiling.
RAGGED_ROWS = (13, 50, 203, 777)

SWEPT_RECIPES = ("fp8_block", "w4a16")
SCHEDULES = {"tiling": (0, 1, 2, 3), "stages": (3, 4, 6), "splits": (1, 2, 4, 8)}


@dataclass(frozen=True)
class Problem:
    """A layer with a dynamic M, which one library holds."""

    recipe_name: str
    n: int
    k: int
    timed_rows: tuple[int, ...] = TIMED_ROWS
    checked_rows: tuple[int, ...] = RAGGED_ROWS

    @property
    def name(self) -> str:
        return f"{self.recipe_name}/{self.n}x{self.k}"

    @property
    def recipe(self) -> Recipe:
        return RECIPES[self.recipe_name]

    @property
    def factors(self) -> tuple[int, int]:
        """The sizes of a Kronecker transform's factors."""
        left = max(n for n in range(1, math.isqrt(self.k) + 1) if self.k % n == 0)
        return left, self.k // left

    def get_library(self, variant: str) -> str:
        return f"{self.recipe_name}-{self.n}x{self.k}-{variant or 'default'}.so"


def list_problems(pattern: str) -> list[Problem]:
    """The most telling first, since a slow machine may not get to the last."""
    names = list(RECIPES)
    problems = [Problem("fp8_block", *GOAL_SHAPE)]
    problems += [Problem(name, *RAGGED_SHAPE, timed_rows=()) for name in names]
    problems += [Problem(name, *GOAL_SHAPE) for name in names[1:]]
    problems += [Problem("fp8_block", *shape) for shape in DEEPSEEK_V3]
    problems += [Problem(name, *LLAMA_3_8B[0]) for name in names]
    problems += [
        Problem(name, *shape) for shape in LLAMA_3_8B[1:] for name in names[:4]
    ]
    return [problem for problem in problems if re.search(pattern, problem.name)]


def list_variants(problem: Problem, chip: str) -> list[str]:
    """For a sweep. Each differs from the default in one setting."""
    shapes = (GOAL_SHAPE, DEEPSEEK_V3[-1], LLAMA_3_8B[0])
    if problem.recipe_name not in SWEPT_RECIPES or (problem.n, problem.k) not in shapes:
        return []
    variants = [f"{key}={value}" for key in SCHEDULES for value in SCHEDULES[key]]
    return variants + ["dependent-launch"] * (chip in NVIDIA_CHIPS[2:])
