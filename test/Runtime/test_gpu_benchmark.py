"""The runner of benchmarks/gpu, on CPU tensors against the stand-in driver."""

import json
import re
import sys
from importlib import metadata
from pathlib import Path

from harness.build import Tools, build_archive
from harness.problems import Problem
from Targets.NVIDIA.test_resources import PTXAS

RIGHT, WRONG, FAULT = 3, 5, 7


def test_runner(stand_in, run, source_dir, build_dir, tmp_path, monkeypatch):
    environment = stand_in.environment(
        "sm_90a",
        PYTHONPATH=str(source_dir / "benchmarks/gpu"),
        PLANT_WRONG=str(WRONG),
        PLANT_FAULT=str(FAULT),
    )
    monkeypatch.setenv("QUANTIR_DUMP_DEVICE", environment["QUANTIR_DUMP_DEVICE"])
    problems = [
        Problem("fp8_block", 48, 256, (RIGHT,), (WRONG, FAULT)),
        # An odd row of 4-bit values is not K / 2 bytes, so this does not compile.
        Problem("w4a16", 48, 255, (), (RIGHT,)),
    ]
    tools = Tools(build_dir / "bin/quant-compile", PTXAS.parents[1])
    build_archive(tools, "sm_90a", [(p, "") for p in problems], tmp_path)

    script = Path(__file__).with_name("stand_in_torch.py")
    flags = ["--bundle", tmp_path, "--output", tmp_path]
    result = run(
        *(sys.executable, script, "sm_90a", stand_in.core, *flags),
        env=environment,
        check=False,
    )
    assert result.returncode == 1
    assert result.stdout == (tmp_path / "table.txt").read_text(), result.stderr
    assert f", ptxas {metadata.version('nvidia-cuda-nvcc')}\n" in result.stdout
    assert re.search(r"\nfp8_block 5x48x256 +right +right +WRONG\n", result.stdout)

    records = map(json.loads, (tmp_path / "results.jsonl").read_text().splitlines())
    results = [record for record in records if record["kind"] == "result"]

    def find(column, m, recipe="fp8_block"):
        key = (column, m, recipe)
        return [r for r in results if (r["column"], r["m"], r["recipe"]) == key]

    for column in ("quantize", "layer", "product", "bare", "fast", "bf16", "triton"):
        assert {r["status"] for r in find(column, RIGHT)} == {"right"}, result.stdout
    # One launch, which reads 16 bits and writes 8, and a scale for every 128.
    (cast,) = find("quantize", RIGHT)
    assert (cast["seconds"], cast["bytes"]) == (1e-3, RIGHT * (256 * 3 + 2 * 4))
    assert 1e-3 < find("product", RIGHT)[0]["relative_error"] < 3e-3

    assert re.match(
        r"with exact sums, y is \S+ at \[4, ", find("product", WRONG)[0]["message"]
    )
    assert "illegal memory access" in find("product", FAULT)[0]["message"]
    assert "error: " in find("product", RIGHT, "w4a16")[0]["message"]
