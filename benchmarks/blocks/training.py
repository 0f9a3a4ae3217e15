"""A forward and backward step of an MXFP8 layer, against PyTorch's and torchao's."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torchao.prototype.moe_training.mxfp8_linear import MXFP8Linear
from torchao.prototype.mx_formats.config import ScaleCalculationMode
from torchao.quantization.quantize_.common import KernelPreference

from .library import Compiler, Function
from .race import Race, check

M, K = 512, 4096
LAYER = f"""
!rows = tensor<{M}x{K}xf32>
!weight = tensor<{K}x{K}xf32>
quant.recipe @recipe = "mxfp8"
func.func @main(%x: !rows, %w: !weight) -> !rows {{
  %y = quant.linear @recipe %x, %w : !rows, !weight -> !rows
  return %y : !rows
}}"""


def step(layer: torch.nn.Linear, x: Tensor, dy: Tensor) -> list[Tensor]:
    y = layer(x)
    return [y.detach(), *torch.autograd.grad(y, [x, layer.weight], dy)]


def races(compile: Compiler) -> Iterator[Race]:
    plain = torch.nn.Linear(K, K, bias=False)
    emulated = MXFP8Linear(
        K,
        K,
        bias=False,
        kernel_preference=KernelPreference.EMULATED,
        scale_calculation_mode=ScaleCalculationMode.FLOOR,
    )
    emulated.weight = plain.weight
    x, dy = torch.randn(M, K, requires_grad=True), torch.randn(M, K)

    library = compile("training", LAYER, "--differentiate").library
    function = Function(library, "training_step")
    results = [torch.empty(M, K), torch.empty(M, K), torch.empty(K, K)]
    memory = function.prepare([]), function.allocate("workspace", [])
    ours = function.bind([], x, plain.weight, dy, *results, *memory)
    ours()
    names = "the result", "the input's gradient", "the weight's gradient"
    for name, found, wanted in zip(names, results, step(emulated, x, dy), strict=True):
        check(name, found, wanted, 1e-5)
    yield Race(
        "training/mxfp8",
        1.3,
        [ours],
        {
            "fp32": [lambda: step(plain, x, dy)],
            "torchao": [lambda: step(emulated, x, dy)],
        },
    )
