"""One task checks one contender at one size, and then times it."""

import platform
from dataclasses import dataclass, field
from pathlib import Path

import torch
import triton

from . import check
from .device import Device, Launch, Tensors, Timing
from .library import Call
from .operands import Case, draw_case
from .peers import list_peers
from .problems import Problem
from .source import list_functions

OURS = ("quantize", "layer", "product")
COPY_BYTES = 512 << 20
REPEATS = 3
# Only shows that a peer computes the same product. Rounding to bf16 gives 0.002.
PEER_TOLERANCE = 0.02


@dataclass(frozen=True)
class Task:
    problem: Problem
    m: int
    # One of our functions, or a peer.
    column: str
    variant: str = ""


@dataclass
class Outcome:
    # "right", "wrong", "unavailable", "failed", "hung" or "skipped".
    status: str
    message: str = ""
    relative_error: float | None = None
    # Of the operands and results, in the public layout.
    bytes: int | None = None
    # The median of the rounds.
    seconds: float | None = None
    rounds: list[float] = field(default_factory=list)
    is_cold: bool | None = None

    def add(self, timing: Timing) -> None:
        self.seconds, self.rounds = timing.median, timing.seconds
        self.is_cold = timing.is_cold


@dataclass(frozen=True)
class Machine:
    gpu: str
    chip: str
    copy_bytes_per_second: float
    details: dict[str, object]


class Bench:
    """Lives in the worker, the only process that touches the GPU."""

    def __init__(self, device: Device, libraries: Path) -> None:
        self.device, self.libraries = device, libraries
        self.problem: Problem | None = None
        # Loading these kernels from a cold disk must not count as a task's hang.
        for dtype in (torch.float64, torch.bfloat16):
            square = torch.ones(64, 64, dtype=dtype, device=device.name)
            (square @ square).sum().item()

    def describe(self) -> Machine:
        source = torch.rand(COPY_BYTES // 4, device=self.device.name)
        tensors = {"from": source, "to": torch.empty_like(source)}
        # A graph may hand a plain copy to the copy engines, which can be slower.
        seconds = min(
            self.device.measure(Launch(tensors, call)).median
            for call in (
                lambda t: t["to"].copy_(t["from"]),
                lambda t: torch.neg(t["from"], out=t["to"]),
            )
        )
        properties = self.device.properties
        details = {
            "processors": properties.multi_processor_count,
            "cache_bytes": self.device.cache_bytes,
            "torch": str(torch.__version__),
            "triton": triton.__version__,
            "python": platform.python_version(),
        }
        bandwidth = 2 * COPY_BYTES / seconds
        return Machine(properties.name, self.device.chip, bandwidth, details)

    def run(self, task: Task) -> Outcome:
        if task.problem != self.problem:
            self.problem = task.problem
            # The libraries allocate outside of PyTorch's cache.
            torch.cuda.empty_cache()
        try:
            return self.run_ours(task) if task.column in OURS else self.run_peer(task)
        except check.WrongResult as error:
            return Outcome("wrong", str(error))

    def draw(self, task: Task, is_exact: bool = False) -> Case:
        return draw_case(task.problem, task.m, is_exact, self.device.name)

    def bind(self, task: Task, name: str, case: Case) -> Call:
        library = self.libraries / task.problem.get_library(task.variant)
        function = list_functions(task.problem)[name]
        return Call(self.device, library, name, function, case.get_tensors(), task.m)

    def check_cast(self, task: Task, case: Case, results: Tensors) -> None:
        if not task.problem.recipe.has_kronecker:
            return check.require_equal(results, case.get_tensors())
        check.check_kronecker(case.lhs.with_parts("lhs_", results), case)
        exact = self.draw(task, is_exact=True)
        results = self.bind(task, "quantize", exact).run()
        return check.check_exact_kronecker(exact.lhs.with_parts("lhs_", results), exact)

    def check_product(self, task: Task, case: Case, results: Tensors) -> float:
        lhs = case.lhs
        if task.column == "product":
            exact = self.draw(task, is_exact=True)
            check.check_exact_product(
                self.bind(task, "product", exact).run()["y"], exact
            )
        else:
            lhs = lhs.with_parts("lhs_", self.bind(task, "quantize", case).run())
        is_narrow = lhs.format.element == "e4m3"
        is_narrow &= self.device.chip in ("sm_89", "sm_90a")
        return check.check_product(results["y"], lhs, case.rhs, is_narrow)

    def run_ours(self, task: Task) -> Outcome:
        case = self.draw(task)
        call = self.bind(task, task.column, case)
        results = call.run()
        outcome = Outcome("right")
        if task.column == "quantize":
            self.check_cast(task, case, results)
        else:
            outcome.relative_error = self.check_product(task, case, results)
        for _ in range(REPEATS):
            check.require_equal(call.run(), results, "in another run, ")

        tensors = case.get_tensors() | results
        keys = call.function.inputs | call.function.weights | results
        outcome.bytes = sum(tensors[key].nbytes for key in keys)
        if task.m in task.problem.timed_rows:
            timing = self.device.measure(call.launch, tuple(results))
            replayed = {key: timing.tensors[key] for key in results}
            check.require_equal(replayed, results, "in a graph, ")
            outcome.add(timing)
        return outcome

    def run_peer(self, task: Task) -> Outcome:
        case = self.draw(task)
        peers = list_peers(task.problem, task.m, self.device.chip)
        peer = peers[task.column, task.variant]
        try:
            launch = peer.make_launch(case.lhs, case.rhs)
            launch.call(launch.tensors)
        except Exception as cause:
            # This raises if the cause was a fault, and the GPU is lost.
            self.device.wait()
            return Outcome("unavailable", f"{type(cause).__name__}: {cause}")
        self.device.wait()

        rows = slice(0, task.m, 1 if task.m <= 64 else 37)
        expected = peer.read(case.lhs)[rows] @ peer.read(case.rhs).T
        error = (launch.tensors["y"][rows].double() - expected).norm() / expected.norm()
        outcome = Outcome("right", relative_error=error.item())
        if not error <= PEER_TOLERANCE:
            raise check.WrongResult(f"the relative error is {error.item():.3g}")
        outcome.add(self.device.measure(launch))
        return outcome
