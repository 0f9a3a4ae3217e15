"""Files that NumPy and safetensors wrote, taken through quant-run and back."""

import ml_dtypes
import numpy as np
import pytest
import torch
from safetensors.torch import save_file

NPY_TYPES = {
    "int8": "i8",
    "int16": "i16",
    "int32": "i32",
    "int64": "i64",
    "float16": "f16",
    "float32": "f32",
    "float64": "f64",
}
SAFETENSORS_FLOATS = [
    "float8_e4m3fn",
    "float8_e5m2",
    "float8_e4m3fnuz",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
    "bfloat16",
    "float16",
]


@pytest.fixture
def identity(run, tmp_path):
    """Passes a file as an argument of the given type, and loads the result."""

    def identity(source, tensor, check=True):
        program, output = tmp_path / "identity.mlir", tmp_path / "out put:1.npy"
        program.write_text(
            f"func.func @f(%x: tensor<{tensor}>) -> tensor<{tensor}> {{\n"
            f"  return %x : tensor<{tensor}>\n}}\n"
        )
        flags = "--target=reference", f"--input={source}", f"--output={output}"
        result = run("quant-run", program, *flags, check=check)
        if check:
            return np.load(output)
        assert result.returncode == 1
        assert not output.exists()
        return result.stderr

    return identity


@pytest.fixture
def save(tmp_path):
    def save(array, version=None):
        path = tmp_path / "in put:1.npy"
        with path.open("wb") as file:
            np.lib.format.write_array(file, array, version)
        return path

    return save


@pytest.mark.parametrize(
    ("order", "bytes_order", "version"),
    [("C", "<", (1, 0)), ("F", "<", (2, 0)), ("C", ">", (3, 0)), ("F", ">", (1, 0))],
)
@pytest.mark.parametrize("dtype", NPY_TYPES)
def test_npy_layouts(identity, save, dtype, order, bytes_order, version):
    array = (np.random.default_rng(0).normal(size=(2, 3, 5)) * 30).astype(dtype)
    stored = array.astype(array.dtype.newbyteorder(bytes_order), order=order)
    result = identity(save(stored, version), f"2x3x5x{NPY_TYPES[dtype]}")
    np.testing.assert_array_equal(result, array, strict=True)


@pytest.mark.parametrize(
    ("array", "tensor"),
    [
        (np.array(1.5, np.float32), "f32"),
        (np.zeros((0, 3), np.float32), "?x3xf32"),
        (np.array([True, False, True]), "3xi1"),
    ],
)
def test_npy_corner_cases(identity, save, array, tensor):
    np.testing.assert_array_equal(identity(save(array), tensor), array, strict=True)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("dtype", "element"), [(ml_dtypes.bfloat16, "bf16"), (np.float16, "f16")]
)
def test_float32_is_rounded_to_the_argument(identity, save, dtype, element):
    bits = np.random.default_rng(0).integers(2**32, size=2**17, dtype=np.uint32)
    bits[::2] &= 0xFFFFF000  # Many of these are ties.
    array = bits.view(np.float32)
    result = identity(save(array), f"?x{element}")
    assert result.dtype == (np.float32 if element == "bf16" else np.float16)
    np.testing.assert_array_equal(result, array.astype(dtype).astype(np.float32))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{}, {}]), "pickled Python objects"),
        (np.zeros(2, [("a", "f4")]), "structured"),
        (np.zeros(2, ml_dtypes.bfloat16), "save the array as float32"),
        (np.zeros(2, np.complex64), "'<c8'"),
        (np.array(["a", "b"]), "'<U1'"),
    ],
)
def test_npy_of_other_things(identity, save, array, message):
    assert message in identity(save(array), "2xf32", check=False)


@pytest.mark.parametrize("name", SAFETENSORS_FLOATS)
def test_every_safetensors_code(identity, tmp_path, name):
    dtype = getattr(torch, name)
    codes = np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}")
    tensor = torch.from_numpy(codes).view(dtype)
    path = tmp_path / "a b:c.safetensors"
    save_file({"a": torch.ones(3), "dense:0": tensor}, path, metadata={"by": "[{"})
    result = identity(f"{path}:dense:0", "?xf32")
    np.testing.assert_array_equal(result, tensor.float().numpy())


def test_unknown_and_truncated_safetensors(identity, tmp_path):
    path = tmp_path / "model.safetensors"
    save_file({"mlp.bias": torch.ones(2), "mlp.weight": torch.ones(2)}, path)
    error = identity(f"{path}:mlp.weigth", "2xf32", check=False)
    assert "nearest: 'mlp.weight'" in error
    path.write_bytes(path.read_bytes()[:-1])
    assert "truncated" in identity(f"{path}:mlp.bias", "2xf32", check=False)
