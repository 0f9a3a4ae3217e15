"""Checkpoints that AMD Quark quantizes and exports with real quantized weights.

Each sample is the forward pass of the exported layer, which dequantizes the packed
tensors. MXFP8 is the exception: Quark simulates it but cannot cast its weights, so
that cast is ours and the sample comes from the simulation.

The first import of Quark compiles its casts into PyTorch's extension cache.
"""

import copy
from dataclasses import dataclass, field
from unittest import mock

import torch
from quark.torch import ModelQuantizer, export_safetensors
from quark.torch.kernel.hw_emulation.hw_emulation_interface import (
    DTYPE_TO_REAL_QUANTIZE_FUNCS,
)
from quark.torch.quantization.config import config as specs
from quark.torch.quantization.config.template import QuantizationSchemeCollection
from transformers.integrations.finegrained_fp8 import FP8Linear

from Checkpoint.exporters import tiny
from Checkpoint.exporters.product import save_product
from Checkpoint.exporters.tiny import DOWN_PROJ, GATE_PROJ, K_PROJ, O_PROJ, UP_PROJ

CASES = (
    "mxfp4-even",
    "mxfp4-floor",
    "mxfp4-ceil",
    "mxfp4-fp8",
    "mxfp4-weight-only",
    "mxfp8",
    "fp8-static",
    "fp8-kv-cache",
    "fp8-channel-token",
    "fp8-block",
    "int8-static",
    "int8-static-asymmetric",
    "int8-dynamic",
    "nvfp4",
    "int4-fp8",
    "int4-reorder",
    "int4-order",
    "uint4-reorder",
    "uint4-order",
    "overrides",
)

MXFP4 = "e2m1 mx:32 e2m1 mx:32 dynamic"
FP8 = "e4m3 tensor e4m3 tensor static"
FP8_TOKEN = "e4m3 channel e4m3 token dynamic"
MLP = (GATE_PROJ, UP_PROJ, DOWN_PROJ)


@dataclass
class Case:
    scheme: specs.QLayerConfig
    verdicts: dict[str, str]
    dtype: torch.dtype = torch.bfloat16
    pack_method: str = "reorder"
    settings: dict = field(default_factory=dict)
    prequantized: tuple[str, ...] = ()


def preset(name):
    return QuantizationSchemeCollection().get_scheme(name).config


def scheme(weight, inputs):
    return specs.QLayerConfig(
        weight=weight.to_quantization_spec(),
        input_tensors=inputs.to_quantization_spec(),
    )


def mx(spec, mode):
    return scheme(
        spec(ch_axis=-1, is_dynamic=False, scale_calculation_mode=mode),
        spec(ch_axis=-1, is_dynamic=True, scale_calculation_mode=mode),
    )


def int8(inputs):
    return scheme(specs.Int8PerChannelSpec(ch_axis=0, symmetric=True), inputs)


def kv_cache():
    layer = preset("fp8")
    layer.output_tensors = layer.input_tensors
    layers = dict.fromkeys(["*k_proj", "*v_proj"], layer)
    return {
        "layer_quant_config": layers,
        "kv_cache_quant_config": layers,
        "kv_cache_group": list(layers),
    }


