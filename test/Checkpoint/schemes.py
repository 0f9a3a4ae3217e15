"""Quantizes a weight as each family stores it, and says what the layer computes."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torchao.prototype.mx_formats.nvfp4_tensor import NVFP4Tensor

from Blocks import judges
from Checkpoint.configs import fp8, modelopt, modelslim, quark

E4M3 = torch.float8_e4m3fn


@dataclass
class Layer:
    tensors: dict
    weight: torch.Tensor
    #: The numbers that the product sees of an input.
    see: Callable
    bias: torch.Tensor | None = None

    def __call__(self, x):
        return judges.linear(self.see(x), self.weight, self.bias)


def integer_rows(w, limit):
    scale = w.float().abs().amax(-1, keepdim=True) / limit
    return (w / scale).round().char(), scale


def w8a8(w, step):
    codes, scale = integer_rows(w, 127)
    step, offset = torch.tensor([step]), torch.tensor([5.0])
    product = step * scale[:, 0]
    bias = torch.randint(-99, 99, product.shape)
    tensors = {
        "weight": codes,
        "input_scale": step,
        "input_offset": offset,
        "deq_scale": product,
        "quant_bias": (bias - 5 * codes.sum(1)).int(),
    }
    return Layer(
        tensors,
        codes * scale,
        lambda x: judges.int8_stored(x, step, offset),
        bias * product,
    )


def w8a8_dynamic(w, _):
    codes, scale = integer_rows(w, 127)
    bias = torch.randn(len(w)) / 4
    tensors = {"weight": codes, "weight_scale": scale, "bias": bias}
    return Layer(tensors, codes * scale, judges.int8_rows, bias)


def w4a8_dynamic(w, _):
    """Version 1.0.0, in groups of 64."""
    codes, scales = integer_rows(w.unflatten(1, (-1, 64)), 7)
    outer = scales.amax(1)
    rows = codes.flatten(1)
    tensors = {
        "weight": rows[0::2] & 15 | rows[1::2] << 4,
        "weight_scale": outer,
        "weight_scale_second": scales[..., 0] / outer,
    }
    return Layer(tensors, (codes * scales).flatten(1), judges.int8_rows)


def fp8_block(w, _):
    def through(x, dimensions):
        scale = (x.float().abs().amax(dimensions, keepdim=True) / 448).clamp(
            min=2**-126
        )
        codes = (x * (1 / scale)).to(E4M3)
        return codes, scale, codes.double() * scale

    codes, scale, numbers = through(w.view(len(w) // 128, 128, -1, 128), (1, 3))
    tensors = {"weight": codes.view(w.shape), "weight_scale_inv": scale[:, 0, :, 0]}
    return Layer(
        tensors,
        numbers.view(w.shape),
        lambda x: through(x.unflatten(1, (-1, 128)), 2)[2].flatten(1),
    )


def mxfp4(w, _):
    """Quark's, with the rule `floor` for its inputs."""
    codes, scales, numbers = judges.to_mxfp4(w)
    tensors = {"weight": codes, "weight_scale": scales}
    return Layer(tensors, numbers, lambda x: judges.to_mxfp4(x)[2] if len(x) else x)


def nvfp4(w, step):
    def through(x, outer):
        return NVFP4Tensor.to_nvfp4(x.float(), per_tensor_scale=outer)

    outer, step = w.float().abs().max() / 2688, torch.tensor(step / 10)
    weight = through(w, outer)
    tensors = {
        "weight": weight.qdata.view(torch.uint8),
        "weight_scale": weight.scale.view(len(w), -1),
        "weight_scale_2": outer,
        "input_scale": step,
    }
    return Layer(
        tensors,
        weight.dequantize(torch.float32),
        lambda x: through(x, step).dequantize(torch.float32) if len(x) else x,
    )


def quark_floor():
    settings = quark()
    scheme = settings["global_quant_config"]
    inputs = scheme["input_tensors"] | {"scale_calculation_mode": "floor"}
    return settings | {"global_quant_config": scheme | {"input_tensors": inputs}}


# How each is described, given the names of its layers.
SCHEMES = {
    w8a8: lambda names: {"files": modelslim("W8A8", names)},
    w8a8_dynamic: lambda names: {"files": modelslim("W8A8_DYNAMIC", names)},
    w4a8_dynamic: lambda names: {
        "files": modelslim("W4A8_DYNAMIC", names, version="1.0.0", group_size=64)
    },
    fp8_block: lambda _: {"quantization": fp8()},
    mxfp4: lambda _: {"quantization": quark_floor()},
    nvfp4: lambda _: {"quantization": modelopt()},
}


def write(importer, scheme, layers, **config):
    tensors = {
        f"{name}.{key}": tensor.contiguous()
        for name, layer in layers.items()
        for key, tensor in layer.tensors.items()
    }
    return importer.write(tensors=tensors, **SCHEMES[scheme](list(layers)), **config)
