"""Writes results as they come: a table, and a JSON object on each line."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from .bundle import Manifest
from .goals import get_bandwidth, judge_goals
from .problems import GOAL_SHAPE
from .tasks import OURS, Machine, Outcome, Task

COLUMNS = (*OURS, "scaled", "bare", "fast", "bf16", "triton")
RATES = ("TFLOP/s", "copy", "q. copy")
MAX_FAILURES_SHOWN = 20


def name_case(task: Task) -> str:
    return f"{task.problem.recipe_name} {task.m}x{task.problem.n}x{task.problem.k}"


def spell_row(name: str, cells: list[str]) -> str:
    return (f"{name:38}" + "".join(f" {cell:>8}" for cell in cells)).rstrip()


def spell_cell(outcomes: list[Outcome]) -> str:
    """The best of a contender's schedules."""
    if timed := [(o.seconds, o.is_cold) for o in outcomes if o.seconds]:
        seconds, is_cold = min(timed)
        return f"{'' if is_cold else '~'}{seconds * 1e6:.1f}"
    if not outcomes:
        return ""
    names = {"right": "right", "unavailable": "-", "skipped": "skipped"}
    return names.get(outcomes[0].status, outcomes[0].status.upper())


def spell_problem(task: Task, outcome: Outcome) -> str:
    contender = f"{task.column} {task.variant}".strip()
    cause = outcome.message.partition("\n")[0][:300]
    return f"{contender}: {outcome.status}: {cause}"


class Report:
    def __init__(self, folder: Path, machine: Machine, manifest: Manifest) -> None:
        self.table, self.records = folder / "table.txt", folder / "results.jsonl"
        self.table.write_text("")
        self.records.write_text("")
        self.machine = machine
        self.outcomes: dict[Task, Outcome] = {}
        self.causes: set[str] = set()

        origin = {"commit": manifest.commit, "assembler": manifest.assembler}
        self.record("machine", asdict(machine) | origin)
        for entry in manifest.entries:
            self.record("library", asdict(entry) | {"problem": entry.problem.name})
        self.print(
            f"{machine.gpu} ({machine.chip}), QuantIR {manifest.commit}"
            f"{manifest.assembler and ', '}{manifest.assembler}\n"
            f"Copy bandwidth: {machine.copy_bytes_per_second / 1e9:.0f} GB/s."
            " Times are in microseconds; ~ marks data that may fit the cache.\n"
        )
        self.print(spell_row("recipe MxNxK", [*COLUMNS, *RATES]))

    def print(self, text: str) -> None:
        with self.table.open("a") as file:
            print(text, file=file)
        print(text, flush=True)

    def record(self, kind: str, fields: dict[str, object]) -> None:
        with self.records.open("a") as file:
            print(json.dumps({"kind": kind} | fields), file=file)

    def add(self, task: Task, outcome: Outcome) -> None:
        self.outcomes[task] = outcome
        fields: dict[str, object] = {
            "recipe": task.problem.recipe_name,
            "m": task.m,
            "n": task.problem.n,
            "k": task.problem.k,
            "column": task.column,
            "variant": task.variant,
        }
        self.record("result", fields | asdict(outcome))

    def print_row(self, name: str, tasks: list[Task]) -> None:
        cells = [
            spell_cell([self.outcomes[task] for task in tasks if task.column == column])
            for column in COLUMNS
        ]
        ours = {task.column: self.outcomes[task] for task in tasks}
        product, problem = ours.get("product"), tasks[0].problem
        operations = 2 * tasks[0].m * problem.n * problem.k
        seconds = product.seconds if product else None
        cells.append(f"{operations / seconds / 1e12:.1f}" if seconds else "")
        for column in ("product", "quantize"):
            share = get_bandwidth(ours.get(column)) or 0
            share /= self.machine.copy_bytes_per_second
            cells.append(f"{share:.0%}" if share else "")
        self.print(spell_row(name, cells))

    def print_case(self, tasks: list[Task]) -> None:
        """A row for the case, and one for each of our other schedules."""
        if all(self.outcomes[task].status == "skipped" for task in tasks):
            return
        rows: dict[str, list[Task]] = {}
        for task in tasks:
            is_swept = task.variant and task.column in OURS
            name = f"  {task.variant}" if is_swept else name_case(task)
            rows.setdefault(name, []).append(task)
        for name, row in rows.items():
            self.print_row(name, row)
        for task in tasks:
            outcome = self.outcomes[task]
            cause = spell_problem(task, outcome)
            if outcome.status not in ("right", "skipped") and cause not in self.causes:
                self.causes.add(cause)
                self.print(f"  ! {cause}")

    def finish(self, seconds: float) -> bool:
        """Whether none of our results was wrong or missing through a failure."""
        failures = [
            f"  {name_case(task)} {spell_problem(task, outcome)}"
            for task, outcome in self.outcomes.items()
            if task.column in OURS and outcome.status not in ("right", "skipped")
        ]
        if failures:
            self.print(f"\n{len(failures)} of our tasks went wrong:")
            self.print("\n".join(failures[:MAX_FAILURES_SHOWN]))

        self.print("\nGoals for an H100, at N = {} and K = {}:".format(*GOAL_SHAPE))
        for goal in judge_goals(self.outcomes, self.machine.copy_bytes_per_second):
            self.record("goal", asdict(goal) | {"verdict": goal.verdict})
            ratio = "" if goal.ratio is None else f"{goal.ratio:.3f}"
            self.print(f"  {goal.name:68}{ratio:>6} of {goal.least}  {goal.verdict}")

        self.print("")
        for name, is_ours in (("Our tasks", True), ("Peers' tasks", False)):
            counts = Counter(
                f"skipped ({o.message})" if o.status == "skipped" else o.status
                for task, o in self.outcomes.items()
                if (task.column in OURS) == is_ours
            )
            if counts:
                parts = (f"{count} {status}" for status, count in counts.items())
                self.print(f"{name}: {', '.join(parts)}")
        self.print(f"It took {seconds:.0f} s. The results are in {self.table.parent}")
        return not failures
