"""Compiles the libraries that benchmarks/gpu/run loads."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import bundle
from .problems import AMD_CHIPS, NVIDIA_CHIPS, Problem, list_problems, list_variants
from .source import get_schedule, write_module

MAX_BYTES = 60_000_000


@dataclass(frozen=True)
class Tools:
    compiler: Path
    # The compiler takes `bin/ptxas` from here.
    cuda: Path

    def describe_ptxas(self) -> str:
        command = [str(self.cuda / "bin/ptxas"), "--version"]
        text = subprocess.run(command, text=True, capture_output=True).stdout
        version = re.search(r"\bV([\d.]+)", text)
        return f"ptxas {version[1] if version else 'of an unknown version'}"


def compile_library(
    tools: Tools, chip: str, problem: Problem, variant: str, folder: Path
) -> bundle.Entry:
    library = folder / problem.get_library(variant)
    command = [
        str(tools.compiler),
        "-",
        f"--target={chip}",
        "--explain",
        f"-o={library}",
    ]
    if variant and not get_schedule(variant):
        command.append(f"--{variant}")
    result = subprocess.run(
        command,
        input=write_module(problem, variant),
        env=os.environ | {"CUDA_HOME": str(tools.cuda)},
        text=True,
        capture_output=True,
    )
    if result.stderr or result.returncode:
        cause = result.stderr.partition("\n")[0] or f"status {result.returncode}"
        print(f"{chip} {problem.name} {variant}: {cause}", file=sys.stderr)
    remarks = result.stdout + result.stderr
    return bundle.Entry(problem, variant, remarks, result.returncode == 0)


def find_glibc(folder: Path) -> tuple[int, ...]:
    versions = [
        (int(major), int(minor))
        for library in folder.glob("*.so")
        for major, minor in re.findall(rb"GLIBC_(\d+)\.(\d+)", library.read_bytes())
    ]
    return max(versions, default=())


def find_commit() -> str:
    if not shutil.which("git"):
        return ""
    command = ["git", "-C", str(Path(__file__).parent), "describe", "--always"]
    result = subprocess.run([*command, "--dirty"], text=True, capture_output=True)
    return result.stdout.strip()


def build_archive(
    tools: Tools, chip: str, libraries: list[tuple[Problem, str]], output: Path
) -> bundle.Manifest:
    """A library that fails to compile is recorded, and does not stop the others."""
    output.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as name,
        ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool,
    ):
        folder = Path(name)
        jobs = [
            pool.submit(compile_library, tools, chip, problem, variant, folder)
            for problem, variant in libraries
        ]
        entries = [job.result() for job in jobs]
        assembler = tools.describe_ptxas() if chip in NVIDIA_CHIPS else ""
        manifest = bundle.Manifest(
            find_commit(), assembler, find_glibc(folder), entries
        )
        bundle.pack(manifest, folder, bundle.get_archive(output, chip))
    return manifest


def main() -> int:
    parser = argparse.ArgumentParser("benchmarks/gpu/build", description=__doc__)
    parser.add_argument("--compiler", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument(
        "--cuda",
        type=Path,
        default=os.environ.get("CUDA_HOME", ""),
        metavar="FOLDER",
        help="a CUDA Toolkit whose ptxas replaces the pinned one",
    )
    parser.add_argument(
        "--target",
        action="append",
        choices=NVIDIA_CHIPS + AMD_CHIPS,
        help="may be repeated (default: NVIDIA's chips)",
    )
    parser.add_argument(
        "--filter", default="", metavar="REGEX", help="of names such as mxfp4/4096x4096"
    )
    parser.add_argument("--sweep", action="store_true", help="add other schedules")
    parser.add_argument("--output", type=Path, default=bundle.FOLDER, metavar="FOLDER")
    options = parser.parse_args()
    try:
        problems = list_problems(options.filter)
    except re.error as error:
        parser.error(f"--filter: {error}")
    if not problems:
        parser.error(f"no problem matches '{options.filter}'")
    if not shutil.which(options.cuda / "bin/ptxas"):
        parser.error(f"--cuda: {options.cuda} has no bin/ptxas")
    tools = Tools(options.compiler, options.cuda)

    failures = 0
    for chip in options.target or NVIDIA_CHIPS:
        start = time.monotonic()
        libraries = [
            (problem, variant)
            for problem in problems
            for variant in ["", *list_variants(problem, chip) * options.sweep]
        ]
        manifest = build_archive(tools, chip, libraries, options.output)
        built = sum(entry.is_built for entry in manifest.entries)
        # A chip need not have every schedule.
        failures += sum(not (e.is_built or e.variant) for e in manifest.entries)
        seconds = time.monotonic() - start
        summary = f"{chip}: {built} of {len(libraries)} libraries in {seconds:.0f} s"
        print(summary, manifest.assembler and f"with {manifest.assembler}", flush=True)

    size = sum(path.stat().st_size for path in options.output.glob("*.tar.xz"))
    print(f"{options.output}: {size / 1e6:.1f} MB")
    if size > MAX_BYTES:
        sys.exit(f"error: the bundle must stay under {MAX_BYTES / 1e6:.0f} MB")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