def block_fp8(linear):
    """`linear` as Transformers would load it from a block FP8 checkpoint."""
    rows, columns = linear.weight.shape
    blocks = linear.weight.float().reshape(rows // 128, 128, columns // 128, 128)
    scales = blocks.abs().amax((1, 3), keepdim=True) / 448
    codes = (blocks / scales).reshape(rows, columns).to(torch.float8_e4m3fn)
    layer = FP8Linear(columns, rows, block_size=(128, 128), has_bias=True)
    layer.weight.data = codes
    layer.weight_scale_inv.data = scales[:, 0, :, 0]
    layer.bias = linear.bias
    return layer


TABLE = {
    "mxfp4-even": Case(preset("mxfp4"), {K_PROJ: MXFP4, DOWN_PROJ: MXFP4}),
    "mxfp4-floor": Case(mx(specs.OCP_MXFP4Spec, "floor"), {DOWN_PROJ: MXFP4}),
    "mxfp4-ceil": Case(mx(specs.OCP_MXFP4Spec, "ceil"), {K_PROJ: MXFP4}, torch.float16),
    "mxfp4-fp8": Case(
        preset("mxfp4_fp8"), {DOWN_PROJ: "e2m1 mx:32 e4m3 tensor static"}
    ),
    "mxfp4-weight-only": Case(
        preset("mxfp4_weight_only"), {K_PROJ: "e2m1 mx:32 bf16 none weight_only"}
    ),
    "mxfp8": Case(
        mx(specs.OCP_MXFP8E4M3Spec, "even"),
        {DOWN_PROJ: "e4m3 mx:32 e4m3 mx:32 dynamic"},
    ),
    "fp8-static": Case(preset("fp8"), {DOWN_PROJ: FP8}, torch.float16),
    "fp8-kv-cache": Case(preset("fp8"), {K_PROJ: FP8}, settings=kv_cache()),
    "fp8-channel-token": Case(preset("ptpc_fp8"), {DOWN_PROJ: FP8_TOKEN}),
    # Quark only passes block FP8 through: it keeps excluded layers that have it.
    "fp8-block": Case(
        preset("mxfp4"),
        {DOWN_PROJ: "e4m3 block:128x128 e4m3 group:128 dynamic"},
        settings={"exclude": ["lm_head", *MLP]},
        prequantized=MLP,
    ),
    "int8-static": Case(preset("int8"), {K_PROJ: "i8 tensor i8 tensor static"}),
    "int8-static-asymmetric": Case(
        int8(specs.Int8PerTensorSpec(symmetric=False)),
        {DOWN_PROJ: "i8 channel i8 tensor static"},
    ),
    "int8-dynamic": Case(
        int8(specs.Int8PerChannelSpec(ch_axis=1, symmetric=True, is_dynamic=True)),
        {DOWN_PROJ: "i8 channel i8 token dynamic"},
    ),
    "nvfp4": Case(preset("nvfp4"), {DOWN_PROJ: "e2m1 nv:16 e2m1 nv:16 dynamic_local"}),
    "int4-fp8": Case(preset("int4_fp8"), {DOWN_PROJ: "i4 channel e4m3 tensor dynamic"}),
    "int4-reorder": Case(
        preset("int4_wo_128"), {DOWN_PROJ: "i4 group:128 bf16 none weight_only"}
    ),
    "int4-order": Case(
        preset("int4_wo_32"),
        {K_PROJ: "i4 group:32 f16 none weight_only"},
        torch.float16,
        "order",
    ),
    "uint4-reorder": Case(
        preset("uint4_wo_128"),
        {DOWN_PROJ: "u4 group:128 f16 none weight_only"},
        torch.float16,
    ),
    "uint4-order": Case(
        preset("uint4_wo_64"),
        {K_PROJ: "u4 group:64 bf16 none weight_only"},
        pack_method="order",
    ),
    # k_proj matches both overrides, and o_proj an override and an exclusion.
    "overrides": Case(
        preset("mxfp4"),
        {K_PROJ: FP8_TOKEN, O_PROJ: "bf16 none bf16 none none", UP_PROJ: MXFP4},
        settings={
            "exclude": ["lm_head", "*.o_proj", "model.layers.?.mlp.gate*"],
            "layer_quant_config": {
                # Quark goes by this order, but the file has its keys sorted.
                "*k_proj": preset("ptpc_fp8"),
                "*self_attn*": preset("fp8"),
            },
        },
    ),
}


def export_mxfp8(model, folder):
    """Exports `model` with the one cast that Quark lacks, and returns it as it was."""

    def cast(inputs, scale, **_):
        groups = inputs.float().unflatten(1, (-1, 32))
        return (groups / scale[..., None]).flatten(1).to(torch.float8_e4m3fn)

    with mock.patch.dict(DTYPE_TO_REAL_QUANTIZE_FUNCS, fp8_e4m3=cast):
        export_safetensors(copy.deepcopy(model), folder)
    return model


def write(name, folder):
    case = TABLE[name]
    config = specs.QConfig(
        global_quant_config=case.scheme, **{"exclude": ["lm_head"]} | case.settings
    )
    quantizer = ModelQuantizer(config)
    batches = torch.utils.data.DataLoader(tiny.tokens(), batch_size=2)
    model = tiny.model(case.dtype)
    for layer in case.prequantized:
        model.set_submodule(layer, block_fp8(model.get_submodule(layer)))
    model = quantizer.freeze(quantizer.quantize_model(model, batches))
    if name == "mxfp8":
        model = export_mxfp8(model, folder)
    else:
        export_safetensors(model, folder, pack_method=case.pack_method)
    for layer, verdict in case.verdicts.items():
        linear = model.get_submodule(layer).float()
        if getattr(linear, "output_quantizer", None):
            # It stands for the KV cache, and is no part of the layer's result.
            linear.output_quantizer = None
        save_product(folder, layer, verdict, linear, case.dtype)


if __name__ == "__main__":
    # Quark would spend half a minute compiling its casts with Inductor.
    torch.compiler.set_stance("force_eager")
    tiny.write_cases(CASES, write)
