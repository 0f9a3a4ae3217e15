"""Checkpoints that compressed-tensors compresses, and then decompresses and runs.

The library leaves calibration to its callers, so the minima and maxima are taken
here. Two cases are edited afterwards into what only its earlier versions wrote:
group act-order, and targets that overlap.
"""

import json
from dataclasses import dataclass, field

import torch
from compressed_tensors import ModelCompressor
from compressed_tensors.compressors.pack_quantized import helpers as packing
from compressed_tensors.quantization import (
    QuantizationConfig,
    apply_quantization_config,
)
from compressed_tensors.quantization.quant_scheme import PRESET_SCHEMES
from compressed_tensors.quantization.utils import (
    calculate_qparams,
    generate_gparam,
    maybe_pad_tensor_for_block_quant,
)
from compressed_tensors.transform import TransformConfig, apply_transform_config

from Checkpoint.exporters import tiny
from Checkpoint.exporters.sample import save_layer
from Checkpoint.exporters.tiny import DOWN_PROJ, K_PROJ, O_PROJ, UP_PROJ

CASES = (
    "fp8-static",
    "fp8-dynamic",
    "fp8-block",
    "fp8-block-ragged",
    "int8-dynamic",
    "int8-dynamic-asymmetric",
    "int8-static-asymmetric",
    "w4a16",
    "w4a16-asymmetric",
    "w4a16-act-order",
    "w4a16-channel",
    "w8a16",
    "w4a8",
    "w4a8-fp8",
    "nvfp4",
    "nvfp4a16",
    "mxfp4",
    "mxfp4a16",
    "mxfp8",
    "mixed",
    "mixed-overlapping",
    "sharded",
    "input-hadamard",
    "input-hadamard-heads",
    "input-hadamard-randomized",
    "input-random-hadamard",
    "input-random-hadamard-inverse",
    "input-random-matrix",
    "output-hadamard",
    "output-hadamard-randomized",
    "output-random-hadamard",
    "output-random-matrix",
)


@dataclass
class Case:
    groups: list
    verdicts: dict
    dtype: torch.dtype = torch.bfloat16
    transform: dict | None = None
    sizes: dict = field(default_factory=dict)
    shard_size: str = "1GB"
    act_order: bool = False
    keep_targets: bool = False


def group(preset, *targets, **changes):
    """A preset of the library, with `changes` to its weights or inputs."""
    parts = {
        part: args.model_dump() | changes.get(part, {})
        for part, args in PRESET_SCHEMES[preset].items()
    }
    return {"targets": list(targets or ["Linear"]), **parts}


def rotation(location, kind, targets=("Linear",), inverse=False, **options):
    """An online transform at `location`, and its inverse folded into the weight."""
    where = {"targets": list(targets), "ignore": ["lm_head"]}
    steps = [
        {**where, "location": location, "inverse": inverse},
        {**where, "location": f"weight_{location}", "inverse": not inverse},
    ]
    return {"type": kind, "apply": steps, **options}


FP8_STATIC = "e4m3 tensor e4m3 tensor static"
FP8_DYNAMIC = "e4m3 channel e4m3 token dynamic"
FP8_BLOCK = "e4m3 block:128x128 e4m3 group:128 dynamic"
INT8 = "i8 channel i8 token dynamic"
W4A16 = "i4 group:128 bf16 none weight_only"
NVFP4 = "e2m1 nv:16 e2m1 nv:16 dynamic_local"
MXFP4 = "e2m1 mx:32 e2m1 mx:32 dynamic"
ATTENTION = [r"re:.*self_attn\..*_proj$"]
STATIC_ASYMMETRIC = {
    "strategy": "tensor",
    "dynamic": False,
    "symmetric": False,
    "observer": "minmax",
}
# A name beats a pattern, and a pattern beats a class and any pattern that comes later
# in the alphabet. The order of the groups says the opposite each time.
OVERLAPPING = [
    group("W4A16"),
    group("NVFP4", "re:.*mlp.*"),
    group("FP8_DYNAMIC", "re:.*down_proj$", "re:.*k_proj$"),
    group("W8A8", K_PROJ),
]

