"""Calls a function of an emitted library, as docs/library.md describes."""

import ctypes
from ctypes import c_char_p, c_int64, c_size_t, c_void_p
from pathlib import Path

import torch
from torch import Tensor

from .check import WrongResult
from .device import Device, Launch, Tensors, poison
from .source import Function

DTYPES = {"i8": torch.uint8, "bf16": torch.bfloat16, "f32": torch.float32}
GUARD_BYTES = 4096


class Call:
    """A function with its weights prepared, and memory for one M."""

    def __init__(
        self,
        device: Device,
        library: Path,
        name: str,
        function: Function,
        tensors: Tensors,
        m: int,
    ) -> None:
        self.device, self.name, self.function = device, name, function
        self.library = ctypes.CDLL(str(library))
        self.dims = [c_int64(m) for t in function.inputs.values() if None in t.shape]
        self.guards: Tensors = {}

        own = {key: device.copy(tensors[key]) for key in function.inputs}
        for key, type in function.results.items():
            shape = torch.Size(m if size is None else size for size in type.shape)
            dtype = DTYPES[type.element]
            block = self.allocate(key, shape.numel() * dtype.itemsize)
            own[key] = block.view(dtype).view(shape)
        own["prepared"] = self.allocate("prepared", self.ask("_prepared_size"))
        self.workspace = self.allocate("workspace", self.ask("_workspace_size"))
        self.launch = Launch(own, self.enqueue)

        weights = [device.copy(tensors[key]) for key in function.weights]
        self.submit("_prepare", [*weights, own["prepared"]])
        device.wait()

    def allocate(self, name: str, size: int) -> Tensor:
        block = poison(self.device.allocate(size + GUARD_BYTES))
        self.guards[name] = block[size:].fill_(0xA5)
        return block[:size]

    def invoke(self, suffix: str, *arguments: object) -> None:
        if status := self.library[self.name + suffix](*self.dims, *arguments):
            describe = self.library[f"{self.name}_status_message"]
            describe.restype = c_char_p
            raise RuntimeError(f"{self.name}{suffix}: {describe(status).decode()}")

    def ask(self, suffix: str) -> int:
        size = c_size_t()
        self.invoke(suffix, ctypes.byref(size))
        return size.value

    def submit(self, suffix: str, tensors: list[Tensor]) -> None:
        pointers = [c_void_p(tensor.data_ptr()) for tensor in tensors]
        self.invoke(suffix, *pointers, c_void_p(self.device.stream.cuda_stream))

    def enqueue(self, tensors: Tensors) -> None:
        keys = [*self.function.inputs, *self.function.results, "prepared"]
        self.submit("", [*(tensors[key] for key in keys), self.workspace])

    def run(self) -> Tensors:
        """Returns copies of the results."""
        results = {key: self.launch.tensors[key] for key in self.function.results}
        for tensor in results.values():
            poison(tensor)
        self.enqueue(self.launch.tensors)
        self.device.wait()
        for name, guard in self.guards.items():
            if (guard != 0xA5).any():
                raise WrongResult(f"it wrote past the end of {name}")
        return {key: tensor.clone() for key, tensor in results.items()}
