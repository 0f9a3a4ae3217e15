"""Uses of an emitted GPU library, against a stand-in driver.

Each runs in a process of its own, which no other test then shares a driver
with: `python scenarios.py NAME CHIP LIBRARY STAND_IN`.
"""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_char_p, c_int64, c_uint8, c_void_p
from pathlib import Path
from threading import Barrier

import numpy as np

OUT_OF_MEMORY, DEVICE_ERROR = 4, 6


def exact_rows(rng, rows):
    """Rows that int8 holds exactly, with scales that differ."""
    codes = rng.integers(-127, 128, (rows, 272))
    codes[:, 5] = 127
    return (codes * 2.0 ** rng.integers(-9, -3, (rows, 1))).astype(np.float32)


def layer_case(rng, rows):
    x, weight = exact_rows(rng, rows), exact_rows(np.random.default_rng(0), 136)
    return x, weight, x.astype(np.float64) @ weight.T


def blend_case(rng, rows):
    x = rng.integers(-9, 10, (rows, 4)).astype(np.float32)
    weight = np.float32([3, -1, 0.5, 2])
    moved = weight + np.float32([1, 2, 4, 8])
    return x, weight, (x + 1) * (moved * moved + moved)


class Host:
    """What a program does with a driver, and with one function of a library."""

    def __init__(self, chip, library, stand_in):
        self.chip, self.is_cuda = chip, chip.startswith("sm_")
        self.name = Path(library).stem.removeprefix("lib")
        self.library, self.driver = ctypes.CDLL(library), ctypes.CDLL(stand_in)
        self.rng = np.random.default_rng(1)

    def call(self, name, *arguments, result=None):
        function = self.driver["standIn" + name]
        function.restype = result
        return function(*arguments)

    def enter(self, device=0):
        context = c_void_p(self.call("CreateContext", device, result=c_void_p))
        self.call("SetContext", context)
        return context

    def stream(self):
        return c_void_p(self.call("CreateStream", result=c_void_p))

    def synchronize(self, stream):
        assert self.call("Synchronize", stream, result=c_uint8) == 0

    def log(self):
        return self.call("TakeLog", result=c_char_p).decode().splitlines()

    def allocate(self, size):
        """Aligned to 16 bytes and no more, with nothing to spare at the end."""
        start = self.call("Allocate", c_int64(size + 16), result=c_void_p) + 16
        return np.frombuffer((c_uint8 * size).from_address(start), np.uint8)

    def upload(self, array):
        copy = self.allocate(array.nbytes).view(array.dtype).reshape(array.shape)
        copy[...] = array
        return copy

    def message(self, status):
        function = self.library[self.name + "_status_message"]
        function.restype = c_char_p
        return function(status).decode()


class Job:
    """The memory of one call."""

    def __init__(self, host, rows, stream=None, rng=None):
        self.host, self.rows, self.stream = host, rows, stream
        x, weight, self.expected = self.draw(rng or host.rng)
        self.x, self.weight = host.upload(x), host.upload(weight)
        self.y = host.upload(np.full(self.expected.shape, np.nan, np.float32))
        self.prepared, self.workspace = map(self.block, ("prepared", "workspace"))

    def draw(self, rng):
        return globals()[self.host.name + "_case"](rng, self.rows)

    def invoke(self, suffix, *arrays):
        pointers = [c_void_p(array.ctypes.data) for array in arrays]
        function = self.host.library[self.host.name + suffix]
        return function(c_int64(self.rows), *pointers, self.stream)

    def block(self, name):
        size = np.zeros(1, np.uint64)
        assert self.invoke(f"_{name}_size", size) == 0
        return self.host.allocate(int(size[0]))

    def prepare(self):
        return self.invoke("_prepare", self.weight, self.prepared)

    def run(self):
        return self.invoke("", self.x, self.y, self.prepared, self.workspace)

    def expect(self, status):
        assert status == 0, self.host.message(status)

    def check(self):
        self.host.synchronize(self.stream)
        np.testing.assert_array_equal(self.y, self.expected)

    def complete(self):
        self.expect(self.prepare())
        self.expect(self.run())
        self.check()


def count(log, ending):
    return sum(line.endswith(ending) for line in log)


def products(host):
    """Prints the driver's calls, for the test to look at."""
    host.enter()
    stream = host.stream()
    for rows in (0, 3, 131):
        job = Job(host, rows, stream)
        job.expect(job.prepare())
        host.synchronize(stream)
        job.weight[...] = np.nan
        job.expect(job.run())
        job.check()
    print("\n".join(host.log()))


def calls_only_launch(host):
    host.enter()
    job = Job(host, 70, host.stream())
    job.complete()
    log = host.log()
    assert count(log, "ModuleLoadData") == 1
    assert count(log, "llocAsync") == count(log, "FreeAsync") == 1
    assert count(log, "Synchronize") == 0
    assert host.call("CountResources", result=ctypes.c_int) == 1  # The module.

    job.expect(job.run())
    calls = {line for line in host.log() if not line.startswith("launch")}
    assert calls == (
        {"cuCtxGetCurrent", "cuCtxGetId", "cuLaunchKernel"}
        if host.is_cuda
        else {"hipGetDevice", "hipModuleLaunchKernel"}
    )


