"""The Ascend interpreter's models, against NumPy and the vendor's own lowerings."""

import operator
import re

import numpy as np
import pytest
from ml_dtypes import bfloat16, float4_e2m1fn, float8_e4m3fn, float8_e5m2

from Simulator.ascend_kernels import (
    CHIPS,
    Program,
    lower_kernel,
    make_kernel,
    vendor_opt,
    write_module,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

f32, f16, i32, i16, i8 = np.float32, np.float16, np.int32, np.int16, np.int8
SHAPE = (8, 64)


def check(run, simulator, chip, program, make=make_kernel):
    kernel = make(run, chip, program.write_kernel(chip))
    program.check(program.simulate(simulator, kernel))
    return kernel


def write_vector_ops(chip, is_for_cpu=False):
    random = np.random.default_rng(0)
    x, y = random.standard_normal((2, *SHAPE)).astype(f32)
    x[0, :6] = [np.nan, 1, np.inf, 1e-40, 2, -3]
    y[0, :6] = [1, np.nan, np.inf, 1e-41, 2, 0]
    i, j = random.integers(-(2**31), 2**31, (2, *SHAPE)).astype(i32)
    j[0, :9] = i[0, :9]
    p = Program()
    vx, vy, vi, vj = map(p.input, (x, y, i, j))

    for name, function in [
        ("vadd", np.add),
        ("vsub", np.subtract),
        ("vmul", np.multiply),
        ("vmax", np.maximum),
        ("vmin", np.minimum),
    ]:
        p.op(name, [vx, vy], function(x, y))
        p.op(name, [vi, vj], function(i, j))
    p.op("vmul", [vx, p.scalar(0.1, "f32")], x * f32(0.1))
    p.op("vdiv", [vx, vy], x / y)
    p.op("vsqrt", [p.op("vabs", [vx], abs(x))], np.sqrt(abs(x)))
    p.op("vand", [vi, vj], i & j)
    p.op("vor", [vi, vj], i | j)
    p.op("vnot", [vi], ~i)
    p.op("vshl", [vi, p.scalar(7, "i32")], i << 7)
    p.op("vshr", [vi, p.scalar(7, "i32")], i >> 7, "round : false")
    for mode in ["eq", "ne", "lt", "gt", "ge", "le"]:
        mask = getattr(operator, mode)(x, y)
        vmask = p.op("vcmp", [vx, vy], mask, f"compare_mode = <{mode}>", store=False)
        p.op("vsel", [vmask, vi, vj], np.where(mask, i, j))
    vmask = p.op("vcmp", [vi, vj], i == j, "compare_mode = <eq>", store=False)
    p.op("vsel", [vmask, vx, vy], np.where(i == j, x, y))

    sign = "unsigned_src = false" if chip == "ascend950" else ""
    for kind, axis, value, array, start, type_ in [
        ("max", 1, vx, x, "0xFF800000", "f32"),
        ("min", 0, vi, i, 2**31 - 1, "i32"),
        ("sum", 1, vi, i, 0, "i32"),
    ]:
        total = getattr(array, kind)(axis, keepdims=True).astype(array.dtype)
        into = p.op("vbrc", [p.scalar(start, type_)], total, store=False)
        after = f"{sign} reduce_dims = [{axis}]"
        vtotal = p.op(f"vreduce <{kind}>", [value], total, after, into)
        spread = np.broadcast_to(total, SHAPE)
        p.op("vbrc", [vtotal], spread, f"broadcast_dims = [{axis}]")

    p.op("vtranspose", [vx], x.T, "permutation = [1, 0]")
    woven = np.stack([x, y], -1).reshape(SHAPE[0], -1)
    if not is_for_cpu:
        p.op("vinterleave", [vx, vy], woven, "interleave_channel_nums = 2")
    p.op("vdeinterleave", [vx], x[:, 0::2], "index_mode = <CHANNEL_0>")
    p.op("vdeinterleave", [vx], x[:, 1::2], "index_mode = <CHANNEL_1>")
    five, hundred, one = (p.scalar(n, "index") for n in (5, 100, 1))
    rows, columns = np.indices(SHAPE, i32)
    ramp = f"varange offset[{five}] strides[{hundred}, {one}]"
    p.op(ramp, [], 5 + 100 * rows + columns)
    return p


@pytest.mark.parametrize("chip", CHIPS)
def test_vector_ops(run, simulator, chip):
    check(run, simulator, chip, write_vector_ops(chip))


def test_vector_ops_after_the_vendors_planner(run, simulator):
    program = write_vector_ops("ascend910b")
    kernel = check(run, simulator, "ascend910b", program, lower_kernel)
    assert "pointer_cast" in kernel.ir


def test_vector_ops_mean_the_same_to_the_vendors_cpu_lowering(run, tmp_path):
    """Each of its tools has half of the rules, and neither has `vinterleave`."""
    program = write_vector_ops("ascend950", is_for_cpu=True)
    text = program.write_function()
    for chip, dialect in [("ascend950", "hivm"), ("ascend910b", "hfusion")]:
        lower = f"--execution-engine-convert-{dialect}-to-upstream"
        text = vendor_opt(
            run, chip, text, lower, "--linalg-generalize-named-ops"
        ).stdout
        text = re.sub(r"module attributes .*", "module {", text)
    (tmp_path / "k.mlir").write_text(text)
    inputs = [tmp_path / f"{name[1:]}.npy" for name in program.inputs]
    outputs = [tmp_path / f"{name[1:]}.npy" for name in program.outputs]
    for path, array in zip(inputs, program.inputs.values(), strict=True):
        np.save(path, array)
    run(
        "quant-run",
        tmp_path / "k.mlir",
        *(f"--input={path}" for path in inputs),
        *(f"--output={path}" for path in outputs),
    )
    program.check(map(np.load, outputs))


def test_exponential_and_logarithm(run, simulator):
    x = np.linspace(0.1, 20, 64, dtype=f32)
    p = Program()
    vx = p.input(x)
    p.op("vexp", [vx], np.exp(x.astype(float)).astype(f32))
    p.op("vln", [vx], np.log(x.astype(float)).astype(f32))
    check(run, simulator, "ascend910b", p)


def cast(program, value, expected, mode="rint", attributes=""):
    return program.op(
        f"vcast {attributes}", [value], expected, f"round_mode = <{mode}>"
    )


@pytest.mark.parametrize("narrow", [f16, bfloat16, float8_e4m3fn, float8_e5m2])
def test_casts_between_floats(run, simulator, narrow):
    """Every FP8 code and a spread of 16-bit ones, each tie, and its neighbours."""
    size = np.dtype(narrow).itemsize
    codes = np.arange(256) if size == 1 else np.arange(512) * 128 + [[0], [127]]
    low = codes.ravel().astype(f"u{size}")
    values = low.view(narrow)
    ties = values.astype(f32) / 2 + (low + 1).view(narrow).astype(f32) / 2
    edges = f32([np.inf, 464, 465, 61440, 65519, 65520, 3.4e38, 1e-45])
    near = [np.nextafter(ties, f32(to)) for to in (-np.inf, np.inf)]
    x = np.concatenate([values.astype(f32), ties, *near, edges, -edges])
    p = Program()
    cast(p, p.input(values), values.astype(f32))
    cast(p, p.input(x), x.astype(narrow))
    check(run, simulator, "ascend950", p)


def test_rounding_modes(run, simulator):
    x = np.arange(-64, 64, dtype=f32) / 4
    # An f16 between 1024 and 2048 is an integer.
    y = x + np.copysign(1500, x).astype(f32)
    modes = {
        "rint": np.rint,
        "round": lambda x: np.trunc(x + np.copysign(f32(0.5), x)),
        "floor": np.floor,
        "ceil": np.ceil,
        "trunc": np.trunc,
    }
    p = Program()
    vx, vy = p.input(x), p.input(y)
    for mode, function in modes.items():
        cast(p, vx, function(x), mode)
        cast(p, vx, function(x).astype(i32), mode)
        cast(p, vy, function(y).astype(f16), mode)
    odd = np.where(np.floor(y) % 2 == 1, np.floor(y), np.ceil(y))
    cast(p, vy, odd.astype(f16), "odd")
    check(run, simulator, "ascend910b", p)


@pytest.mark.parametrize("chip", CHIPS)
def test_casts_of_integers(run, simulator, chip):
    def narrow(array, dtype, saturates=chip == "ascend910b"):
        limits = np.iinfo(dtype)
        array = array.astype(np.int64)
        return (array.clip(limits.min, limits.max) if saturates else array).astype(
            dtype
        )

    small = np.arange(-128, 128).astype(i8)
    half = (small * f32(2)).astype(f16)
    wide = small.astype(i32) * 0x81_0101
    p = Program()
    vsmall, vhalf, vwide = map(p.input, (small, half, wide))
    cast(p, vsmall, small.astype(f16))
    unsigned = small.view(np.uint8).astype(f16)
    p.op("vcast", [vsmall], unsigned, "cast = <cast_unsigned>")
    cast(p, vwide, wide.astype(f32))
    cast(p, vwide, wide.astype(i8), "truncwithoverflow")
    cast(p, vwide, narrow(wide, i16))
    cast(p, vhalf, narrow(half, i8))
    cast(p, vhalf, narrow(half, i8, True), attributes="{enable_saturate = true}")
    check(run, simulator, chip, p)


def get_sizes(program, clears, *sizes):
    start = program.define("i1", f"arith.constant {str(clears).lower()}")
    return [start, *(program.scalar(size, "index") for size in sizes)]


@pytest.mark.parametrize("make", [make_kernel, lower_kernel])
@pytest.mark.parametrize(
    ("chip", "dtype", "is_transposed"),
    [
        ("ascend910b", i8, True),
        ("ascend910b", bfloat16, False),
        ("ascend950", f32, True),
        ("ascend950", float8_e4m3fn, False),
    ],
)
def test_mmad(run, simulator, chip, dtype, is_transposed, make):
    """Two products into one accumulator, over several fractals each way."""
    m, k, n = 48, 96, 64
    random = np.random.default_rng(1)
    limit = 128 if dtype is i8 else 8
    p = Program()
    total, result = 0, None
    for turn in range(2):
        a, b = (random.integers(-limit, limit, (rows, k)) for rows in (m, n))
        total = (total + a @ b.T).astype(i32 if dtype is i8 else f32)
        factors = [p.input(x.astype(dtype)) for x in (a, b if is_transposed else b.T)]
        result = p.op(
            "mmadL1 {b_transpose}" if is_transposed else "mmadL1",
            factors + get_sizes(p, turn == 0, m, k, n),
            total,
            into=result,
            store=turn == 1,
        )
    kernel = check(run, simulator, chip, p, make)
    if make is lower_kernel:
        assert "nd2nz" in kernel.ir and "fixpipe" in kernel.ir


@pytest.mark.parametrize("make", [make_kernel, lower_kernel])
@pytest.mark.parametrize("dtype", [float8_e4m3fn, float8_e5m2, float4_e2m1fn])
def test_mmad_with_scales(run, simulator, dtype, make):
    m, k, n = 32, 256, 64
    random = np.random.default_rng(2)
    p = Program()
    factors, scales, numbers = [], [], []
    for rows in (m, n):
        codes = random.integers(0, 16, (rows, k), np.uint8)
        values = codes.view(float4_e2m1fn).astype(dtype)
        exponents = random.integers(125, 130, (rows, k // 32), np.uint8)
        numbers.append(values.astype(float) * 2 ** (exponents.repeat(32, 1) - 127.0))
        is_packed = dtype is float4_e2m1fn
        factors.append(codes[:, 0::2] | codes[:, 1::2] << 4 if is_packed else values)
        scales.append(exponents)
    scales[0][3, 5], numbers[0][3, 5 * 32] = 0xFF, np.nan
    formats = "{lhsFormat = 3 : i32, rhsFormat = 3 : i32}" if is_packed else ""
    operands = [p.input(x) for x in (factors[0], factors[1].T, *scales)]
    p.op(
        f"mmadmxL1 {formats}",
        operands + get_sizes(p, True, m, factors[0].shape[1], n),
        (numbers[0] @ numbers[1].T).astype(f32),
    )
    kernel = check(run, simulator, "ascend950", p, make)
    if make is lower_kernel:
        assert "load_scale" in kernel.ir


SCALAR_OPS = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "divsi": lambda a, b: int(a / b),
    "floordivsi": operator.floordiv,
    "ceildivsi": lambda a, b: -(-a // b),
    "divui": lambda a, b: a % 2**32 // b,
    "remsi": lambda a, b: a - int(a / b) * b,
    "remui": lambda a, b: a % 2**32 % b,
    "minsi": min,
    "maxui": lambda a, b: max(a % 2**32, b),
    "xori": operator.xor,
    "shli": operator.lshift,
    "shrsi": operator.rshift,
    "shrui": lambda a, b: a % 2**32 >> b,
}


def test_scalar_ops(run, simulator):
    a, b = -2_000_000_011, 7
    body = "".join(
        f"""
        %i{index} = arith.constant {index} : index
        %r{index} = arith.{name} %a, %b : i32
        memref.store %r{index}, %out[%i{index}] : memref<?xi32>"""
        for index, name in enumerate(SCALAR_OPS)
    )
    text = write_module("ascend910b", "%out: memref<?xi32>, %a: i32, %b: i32", body)
    kernel = make_kernel(run, "ascend910b", text)
    found, *_ = simulator.launch(kernel, [np.zeros(len(SCALAR_OPS), np.uint32), a, b])
    assert list(found) == [function(a, b) % 2**32 for function in SCALAR_OPS.values()]
