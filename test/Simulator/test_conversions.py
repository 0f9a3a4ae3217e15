"""NVIDIA's conversions, and arithmetic on pairs of 16-bit floats."""

import ml_dtypes
import numpy as np
import pytest

from Simulator import blackwell_kernels
from Simulator.harness import compile_kernel, write_kernel
from Simulator.products import TYPES

E2M1_PTX = """asm "{ .reg .b8 pair; cvt.rn.satfinite.e2m1x2.f32 pair, $1, $2;
  mov.b16 $0, {pair, 0}; }", "=h,f,f" """
PAIRS = {"f16": "<2 x half>", "bf16": "<2 x bfloat>"}


def apply(simulator, chip, operation, result, *operands):
    """Each `%r` of `operation`. An operand, `%a` and so on, is a type and an array.

    Every array, and the one returned, has a 32-bit word for each evaluation.
    """
    words = np.stack([values.view(np.uint32) for _, values in operands], axis=1)
    loads = "".join(
        f"""%p{name} = getelementptr i32, ptr addrspace(1) %row, i32 {index}
            %{name} = load {kind}, ptr addrspace(1) %p{name}
        """
        for index, (name, (kind, _)) in enumerate(zip("abc", operands, strict=False))
    )
    body = f"""br label %loop
      loop:
        %i = phi i32 [0, %entry], [%next, %loop]
        %row = getelementptr [{len(operands)} x i32], ptr addrspace(1) %data, i32 %i
        {loads}
        {operation}
        store i32 0, ptr addrspace(1) %row
        store {result} %r, ptr addrspace(1) %row
        %next = add i32 %i, 1
        %more = icmp ult i32 %next, {len(words)}
        br i1 %more, label %loop, label %done
      done:"""
    return simulator.launch(write_kernel(chip, body), [words])[0][:, 0].copy()


def get_bits(element):
    return ml_dtypes.finfo(TYPES[element]).bits


def decode(codes, element):
    storage = np.uint16 if get_bits(element) == 16 else np.uint8
    with np.errstate(invalid="ignore"):
        return codes.astype(storage).view(TYPES[element]).astype(np.float32)


def split(pairs, element):
    """The values of the low halves and of the high ones."""
    bits = get_bits(element)
    return decode(np.stack([pairs % 2**bits, pairs >> bits]), element)


def assert_same(found, expected):
    """Tells the zeros apart, but not the NaNs."""
    found, expected = (np.where(np.isnan(x), np.nan, x) for x in (found, expected))
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(np.signbit(found), np.signbit(expected))


def hard_inputs(element):
    """Every code's value, every tie with its neighbours, and what is out of range."""
    values = decode(np.arange(2 ** get_bits(element)), element)
    finite = np.unique(values[np.isfinite(values)]).astype(np.float64)
    ties = ((finite[1:] + finite[:-1]) / 2).astype(np.float32)
    near = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    special = np.float32([np.inf, -np.inf, np.nan, 3.4e38, -7e4, 1e-45, -1e-45])
    return np.concatenate([values, ties, *near, special])


@pytest.mark.parametrize(
    ("chip", "element", "callee"),
    [
        ("sm_80", "f16", "@llvm.nvvm.ff2f16x2.rn"),
        ("sm_80", "bf16", "@llvm.nvvm.ff2bf16x2.rn"),
        ("sm_80", "bf16", 'asm "cvt.rn.satfinite.bf16x2.f32 $0, $1, $2;", "=r,f,f"'),
        ("sm_89", "e4m3", "@llvm.nvvm.ff.to.e4m3x2.rn"),
        ("sm_90a", "e5m2", "@llvm.nvvm.ff.to.e5m2x2.rn"),
        ("sm_90a", "e4m3", "@llvm.nvvm.ff.to.e4m3x2.rn.relu"),
        ("sm_100a", "e2m1", "@llvm.nvvm.ff.to.e2m1x2.rn.satfinite"),
        pytest.param("sm_120a", "e2m1", E2M1_PTX, id="e2m1-ptx"),
    ],
)
def test_narrowing(simulator, chip, element, callee):
    x = hard_inputs(element)
    x = np.stack([x, x[::-1]])
    result = PAIRS.get(element, "i16")
    call = f"%r = call {result} {callee}(float %a, float %b)"
    pairs = apply(simulator, chip, call, result, ("float", x[1]), ("float", x[0]))
    largest = float(ml_dtypes.finfo(TYPES[element]).max)
    with np.errstate(over="ignore", invalid="ignore"):
        if element not in PAIRS or "satfinite" in callee:
            x = np.clip(x, -largest, largest)
        if element == "e2m1":
            x[np.isnan(x)] = largest
        if "relu" in callee:
            x[x <= 0] = 0
        expected = x.astype(TYPES[element]).astype(np.float32)
    assert_same(split(pairs, element), expected)