TABLE = {
    "fp8-static": Case([group("FP8")], {DOWN_PROJ: FP8_STATIC}),
    "fp8-dynamic": Case([group("FP8_DYNAMIC")], {K_PROJ: FP8_DYNAMIC}),
    "fp8-block": Case([group("FP8_BLOCK")], {DOWN_PROJ: FP8_BLOCK}),
    "fp8-block-ragged": Case(
        [group("FP8_BLOCK", "re:.*(gate|up)_proj$")],
        {UP_PROJ: FP8_BLOCK, DOWN_PROJ: "f32 none f32 none none"},
        torch.float32,
        sizes={"intermediate_size": 320},
    ),
    "int8-dynamic": Case([group("W8A8")], {DOWN_PROJ: INT8}, torch.float16),
    "int8-dynamic-asymmetric": Case(
        [group("W8A8", input_activations={"symmetric": False})], {DOWN_PROJ: INT8}
    ),
    "int8-static-asymmetric": Case(
        [group("W8A8", input_activations=STATIC_ASYMMETRIC)],
        {DOWN_PROJ: "i8 channel i8 tensor static"},
    ),
    "w4a16": Case([group("W4A16")], {DOWN_PROJ: W4A16}),
    "w4a16-asymmetric": Case(
        [group("W4A16_ASYM")],
        {DOWN_PROJ: "u4 group:128 f16 none weight_only"},
        torch.float16,
    ),
    "w4a16-act-order": Case([group("W4A16")], {DOWN_PROJ: W4A16}, act_order=True),
    "w4a16-channel": Case(
        [group("W4A16", weights={"strategy": "channel", "group_size": None})],
        {K_PROJ: "i4 channel bf16 none weight_only"},
    ),
    "w8a16": Case([group("W8A16")], {UP_PROJ: "i8 group:128 bf16 none weight_only"}),
    "w4a8": Case([group("W4A8")], {DOWN_PROJ: "i4 group:128 i8 token dynamic"}),
    "w4a8-fp8": Case([group("W4AFP8")], {K_PROJ: "i4 group:128 e4m3 token dynamic"}),
    "nvfp4": Case([group("NVFP4")], {DOWN_PROJ: NVFP4}),
    "nvfp4a16": Case([group("NVFP4A16")], {K_PROJ: "e2m1 nv:16 bf16 none weight_only"}),
    "mxfp4": Case([group("MXFP4")], {DOWN_PROJ: MXFP4}),
    "mxfp4a16": Case([group("MXFP4A16")], {K_PROJ: "e2m1 mx:32 bf16 none weight_only"}),
    "mxfp8": Case([group("MXFP8")], {DOWN_PROJ: "e4m3 mx:32 e4m3 mx:32 dynamic"}),
    "mixed": Case(OVERLAPPING, {UP_PROJ: NVFP4, K_PROJ: INT8}),
    "mixed-overlapping": Case(
        OVERLAPPING,
        {O_PROJ: W4A16, UP_PROJ: NVFP4, DOWN_PROJ: FP8_DYNAMIC, K_PROJ: INT8},
        keep_targets=True,
    ),
    # So small that a layer's tensors land in different files.
    "sharded": Case([group("FP8")], {UP_PROJ: FP8_STATIC}, shard_size="64KB"),
    "input-hadamard": Case(
        [group("W4A16")],
        {K_PROJ: W4A16, DOWN_PROJ: W4A16},
        transform=rotation("input", "hadamard", ATTENTION),
    ),
    "input-hadamard-heads": Case(
        [group("MXFP4")],
        {DOWN_PROJ: MXFP4},
        transform=rotation("input", "hadamard", head_dim=32),
    ),
    "input-hadamard-randomized": Case(
        [group("FP8_DYNAMIC")],
        {DOWN_PROJ: FP8_DYNAMIC},
        transform=rotation("input", "hadamard", head_dim=64, randomize=True),
    ),
    "input-random-hadamard": Case(
        [group("W4A16")],
        {DOWN_PROJ: W4A16},
        transform=rotation("input", "random-hadamard"),
    ),
    "input-random-hadamard-inverse": Case(
        [group("NVFP4")],
        {K_PROJ: NVFP4},
        transform=rotation("input", "random-hadamard", inverse=True, head_dim=16),
    ),
    "input-random-matrix": Case(
        [group("W8A16")],
        {DOWN_PROJ: "i8 group:128 f16 none weight_only"},
        torch.float16,
        transform=rotation("input", "random-matrix", head_dim=16),
    ),
    "output-hadamard": Case(
        [group("W4A16")],
        {K_PROJ: W4A16},
        transform=rotation("output", "hadamard", ATTENTION, inverse=True),
    ),
    "output-hadamard-randomized": Case(
        [group("FP8_DYNAMIC")],
        {UP_PROJ: FP8_DYNAMIC},
        transform=rotation("output", "hadamard", head_dim=64, randomize=True),
    ),
    "output-random-hadamard": Case(
        [group("W4A16")],
        {UP_PROJ: W4A16},
        transform=rotation("output", "random-hadamard", inverse=True, head_dim=32),
    ),
    "output-random-matrix": Case(
        [group("W8A16")],
        {K_PROJ: "i8 group:128 f32 none weight_only"},
        torch.float32,
        transform=rotation("output", "random-matrix", ATTENTION, inverse=True),
    ),
}


