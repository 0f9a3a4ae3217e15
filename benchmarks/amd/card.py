"""Checks every preset on an AMD card against the reference, and times it.

Exits with 1 if a check fails. A preset that fails is not timed.
"""

import argparse
import re
import subprocess
import sys

PRESETS = [
    "mxfp8", "mxfp4", "nvfp4", "fp8_block", "fp8_dynamic", "w8a8_dynamic", "w8a8",
    "w4a8_dynamic", "w4a16", "mxfp4_w4a16", "mxfp4_w4a8", "w4a4_mxfp4_flatquant",
    "w4a4_int4_flatquant", "delayed_hif8_pertensor",
]  # fmt: skip

# The reference is slow, and more rows than these run on the same kernels.
MAX_CHECKED_ROWS = 260


def write_layer(n: int, k: int) -> str:
    """A bf16 product with a dynamic M, for `--recipe` to quantize."""
    x, w, y = f"tensor<?x{k}xbf16>", f"tensor<{k}x{n}xbf16>", f"tensor<?x{n}xbf16>"
    return f"""
      func.func @layer(%x: {x}, %w: {w} {{quantir.weight}}) -> {y} {{
        %c0 = arith.constant 0 : index
        %zero = arith.constant 0.0 : bf16
        %m = tensor.dim %x, %c0 : {x}
        %empty = tensor.empty(%m) : {y}
        %init = linalg.fill ins(%zero : bf16) outs(%empty : {y}) -> {y}
        %y = linalg.matmul ins(%x, %w : {x}, {w}) outs(%init : {y}) -> {y}
        return %y : {y}
      }}"""


class Failure(Exception):
    """What quant-run printed."""


def measure(options: argparse.Namespace, recipe: str, m: int) -> str:
    """Checks the timed shape and a ragged one, and gives the time."""

    def run(m: int, n: int, k: int, action: str) -> str:
        flags = [f"--target={options.card}", f"--recipe={recipe}", f"--dims={m}"]
        result = subprocess.run(
            [options.quant_run, "-", *flags, action],
            input=write_layer(n, k),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        if result.returncode != 0:
            raise Failure(f"{action} of {m}x{n}x{k}:\n{result.stdout}")
        return result.stdout

    n, k = options.n, options.k
    run(min(m, MAX_CHECKED_ROWS), n // 8 + 3, k // 4 + 24, "--check")
    run(min(m, MAX_CHECKED_ROWS), n, k, "--check")
    return "".join(re.findall("^run: (.*)", run(m, n, k, "--benchmark"), re.MULTILINE))


def main() -> int:
    parser = argparse.ArgumentParser("benchmarks/amd/run", description=__doc__)
    parser.add_argument("card", help="a target or card name, such as mi300x")
    parser.add_argument("--quant-run", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--recipes", nargs="+", default=PRESETS, metavar="NAME")
    # One for each tiling.
    parser.add_argument("-m", nargs="+", type=int, default=[1, 128, 4096])
    parser.add_argument("-n", type=int, default=4096)
    parser.add_argument("-k", type=int, default=4096)
    options = parser.parse_args()

    failures = 0
    for recipe in options.recipes:
        for m in options.m:
            print(f"{recipe:24}{m:5}x{options.n}x{options.k}", end="  ", flush=True)
            try:
                print(f"checked; {measure(options, recipe, m)}")
            except Failure as failure:
                failures += 1
                print(f"FAILED in {failure}")
                break
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