@pytest.mark.parametrize("element", ["e4m3", "e5m2", "e2m1"])
def test_widening(simulator, element):
    codes = np.arange(4 ** get_bits(element), dtype=np.uint32)
    call = f"%r = call <2 x half> @llvm.nvvm.{element}x2.to.f16x2.rn(i16 %a)"
    pairs = apply(simulator, "sm_120a", call, "<2 x half>", ("i16", codes))
    assert_same(split(pairs, "f16"), split(codes, element))


@pytest.mark.parametrize("element", ["e4m3", "e5m2"])
def test_narrowing_of_halves(simulator, element):
    codes = np.arange(2**16, dtype=np.uint16)
    call = f"%r = call i16 @llvm.nvvm.f16x2.to.{element}x2.rn(<2 x half> %a)"
    pairs = apply(simulator, "sm_89", call, "i16", ("<2 x half>", codes))
    largest = float(ml_dtypes.finfo(TYPES[element]).max)
    with np.errstate(invalid="ignore"):
        x = np.clip(split(codes.view(np.uint32), "f16"), -largest, largest)
        assert_same(split(pairs, element), x.astype(TYPES[element]).astype("f4"))


def test_e8m0_to_bf16_and_back(simulator):
    codes = np.arange(256, dtype=np.uint8)
    pairs = codes.view(np.uint16).astype(np.uint32)
    kind = PAIRS["bf16"]
    call = f"%r = call {kind} @llvm.nvvm.ue8m0x2.to.bf16x2(i16 %a)"
    wide = apply(simulator, "sm_100a", call, kind, ("i16", pairs))
    expected = codes.view(ml_dtypes.float8_e8m0fnu).astype(np.float32)
    assert_same(decode(wide.view(np.uint16), "bf16"), expected)
    call = f"%r = call i16 @llvm.nvvm.bf16x2.to.ue8m0x2.rp({kind} %a)"
    assert_same(apply(simulator, "sm_100a", call, "i16", (kind, wide)), pairs)


@pytest.mark.parametrize("mode", ["rz", "rp", "rp.satfinite"])
def test_e8m0(simulator, mode):
    powers = np.arange(255, dtype=np.uint8).view(ml_dtypes.float8_e8m0fnu).astype("f4")
    near = [np.nextafter(powers, np.float32(side)) for side in (0, np.inf)]
    x = np.concatenate([powers, *near, np.float32([0, np.inf, np.nan])])
    call = f"%r = call i16 @llvm.nvvm.ff.to.ue8m0x2.{mode}(float %a, float 1.0)"
    pairs = apply(simulator, "sm_100a", call, "i16", ("float", x))
    if mode == "rz":
        codes = np.maximum(np.searchsorted(powers, x, "right") - 1, 0)
    else:
        codes = np.searchsorted(powers, x)
    codes[np.isinf(x)] = 255
    codes = np.minimum(codes, 254 if "satfinite" in mode else 255)
    codes[np.isnan(x)] = 255
    np.testing.assert_array_equal(pairs, codes << 8 | 127)


