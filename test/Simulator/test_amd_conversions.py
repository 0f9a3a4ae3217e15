"""AMD's conversions, against ml_dtypes on every code and every tie."""

import itertools

import numpy as np
import pytest
from ml_dtypes import (
    bfloat16,
    finfo,
    float4_e2m1fn,
    float8_e4m3fn,
    float8_e4m3fnuz,
    float8_e5m2,
    float8_e8m0fnu,
)

from Simulator import amd_kernels
from Simulator.amd_kernels import FNUZ, OCP
from Simulator.harness import compile_kernel, write_kernel

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FP8 = {"gfx942": FNUZ, "gfx950": OCP, "gfx1201": OCP}
NARROW = {"fp4": float4_e2m1fn, **OCP}
WIDE = {
    "f32": (np.float32, "float"),
    "f16": (np.float16, "half"),
    "bf16": (bfloat16, "bfloat"),
}
OLD = 0x12345678


def evaluate(simulator, chip, calls, **inputs):
    """Each call's result, as [row, byte], for each row of the named inputs.

    A call is a result type and the rest; an input is a type and an array.
    """
    rows = len(next(iter(inputs.values()))[1])
    blocks = -(-rows // 64)
    data = np.zeros((blocks * 64, len(inputs) + len(calls), 8), np.uint8)
    body = """
      %block = call i32 @llvm.amdgcn.workgroup.id.x()
      %start = mul i32 %block, 64
      %row = add i32 %start, %t\n"""
    for slot in range(data.shape[1]):
        body += f"""%p{slot} = getelementptr [{data.shape[1]} x i64],
          ptr addrspace(1) %data, i32 %row, i32 {slot}\n"""
    for slot, (name, (kind, values)) in enumerate(inputs.items()):
        raw = values.copy().view(np.uint8).reshape(rows, -1)
        data[:rows, slot, : raw.shape[1]] = raw
        body += f"%{name} = load {kind}, ptr addrspace(1) %p{slot}\n"
    for slot, (kind, call) in enumerate(calls, len(inputs)):
        body += f"""%r{slot} = call {kind} @llvm.amdgcn.{call}
          store {kind} %r{slot}, ptr addrspace(1) %p{slot}\n"""
    (result,) = simulator.launch(write_kernel(chip, body, 64), [data], (blocks,))
    return result[:rows, len(inputs) :].swapaxes(0, 1)


def assert_same(actual, expected):
    """Bit for bit, except that one NaN is as good as another."""
    actual, expected = np.float32(actual), np.float32(expected)
    np.testing.assert_array_equal(actual, expected)
    assert np.all((np.signbit(actual) == np.signbit(expected)) | np.isnan(expected))


def unpack(raw, dtype):
    """The elements of the first word of each row."""
    word = raw[:, :4].copy()
    if dtype == float4_e2m1fn:
        word = np.stack([word & 15, word >> 4], -1).reshape(-1, 8)
    return word.view(dtype)


def all_codes(dtype):
    return np.arange(2 ** finfo(dtype).bits, dtype=np.uint8).view(dtype)


def hard_values(dtype, source=np.float32):
    """Every code, every tie and its neighbours, and values beyond the range."""
    codes = np.float32(all_codes(dtype))
    steps = np.unique(np.abs(codes[np.isfinite(codes)]))
    steps = np.append(steps, 2 * steps[-1] - steps[-2])
    ties = ((steps[1:] + steps[:-1]) / 2).astype(source)
    near = [np.nextafter(ties, source(limit)) for limit in (0, np.inf)]
    values = np.float32(
        [*steps, *ties, *near[0], *near[1], 1e-30, 1e30, np.inf, np.nan]
    )
    return np.concatenate([values, -values])


def scale_operands(exponents):
    """The operands, with noise around the exponent, and what they stand for."""
    noise = np.random.default_rng(0).integers(0, 2**32, len(exponents), np.uint32)
    operands = noise & 0x807FFFFF | np.uint32(exponents) << 23
    return operands, np.float64(np.uint8(exponents).view(float8_e8m0fnu))[:, None]


def assert_replaces_pair(raw, dtype, pair, values):
    expected = unpack(np.full((len(raw), 1), OLD, np.uint32).view(np.uint8), dtype)
    if dtype == float4_e2m1fn:
        # It has no NaN, and the model gives the largest value of either sign.
        found = unpack(raw, dtype)[:, 2 * pair : 2 * pair + 2]
        values = np.where(np.isnan(values), np.copysign(6, np.float32(found)), values)
    expected[:, 2 * pair : 2 * pair + 2] = values.astype(dtype)
    assert_same(unpack(raw, dtype), expected)


def every_byte(repeats=1):
    """Words that have every byte in every position."""
    return np.tile(
        np.uint8((np.arange(256)[:, None] + [0, 67, 134, 201]) % 256), (repeats, 1)
    )


@pytest.mark.parametrize("chip", FP8)
def test_narrowing(simulator, chip):
    x = np.concatenate([hard_values(dtype) for dtype in FP8[chip].values()])
    pairs = np.stack([x, x[::-1]], 1)
    forms = list(itertools.product(FP8[chip], (0, 1)))
    calls = [
        ("i32", f"cvt.pk.{name}.f32(float %x, float %y, i32 {OLD}, i1 {pair})")
        for name, pair in forms
    ]
    results = evaluate(simulator, chip, calls, x=("float", x), y=("float", x[::-1]))
    for (name, pair), raw in zip(forms, results, strict=True):
        assert_replaces_pair(raw, FP8[chip][name], pair, pairs)


@pytest.mark.parametrize("chip", FP8)
def test_widening(simulator, chip):
    words = every_byte()
    calls, expected = [], []
    for name, dtype in FP8[chip].items():
        for byte in range(4):
            calls.append(("float", f"cvt.f32.{name}(i32 %w, i32 {byte})"))
            expected.append(words.view(dtype)[:, byte : byte + 1])
        for pair in range(2):
            calls.append(("<2 x float>", f"cvt.pk.f32.{name}(i32 %w, i1 {pair})"))
            expected.append(words.view(dtype)[:, 2 * pair : 2 * pair + 2])
    results = evaluate(simulator, chip, calls, w=("i32", words))
    for raw, values in zip(results, expected, strict=True):
        assert_same(raw.view(np.float32)[:, : values.shape[1]], values)


def selectors(name):
    return enumerate(
        ["i32 0", "i32 1", "i32 2", "i32 3"] if name == "fp4" else ["i1 0", "i1 1"]
    )


@pytest.mark.parametrize("wide", WIDE)
def test_scaled_narrowing(simulator, wide):
    source, kind = WIDE[wide]
    values = np.concatenate([hard_values(dtype, source) for dtype in NARROW.values()])
    exponents = np.repeat([0, 120, 127, 130, 254, 255], len(values))
    operands, scales = scale_operands(exponents)
    pairs = np.tile(np.stack([values, values[::-1]], 1), (6, 1))
    pairs = (pairs * np.nan_to_num(scales, nan=1)).astype(source)
    inputs = {"x": (f"<2 x {kind}>", pairs)}
    if wide == "f32":
        inputs = {"x": (kind, pairs[:, 0]), "y": (kind, pairs[:, 1])}
    sources = ", ".join(f"{kind} %{name}" for name, (kind, _) in inputs.items())

    calls, forms = [], []
    for name, dtype in NARROW.items():
        word, old = "<2 x i16>", "<i16 u0x5678, i16 u0x1234>"
        if name == "fp4":
            word, old = "i32", OLD
        for pair, selector in selectors(name):
            arguments = f"{word} {old}, {sources}, float %s, {selector}"
            calls.append((word, f"cvt.scalef32.pk.{name}.{wide}({arguments})"))
            forms.append((dtype, pair))
    results = evaluate(simulator, "gfx950", calls, **inputs, s=("float", operands))
    for form, raw in zip(forms, results, strict=True):
        assert_replaces_pair(raw, *form, np.float64(pairs) / scales)


@pytest.mark.parametrize("wide", WIDE)
def test_scaled_widening(simulator, wide):
    result_type, kind = WIDE[wide]
    exponents = [0, 1, 103, 110, 127, 135, 142, 254, 255]
    words = every_byte(len(exponents))
    operands, scales = scale_operands(np.repeat(exponents, 256))
    calls, expected = [], []
    for name, dtype in NARROW.items():
        values = (np.float64(unpack(words, dtype)) * scales).astype(result_type)
        for pair, selector in selectors(name):
            call = f"cvt.scalef32.pk.{wide}.{name}(i32 %w, float %s, {selector})"
            calls.append((f"<2 x {kind}>", call))
            expected.append(values[:, 2 * pair : 2 * pair + 2])
        if wide == "f32" and name != "fp4":
            calls.append((kind, f"cvt.scalef32.f32.{name}(i32 %w, float %s, i32 3)"))
            expected.append(values[:, 3:])
    inputs = {"w": ("i32", words), "s": ("float", operands)}
    results = evaluate(simulator, "gfx950", calls, **inputs)
    for raw, values in zip(results, expected, strict=True):
        assert_same(raw.view(result_type)[:, : values.shape[1]], values)


@pytest.mark.parametrize(
    ("chip", "dtype", "wide", "instructions"),
    [
        ("gfx942", float8_e4m3fnuz, np.float32, ["pk.fp8.f32", "pk.f32.fp8"]),
        ("gfx950", float8_e4m3fn, np.float32, ["pk.fp8.f32", "pk.f32.fp8"]),
        ("gfx950", float8_e5m2, bfloat16, ["pk.bf8.bf16", "pk.bf16.bf8"]),
    ],
)
def test_triton_casts(simulator, chip, dtype, wide, instructions):
    x = hard_values(dtype, wide)
    x = np.resize(x[np.abs(x) <= float(finfo(dtype).max)], 1024).astype(wide)
    arguments = [x, np.zeros(1024, dtype), np.zeros_like(x)]
    kernel = compile_kernel(amd_kernels.round_trip, chip, arguments, {"SIZE": 1024})
    for instruction in instructions:
        assert f".{instruction}(" in kernel.ir
    # Triton sets the mode that saturates, which no value here needs.
    kernel = kernel.mutate(r".*@llvm\.amdgcn\.s\.setreg.*", "")
    for result in simulator.launch(kernel, arguments)[1:]:
        assert_same(result, x.astype(dtype))


@pytest.mark.parametrize(("chip", "after_signal"), [("gfx90a", 4), ("gfx1201", -4)])
def test_median(simulator, chip, after_signal):
    """A NaN makes it the minimum, so a clamp loses the NaN."""
    x = np.float32([-np.inf, -4, -0.0, 0, 3, 4, 9, np.nan, 0])
    x.view(np.uint32)[-1] = 0x7F800001
    calls = [
        ("float", "fmed3.f32(float %x, float -4.0, float 4.0)"),
        ("half", "fmed3.f16(half 4.0, half %h, half -4.0)"),
    ]
    halves = np.float16([*x[:-1], 1])
    single, half = evaluate(simulator, chip, calls, x=("float", x), h=("half", halves))
    expected = [-4, -4, -0.0, 0, 3, 4, 4, -4]
    assert_same(single.view(np.float32)[:, 0], [*expected, after_signal])
    assert_same(half.view(np.float16)[:, 0], [*expected, 1])


def test_rounding_toward_zero(simulator):
    x = np.float32([1 + 2**-10 - 2**-23, -1e9, np.inf, 1.9 * 2**-24, -1e-9, np.nan])
    calls = [("<2 x half>", "cvt.pkrtz(float %x, float 2.0)")]
    (raw,) = evaluate(simulator, "gfx942", calls, x=("float", x))
    expected = [1, -65504, np.inf, 2**-24, -0.0, np.nan]
    assert_same(unpack(raw, np.float16), [[value, 2] for value in expected])
