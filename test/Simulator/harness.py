"""Compiles Triton kernels without a GPU, and runs LLVM IR on the simulator."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

TARGETS = {
    "sm_80": GPUTarget("cuda", 80, 32),
    "sm_89": GPUTarget("cuda", 89, 32),
    "sm_100a": GPUTarget("cuda", 100, 32),
    "sm_120a": GPUTarget("cuda", 120, 32),
    "gfx90a": GPUTarget("hip", "gfx90a", 64),
    "gfx942": GPUTarget("hip", "gfx942", 64),
    "gfx950": GPUTarget("hip", "gfx950", 64),
    "gfx1201": GPUTarget("hip", "gfx1201", 32),
}
POINTER_TYPES = {
    "int8": "*i8",
    "uint8": "*u8",
    "int32": "*i32",
    "float8_e4m3fn": "*fp8e4nv",
    "float8_e5m2": "*fp8e5",
    "float8_e4m3fnuz": "*fp8e4b8",
    "float8_e5m2fnuz": "*fp8e5b16",
    "float16": "*fp16",
    "bfloat16": "*bf16",
    "float32": "*fp32",
}

# Triton's LLVM is newer than ours. These spell its IR as LLVM 22 does, which has
# no marks for asynchronous loads: a wait for some becomes a wait for all.
RESPELLINGS = [
    (r'triple = "amdgpu[\w.]+-', 'triple = "amdgcn-'),
    (r"\.load\.async\.lds\b", ".load.lds"),
    (r".*@llvm\.amdgcn\.asyncmark\(.*", ""),
    (r"declare void @llvm\.amdgcn\.wait\.asyncmark.*", ""),
    (r"@llvm\.amdgcn\.wait\.asyncmark\(i16 \d+\)", "@llvm.amdgcn.s.waitcnt(i32 3952)"),
]


@dataclass(frozen=True)
class Kernel:
    chip: str
    name: str
    ir: str
    threads: int
    shared: int = 0
    # Triton appends two pointers to scratch memory, which no kernel here uses.
    scratch_pointers: int = 0

    def mutate(self, pattern, replacement, count=0):
        ir, changes = re.subn(pattern, replacement, self.ir, count=count)
        assert changes, f"the kernel has no {pattern}"
        return replace(self, ir=ir)


def write_kernel(chip, body, threads=1, prelude="", shared=0):
    """A kernel of one global array, `%data`, in which `%t` is the thread's index.

    `%own` points at the thread's own 32-bit word of the array.
    """
    convention, index = "ptx_kernel", "nvvm.read.ptx.sreg.tid.x"
    if chip.startswith("gfx"):
        convention, index = "amdgpu_kernel", "amdgcn.workitem.id.x"
    ir = f"""{prelude}
      define {convention} void @k(ptr addrspace(1) %data) {{
      entry:
        %t = call i32 @llvm.{index}()
        %own = getelementptr i32, ptr addrspace(1) %data, i32 %t
        {body}
        ret void
      }}"""
    return Kernel(chip, "k", ir, threads, shared)


def cache_dir():
    user = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    return Path(os.environ.get("QUANTIR_CACHE", user / "quantir")) / "triton"


def compile_kernel(function, chip, arguments, constants, buffers=True, **options):
    """Specializes on the arguments as a launch through Triton would.

    Without `buffers`, AMD kernels address memory by plain pointers.
    """
    signature = dict.fromkeys(function.arg_names, "constexpr")
    attributes = {}
    for index, argument in enumerate(arguments):
        is_array = isinstance(argument, np.ndarray)
        name = function.arg_names[index]
        signature[name] = POINTER_TYPES[argument.dtype.name] if is_array else "i32"
        facts = attributes[(index,)] = []
        if is_array or argument % 16 == 0:
            facts.append(["tt.divisibility", 16])
        if is_array and buffers and chip.startswith("gfx"):
            facts.append(["tt.pointer_range", 32])

    target = TARGETS[chip]
    options["enable_fp_fusion"] = False
    with triton.knobs.cache.scope():
        triton.knobs.cache.dir = str(cache_dir())
        compiled = triton.compile(
            ASTSource(function, signature, constants, attributes), target, options
        )
    ir = compiled.asm["llir"]
    for pattern, replacement in RESPELLINGS:
        ir = re.sub(pattern, replacement, ir)
    metadata = compiled.metadata
    threads = metadata.num_warps * target.warp_size
    return Kernel(chip, metadata.name, ir, threads, metadata.shared, 2)


class Simulator:
    def __init__(self, run, folder):
        self.run = run
        self.folder = folder

    def launch(self, kernel, arguments, grid=(1,), seed=0):
        """Returns the arguments as the kernel leaves them."""
        self._start(kernel, arguments, grid, seed, check=True)
        return [
            np.fromfile(self.folder / str(index), value.dtype).reshape(value.shape)
            if isinstance(value, np.ndarray)
            else value
            for index, value in enumerate(arguments)
        ]

    def fault(self, kernel, arguments, grid=(1,), seed=0):
        """Returns the message of a load or launch that must fail."""
        result = self._start(kernel, arguments, grid, seed, check=False)
        assert result.returncode == 1, "the simulator found no fault"
        return result.stderr

    def _start(self, kernel, arguments, grid, seed, check):
        scratch = [np.zeros(0, np.uint8)] * kernel.scratch_pointers
        words = []
        for index, value in enumerate([*arguments, *scratch]):
            is_array = isinstance(value, np.ndarray)
            words.append(self.folder / str(index) if is_array else value)
            if is_array:
                words[-1].write_bytes(value.tobytes())
        (self.folder / "kernel.ll").write_text(kernel.ir)
        return self.run(
            "quantir-simulator-driver",
            self.folder / "kernel.ll",
            f"--chip={kernel.chip}",
            f"--kernel={kernel.name}",
            f"--grid={','.join(map(str, grid))}",
            f"--block={kernel.threads}",
            f"--shared={kernel.shared}",
            f"--seed={seed}",
            "--",
            *words,
            check=check,
        )