def cache_in_place(host):
    host.enter()
    cache = host.upload(host.rng.integers(-99, 99, (3, 4, 2, 8), np.int8))
    values = np.arange(32, dtype=np.float32).reshape(2, 2, 8)
    wanted = cache.copy()
    wanted[2, 1], wanted[0, 3] = values
    inputs = [cache, *map(host.upload, (values, np.int32([9, 3]), values[0] ** 0))]

    def invoke(suffix, *arrays):
        pointers = [c_void_p(array.ctypes.data) for array in arrays]
        assert host.library["cache" + suffix](c_int64(3), *pointers, None) == 0

    size = np.zeros(1, np.uint64)
    invoke("_prepared_size", size)
    prepared, workspace = host.allocate(int(size[0])), host.allocate(0)
    invoke("_prepare", prepared)
    # Only a result in other memory takes a launch that copies.
    for result, launches in [(host.upload(cache * 0), 2), (cache, 1)]:
        host.log()
        invoke("", *inputs, result, prepared, workspace)
        assert sum(line.startswith("launch") for line in host.log()) == launches
        host.synchronize(None)
        np.testing.assert_array_equal(result, wanted)


def aligned_tensors(host):
    """Those in the caller's blocks start at multiples of 256 bytes."""
    host.enter()
    job = Job(host, 1)
    blocks = job.prepared, job.workspace
    for block in blocks:
        block[...] = 0xA5
    job.complete()
    for block in blocks:
        written = block.ctypes.data + np.flatnonzero(block != 0xA5)
        # Each tensor has 16 bytes.
        assert written.size >= 16
        assert (written % 256 < 16).all()


def graphs(host):
    """The first call of all, which loads the driver and the module, is captured."""
    host.enter()
    stream = host.stream()
    job = Job(host, 5, stream)
    host.call("BeginCapture", stream)
    job.expect(job.prepare())
    job.expect(job.run())
    assert host.call("EndCapture", stream, result=c_uint8) == 0
    assert count(host.log(), "ExchangeStreamCaptureMode") == 2
    host.synchronize(stream)
    assert np.isnan(job.y).all()
    for _ in range(2):
        job.x[...], _, job.expected = job.draw(host.rng)
        host.call("Replay", stream)
        job.check()

    # The stand-in does object to what is illegal.
    job.stream = None
    host.call("BeginCapture", stream)
    assert job.run() == DEVICE_ERROR
    assert "depends on a capturing stream" in host.message(DEVICE_ERROR)
    assert host.call("EndCapture", stream, result=c_uint8) != 0


def threads_and_devices(host):
    contexts = [host.enter(device) for device in (0, 1)]
    start = Barrier(4)

    def work(index):
        host.call("SetContext", contexts[index % 2])
        job = Job(host, 60 + index, host.stream(), np.random.default_rng(index))
        start.wait()
        for _ in range(3):
            job.complete()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert count(host.log(), "ModuleLoadData") == 2

    if host.is_cuda:
        host.call("ResetContext", contexts[1])
        Job(host, 2).complete()
        assert count(host.log(), "ModuleLoadData") == 1


def no_context(host):
    host.enter()
    job = Job(host, 2)
    host.call("SetContext", None)
    job.complete()


def wrong_chip(host):
    """The second device is another chip; the first still works afterwards."""
    host.enter(1)
    assert Job(host, 2).prepare() == DEVICE_ERROR
    message = host.message(DEVICE_ERROR)
    assert f"ModuleLoadData failed for {host.chip} code on Stand-in " in message
    assert "no binary for this device" in message
    host.enter(0)
    Job(host, 2).complete()


def injected_errors(host):
    """Fails each call in turn. Nothing leaks, and the next attempt works."""
    symbols = (
        "cuInit cuCtxGetCurrent cuCtxGetId cuCtxGetDevice cuDeviceGetName"
        " cuDeviceGetAttribute cuThreadExchangeStreamCaptureMode cuModuleLoadData"
        " cuModuleGetFunction cuMemAllocAsync cuMemcpyHtoDAsync_v2 cuLaunchKernel"
        if host.is_cuda
        else "hipInit hipGetDevice hipDeviceGetName hipDeviceGetAttribute"
        " hipThreadExchangeStreamCaptureMode hipModuleLoadData hipModuleGetFunction"
        " hipMallocAsync hipMemcpyHtoDAsync hipModuleLaunchKernel"
    ).split()
    invalid = "CUDA_ERROR_INVALID_VALUE" if host.is_cuda else "hipErrorInvalidValue"
    host.enter()
    job = Job(host, 2)
    for index, symbol in enumerate(symbols):
        host.call("Inject", symbol.encode(), 1)
        assert job.prepare() == DEVICE_ERROR
        message = host.message(DEVICE_ERROR)
        assert message.startswith(symbol + " failed"), message
        assert message.endswith(f": invalid argument ({invalid}, 1)"), message
        is_loaded = index >= len(symbols) - 3
        assert host.call("CountResources", result=ctypes.c_int) == is_loaded

    host.call("Inject", symbols[-3].encode(), 2)
    assert job.prepare() == OUT_OF_MEMORY
    assert "out of memory" in host.message(OUT_OF_MEMORY)

    job.complete()
    host.log()
    host.call("Inject", symbols[-1].encode(), 12345)
    assert job.run() == DEVICE_ERROR
    assert count(host.log(), "LaunchKernel") == 1
    assert host.message(DEVICE_ERROR).endswith("unknown error (no name, 12345)")
    with ThreadPoolExecutor(1) as pool:
        elsewhere = pool.submit(host.message, DEVICE_ERROR).result()
    assert elsewhere == "the device reported an error"


def first_failure(host):
    """Prints why a call fails. Sizes need no driver."""
    host.enter()
    assert Job(host, 2).prepare() == DEVICE_ERROR
    print(host.message(DEVICE_ERROR))


if __name__ == "__main__":
    globals()[sys.argv[1]](Host(*sys.argv[2:]))
