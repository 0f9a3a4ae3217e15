"""Ops that are not ours become vector kernels; NumPy is the judge."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from Reference.primitives import BF16, F32
from Targets.Ascend.vendor import lower


@pytest.fixture
def check(run, tmp_path, chip, simulate):
    def check(source, inputs, results):
        lower(run, tmp_path, source, chip)
        return simulate(source, inputs, results)

    return check


def test_data_movement(check, rng):
    source = """
      func.func @move(%w: tensor<2x70x?xbf16>, %x: tensor<?x40xi8>,
                      %table: tensor<?x9xf16>, %rows: tensor<5xi64>)
          -> (tensor<2x?x70xbf16>, tensor<3x20xi8>, tensor<5x9xf16>) {
        %c2 = arith.constant 2 : index
        %n = tensor.dim %w, %c2 : tensor<2x70x?xbf16>
        %empty = tensor.empty(%n) : tensor<2x?x70xbf16>
        %t = linalg.transpose ins(%w : tensor<2x70x?xbf16>)
            outs(%empty : tensor<2x?x70xbf16>) permutation = [0, 2, 1]
        %odd = tensor.extract_slice %x[1, 1] [3, 20] [1, 2]
            : tensor<?x40xi8> to tensor<3x20xi8>
        %room = tensor.empty() : tensor<5x9xf16>
        %found = linalg.generic {
            indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
            iterator_types = ["parallel", "parallel"]}
            ins(%rows : tensor<5xi64>) outs(%room : tensor<5x9xf16>) {
        ^bb0(%row: i64, %unused: f16):
          %i = arith.index_cast %row : i64 to index
          %j = linalg.index 1 : index
          %element = tensor.extract %table[%i, %j] : tensor<?x9xf16>
          linalg.yield %element : f16
        } -> tensor<5x9xf16>
        return %t, %odd, %found : tensor<2x?x70xbf16>, tensor<3x20xi8>, tensor<5x9xf16>
      }"""
    w = rng.integers(-99, 99, (2, 70, 150)).astype(F32)
    x = rng.integers(-128, 128, (4, 40), np.int8)
    table = rng.standard_normal((7, 9)).astype(np.float16)
    rows = rng.integers(0, 7, 5)
    t, odd, found = check(source, [w, x, table, rows], 3)
    assert_array_equal(t, w.transpose(0, 2, 1))
    assert_array_equal(odd, x[1:, 1::2])
    assert_array_equal(found, table[rows])


def test_a_product_with_a_bias_a_mask_and_a_scalar_argument(check, rng):
    source = """
      func.func @layer(%x: tensor<?x5xbf16>, %w: tensor<5x300xbf16>,
                       %bias: tensor<300xf32>, %s: f32) -> tensor<?x300xbf16> {
        %c0 = arith.constant 0 : index
        %zero = arith.constant 0.0 : bf16
        %m = tensor.dim %x, %c0 : tensor<?x5xbf16>
        %wide = tensor.empty(%m) : tensor<?x300xf32>
        %start = linalg.broadcast ins(%bias : tensor<300xf32>)
            outs(%wide : tensor<?x300xf32>) dimensions = [0]
        %sums = linalg.matmul ins(%x, %w : tensor<?x5xbf16>, tensor<5x300xbf16>)
            outs(%start : tensor<?x300xf32>) -> tensor<?x300xf32>
        %narrow = tensor.empty(%m) : tensor<?x300xbf16>
        %y = linalg.map ins(%sums : tensor<?x300xf32>)
            outs(%narrow : tensor<?x300xbf16>) (%sum: f32, %unused: bf16) {
          %scaled = arith.mulf %sum, %s : f32
          %rounded = arith.truncf %scaled : f32 to bf16
          %relu = arith.maxnumf %rounded, %zero : bf16
          %i = linalg.index 0 : index
          %j = linalg.index 1 : index
          %above = arith.cmpi uge, %j, %i : index
          %masked = arith.select %above, %relu, %zero : bf16
          linalg.yield %masked : bf16
        }
        return %y : tensor<?x300xbf16>
      }"""
    x, w, bias = (
        rng.integers(-9, 9, shape).astype(F32) for shape in [(37, 5), (5, 300), 300]
    )
    (y,) = check(source, [x, w, bias, np.array(2.5, F32)], 1)
    wanted = np.triu(np.maximum((x @ w + bias) * 2.5, 0))
    assert_array_equal(y, wanted.astype(BF16).astype(F32))


def elementwise(ops, operand):
    """One kernel with a result for each of `ops`, which map to result types."""
    tensors = ", ".join(f"tensor<300x{type_}>" for type_ in ops.values())
    numbers = range(len(ops))
    maps = ", ".join(["affine_map<(i) -> (i)>"] * (len(ops) + 2))

    def names(prefix):
        return ", ".join(f"%{prefix}{i}" for i in numbers)

    types = list(ops.values())
    pair = f"tensor<300x{operand}>"
    return f"""
      func.func @ops(%x: {pair}, %y: {pair}) -> ({tensors}) {{
        {" ".join(f"%e{i} = tensor.empty() : tensor<300x{types[i]}>" for i in numbers)}
        {names("t")} = linalg.generic
            {{indexing_maps = [{maps}], iterator_types = ["parallel"]}}
            ins(%x, %y : {pair}, {pair}) outs({names("e")} : {tensors}) {{
        ^bb0(%a: {operand}, %b: {operand},
             {", ".join(f"%o{i}: {types[i]}" for i in numbers)}):
          {" ".join(f"%r{i} = {op}" for i, op in enumerate(ops))}
          linalg.yield {names("r")} : {", ".join(types)}
        }} -> ({tensors})
        return {names("t")} : {tensors}
      }}"""


def test_float_ops(check, rng):
    ops = {
        "math.exp %a": lambda a, b: np.exp(a),
        "math.tanh %a": lambda a, b: np.tanh(a),
        "math.erf %a": lambda a, b: np.vectorize(math.erf)(a),
        "math.rsqrt %a": lambda a, b: a**-0.5,
        "math.floor %a": lambda a, b: np.floor(a),
        "arith.divf %a, %b": np.divide,
        "arith.minnumf %a, %b": np.fmin,
        "arith.cmpf uge, %a, %b": lambda a, b: ~(a < b),
        "arith.cmpf one, %a, %b": lambda a, b: (a < b) | (a > b),
    }
    a = rng.uniform(-4, 4, 300).astype(F32)
    b = np.resize(np.float32([np.nan, 1.5, -3]), 300)
    b[:9] = a[:9]
    types = {f"{op} : f32": "i1" if "cmp" in op else "f32" for op in ops}
    results = check(elementwise(types, "f32"), [a, b], len(ops))
    with np.errstate(invalid="ignore"):
        for y, (op, function) in zip(results, ops.items(), strict=True):
            exact = function(a.astype(np.float64), b).astype(np.float64)
            assert y * 1.0 == pytest.approx(exact, rel=1e-5, nan_ok=True), op


def test_integer_ops(check, rng):
    a = rng.integers(-128, 128, 300, np.int8)
    b = rng.integers(0, 8, 300, np.int8)
    unsigned = a.view(np.uint8)
    ops = {
        "arith.muli %a, %b : i8": ("i8", a * b),
        "arith.xori %a, %b : i8": ("i8", a ^ b),
        "arith.shrui %a, %b : i8": ("i8", (unsigned >> b).astype(np.int8)),
        "arith.cmpi ult, %a, %b : i8": ("i1", unsigned < b),
        "arith.cmpi sle, %a, %b : i8": ("i1", a <= b),
        "arith.uitofp %a : i8 to f32": ("f32", unsigned),
        "arith.extsi %a : i8 to i32": ("i32", a),
    }
    types = {op: type_ for op, (type_, _) in ops.items()}
    results = check(elementwise(types, "i8"), [a, b], len(ops))
    for y, (op, (_, wanted)) in zip(results, ops.items(), strict=True):
        assert_array_equal(y, wanted, op)


@pytest.mark.parametrize(
    ("op", "type_", "reason"),
    [
        ("arith.divsi", "i32", "it has no such op from ('i32', 'i32') to 'i32'"),
        ("arith.addf", "f64", "it has no lanes of type 'f64'"),
    ],
)
def test_what_the_vector_unit_lacks_is_an_error(run, tmp_path, op, type_, reason):
    program = tmp_path / "program.mlir"
    program.write_text(elementwise({f"{op} %a, %b : {type_}": type_}, type_))
    flags = ["--target=ascend910b", "--emit=asm", "-o", tmp_path / "out"]
    result = run("quant-compile", program, *flags, check=False)
    assert result.returncode == 1
    assert f"cannot run on the vector unit of ascend910b: {reason}" in result.stderr
    assert "program.mlir:" in result.stderr
