"""Runs benchmarks/gpu/run on CPU tensors, with `torch.cuda` over the stand-in driver.

    python stand_in_torch.py CHIP STAND_IN FLAGS...

Triton's kernels run in its interpreter. PLANT_WRONG and PLANT_FAULT name an M at
which a library gets an operand with one bit flipped, or one that is too short.
"""

import ctypes
import inspect
import os
import sys
import time
import types
from ctypes import c_char_p, c_int64, c_uint8, c_void_p

os.environ["TRITON_INTERPRET"] = "1"

import torch

from harness import device, run, tasks

CHIP, CORE, *FLAGS = sys.argv[1:]
DRIVER = ctypes.CDLL(CORE)


def call(name, *arguments, result=None):
    function = DRIVER["standIn" + name]
    function.restype = result
    return function(*arguments)


class Stream:
    current = None

    def __init__(self):
        call("SetContext", c_void_p(call("CreateContext", 0, result=c_void_p)))
        self.cuda_stream = call("CreateStream", result=c_void_p)

    def query(self):
        if call("Synchronize", c_void_p(self.cuda_stream), result=c_uint8):
            raise RuntimeError("an illegal memory access was encountered")
        return True


def on_stream(name, result=None):
    return call(name, c_void_p(Stream.current.cuda_stream), result=result)


class Event:
    """Each of our launches takes 1 ms, and so does whatever else is timed."""

    now = 0

    def __init__(self, enable_timing=False):
        assert enable_timing

    def record(self):
        log = call("TakeLog", result=c_char_p).decode()
        Event.now += max(log.count("\nlaunch ") + CUDAGraph.replayed, 1)
        CUDAGraph.replayed = 0
        self.time = Event.now

    def query(self):
        return Stream.current.query()

    def elapsed_time(self, end_event):
        return end_event.time - self.time


class CUDAGraph:
    replayed = 0

    def capture_begin(self):
        Stream.current.query()
        call("TakeLog")
        on_stream("BeginCapture")

    def capture_end(self):
        assert on_stream("EndCapture", result=c_uint8) == 0
        self.launches = call("TakeLog", result=c_char_p).decode().count("\nlaunch ")

    def replay(self):
        CUDAGraph.replayed = self.launches
        on_stream("Replay")


def get_device_properties(device):
    digits = CHIP.removeprefix("sm_").removeprefix("gfx").rstrip("a")
    return types.SimpleNamespace(
        name=f"Stand-in {CHIP}",
        major=int(digits[:-1]),
        minor=int(digits[-1]),
        gcnArchName=f"{CHIP}:sramecc+:xnack-",
        multi_processor_count=2,
        L2_cache_size=16,
    )


def set_stream(stream):
    Stream.current = stream


def replace(fake):
    """PyTorch must have each method, with the same parameters."""
    real = getattr(torch.cuda, fake.__name__)
    pairs = [(fake, real)]
    if inspect.isclass(fake):
        pairs += [
            (method, getattr(real, name))
            for name, method in vars(fake).items()
            if name[0] != "_" and inspect.isfunction(method)
        ]
    for ours, theirs in pairs:
        inspect.signature(theirs).bind(**inspect.signature(ours).parameters)
    setattr(torch.cuda, fake.__name__, fake)


class Device(device.Device):
    name = "cpu"

    def __init__(self):
        super().__init__()
        self.cache_bytes = 16

    def allocate(self, size):
        if size == 0:
            return super().allocate(0)
        start = call("Allocate", c_int64(size), result=c_void_p)
        return torch.frombuffer((c_uint8 * size).from_address(start), dtype=torch.uint8)

    def copy(self, tensor):
        rows = str(tensor.shape[0]) if tensor.dim() else ""
        if rows == os.environ.get("PLANT_FAULT"):
            return super().copy(tensor[:1])
        copy = super().copy(tensor)
        if rows == os.environ.get("PLANT_WRONG") and copy.dtype == torch.uint8:
            copy[-1, -1] ^= 0x40
        return copy


if __name__ == "__main__":
    for fake in (Stream, Event, CUDAGraph, get_device_properties, set_stream):
        replace(fake)
    torch.version.hip = "7" if CHIP.startswith("gfx") else None
    torch.set_num_threads(1)
    tasks.COPY_BYTES = 4096
    device.ROUNDS = 1
    sys.exit(run.main(FLAGS, time.monotonic(), Device))
