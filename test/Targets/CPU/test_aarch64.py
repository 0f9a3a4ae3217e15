"""The portable kernels, compiled for AArch64 and run under QEMU."""

import re
from pathlib import Path

import numpy as np
import pytest

M, N, K = 9, 68, 600  # As in Inputs/aarch64_main.c.
RECIPES = ["w8a8_dynamic", "mxfp4", "fp8_block", "w4a16"]
LAYER = f"""
func.func @layer(%x: tensor<?x{K}xf32>, %w: tensor<{K}x{N}xf32> {{quantir.weight}})
    -> tensor<?x{N}xf32> {{
  %c0 = arith.constant 0 : index
  %m = tensor.dim %x, %c0 : tensor<?x{K}xf32>
  %empty = tensor.empty(%m) : tensor<?x{N}xf32>
  %y = linalg.matmul ins(%x, %w : tensor<?x{K}xf32>, tensor<{K}x{N}xf32>)
      outs(%empty : tensor<?x{N}xf32>) -> tensor<?x{N}xf32>
  return %y : tensor<?x{N}xf32>
}}
"""


@pytest.fixture(scope="module")
def clang(build_dir):
    cache = (build_dir / "CMakeCache.txt").read_text()
    return Path(
        re.search(r"^MLIR_DIR:\w+=(.*)/lib.*/cmake/mlir", cache, re.M)[1], "bin/clang"
    )


@pytest.mark.parametrize("recipe", RECIPES)
def test_matches_the_reference(run, clang, tmp_path, recipe):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((M, K), np.float32) * np.float32(2) ** (
        np.arange(K, dtype=np.float32) // 100
    )
    w = rng.standard_normal((K, N), np.float32) * np.arange(1, N + 1, dtype=np.float32)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "w.npy", w)
    (tmp_path / "layer.mlir").write_text(LAYER)

    def tool(program, flags):
        run(program, "layer.mlir", f"--recipe={recipe}", *flags.split(), cwd=tmp_path)

    tool("quant-run", "--target=reference --input=x.npy --input=w.npy --output=y.npy")
    tool("quant-compile", "--target=aarch64 --emit=binary -o layer.o")
    main = Path(__file__).parent / "Inputs/aarch64_main.c"
    flags = "--target=aarch64-linux-gnu -ffreestanding -nostdlib -static -fuse-ld=lld"
    run(clang, *flags.split(), main, "layer.o", "-o", "layer", cwd=tmp_path)
    data = x.tobytes() + w.tobytes()
    output = run("qemu-aarch64", tmp_path / "layer", input=data, text=False).stdout

    # K roundings of f32 at the most, on sums no larger than this.
    bound = K * 2.0**-24 * (np.abs(x) @ np.abs(w))
    found = np.frombuffer(output, np.float32).reshape(M, N)
    assert (np.abs(found - np.load(tmp_path / "y.npy")) <= bound).all()
