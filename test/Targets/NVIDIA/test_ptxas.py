"""How ptxas is found, and how its failures arrive."""

from pathlib import Path

import pytest

INPUTS = Path(__file__).parent.parent / "GPU/Inputs"
WHEEL = "lib/python3.12/site-packages/nvidia/cu13/bin"


def write_program(folder, script):
    folder.mkdir(parents=True)
    (folder / "ptxas").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "ptxas").chmod(0o755)


@pytest.fixture
def assemble(run, tmp_path):
    """Compiles to a cubin, with little in the environment but `variables`."""

    def assemble(**variables):
        output = tmp_path / "out.cubin"
        result = run(
            "quant-compile",
            INPUTS / "casts.mlir",
            *("--target=sm_80", "--emit=binary", "-o", output),
            env={"HOME": str(tmp_path), "PATH": str(tmp_path)} | variables,
            check=False,
        )
        assert output.exists() == (result.returncode == 0)
        return output.read_text().strip() if output.exists() else result.stderr

    return assemble


def test_the_order_of_the_search(assemble, tmp_path):
    assert "pip install nvidia-cuda-nvcc" in assemble()
    variables = {}
    for name, value, folder in [
        ("HOME", "home", f"home/.cache/quantir/venv/{WHEEL}"),
        ("XDG_CACHE_HOME", "xdg", f"xdg/quantir/venv/{WHEEL}"),
        ("QUANTIR_CACHE", "cache", f"cache/venv/{WHEEL}"),
        ("PATH", "path", "path"),
        ("CUDA_HOME", "cuda", "cuda/bin"),
    ]:
        # The last argument names the output.
        script = f'for last; do :; done; echo {name} "$1" "$2" > "$last"'
        write_program(tmp_path / folder, script)
        variables[name] = str(tmp_path / value)
        assert assemble(**variables) == f"{name} -arch sm_80"


def test_a_failure_carries_the_message(assemble, tmp_path):
    write_program(tmp_path / "bin", "echo Unsupported .version >&2; exit 255")
    assert "ptxas failed: Unsupported .version" in assemble(CUDA_HOME=str(tmp_path))
