"""Descriptions of each family, in the words of their exporters."""

FLOAT = "bf16 none bf16 none none"
FP8_BLOCK = "e4m3 block:128x128 e4m3 group:128 dynamic"
FP8_DYNAMIC = "e4m3 channel e4m3 token dynamic"
FP8_STATIC = "e4m3 tensor e4m3 tensor static"
MXFP4 = "e2m1 mx:32 e2m1 mx:32 dynamic"
NVFP4 = "e2m1 nv:16 e2m1 nv:16 dynamic_local"
W4A16 = "i4 group:128 bf16 none weight_only"

ATTENTION = "model.layers.0.self_attn"
MLP = "model.layers.0.mlp"
UP, DOWN = f"{MLP}.up_proj", f"{MLP}.down_proj"


def fp8(**more):
    return {
        "quant_method": "fp8",
        "activation_scheme": "dynamic",
        "weight_block_size": [128, 128],
    } | more


def gptq(**more):
    return {"quant_method": "gptq", "bits": 4, "group_size": 128, "sym": True} | more


def awq(**more):
    return {"quant_method": "awq", "bits": 4, "group_size": 128} | more


def modelopt(algorithm="NVFP4", **more):
    return {"quant_method": "modelopt", "quant_algo": algorithm} | more


def quark_mx(dynamic, **more):
    return {
        "dtype": "fp4",
        "qscheme": "per_group",
        "group_size": 32,
        "ch_axis": -1,
        "scale_format": "e8m0",
        "scale_calculation_mode": "even",
        "is_dynamic": dynamic,
    } | more


QUARK_MXFP4 = {"weight": quark_mx(False), "input_tensors": quark_mx(True)}
QUARK_FP8_TENSOR = {"dtype": "fp8_e4m3", "qscheme": "per_tensor", "is_dynamic": False}
QUARK_FP8 = {"weight": QUARK_FP8_TENSOR, "input_tensors": QUARK_FP8_TENSOR}


def quark(scheme=QUARK_MXFP4, **more):
    return {
        "quant_method": "quark",
        "global_quant_config": scheme,
        "export": {"pack_method": "reorder", "weight_format": "real_quantized"},
    } | more


CT_FP8 = {
    "weights": {"type": "float", "num_bits": 8, "strategy": "channel"},
    "input_activations": {"type": "float", "strategy": "token", "dynamic": True},
}
CT_W4A16 = {"weights": {"type": "int", "num_bits": 4, "group_size": 128}}
CT_NVFP4_SPEC = {
    "type": "float",
    "num_bits": 4,
    "strategy": "tensor_group",
    "group_size": 16,
}
CT_NVFP4 = {
    "weights": CT_NVFP4_SPEC,
    "input_activations": CT_NVFP4_SPEC | {"dynamic": "local"},
}


def compressed(*groups, **more):
    groups = [{"targets": ["Linear"]} | group for group in groups or [CT_FP8]]
    return {
        "quant_method": "compressed-tensors",
        "config_groups": {f"group_{i}": group for i, group in enumerate(groups)},
    } | more


def modelslim(scheme, layers=(UP, DOWN), **more):
    """The further files of a checkpoint."""
    described = {f"{layer}.weight": scheme for layer in layers}
    return {"quant_model_description.json": described | more}
