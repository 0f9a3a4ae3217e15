"""Prints the pins of the named dependency groups that this Python does not meet."""

import sys
import tomllib
from importlib import metadata
from pathlib import Path

PYPROJECT = Path(__file__).resolve().parents[2] / "pyproject.toml"


def is_installed(pin: str) -> bool:
    name, version = pin.split("==")
    try:
        # A local build such as 2.16.0+cpu meets its pin.
        return metadata.version(name).partition("+")[0] == version
    except metadata.PackageNotFoundError:
        return False


def main() -> None:
    groups = tomllib.loads(PYPROJECT.read_text())["dependency-groups"]
    pins = [pin for name in sys.argv[1:] for pin in groups[name]]
    print(*(pin for pin in pins if not is_installed(pin)))


if __name__ == "__main__":
    main()