def extremes(value, args):
    """The least and the greatest of the values that share each scale."""
    if args.strategy == "tensor":
        return torch.aminmax(value)
    height, width = args.block_structure or (1, args.group_size or value.shape[1])
    value = maybe_pad_tensor_for_block_quant(value, (height, width))
    tiles = value.unflatten(1, (-1, width)).unflatten(0, (-1, height))
    return tiles.amin((1, 3)), tiles.amax((1, 3))


def calibrate(layer, operand, value, args):
    if args is None or args.dynamic is True:
        return
    outer = getattr(layer, f"{operand}_global_scale", None)
    if outer is not None:
        outer.copy_(generate_gparam(*torch.aminmax(value)))
    if not args.dynamic:
        scale, zero = calculate_qparams(*extremes(value, args), args, outer)
        getattr(layer, f"{operand}_scale").copy_(scale)
        getattr(layer, f"{operand}_zero_point").copy_(zero)


def quantize(model, case):
    if case.transform:
        transforms = TransformConfig(config_groups={"r": case.transform})
        apply_transform_config(model, transforms)
    seen = {
        layer: tiny.operands(layer, tiny.calibration(name, layer))[0]
        for name, layer in tiny.projections(model).items()
    }
    groups = {f"group_{i}": scheme for i, scheme in enumerate(case.groups)}
    config = QuantizationConfig(config_groups=groups, ignore=["lm_head"])
    apply_quantization_config(model, config, show_progress=False)
    for layer, x in seen.items():
        if scheme := getattr(layer, "quantization_scheme", None):
            calibrate(layer, "weight", layer.weight, scheme.weights)
            calibrate(layer, "input", x, scheme.input_activations)


def shuffle_columns(model, tensors):
    """Scatters each group of `tensors` along K; returns each layer's order."""
    orders = {}
    for name, layer in tiny.projections(model).items():
        order = orders[name] = torch.randperm(layer.in_features)
        args = layer.quantization_scheme.weights
        codes = packing.unpack_from_int32(
            layer.weight_packed, args.num_bits, layer.weight_shape
        )
        packed = packing.pack_to_int32(codes[:, order], args.num_bits)
        tensors[f"{name}.weight_packed"] = packed
        tensors[f"{name}.weight_g_idx"] = (order // args.group_size).int()
    return orders


def backdate(path, case):
    """Puts back what the library no longer writes in a config."""
    config = json.loads(path.read_text())
    for scheme in config["quantization_config"]["config_groups"].values():
        if case.act_order:
            scheme["weights"]["actorder"] = "group"
        if case.keep_targets:
            # It lists the layers that a group won, and renumbers the groups.
            scheme["targets"] = next(
                asked["targets"]
                for asked in case.groups
                if all(
                    asked["weights"][key] == scheme["weights"][key]
                    for key in ("type", "num_bits")
                )
            )
    groups = config["quantization_config"]["config_groups"]
    place = [asked["targets"] for asked in case.groups].index
    ordered = sorted(groups.values(), key=lambda scheme: place(scheme["targets"]))
    groups.update(zip(list(groups), ordered, strict=True))
    path.write_text(json.dumps(config, indent=2))


def write(name, folder):
    case = TABLE[name]
    model = tiny.model(case.dtype, **case.sizes)
    quantize(model, case)

    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    tensors = model.state_dict()
    orders = shuffle_columns(model, tensors) if case.act_order else {}
    model.save_pretrained(folder, state_dict=tensors, max_shard_size=case.shard_size)
    compressor.update_config(folder)
    if case.act_order or case.keep_targets:
        backdate(folder / "config.json", case)

    compressor.decompress_model(model)
    for path, verdict in case.verdicts.items():
        layer = model.get_submodule(path)
        if path in orders:
            layer.weight.copy_(layer.weight[:, orders[path]])
        # In 16 bits it would round x / scale before the cast, as no kernel does. A
        # transform's result is still rounded to the model's type.
        layer.float()
        layer.register_forward_pre_hook(lambda _, x: x[0].to(case.dtype).float())
        x = tiny.inputs(layer.in_features, case.dtype).float()
        arrays = x, layer(x), *tiny.operands(layer, x)
        save_layer(folder, path, verdict, *(array.float() for array in arrays))


if __name__ == "__main__":
    tiny.write_cases(CASES, write)
