"""Counts the instructions of QuantIR's main loops and of Triton's, without a GPU.

Exits with 1 if one of ours has more for each matrix instruction.
"""

import argparse
import importlib
import itertools
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.amd.card import write_layer

N, K = 7168, 16384
WAVES = 8


@dataclass(frozen=True)
class Case:
    recipe: str
    chip: str
    tile: tuple[int, int, int]
    # Triton's names for the types.
    element: str
    scale: str


CASES = [
    Case("mxfp4", "gfx950", (256, 128, 256), "u8", "u8"),
    Case("fp8_block", "gfx950", (256, 128, 128), "fp8e4nv", "fp32"),
    Case("fp8_block", "gfx942", (128, 256, 128), "fp8e4b8", "fp32"),
]

KINDS = {
    "matrix": r"v_mfma",
    "memory": r"buffer_|global_|scratch_|s_load",
    "LDS": r"ds_",
    "vector": r"v_",
    "waits": r"s_waitcnt|s_barrier|s_nop",
    "scalar": r"s_",
}


def find_main_loop(listing: str) -> list[str]:
    """The instructions of the loop that has the most matrix instructions.

    `listing` comes from `llvm-objdump --symbolize-operands`.
    """
    instructions: list[str] = []
    labels: dict[str, int] = {}
    loops = []
    for line in listing.splitlines():
        if label := re.match(r"\w* ?<(\w+)>:", line):
            labels[label[1]] = len(instructions)
        elif line.startswith("\t"):
            instructions.append(line.split("//")[0].strip())
            branch = re.match(r"s_c?branch\w* (\w+)", instructions[-1])
            if branch and branch[1] in labels:
                loops.append(instructions[labels[branch[1]] :])
    return max(loops, key=lambda loop: (sort_by_kind(loop)["matrix"], -len(loop)))


def sort_by_kind(loop: list[str]) -> Counter[str]:
    return Counter(
        next(kind for kind, pattern in KINDS.items() if re.match(pattern, instruction))
        for instruction in loop
    )


def get_ratio(counts: Counter[str]) -> float:
    return counts.total() / counts["matrix"]


def count(objdump: Path, binary: Path) -> Counter[str]:
    command = [str(objdump), "-d", "--symbolize-operands", str(binary)]
    return sort_by_kind(find_main_loop(subprocess.check_output(command, text=True)))


def compile_ours(compiler: Path, case: Case, binary: Path) -> None:
    source = binary.with_suffix(".mlir")
    source.write_text(write_layer(N, K))
    flags = [f"--target={case.chip}", f"--recipe={case.recipe}", "-o", str(binary)]
    subprocess.run([str(compiler), str(source), *flags], check=True)


def compile_tritons(case: Case) -> Iterator[tuple[str, bytes]]:
    """Triton's code objects for our tile, under each setting that fits the chip."""
    triton = importlib.import_module("triton")
    kernel = getattr(importlib.import_module("triton_products"), case.recipe)
    target = triton.backends.compiler.GPUTarget("hip", case.chip, 64)
    types = [case.element] * 2 + [case.scale] * 2 + ["bf16"]
    signature = dict.fromkeys(kernel.arg_names, "constexpr") | {"m": "i32"}
    signature |= {name: f"*{t}" for name, t in zip(signature, types, strict=False)}
    facts = [["tt.divisibility", 16], ["tt.pointer_range", 32]]
    attributes = {(index,): facts for index in range(len(types))}

    is_gfx942 = case.chip == "gfx942"
    for (rows, columns), stages, kpack in itertools.product(
        itertools.permutations(case.tile[:2]), (2, 3), (1, 2) if is_gfx942 else (1,)
    ):
        sizes = {"N": N, "K": K, "ROWS": rows, "COLUMNS": columns, "STEP": case.tile[2]}
        options = {
            "num_warps": WAVES,
            "num_stages": stages,
            "matrix_instr_nonkdim": 16,
            "kpack": kpack,
            "enable_fp_fusion": True,
        }
        source = triton.compiler.ASTSource(kernel, signature, sizes, attributes)
        compiled = triton.compile(source, target, options)
        if compiled.metadata.shared <= (64 if is_gfx942 else 160) * 1024:
            setting = f"{rows}x{columns}, {stages} stages, kpack {kpack}"
            yield setting, compiled.asm["hsaco"]


def print_row(name: str, counts: Counter[str], note: str = "") -> None:
    cells = "".join(f"{counts[kind]:8}" for kind in KINDS)
    print(f"  {name:8}{cells}{counts.total():8}{get_ratio(counts):8.2f}  {note}")


def compare(compiler: Path, objdump: Path, case: Case, binary: Path) -> bool:
    compile_ours(compiler, case, binary)
    ours = count(objdump, binary)
    tritons = {}
    for setting, code in compile_tritons(case):
        binary.write_bytes(code)
        tritons[setting] = count(objdump, binary)
    best = min(tritons, key=lambda setting: get_ratio(tritons[setting]))
    if ours["matrix"] != tritons[best]["matrix"]:
        sys.exit(f"our tile for {case.recipe} on {case.chip} is no longer {case.tile}")

    is_met = get_ratio(ours) <= get_ratio(tritons[best])
    print(f"{case.recipe} on {case.chip}, {'x'.join(map(str, case.tile))}")
    print_row("QuantIR", ours, "met" if is_met else "MISSED")
    print_row("Triton", tritons[best], best)
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compiler", type=Path, help="quant-compile")
    parser.add_argument("objdump", type=Path, help="llvm-objdump")
    arguments = parser.parse_args()
    print(" " * 10 + "".join(f"{name:>8}" for name in [*KINDS, "all", "ratio"]))
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "code.hsaco")
        met = [compare(arguments.compiler, arguments.objdump, c, binary) for c in CASES]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
