"""Checks QuantIR's kernels on this machine's GPU, and times them beside peers."""

import argparse
import platform
import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from . import bundle
from .device import Device
from .peers import list_peers
from .problems import Problem
from .report import Report
from .source import get_schedule, list_functions
from .tasks import OURS, Bench, Outcome, Task
from .worker import Worker


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("benchmarks/gpu/run", description=__doc__)
    parser.add_argument(
        "--filter", default="", metavar="REGEX", help="of names such as mxfp4/4096x4096"
    )
    parser.add_argument(
        "--sweep", action="store_true", help="time our other schedules, and no peers"
    )
    parser.add_argument(
        "--budget", type=float, default=450, metavar="SECONDS", help="default: 450"
    )
    parser.add_argument("--bundle", type=Path, default=bundle.FOLDER, metavar="FOLDER")
    results = bundle.FOLDER.with_name("results")
    parser.add_argument("--output", type=Path, default=results, metavar="FOLDER")
    options = parser.parse_args(arguments)
    try:
        re.compile(options.filter)
        options.output.mkdir(parents=True, exist_ok=True)
    except re.error as error:
        parser.error(f"--filter: {error}")
    except OSError as error:
        parser.error(f"--output: {error}")
    return options


def open_bundle(folder: Path, chip: str, libraries: Path) -> bundle.Manifest:
    archive = bundle.get_archive(folder, chip)
    if not archive.exists():
        sys.exit(
            f"error: the GPU is {chip}, but benchmarks/gpu/build left no {archive}"
        )
    manifest = bundle.unpack(archive, libraries)
    found = tuple(map(int, re.findall(r"\d+", platform.libc_ver()[1])))
    if found < manifest.glibc:
        needed = ".".join(map(str, manifest.glibc))
        sys.exit(f"error: the libraries need glibc {needed}; build on an older system")
    return manifest


def list_tasks(problem: Problem, m: int, variants: list[str]) -> list[Task]:
    return [
        Task(problem, m, name, variant)
        for variant in variants
        for name in OURS
        if name in list_functions(problem, get_schedule(variant))
    ]


def list_cases(
    manifest: bundle.Manifest, chip: str, options: argparse.Namespace
) -> list[list[Task]]:
    variants: dict[Problem, list[str]] = {}
    for entry in manifest.entries:
        is_wanted = not entry.variant or (options.sweep and entry.is_built)
        if is_wanted and re.search(options.filter, entry.problem.name):
            variants.setdefault(entry.problem, []).append(entry.variant)

    cases = []
    for problem, own in variants.items():
        if options.sweep and len(own) == 1:
            continue
        for m in sorted(problem.timed_rows + problem.checked_rows):
            tasks = list_tasks(problem, m, own)
            if m in problem.timed_rows and not options.sweep:
                tasks += [
                    Task(problem, m, *key) for key in list_peers(problem, m, chip)
                ]
            cases.append(tasks)
    return cases


def run(worker: Worker, libraries: Path, options: argparse.Namespace) -> Report:
    machine = worker.ask(None)
    if isinstance(machine, Outcome):
        sys.exit(f"error: cannot use the GPU: {machine.message}")
    manifest = open_bundle(options.bundle, machine.chip, libraries)
    cases = list_cases(manifest, machine.chip, options)
    if not cases:
        built = "built with --sweep " * options.sweep
        sys.exit(f"error: no problem {built}matches '{options.filter}'")
    missing = {
        (entry.problem, entry.variant): Outcome("failed", entry.remarks)
        for entry in manifest.entries
        if not entry.is_built
    }

    report = Report(options.output, machine, manifest)
    for tasks in cases:
        for task in tasks:
            failure = task.column in OURS and missing.get((task.problem, task.variant))
            report.add(task, failure or worker.run(task))
        report.print_case(tasks)
    return report


def main(
    arguments: list[str], start: float, make_device: Callable[[], Device] = Device
) -> int:
    options = parse(arguments)
    with tempfile.TemporaryDirectory() as name:
        libraries = Path(name)
        worker = Worker(lambda: Bench(make_device(), libraries), start + options.budget)
        try:
            report = run(worker, libraries, options)
        finally:
            worker.stop()
    return 0 if report.finish(time.monotonic() - start) else 1
