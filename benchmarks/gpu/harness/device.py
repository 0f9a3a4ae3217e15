"""The GPU, through PyTorch: memory, waiting and timing."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

Tensors = dict[str, Tensor]

# No kernel here takes nearly this long.
HANG_SECONDS = 6
# Between two uses of a tensor, this many times the L2 cache is read or written.
CACHE_FILLS = 4
MAX_COPIES = 256
GRAPH_SECONDS = 2e-3
ROUNDS = 7


@dataclass(frozen=True)
class Launch:
    """A call that only puts work into the stream, on these tensors or copies."""

    tensors: Tensors
    call: Callable[[Tensors], object]


@dataclass(frozen=True)
class Timing:
    # Of one call, in each round.
    seconds: list[float]
    is_cold: bool
    # The copy that the graph used last.
    tensors: Tensors

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


class Device:
    name = "cuda"

    def __init__(self) -> None:
        self.properties = torch.cuda.get_device_properties(0)
        if torch.version.hip:
            self.chip = str(self.properties.gcnArchName).partition(":")[0]
        else:
            major, minor = self.properties.major, self.properties.minor
            self.chip = f"sm_{major}{minor}{'a' * (major >= 9)}"
        self.cache_bytes = int(self.properties.L2_cache_size)
        if self.chip in ("gfx942", "gfx950", "gfx1201"):
            # The Infinity Cache lies behind the L2.
            self.cache_bytes = 256 << 20
        # The default stream cannot be captured.
        self.stream = torch.cuda.Stream()
        torch.cuda.set_stream(self.stream)

    def allocate(self, size: int) -> Tensor:
        return torch.empty(size, dtype=torch.uint8, device=self.name)

    def empty(self, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        return self.allocate(math.prod(shape) * dtype.itemsize).view(dtype).view(shape)

    def copy(self, tensor: Tensor) -> Tensor:
        return self.empty(tensor.shape, tensor.dtype).copy_(tensor)

    def wait(self, event: torch.cuda.Event | None = None) -> None:
        """Unlike a synchronization, it outlives a kernel that never ends."""
        deadline = time.monotonic() + HANG_SECONDS
        while not (event or self.stream).query():
            if time.monotonic() > deadline:
                raise TimeoutError(f"the GPU hung for {HANG_SECONDS} s")

    def time(self, work: Callable[[], object], rounds: int) -> list[float]:
        events = [torch.cuda.Event(enable_timing=True) for _ in range(rounds + 1)]
        # This warms up, and keeps the GPU busy while the host queues the rest.
        work()
        events[0].record()
        for event in events[1:]:
            work()
            event.record()
        for event in events:
            self.wait(event)
        return [events[i].elapsed_time(events[i + 1]) / 1e3 for i in range(rounds)]

    def measure(self, launch: Launch, poisoned: tuple[str, ...] = ()) -> Timing:
        """Replays a graph whose calls take turns on copies of the tensors."""
        size = sum(tensor.nbytes for tensor in launch.tensors.values())
        needed = 1 + math.ceil(CACHE_FILLS * self.cache_bytes / size)
        copies = [
            {name: self.copy(tensor) for name, tensor in launch.tensors.items()}
            for _ in range(min(needed, MAX_COPIES))
        ]
        estimate = self.time(lambda: launch.call(copies[0]), 1)[0]
        turns = math.ceil(GRAPH_SECONDS / (max(estimate, 1e-5) * len(copies)))

        # `torch.cuda.graph` would empty the allocator's cache each time.
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin()
        for tensors in copies * turns:
            launch.call(tensors)
        graph.capture_end()
        for name in poisoned:
            poison(copies[-1][name])
        seconds = self.time(graph.replay, ROUNDS)
        calls = len(copies) * turns
        return Timing([s / calls for s in seconds], needed <= MAX_COPIES, copies[-1])


def poison(tensor: Tensor) -> Tensor:
    """All ones are a NaN in every float type."""
    return tensor.view(-1).view(torch.uint8).fill_(0xFF)
