"""The files that the tools read and write."""

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

SOURCE = """\
func.func @f(%x: tensor<?x3xbf16>, %n: tensor<2xi8> {quantir.weight})
    -> (tensor<?x3xbf16>, tensor<2xi8>) {
  return %x, %n : tensor<?x3xbf16>, tensor<2xi8>
}
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.mlir").write_text(SOURCE)
    np.save("x.npy", np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32))
    save_file({"codes": np.array([200, 7], np.uint8)}, "model.safetensors")
    return tmp_path


def test_inputs_are_converted_and_bf16_is_written_as_float32(run, folder):
    inputs = "--input=x.npy", "--input=model.safetensors:codes"
    result = run("quant-run", "f.mlir", *inputs, "--output=y.npy", "--output=n.npy")
    assert result.stdout == ""
    expected = np.load("x.npy").astype(ml_dtypes.bfloat16).astype(np.float32)
    np.testing.assert_array_equal(np.load("y.npy"), expected, strict=True)
    np.testing.assert_array_equal(np.load("n.npy"), np.int8([-56, 7]), strict=True)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (np.ones((5, 4)), np.int8([1, 2]), "is tensor<?x3xbf16>, but 'a.npy' holds"),
        (np.ones(3), np.int8([1, 2]), "'a.npy' holds tensor<3xf64>"),
        (np.ones((5, 3)), np.int32([1, 300]), "argument 1 of @f is tensor<2xi8>"),
        (np.ones((5, 3)), None, "b.npy"),
    ],
)
def test_bad_inputs_write_nothing(run, folder, first, second, message):
    np.save("a.npy", first)
    if second is not None:
        np.save("b.npy", second)
    before = set(folder.iterdir())
    files = "--input=a.npy", "--input=b.npy", "--output=y.npy", "--output=n.npy"
    result = run("quant-run", "f.mlir", *files, check=False)
    assert result.returncode == 1
    assert message in result.stderr
    assert set(folder.iterdir()) == before


def test_one_unwritable_output_keeps_the_other(run, folder):
    (folder / "y.npy").write_text("precious")
    before = set(folder.iterdir())
    outputs = "--output=y.npy", "--output=absent/n.npy"
    result = run("quant-run", "f.mlir", *outputs, check=False)
    assert result.returncode == 1
    assert "cannot write 'absent/n.npy'" in result.stderr
    assert (folder / "y.npy").read_text() == "precious"
    assert set(folder.iterdir()) == before


def test_output_goes_through_a_link(run, folder):
    (folder / "real.ll").write_text("old")
    (folder / "link.ll").symlink_to("real.ll")
    run("quant-compile", "f.mlir", "-o", "link.ll")
    assert (folder / "link.ll").is_symlink()
    assert "@f_prepare" in (folder / "real.ll").read_text()


def test_every_encoding_of_a_module_gives_the_same_result(run, folder):
    expected = run("quant-run", "f.mlir").stdout
    assert expected.startswith("result 0: tensor<64x3xbf16>")
    (folder / "dos.mlir").write_text("\ufeff" + SOURCE, "utf-8", newline="\r\n")
    run("quant-opt", "f.mlir", "--emit-bytecode", "-o", "f.mlirbc")
    assert run("quant-run", "dos.mlir").stdout == expected
    assert run("quant-run", "f.mlirbc").stdout == expected
    assert run("quant-run", "-", input=SOURCE).stdout == expected
    assert run("quant-run", "f.mlir", "--seed=1").stdout != expected


@pytest.mark.parametrize(
    "contents",
    [SOURCE[:90].encode(), SOURCE.encode("utf-16"), b"ML\xefR\x0d", bytes(range(256))],
    ids=["truncated", "utf-16", "bytecode", "binary"],
)
def test_a_broken_module_is_an_error(run, folder, contents):
    (folder / "bad.mlir").write_bytes(contents)
    result = run("quant-run", "bad.mlir", check=False)
    assert result.returncode == 1
    assert "bad.mlir" in result.stderr
    assert "internal error" not in result.stderr
