"""Counts the memory traffic and the cube tiles of each preset on Ascend."""

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

CHIPS = ["ascend910b", "ascend950"]
# The bits that a weight takes, with its share of the block scales.
WEIGHT_BITS = {
    "w8a8": 8,
    "w8a8_dynamic": 8,
    "w4a8_dynamic": 4 + 32 / 128,
    "w4a16": 4 + 32 / 128,
    "w4a4_int4_flatquant": 4,
    "mxfp8": 8 + 8 / 32,
    "mxfp4": 4 + 8 / 32,
    "w4a4_mxfp4_flatquant": 4 + 8 / 32,
    "fp8_dynamic": 8,
    "fp8_block": 8,
    "nvfp4": 4 + 8 / 16,
    "mxfp4_w4a16": 4 + 8 / 32,
    "mxfp4_w4a8": 4 + 8 / 32,
    "delayed_hif8_pertensor": 8,
}
MANY_ROWS = 512
MIN_FULLNESS = 0.9

LAYER = """
!x = tensor<?x{size}xbf16>
!w = tensor<{size}x{size}xbf16>
func.func @layer(%x: !x, %w: !w {{quantir.weight}}) -> !x {{
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : bf16
  %m = tensor.dim %x, %c0 : !x
  %empty = tensor.empty(%m) : !x
  %zeros = linalg.fill ins(%zero : bf16) outs(%empty : !x) -> !x
  %y = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
      affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
      ins(%x, %w : !x, !w) outs(%zeros : !x) -> !x
  return %y : !x
}}
"""


@dataclass
class Launch:
    """One entry of `quant-run --count`."""

    read: dict[str, int] = field(default_factory=dict)
    distinct: dict[str, int] = field(default_factory=dict)
    multiply_adds: int = 0
    handed_over: int = 0


def parse_launches(report: str) -> list[Launch]:
    launches = []
    for entry in re.findall(r"^run: .*\n((?:  .*\n)*)", report, re.MULTILINE):
        launch = Launch()
        for name, read, distinct in re.findall(
            r"  (.*): (\d+) bytes read, (\d+) distinct", entry
        ):
            launch.read[name], launch.distinct[name] = int(read), int(distinct)
        if cube := re.search(r"of (\d+) multiply-adds.* (\d+) bytes.* (\d+) to", entry):
            launch.multiply_adds = int(cube[1])
            launch.handed_over = int(cube[2]) + int(cube[3])
        launches.append(launch)
    return launches


def simulate(
    options: argparse.Namespace, chip: str, preset: str, rows: int
) -> list[Launch]:
    command = [options.tool, "-", f"--target={chip}", f"--recipe={preset}"]
    command += [f"--dims={rows}", "--simulate", "--count"]
    command += ["--check"] * options.check
    layer = LAYER.format(size=options.size)
    result = subprocess.run(command, input=layer, text=True, capture_output=True)
    if result.returncode != 0 or "not finite" in result.stdout:
        sys.exit(f"{preset} failed on {chip}:\n{result.stdout}{result.stderr}")
    return parse_launches(result.stdout)


def get_product(launches: list[Launch]) -> Launch:
    return max(launches, key=lambda launch: launch.read.get("prepared weights", 0))


def mark(figure: str, is_met: bool) -> str:
    return figure if is_met else f"{figure} MISSED"


def measure(options: argparse.Namespace, chip: str, preset: str) -> list[str]:
    launches = simulate(options, chip, preset, 1)
    product = get_product(launches)
    reads = product.read["prepared weights"] / product.distinct["prepared weights"]
    traffic = sum(sum(launch.read.values()) for launch in launches)
    if chip == "ascend910b":
        # Its two units meet only in global memory.
        traffic += sum(launch.handed_over for launch in launches)
    weight_bytes = options.size**2 * WEIGHT_BITS[preset] / 8

    product = get_product(simulate(options, chip, preset, MANY_ROWS))
    fullness = MANY_ROWS * options.size**2 / product.multiply_adds
    return [
        mark(f"{reads:.3f}", round(reads, 3) == 1),
        f"{traffic / weight_bytes:.2f}",
        mark(f"{fullness:.1%}", fullness >= MIN_FULLNESS),
    ]


def main() -> None:
    parser = argparse.ArgumentParser("benchmarks/ascend/run", description=__doc__)
    parser.add_argument("--tool", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--chip", choices=CHIPS, action="append")
    parser.add_argument("--preset", choices=list(WEIGHT_BITS), action="append")
    parser.add_argument("--size", type=int, default=4096, help="N and K")
    parser.add_argument("--check", action="store_true", help="check each kernel too")
    options = parser.parse_args()

    print("| Preset | Chip | Reads of a weight byte | All reads | Cube tiles full |")
    print("|---|---|---|---|---|")
    for preset in options.preset or WEIGHT_BITS:
        for chip in options.chip or CHIPS:
            cells = [f"`{preset}`", chip, *measure(options, chip, preset)]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
