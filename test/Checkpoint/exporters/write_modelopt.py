"""Checkpoints that NVIDIA's ModelOpt calibrates and exports.

The weight is dequantized from the file, and the input goes through the layer's own
quantizer. Only a CUDA kernel fakes the block formats, so `fake_blocks` stands in for
it with the classes that pack them.
"""

# ruff: noqa: E402
import copy
from unittest import mock

import torch

# ModelOpt decorates a function with this, which PyTorch has dropped.
torch.jit.script = lambda function: function

import modelopt.torch.quantization as mtq
from modelopt.torch.export import export_hf_checkpoint
from modelopt.torch.export.quant_utils import from_quantized_weight
from modelopt.torch.quantization.qtensor import (
    FP8QTensor,
    MXFP4QTensor,
    MXFP8QTensor,
    NVFP4QTensor,
)
from safetensors.torch import load_file

from Checkpoint.exporters import tiny
from Checkpoint.exporters.sample import save_layer
from Checkpoint.exporters.tiny import DOWN_PROJ, K_PROJ, O_PROJ, UP_PROJ

CASES = (
    "fp8",
    "fp8-per-channel-per-token",
    "fp8-block-weight-only",
    "fp8-kv-cache",
    "int8-smoothquant",
    "int8-weight-only",
    "nvfp4",
    "nvfp4-weight-only",
    "nvfp4-awq",
    "nvfp4-fp8",
    "mxfp8",
    "mxfp4",
    "mxfp4-fp8",
    "mixed",
)

BLOCK_KERNEL = (
    "modelopt.torch.quantization.nn.modules.tensor_quantizer.dynamic_block_quant"
)


def extended(config, entries):
    return config | {"quant_cfg": [*config["quant_cfg"], *entries]}


def only(pattern, config):
    """What `config` does to weights and inputs, for the layers of `pattern`."""
    return [
        entry | {"quantizer_name": pattern + entry["quantizer_name"]}
        for entry in config["quant_cfg"]
        if entry.get("quantizer_name") in ("*weight_quantizer", "*input_quantizer")
    ]


FP8 = "e4m3 tensor e4m3 tensor static"
NVFP4 = "e2m1 nv:16 e2m1 nv:16 dynamic_local"
INT8 = "i8 channel i8 tensor static"
MIXED = [
    *only("*mlp", mtq.NVFP4_DEFAULT_CFG),
    {"quantizer_name": "*o_proj*", "enable": False},
]

# The recipe, the model's float type, and the verdict on each sampled layer.
TABLE = {
    "fp8": (mtq.FP8_DEFAULT_CFG, torch.bfloat16, {DOWN_PROJ: FP8}),
    "fp8-per-channel-per-token": (
        mtq.FP8_PER_CHANNEL_PER_TOKEN_CFG,
        torch.float16,
        {DOWN_PROJ: "e4m3 channel e4m3 token dynamic"},
    ),
    "fp8-block-weight-only": (
        mtq.FP8_2D_BLOCKWISE_WEIGHT_ONLY_CFG,
        torch.bfloat16,
        {DOWN_PROJ: "e4m3 block:128x128 bf16 none weight_only"},
    ),
    "fp8-kv-cache": (
        extended(mtq.FP8_DEFAULT_CFG, mtq.FP8_KV_CFG["quant_cfg"]),
        torch.float32,
        {K_PROJ: FP8},
    ),
    "int8-smoothquant": (mtq.INT8_SMOOTHQUANT_CFG, torch.float16, {DOWN_PROJ: INT8}),
    "int8-weight-only": (
        mtq.INT8_WEIGHT_ONLY_CFG,
        torch.bfloat16,
        {K_PROJ: "i8 channel bf16 none weight_only"},
    ),
    "nvfp4": (mtq.NVFP4_DEFAULT_CFG, torch.bfloat16, {DOWN_PROJ: NVFP4}),
    "nvfp4-weight-only": (
        mtq.W4A16_NVFP4_CFG,
        torch.bfloat16,
        {UP_PROJ: "e2m1 nv:16 bf16 none weight_only"},
    ),
    "nvfp4-awq": (
        mtq.NVFP4_AWQ_LITE_CFG,
        torch.bfloat16,
        {DOWN_PROJ: NVFP4, O_PROJ: NVFP4},
    ),
    "nvfp4-fp8": (
        mtq.W4A8_NVFP4_FP8_CFG,
        torch.bfloat16,
        {DOWN_PROJ: "e2m1 nv:32 e4m3 tensor static"},
    ),
    "mxfp8": (
        mtq.MXFP8_DEFAULT_CFG,
        torch.bfloat16,
        {DOWN_PROJ: "e4m3 mx:32 e4m3 mx:32 dynamic"},
    ),
    "mxfp4": (
        mtq.MXFP4_DEFAULT_CFG,
        torch.bfloat16,
        {DOWN_PROJ: "e2m1 mx:32 e2m1 mx:32 dynamic"},
    ),
    "mxfp4-fp8": (
        mtq.W4A8_MXFP4_FP8_CFG | {"algorithm": "max"},
        torch.bfloat16,
        {K_PROJ: "e2m1 mx:32 e4m3 tensor static"},
    ),
    "mixed": (
        extended(mtq.FP8_DEFAULT_CFG, MIXED),
        torch.bfloat16,
        {K_PROJ: FP8, UP_PROJ: NVFP4, O_PROJ: "bf16 none bf16 none none"},
    ),
}


