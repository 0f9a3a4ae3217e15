"""The built files: an archive for each chip, with its libraries and a manifest."""

import json
import tarfile
from dataclasses import asdict, dataclass
from pathlib import Path

from .problems import Problem

FOLDER = Path(__file__).resolve().parent.parent / "built"
MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Entry:
    """A library, or why there is none."""

    problem: Problem
    variant: str
    # What the compiler printed: its choices and warnings, or its error.
    remarks: str
    is_built: bool


@dataclass(frozen=True)
class Manifest:
    commit: str
    # Such as "ptxas 13.2.86"; empty for AMD.
    assembler: str
    # The oldest that loads the libraries.
    glibc: tuple[int, ...]
    entries: list[Entry]


def get_archive(folder: Path, chip: str) -> Path:
    return folder / f"{chip}.tar.xz"


def pack(manifest: Manifest, libraries: Path, archive: Path) -> None:
    (libraries / MANIFEST).write_text(json.dumps(asdict(manifest)))
    partial = archive.with_suffix(".partial")
    with tarfile.open(partial, "w:xz", preset=3) as tar:
        for path in [libraries / MANIFEST, *sorted(libraries.glob("*.so"))]:
            tar.add(path, path.name)
    partial.replace(archive)


def unpack(archive: Path, libraries: Path) -> Manifest:
    with tarfile.open(archive) as tar:
        for member in tar:
            if file := tar.extractfile(member):
                (libraries / Path(member.name).name).write_bytes(file.read())
    fields = json.loads((libraries / MANIFEST).read_text())
    entries = []
    for entry in fields["entries"]:
        name, n, k, timed, checked = entry["problem"].values()
        problem = Problem(name, n, k, tuple(timed), tuple(checked))
        entries.append(Entry(**entry | {"problem": problem}))
    return Manifest(**fields | {"glibc": tuple(fields["glibc"]), "entries": entries})
