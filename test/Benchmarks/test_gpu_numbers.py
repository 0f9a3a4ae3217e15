"""What benchmarks/gpu judges results by."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
import torch

from harness import check, elements
from harness.operands import draw_case, draw_floats
from harness.problems import Problem
from harness.quantized import quantize
from harness.recipes import RECIPES, TensorType
from harness.source import list_functions, write_module
from Reference.primitives import cast, decode


@pytest.mark.parametrize("element", elements.LIMITS)
def test_elements(element):
    codes = np.arange(len(elements.list_values(element)), dtype=np.uint8)
    values = decode(element, codes)
    np.testing.assert_array_equal(elements.list_values(element), values)
    values = np.unique(values[np.isfinite(values)])
    ties = (values[:-1] + values[1:]) / 2
    x = np.concatenate(
        [values, ties, *(np.nextafter(ties, end) for end in values[[0, -1]])]
    )
    found = elements.encode(element, torch.from_numpy(x).double())
    mask = 15 if element == "int4" else 255
    np.testing.assert_array_equal(found, cast(element, x) & mask)


def test_quantize(run, tmp_path):
    """The reference interpreter gives the same bytes for each computed format."""
    formats = [f for r in RECIPES.values() for f in (r.inputs, r.weight)]
    formats = [f for f in dict.fromkeys(formats) if f.scale and not f.zero_point]
    torch.manual_seed(0)
    x, type = draw_floats(131, 168, "cpu"), TensorType((131, 168), "bf16")
    x[2] = 0
    np.save(tmp_path / "x.npy", x.float().numpy())

    lines, types, expected = [], {}, {}
    for i, format in enumerate(formats):
        parts = {f"q{i}{key}": t for key, t in format.get_parts(131, 168).items()}
        lines.append(
            f"%{', %'.join(parts)} = quant.quantize %x to {format}"
            f" : {type} -> {', '.join(map(str, parts.values()))}"
        )
        types |= parts
        expected |= quantize(format, x).get_parts(f"q{i}")
    results = ", ".join(map(str, types.values()))
    source = f"""func.func @f(%x: {type}) -> ({results}) {{
      {" ".join(lines)}
      return %{", %".join(types)} : {results}
    }}"""
    flags = ["--target=reference", "--input=x.npy"]
    flags += [f"--output={name}.npy" for name in types]
    run("quant-run", "-", *flags, input=source, cwd=tmp_path)
    for name, tensor in expected.items():
        assert (
            np.load(tmp_path / f"{name}.npy").tobytes() == tensor.numpy().tobytes()
        ), name


def test_functions_follow_the_presets(run):
    """A layer decomposes into the very ops that are timed alone."""
    problems = [Problem(name, 523, 1224) for name in RECIPES]
    source = "// -----\n".join(write_module(problem, "") for problem in problems)
    flags = ["--split-input-file", "--quant-decompose"]
    modules = run("quant-opt", *flags, input=source).stdout.split("// -----")
    for problem, module in zip(problems, modules, strict=True):
        ops = [re.sub(r"%[\w#]+", "", op) for op in re.findall(r"= quant\..*", module)]
        if "layer" in list_functions(problem):
            product, cast, *layer = ops
            assert layer == [cast, product]
        else:
            assert len(ops) == 1


@pytest.mark.parametrize(
    "recipe", ["fp8_block", "nvfp4", "w8a8", "w4a16", "w4a8_dynamic"]
)
def test_product_checks(monkeypatch, recipe):
    monkeypatch.setattr(check, "CHUNK", 2 * 130)
    problem = Problem(recipe, 130, 300)
    for is_exact in (False, True):
        case = draw_case(problem, 5, is_exact, "cpu")
        a, b = case.lhs.dequantize().float(), case.rhs.dequantize().float()

        def judge(y, case=case, is_exact=is_exact):
            if is_exact:
                return check.check_exact_product(y.bfloat16(), case)
            return check.check_product(y.bfloat16(), case.lhs, case.rhs, True)

        y = a @ b.T
        judge(y)
        unwritten = y.clone()
        unwritten[4, 129] = math.nan
        with pytest.raises(check.WrongResult, match=r"y is nan at \[4, 129\]"):
            judge(unwritten)
        for wrong in (a[:, 16:] @ b[:, 16:].T, y.roll(1, 0)):
            with pytest.raises(check.WrongResult):
                judge(wrong)


def test_narrow_bound():
    """128 terms of 1: T = 1 and R = 128, which allow 150 * 129 / 2^13 = 2.36."""
    format = RECIPES["fp8_dynamic"].inputs
    ones = quantize(format, torch.ones(1, 128))
    check.check_product(torch.tensor([[125.5]]), ones, ones, is_narrow=True)
    for y, is_narrow in ((125.0, True), (127.5, False)):
        with pytest.raises(check.WrongResult, match=r"at \[0, 0\], but must be 128"):
            check.check_product(torch.tensor([[y]]), ones, ones, is_narrow)


@pytest.mark.parametrize("recipe", ["w4a4_mxfp4_flatquant", "w4a4_int4_flatquant"])
@pytest.mark.parametrize("is_exact", [False, True])
def test_kronecker_checks(recipe, is_exact):
    case = draw_case(Problem(recipe, 2, 16 * 20), 9, is_exact, "cpu")
    judge = check.check_exact_kronecker if is_exact else check.check_kronecker

    def transform(left):
        half = (case.x.float().view(9, 16, 20) @ case.right.float()).bfloat16()
        x = (left.float().T @ half.float()).bfloat16()
        return quantize(case.lhs.format, x.flatten(1))

    right = transform(case.left)
    judge(right, case)
    for wrong in (transform(case.left.T), replace(right, values=right.values.roll(1))):
        with pytest.raises(check.WrongResult):
            judge(wrong, case)