def fake_blocks(x, size, amax, bias, element, scale_format, *_):
    if element == (4, 3):
        codes, scale = MXFP8QTensor.quantize(x)
        return codes.dequantize(scale=scale)
    if scale_format == (8, 0):
        # MXFP4QTensor rounds ties toward zero; the kernel and NVFP4QTensor to even.
        _, exponent = MXFP4QTensor.quantize(x, size)
        scale = torch.exp2(exponent - 127.0).reshape(*x.shape[:-1], -1)
        outer = torch.tensor(1.0)
    else:
        scale, outer = None, amax.float().amax() / (6 * 448)
    codes, scale, _ = NVFP4QTensor.quantize(x, size, scale, outer)
    return codes.dequantize(scale=scale, double_scale=outer, block_sizes={-1: size})


def dequantize(tensors, shape, verdict):
    """The weight among a layer's `tensors`, in float32."""
    codes, scale = tensors["weight"], tensors.get("weight_scale")
    dtype, granularity, *_ = verdict.split()
    kind, _, size = granularity.partition(":")
    if kind == "none":
        return codes.float()
    if dtype == "i8":
        return from_quantized_weight(codes, scale, "int8_sq", torch.float32)
    if kind in ("tensor", "channel"):
        return from_quantized_weight(codes, scale.view(-1, 1), "fp8", torch.float32)
    if kind == "block":
        return FP8QTensor(shape, torch.float32, codes).dequantize(
            scale=scale.view(shape[0] // 128, -1), block_sizes={-1: 128, -2: 128}
        )
    packed = {
        ("e4m3", "mx"): MXFP8QTensor,
        ("e2m1", "mx"): MXFP4QTensor,
        ("e2m1", "nv"): NVFP4QTensor,
    }[dtype, kind]
    return packed(shape, torch.float32, codes).dequantize(
        scale=scale,
        double_scale=tensors.get("weight_scale_2"),
        block_sizes={-1: int(size)},
    )


def calibrate(model):
    # All the tokens give the attention an amax of 6.125, and so a scale under which
    # one input in twenty is an exact tie. The exporter breaks those by the rounding
    # of 448 / amax, which the file does not hold.
    model(tiny.tokens()[:1, :4])
    for name, layer in tiny.projections(model).items():
        layer(tiny.calibration(name, layer)[None])


def write(case, folder):
    config, dtype, verdicts = TABLE[case]
    model = mtq.quantize(tiny.model(dtype), copy.deepcopy(config), calibrate)
    export_hf_checkpoint(model, export_dir=folder)

    stored = load_file(folder / "model.safetensors")
    for path, verdict in verdicts.items():
        layer = model.get_submodule(path)
        tensors = {name.removeprefix(f"{path}."): t for name, t in stored.items()}
        shape = torch.Size([layer.out_features, layer.in_features])
        weight = dequantize(tensors, shape, verdict).to(dtype)
        x = tiny.inputs(layer.in_features, dtype)
        x_seen = layer.input_quantizer(x[None])[0]
        y = torch.nn.functional.linear(x_seen, weight, tensors["bias"])
        save_layer(folder, path, verdict, *(a.float() for a in (x, y, x_seen, weight)))


if __name__ == "__main__":
    with mock.patch(BLOCK_KERNEL, fake_blocks):
        tiny.write_cases(CASES, write)
