"""Checkpoints in the `fp8` and `mxfp4` formats that transformers reads itself.

It quantizes a whole model only on a GPU, so its FP8 conversions are called on one
tensor at a time, on inputs too, with blocks of 1x128. Its MXFP4 quantizer is a
downloaded kernel, so torchao packs the experts and transformers unpacks them.
"""

from types import SimpleNamespace

import torch
from torchao.prototype.mx_formats.mx_tensor import to_mx
from transformers import (
    AutoModelForCausalLM,
    FineGrainedFP8Config,
    GptOssConfig,
    Mxfp4Config,
)
from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

from Checkpoint.exporters import tiny
from Checkpoint.exporters.sample import save_layer
from Checkpoint.exporters.tiny import DOWN_PROJ, K_PROJ, O_PROJ, UP_PROJ

CASES = ("fp8", "fp8-f16", "fp8-ue8m0", "fp8-ue8m0-f32-scales", "mxfp4")

BLOCK = "e4m3 block:128x128 e4m3 group:128 dynamic"

# The model's float type, `scale_fmt`, the type of a stored scale, and the verdicts.
FP8 = {
    "fp8": (
        torch.bfloat16,
        "float",
        torch.float32,
        {DOWN_PROJ: BLOCK, O_PROJ: "bf16 none bf16 none none"},
    ),
    "fp8-f16": (torch.float16, "float", torch.float32, {K_PROJ: BLOCK}),
    "fp8-ue8m0": (torch.bfloat16, "ue8m0", torch.float8_e8m0fnu, {DOWN_PROJ: BLOCK}),
    # As DeepSeek V3.2 stores them.
    "fp8-ue8m0-f32-scales": (torch.bfloat16, "ue8m0", torch.float32, {UP_PROJ: BLOCK}),
}

EXPERTS = "model.layers.0.mlp.experts"


def through_fp8(value, block, scale_fmt):
    """The codes and scales of `value`, and the values that they hold."""
    config = FineGrainedFP8Config(weight_block_size=block, scale_fmt=scale_fmt)
    owner = SimpleNamespace(quantization_config=config)
    codes, scales = Fp8Quantize(owner).convert({"weight": value}).values()
    stored = {"weight": codes, "weight_scale_inv": scales.float()}
    return codes, scales, Fp8Dequantize(owner).convert(stored)["weight"]


def write_fp8(case, folder):
    dtype, scale_fmt, scale_type, verdicts = FP8[case]
    model = tiny.model(dtype)
    config = FineGrainedFP8Config(
        scale_fmt=scale_fmt, modules_to_not_convert=["lm_head", O_PROJ]
    )
    stored = model.state_dict()
    for path, layer in tiny.projections(model).items():
        x = tiny.inputs(layer.in_features, dtype).float()
        x_seen, weight = x, layer.weight.float()
        if path not in config.modules_to_not_convert:
            codes, scales, weight = through_fp8(weight, (128, 128), scale_fmt)
            stored[f"{path}.weight"] = codes
            stored[f"{path}.weight_scale_inv"] = scales.to(scale_type)
            *_, x_seen = through_fp8(x, (1, 128), scale_fmt)
        if path in verdicts:
            y = (x_seen @ weight.T).to(dtype) + layer.bias
            save_layer(folder, path, verdicts[path], x, y.float(), x_seen, weight)
    model.config.quantization_config = config
    model.save_pretrained(folder, state_dict=stored)


def write_mxfp4(folder):
    # Like gpt-oss's 2880, neither size is a multiple of 128.
    config = GptOssConfig(
        hidden_size=192,
        intermediate_size=160,
        vocab_size=tiny.VOCABULARY,
        num_hidden_layers=1,
        num_attention_heads=4,
        num_key_value_heads=2,
        num_local_experts=3,
        num_experts_per_tok=2,
    )
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    stored = model.state_dict()
    for path in (f"{EXPERTS}.gate_up_proj", f"{EXPERTS}.down_proj"):
        e, k, n = stored.pop(path).shape
        values = 0.04 * tiny.uneven(path, e * n, k)
        scales, codes = to_mx(values, torch.float4_e2m1fn_x2, 32)
        blocks = codes.view(torch.uint8).reshape(e, n, k // 32, 16)
        scales = scales.view(torch.uint8).reshape(e, n, k // 32)
        bias = (0.5 * tiny.uneven(f"{path}_bias", e, n)).bfloat16()
        stored |= {
            f"{path}_blocks": blocks,
            f"{path}_scales": scales,
            f"{path}_bias": bias,
        }

        weight = convert_moe_packed_tensors(blocks, scales)
        x = tiny.inputs(k, rows=e * tiny.ROWS).reshape(e, tiny.ROWS, k)
        y = x @ weight + bias[:, None]
        arrays = (array.float() for array in (x, y, x, weight.mT))
        save_layer(folder, path, "e2m1 mx:32 bf16 none weight_only", *arrays)
    model.config.quantization_config = Mxfp4Config(
        [
            "model.layers.*.self_attn",
            "model.layers.*.mlp.router",
            "model.embed_tokens",
            "lm_head",
        ]
    )
    model.save_pretrained(folder, state_dict=stored)


def write(case, folder):
    if case in FP8:
        write_fp8(case, folder)
    else:
        write_mxfp4(folder)


if __name__ == "__main__":
    tiny.write_cases(CASES, write)