@pytest.mark.parametrize("element", ["e4m3", "e5m2"])
def test_triton_casts(simulator, element):
    """Shows which operand goes to which half."""
    codes = np.arange(256, dtype=np.uint8).view(TYPES[element])
    for source, target, instruction in [
        (codes, np.float16, f"f16x2.{element}x2"),
        (np.clip(codes.astype("f4"), -448, 448), TYPES[element], f"{element}x2.f32"),
    ]:
        arguments = [source, np.zeros(256, target)]
        kernel = compile_kernel(
            blackwell_kernels.cast, "sm_89", arguments, {"SIZE": 256}, num_warps=1
        )
        assert instruction in kernel.ir
        result = simulator.launch(kernel, arguments)[1]
        assert_same(result.astype("f4"), source.astype("f4"))


@pytest.mark.parametrize(
    ("chip", "name"),
    [
        ("sm_80", "e4m3x2.rn"),
        ("sm_90a", "e2m1x2.rn.satfinite"),
        ("sm_90a", "ue8m0x2.rz"),
    ],
)
def test_conversion_that_the_chip_lacks(simulator, chip, name):
    body = f"%r = call i16 @llvm.nvvm.ff.to.{name}(float 1.0, float 1.0)"
    assert f"{chip} lacks" in simulator.fault(write_kernel(chip, body), [np.zeros(1)])


@pytest.mark.parametrize("element", PAIRS)
@pytest.mark.parametrize(
    ("opcode", "function"), [("fmul", np.multiply), ("fsub", np.subtract)]
)
def test_arithmetic_on_pairs(simulator, element, opcode, function):
    """Every code is an operand, and a second step shows that the first was rounded."""
    random = np.random.default_rng(0)
    a, b = (random.permutation(2**16).astype(np.uint16) for _ in range(2))
    kind = PAIRS[element]
    steps = f"%x = {opcode} {kind} %a, %b\n %r = fsub {kind} %x, %a"
    result = apply(simulator, "sm_80", steps, kind, (kind, a), (kind, b))
    a, b = a.view(TYPES[element]), b.view(TYPES[element])
    with np.errstate(all="ignore"):
        expected = (function(a, b) - a).astype(np.float32)
    assert_same(decode(result.view(np.uint16), element), expected)


@pytest.mark.parametrize("element", PAIRS)
def test_fpext_and_fptrunc_of_pairs(simulator, element):
    x = hard_inputs(element)
    steps = f"""
      %low = insertelement <2 x float> poison, float %a, i32 0
      %both = insertelement <2 x float> %low, float %b, i32 1
      %narrow = fptrunc <2 x float> %both to {PAIRS[element]}
      %wide = fpext {PAIRS[element]} %narrow to <2 x float>
      %r = extractelement <2 x float> %wide, i32 1"""
    result = apply(simulator, "sm_80", steps, "float", ("float", -x), ("float", x))
    with np.errstate(all="ignore"):
        assert_same(result.view("f4"), x.astype(TYPES[element]).astype("f4"))


@pytest.mark.parametrize("element", PAIRS)
@pytest.mark.parametrize("callee", ["fma", "fmuladd", "nvvm.fma.rn.{}x2"])
def test_fma_rounds_once(simulator, element, callee):
    info = ml_dtypes.finfo(TYPES[element])
    ulp, tiny = 2.0**-info.nmant, float(info.smallest_subnormal)
    # 3/2 * (1 + ulp) is a tie, which the least addend breaks.
    a, b, c, expected = np.array(
        [
            (96, 1 + ulp, -tiny, 96 + 64 * ulp),
            (96, 1 + ulp, 0, 96 + 128 * ulp),
            (1 + ulp, 1 - ulp, -1, -ulp * ulp),
            (3 * tiny, 0.5, tiny, 2 * tiny),
        ],
        float,
    ).T
    kind = PAIRS[element]
    call = f"%r = call {kind} @llvm.{callee.format(element)}"
    call += f"({kind} %a, {kind} %b, {kind} %c)"
    operands = [(kind, x.astype(TYPES[element])) for x in (a, b, c)]
    result = apply(simulator, "sm_80", call, kind, *operands)
    assert_same(decode(result.view(np.uint16), element), expected)
