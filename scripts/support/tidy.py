"""Runs clang-tidy on the files that have changed since they last passed.

A file that passes leaves a stamp named by its path, its contents and the checks, so
"changed" needs no base branch and holds across clones. A changed header is checked
through one source that includes it.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class Stamps:
    def __init__(self, folder: Path, clang_tidy: str) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        banner = subprocess.check_output([clang_tidy, "--version"]).splitlines()
        version = b"".join(line for line in banner if b"version" in line)
        self.checks = version + (ROOT / ".clang-tidy").read_bytes()

    def of(self, file: Path) -> Path:
        parts = self.checks, bytes(file.relative_to(ROOT)), file.read_bytes()
        return self.folder / hashlib.sha256(b"\0".join(parts)).hexdigest()


def read_includes(build: Path) -> dict[Path, set[Path]]:
    """Maps each source of the build to the files of ours that it reads."""
    commands = json.loads((build / "compile_commands.json").read_text())
    sources = {Path(command["file"]).resolve() for command in commands}
    log = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    includes: dict[Path, set[Path]] = {}
    for record in log.split("\n\n"):
        paths = (os.path.normpath(build / x.strip()) for x in record.split("\n")[1:])
        ours = {Path(path).resolve() for path in paths if path.startswith(f"{ROOT}/")}
        ours = {p for p in ours if p.is_file() and not p.is_relative_to(build)}
        for source in ours & sources:
            includes[source] = ours
    return includes


def choose_sources(includes: dict[Path, set[Path]], changed: set[Path]) -> list[Path]:
    chosen = changed & includes.keys()
    for header in sorted(changed):
        if not any(header in includes[source] for source in chosen):
            users = (source for source in includes if header in includes[source])
            chosen.add(min(users, key=lambda source: source.stat().st_size))
    # The largest first, so that no core idles at the end.
    return sorted(chosen, key=lambda source: -source.stat().st_size)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clang-tidy", required=True)
    parser.add_argument("--plugin", required=True, help="TidyScope.cpp, compiled")
    parser.add_argument("builds", type=Path, nargs="+", help="Ninja build folders")
    parser.add_argument("--stamps", type=Path, required=True)
    parser.add_argument("--all", action="store_true", help="ignore the stamps")
    args = parser.parse_args()

    includes: dict[Path, set[Path]] = {}
    build_of: dict[Path, Path] = {}
    for build in args.builds:
        found = read_includes(build)
        if not found:
            sys.exit(f"error: {build} has compiled none of the sources in {ROOT}")
        includes |= found
        build_of |= dict.fromkeys(found, build)
    stamps = Stamps(args.stamps, args.clang_tidy)
    # Named before the run, so that an edit made during it is not taken as checked.
    stamp = {file: stamps.of(file) for file in set().union(*includes.values())}
    changed = {file for file in stamp if args.all or not stamp[file].exists()}
    sources = choose_sources(includes, changed)
    print(f"    checking {len(sources)} of {len(includes)} sources", flush=True)

    def check(source: Path) -> bool:
        command = [args.clang_tidy, "--quiet", "--load", args.plugin]
        command += ["-p", build_of[source], source]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(f"{source}:\n{result.stdout}{result.stderr}", flush=True)
            return False
        for file in includes[source]:
            stamp[file].touch()
        return True

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, sources))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
