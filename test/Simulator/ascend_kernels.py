"""Writes AscendNPU-IR by hand, and passes it through the vendor's tools."""

import re
from importlib.metadata import distribution

import numpy as np

from Simulator.harness import Kernel

CHIPS = ["ascend910b", "ascend950"]
TOOLS = {"ascend910b": "bishengir-opt", "ascend950": "bishengir-opt-a5"}
TARGETS = {"ascend910b": "Ascend910B1", "ascend950": "Ascend950PR_9579"}
ELEMENTS = {
    "bool": "i1",
    "int8": "i8",
    "uint8": "i8",
    "int16": "i16",
    "int32": "i32",
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float8_e4m3fn": "f8E4M3FN",
    "float8_e5m2": "f8E5M2",
}
ENTRY = "hacc.entry, hacc.function_kind = #hacc.function_kind<DEVICE>"


def vendor_opt(run, chip, text, *flags):
    """The vendor's verifier sees every module that passes through here."""
    tool = distribution("ascendnpu-ir").locate_file(f"ascendnpuir/bin/{TOOLS[chip]}")
    spec = f"-hacc-append-device-spec=target={TARGETS[chip]}"
    return run(tool, spec, "--mlir-disable-threading", *flags, input=text)


def write_module(chip, parameters, body, attributes=ENTRY):
    return (
        f'module attributes {{hacc.target = #hacc.target<"{TARGETS[chip]}">}} {{\n'
        f"func.func @k({parameters}) attributes {{{attributes}}} {{\n"
        f"{body}\nreturn\n}}\n}}\n"
    )


def make_kernel(run, chip, text):
    generic = vendor_opt(run, chip, text, "--mlir-print-op-generic").stdout
    return Kernel(chip, "k", generic, threads=1)


def lower_kernel(run, chip, text):
    """As the vendor's passes leave it, with layouts, addresses and events."""
    if chip == "ascend950":
        pipeline = f"-lower-hivm-pipeline=target={TARGETS[chip]}"
        result = vendor_opt(run, chip, text, "-convert-to-hivm-pipeline", pipeline)
        lowered = result.stdout
    else:
        # The last step would replace each op by a call of the device library.
        mode = "=enable-triton-kernel-compile" * ("hacc.arg_type" in text)
        result = vendor_opt(
            run,
            chip,
            text,
            f"-convert-to-hivm-pipeline{mode}",
            f"-optimize-hivm-pipeline{mode}",
            "--mlir-print-ir-before=convert-hivm-to-std",
        )
        lowered = re.split(r"// -----// IR Dump.*\n", result.stderr)[-1]
    flags = ["--lower-affine", "--mlir-print-op-generic"]
    return Kernel(chip, "k", vendor_opt(run, chip, lowered, *flags).stdout, threads=1)


def spell(kind, array):
    sizes = "".join(f"{size}x" for size in array.shape)
    return f"{kind}<{sizes}{ELEMENTS[array.dtype.name]}>"


class Program:
    """Straight-line code on tensors, with the value that each should have."""

    def __init__(self):
        self.types = {}
        self.lines = []
        self.inputs = {}
        self.outputs = {}

    def define(self, type_, text=None):
        name = f"%v{len(self.types)}"
        self.types[name] = type_
        if text:
            self.lines.append(f"{name} = {text}")
        return name

    def input(self, array):
        name = self.define(spell("tensor", array))
        self.inputs[name] = array
        return name

    def scalar(self, value, type_):
        return self.define(type_, f"arith.constant {value} : {type_}")

    def op(self, name, sources, expected, after="", into=None, store=True):
        """`name` may end in attributes, and `after` holds those that follow."""
        type_ = spell("tensor", expected)
        into = into or self.define(type_, f"tensor.empty() : {type_}")
        types = ", ".join(self.types[source] for source in sources)
        ins = f"ins({', '.join(sources)} : {types})" if sources else ""
        result = self.define(
            type_, f"hivm.hir.{name} {ins} outs({into} : {type_}) {after} -> {type_}"
        )
        if store:
            self.outputs[result] = (f"{name} {after} {types}", expected)
        return result

    def write_kernel(self, chip):
        """Loads each input from a parameter, and stores each output to one."""
        parameters, loads, stores = [], [], []
        for name in [*self.inputs, *self.outputs]:
            tensor = self.types[name]
            memref = tensor.replace("tensor", "memref")
            parameters.append(f"{name}g: {memref}")
            if name in self.inputs:
                loads += [
                    f"{name}l = memref.alloc() : {memref}",
                    f"hivm.hir.load ins({name}g : {memref}) outs({name}l : {memref})",
                    f"{name} = bufferization.to_tensor {name}l restrict writable"
                    f" : {memref}",
                ]
            else:
                stores.append(
                    f"hivm.hir.store ins({name} : {tensor}) outs({name}g : {memref})"
                )
        body = "\n".join(loads + self.lines + stores)
        return write_module(chip, ", ".join(parameters), body)

    def write_function(self):
        """Takes the inputs and returns the outputs, as tensors."""
        parameters = ", ".join(f"{name}: {self.types[name]}" for name in self.inputs)
        types = ", ".join(self.types[name] for name in self.outputs)
        body = "\n".join([*self.lines, f"return {', '.join(self.outputs)} : {types}"])
        return f"func.func @k({parameters}) -> ({types}) {{\n{body}\n}}"

    def simulate(self, simulator, kernel):
        blanks = [np.zeros_like(expected) for _, expected in self.outputs.values()]
        arrays = simulator.launch(kernel, [*self.inputs.values(), *blanks])
        return arrays[len(self.inputs) :]

    def check(self, results):
        for (what, expected), found in zip(self.outputs.values(), results, strict=True):
            found, expected = found.astype(np.float64), expected.astype(np.float64)
            np.testing.assert_array_equal(found, expected, what)
            zero = expected == 0
            assert (np.signbit(found) == np.signbit(expected))[zero].all(), what
