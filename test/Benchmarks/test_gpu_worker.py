"""benchmarks/gpu outlives its tasks, keeps its budget, and judges goals."""

import os
import signal
import time

import pytest

from harness import worker
from harness.goals import judge_goals
from harness.problems import GOAL_SHAPE, Problem
from harness.tasks import Outcome, Task

PROBLEM = Problem("fp8_block", *GOAL_SHAPE)

# The children here use nothing that another thread could hold.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


class Bench:
    def run(self, task):
        if task.column == "raises":
            raise RuntimeError("a fault")
        if task.column == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        if task.column == "hangs":
            signal.pause()
        return Outcome("right")


def test_failures_lose_nothing_else(monkeypatch):
    own = worker.Worker(Bench, time.monotonic() + 600)

    def run(column, m=1):
        outcome = own.run(Task(PROBLEM, m, column))
        return outcome.status, outcome.message.partition("\n")[0]

    assert run("raises") == run("raises") == ("failed", "RuntimeError: a fault")
    assert run("raises")[0] == "skipped"
    assert run("raises", m=4096)[0] == "failed"
    assert run("dies") == ("failed", "the process ended with status -9")
    with monkeypatch.context() as patch:
        patch.setattr(worker, "TASK_SECONDS", 0.1)
        assert run("hangs") == ("hung", "no answer in 0.1 s")
    assert run("works") == ("right", "")

    own.deadline = time.monotonic() + 0.1
    assert run("hangs", m=4096) == run("works") == ("skipped", "out of time")
    assert own.process is None


def test_goals():
    def timed(seconds):
        return Outcome("right", bytes=1000, seconds=seconds)

    outcomes = {
        Task(PROBLEM, 4096, "product"): timed(10),
        Task(PROBLEM, 4096, "scaled"): timed(12),
        Task(PROBLEM, 4096, "fast"): timed(8),
        Task(PROBLEM, 4096, "bf16"): timed(1),
        Task(PROBLEM, 1, "product"): timed(4),
        Task(PROBLEM, 16, "product"): timed(2),
        Task(PROBLEM, 64, "product"): Outcome("wrong"),
    }
    goals = judge_goals(outcomes, copy_bandwidth=500)
    assert [(goal.ratio, goal.verdict) for goal in goals[:4]] == [
        (0.8, "MISSED"),
        (0.5, "MISSED"),
        (1, "met"),
        (None, "not measured"),
    ]
