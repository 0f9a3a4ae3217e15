"""Fused elementwise ops give the bits of the unfused ones, on every way out."""

import pytest

from Blocks import programs
from Targets.CPU.programs import Format, tensor

INT8 = Format("int8")
# No matrix instruction takes these blocks.
PLAIN = Format("int8", block=(1, 6))


def fused_product(format_, rows, n, k, element, result):
    """Every math op, and inputs per element, per row, per column and for all."""
    left, right, shape = [*rows, k], [*rows[:-1], n, k], [*rows, n]
    arguments = {
        "a": format_.values(left),
        "sa": format_.parts(left)["scale"],
        "b": format_.values(right),
        "sb": format_.parts(right)["scale"],
        "each": tensor(shape, "bf16"),
        "row": tensor(rows, "f32"),
        "column": tensor([n], "f16"),
        "all": "tensor<f32>",
    }
    loops = ["i", "j", "c"][-len(shape) :]
    maps = ", ".join(
        f"affine_map<({', '.join(loops)}) -> ({', '.join(used)})>"
        for used in (loops, loops, loops[:-1], loops[-1:], [], loops)
    )
    p = tensor(shape, element)

    def cast(name, source, target):
        kind = "extf" if target == "f32" else "truncf"
        kind = "bitcast" if source == target else kind
        return f"arith.{kind} %{name} : {source} to {target}"

    body = f"""
      %p = quant.scaled_mm %a as {format_}, %b as {format_} lhs_scale(sa) rhs_scale(sb)
          : $a, $b -> {p}
      %empty = tensor.empty() : $y
      %y = linalg.generic {{indexing_maps = [{maps}],
          iterator_types = [{", ".join(['"parallel"'] * len(loops))}]}}
          ins(%p, %each, %row, %column, %all : {p}, $each, $row, $column, $all)
          outs(%empty : $y) {{
      ^bb0(%x: {element}, %e: bf16, %r: f32, %c: f16, %s: f32, %out: {result}):
        %0 = math.tanh %x : {element}
        %1 = {cast(0, element, "f32")}
        %2 = math.exp %e : bf16
        %3 = arith.extf %2 : bf16 to f32
        %4 = math.erf %c : f16
        %5 = arith.extf %4 : f16 to f32
        %6 = arith.mulf %1, %r : f32
        %7 = arith.addf %6, %5 : f32
        %8 = math.absf %7 : f32
        %9 = math.sqrt %8 : f32
        %10 = math.rsqrt %3 : f32
        %11 = arith.divf %9, %10 : f32
        %12 = math.log %11 : f32
        %13 = arith.subf %12, %s : f32
        %14 = {cast(13, "f32", result)}
        linalg.yield %14 : {result}
      }} -> $y"""
    return programs.function(arguments, body, {"y": tensor(shape, result)})


CASES = {
    "split_k": (INT8, [3], 22, 2048, "bf16", "f32"),
    "batched": (INT8, [2, 5], 40, 32, "f32", "f16"),
    "plain": (PLAIN, [2, 3], 7, 12, "f16", "bf16"),
}


@pytest.fixture
def assert_fuses(run, chip):
    def assert_fuses(source):
        flags = [f"--target={chip}", "--simulate", "--check"]
        assert "kernel fusion: ok" in run("quant-run", "-", *flags, input=source).stdout

    return assert_fuses


@pytest.mark.parametrize("case", CASES)
def test_every_op_and_input(assert_fuses, case):
    assert_fuses(fused_product(*CASES[case]))


def test_residual_after_large_tiles(assert_fuses):
    assert_fuses(programs.epilogue("residual", "w8a8_dynamic", 515, 40, 32))
