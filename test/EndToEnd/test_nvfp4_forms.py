"""NVFP4 operands in each form that checkpoints and frameworks hold them in."""

import numpy as np
import pytest
import torch
from ml_dtypes import float4_e2m1fn, float8_e4m3fn
from safetensors.torch import save_file

M, N, K = 3, 20, 80
BLOCKS = K // 16
# The type of the values, that of the scales, and the format's name for the latter.
FORMS = [
    ("i8", "f8E4M3FN", "e4m3"),
    ("f4E2M1FN", "ui8", "e4m3"),
    ("ui8", "f32", "f32"),
]


def pack(codes):
    codes = np.pad(codes, [(0, 0), (0, codes.shape[1] % 2)])
    return codes[:, ::2] | codes[:, 1::2] << 4


def decode(codes):
    return codes.view(float4_e2m1fn).astype(np.float64)


def product(index, values, scales, scale):
    columns = K if values == "f4E2M1FN" else K // 2
    a, b = (f"tensor<{rows}x{columns}x{values}>" for rows in (M, N))
    s, t = (f"tensor<{rows}x{BLOCKS}x{scales}>" for rows in (M, N))
    nvfp4 = f"<e2m1, scale = {scale}, block = [1, 16], outer = tensor>"
    arguments = (
        f"%a{index}: {a}, %s{index}: {s}, %b{index}: {b} {{quantir.weight}}, "
        f"%t{index}: {t} {{quantir.weight}}"
    )
    return arguments, (
        f"""%y{index} = quant.scaled_mm %a{index} as {nvfp4}, %b{index} as {nvfp4}
            lhs_scale(%s{index} : {s}) lhs_outer_scale(%g : tensor<f32>)
            rhs_scale(%t{index} : {t}) rhs_outer_scale(%g : tensor<f32>)
            alpha(%alpha : tensor<f32>) : {a}, {b} -> tensor<{M}x{N}xf32>\n"""
    )


@pytest.fixture
def call(run, tmp_path):
    """Runs `source` on the named tensors of one safetensors file."""

    def call(source, tensors, names, results, *flags):
        save_file(tensors, tmp_path / "in.safetensors")
        inputs = [f"--input={tmp_path}/in.safetensors:{name}" for name in names]
        paths = [tmp_path / f"out{index}.npy" for index in range(results)]
        outputs = [f"--output={path}" for path in paths]
        run("quant-run", "-", "--check", *flags, *inputs, *outputs, input=source)
        return [np.load(path) for path in paths]

    return call


@pytest.mark.parametrize("target", ["cpu", "sm_90a", "sm_100a", "sm_120a"])
def test_all_forms_give_one_product(call, target):
    rng = np.random.default_rng(0)
    tensors = {"g": torch.tensor(0.5), "alpha": torch.tensor(3.0)}
    numbers = []
    for name, rows in ("a", M), ("b", N):
        codes = rng.integers(0, 16, (rows, K), np.uint8)
        scales = rng.choice([0.5, 0.75, 1, 2], (rows, BLOCKS)).astype(np.float32)
        numbers.append(decode(codes) * scales.repeat(16, 1) * 0.5)
        e4m3 = torch.from_numpy(scales.astype(float8_e4m3fn).view(np.uint8))
        values = torch.from_numpy(pack(codes))
        tensors |= {
            f"{name}.i8": values.clone().view(torch.int8),
            f"{name}.f4E2M1FN": values.clone().view(torch.float4_e2m1fn_x2),
            f"{name}.ui8": values,
            f"{name}.scale.f8E4M3FN": e4m3.clone().view(torch.float8_e4m3fn),
            f"{name}.scale.ui8": e4m3,
            f"{name}.scale.f32": torch.from_numpy(scales),
        }
    arguments, lines = zip(*(product(i, *f) for i, f in enumerate(FORMS)), strict=True)
    results = ", ".join([f"tensor<{M}x{N}xf32>"] * 3)
    source = f"""
      func.func @f(%g: tensor<f32>, %alpha: tensor<f32>, {", ".join(arguments)})
          -> ({results}) {{
        {"".join(lines)}
        return %y0, %y1, %y2 : {results}
      }}"""
    names = ["g", "alpha"]
    for values, scales, _ in FORMS:
        for side in "ab":
            names += [f"{side}.{values}", f"{side}.scale.{scales}"]
    flags = [f"--target={target}", *["--simulate"] * (target != "cpu")]
    for y in call(source, tensors, names, 3, *flags):
        np.testing.assert_array_equal(y, 3 * numbers[0] @ numbers[1].T)


@pytest.mark.parametrize("target", ["linalg", "cpu", "sm_80"])
def test_views_that_are_odd_dynamic_constant_or_computed(call, target):
    codes = np.random.default_rng(0).integers(0, 16, (2, 6), np.uint8)
    odd = codes[:, :5]
    dequantize = "quant.dequantize {} from <e2m1, scale = f32> scale(%s : tensor<f32>)"
    results = "tensor<2x5xf32>, tensor<?x?xf32>, tensor<2x5xf32>, tensor<5x2xf32>"
    source = f"""
      !odd = tensor<2x5xf4E2M1FN>
      !turned = tensor<5x2xf4E2M1FN>
      func.func @f(%s: tensor<f32>, %odd: !odd, %any: tensor<?x?xf4E2M1FN>)
          -> ({results}) {{
        %0 = {dequantize.format("%odd")} : !odd -> tensor<2x5xf32>
        %1 = {dequantize.format("%any")} : tensor<?x?xf4E2M1FN> -> tensor<?x?xf32>
        %fixed = arith.constant dense<{decode(odd).tolist()}> : !odd
        %2 = {dequantize.format("%fixed")} : !odd -> tensor<2x5xf32>
        %empty = tensor.empty() : !turned
        %turned = linalg.transpose ins(%odd : !odd) outs(%empty : !turned)
            permutation = [1, 0]
        %3 = {dequantize.format("%turned")} : !turned -> tensor<5x2xf32>
        return %0, %1, %2, %3 : {results}
      }}"""
    tensors = {
        "s": torch.tensor(2.0),
        "odd": torch.from_numpy(pack(odd)),
        "any": torch.from_numpy(pack(codes)).view(torch.float4_e2m1fn_x2),
    }
    flags = [f"--target={target}", *["--simulate"] * (target == "sm_80")]
    found = call(source, tensors, list(tensors), 4, *flags)
    for y, wanted in zip(found, [odd, codes, odd, odd.T], strict=True):
        np.testing.assert_array_equal(y, 2 * decode(np.ascontiguousarray(wanted)))
