"""Fused kernels, against the same function under `--no-fusion`."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.functional import rms_norm, silu

from .library import Compiler
from .race import Race, check

M, K = 512, 4096
# The product's reduction. The longer it is, the less its epilogue counts.
DEPTH = 1024
TYPES = f"""
!rows = tensor<{M}x{K}xbf16>
!codes = tensor<{M}x{K}xi8>
!scales = tensor<{M}x1xf32>"""
QUANTIZE = """
  %codes, %scales = quant.quantize %h to <int8, scale = f32, block = [1, all]>
      : !rows -> !codes, !scales
  return %codes, %scales : !codes, !scales"""
NORM = f"""{TYPES}
func.func @main(%x: !rows, %weight: tensor<{K}xbf16>) -> (!codes, !scales) {{
  %h = quant.rms_norm %x, %weight epsilon 1.0e-5 : !rows, tensor<{K}xbf16> -> !rows
  {QUANTIZE}
}}"""
SWIGLU = f"""{TYPES}
func.func @main(%gate: !rows, %up: !rows) -> (!codes, !scales) {{
  %h = quant.swiglu %gate, %up : !rows, !rows -> !rows
  {QUANTIZE}
}}"""
EPILOGUE = f"""{TYPES}
!input = tensor<{M}x{DEPTH}xbf16>
!weight = tensor<{K}x{DEPTH}xbf16>
quant.recipe @recipe = "w8a8_dynamic"
func.func @main(%x: !input, %residual: !rows, %w: !weight {{quantir.weight}})
    -> !rows {{
  %p = quant.linear @recipe %x, %w : !input, !weight -> !rows
  %y = arith.addf %p, %residual : !rows
  return %y : !rows
}}"""


def races(compile: Compiler) -> Iterator[Race]:
    def race(
        name: str,
        source: str,
        inputs: Sequence[Tensor],
        weights: Sequence[Tensor],
        results: Sequence[Tensor],
        wanted: Tensor,
    ) -> Race:
        """The results multiply to `wanted`, but for the rounding to int8."""
        calls, found = [], []
        for side, flags in (("fused", []), ("unfused", ["--no-fusion"])):
            function = compile(f"{side}_{name}", source, *flags)
            memory = function.prepare([], *weights), function.allocate("workspace", [])
            calls.append(function.bind([], *inputs, *results, *memory))
            for result in results:
                result.zero_()
            calls[-1]()
            found.append(results[0] * (results[1] if results[1:] else 1))
        check(f"the unfused {name}", found[1], wanted, 0.05)
        check(f"the fused {name}", found[0], found[1], 0)
        return Race(f"fusion/{name}", 1, calls[:1], {"unfused": calls[1:]})

    x, y, weight = (torch.randn(size).bfloat16() for size in ((M, K), (M, K), K))
    quantized = torch.empty(M, K, dtype=torch.int8), torch.empty(M, 1)
    yield race("norm", NORM, [x, weight], [], quantized, rms_norm(x, [K], weight))
    yield race("swiglu", SWIGLU, [x, y], [], quantized, silu(x) * y)
    x, w = torch.randn(M, DEPTH).bfloat16(), (torch.randn(K, DEPTH) / 32).bfloat16()
    wanted = x.float() @ w.float().T + y
    yield race("epilogue", EPILOGUE, [x, y], [w], [torch.empty_like(y)], wanted)
