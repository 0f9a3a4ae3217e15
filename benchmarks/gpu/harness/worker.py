"""Runs tasks in a process that is replaced after a fault or a hang."""

import contextlib
import multiprocessing
import os
import time
import traceback
from collections import Counter
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from .tasks import Bench, Machine, Outcome, Task

START_SECONDS = 120
TASK_SECONDS = 40
# After this many failures, a contender's like tasks are skipped. A hang is enough.
MAX_STRIKES = 2
STRIKES = {"unavailable": 1, "failed": 1, "hung": MAX_STRIKES}


def serve(
    make_bench: Callable[[], Bench], pipe: Connection, other_end: Connection
) -> None:
    # So that this process ends with its parent.
    other_end.close()
    try:
        bench = make_bench()
        pipe.send(Outcome("right"))
        while True:
            task = pipe.recv()
            pipe.send(bench.run(task) if task else bench.describe())
    except Exception as error:
        status = "hung" if isinstance(error, TimeoutError) else "failed"
        cause = f"{type(error).__name__}: {error}"
        pipe.send(Outcome(status, f"{cause}\n{traceback.format_exc()}"))
    finally:
        # Destructors would wait for the GPU.
        os._exit(1)


class Worker:
    def __init__(self, make_bench: Callable[[], Bench], deadline: float) -> None:
        self.make_bench, self.deadline = make_bench, deadline
        self.process: BaseProcess | None = None
        self.strikes: Counter[object] = Counter()

    def start(self) -> Outcome | Machine:
        # This process has imported PyTorch but never used the GPU, so a fork is
        # safe, and much quicker than importing again.
        context = multiprocessing.get_context("fork")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(
            target=serve, args=(self.make_bench, theirs, self.pipe)
        )
        self.process.start()
        theirs.close()
        return self.receive(START_SECONDS)

    def stop(self) -> int | None:
        process, self.process = self.process, None
        if not process:
            return None
        self.pipe.close()
        process.kill()
        process.join(10)
        return process.exitcode

    def receive(self, seconds: float) -> Outcome | Machine:
        left = self.deadline - time.monotonic()
        try:
            if self.pipe.poll(max(min(seconds, left), 0)):
                reply: Outcome | Machine = self.pipe.recv()
            elif left < seconds:
                reply = Outcome("skipped", "out of time")
            else:
                reply = Outcome("hung", f"no answer in {seconds} s")
        except (EOFError, OSError):
            return Outcome("failed", f"the process ended with status {self.stop()}")
        if isinstance(reply, Outcome) and reply.status in ("failed", "hung", "skipped"):
            self.stop()
        return reply

    def ask(self, task: Task | None) -> Outcome | Machine:
        if time.monotonic() >= self.deadline:
            return Outcome("skipped", "out of time")
        if not self.process:
            reply = self.start()
            if not self.process:
                return reply
        with contextlib.suppress(BrokenPipeError):
            self.pipe.send(task)
        return self.receive(TASK_SECONDS)

    def run(self, task: Task) -> Outcome:
        # Other sizes may use other kernels.
        sizes = (task.m > 16, task.m > 64, bool(task.problem.timed_rows))
        kind = (task.problem.recipe_name, task.column, task.variant, sizes)
        if self.strikes[kind] >= MAX_STRIKES:
            return Outcome("skipped", "like tasks have failed")
        outcome = self.ask(task)
        assert isinstance(outcome, Outcome)
        self.strikes[kind] += STRIKES.get(outcome.status, 0)
        return outcome
