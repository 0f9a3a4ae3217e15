"""Times mixtures of experts, attention, fused kernels and training on the CPU.

A ratio is our best time over the rival's, and a goal is the most that it may be.
The exit status is 1 if a result is wrong; a missed goal only shows as MISSED.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import torch

from . import attention, experts, fusion, training
from .library import Compiler
from .race import Race, WrongResult

PARTS = {
    "experts": experts.races,
    "attention": attention.races,
    "fusion": fusion.races,
    "training": training.races,
}


def report(race: Race, seconds: float, as_json: bool) -> str:
    times = {name: 1e3 * best for name, best in race.run(seconds).items()}
    ratio = times["ours"] / min(times[name] for name in race.rivals)
    met = ratio <= race.goal
    if as_json:
        row = {"name": race.name, "ms": times, "ratio": ratio, "goal": race.goal}
        return json.dumps(row | {"met": met})
    sides = ", ".join(f"{name} {best:.3f} ms" for name, best in times.items())
    verdict = "met" if met else "MISSED"
    return f"{race.name:16} ratio {ratio:.2f}  goal {race.goal:.2f}: {verdict}  {sides}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", required=True)
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--threads", type=int, default=2, help="on every side")
    parser.add_argument("--seconds", type=float, default=4, help="for each row")
    parser.add_argument("--json", action="store_true", help="print rows of JSON")
    options = parser.parse_args()
    os.environ["QUANTIR_NUM_THREADS"] = str(options.threads)
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        compile = Compiler(options.tool, options.target, Path(folder))
        try:
            for part in options.only or PARTS:
                for race in PARTS[part](compile):
                    print(report(race, options.seconds, options.json), flush=True)
        except WrongResult as error:
            sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
