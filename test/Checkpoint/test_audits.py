"""What only a whole checkpoint, or a tensor's first numbers, can show."""

import pytest
import torch

from Checkpoint.configs import (
    ATTENTION,
    CT_FP8,
    CT_W4A16,
    FLOAT,
    FP8_BLOCK,
    MLP,
    UP,
    compressed,
    fp8,
    modelopt,
    modelslim,
    quark,
)

FP8 = torch.float8_e4m3fn
EXPERTS = f"{MLP}.experts"
MOE = {"model_type": "qwen3_moe", "num_experts": 3, "moe_intermediate_size": 128}


def of(layer, **tensors):
    return {f"{layer}.{name}": tensor for name, tensor in tensors.items()}


def rotating(*targets):
    application = {"targets": list(targets), "location": "input"}
    group = {"type": "hadamard", "head_dim": 32, "apply": [application]}
    return compressed(CT_FP8, transform_config={"config_groups": {"u": group}})


def w4a8(fill=0, **more):
    return {
        "files": modelslim("W4A8_DYNAMIC", [UP], group_size=64, **more),
        "tensors": of(
            UP,
            weight=torch.full((384, 256), fill, dtype=torch.int8),
            weight_scale=torch.ones(384, 1),
        ),
    }


CASES = [
    (
        {"quantization": fp8(modules_to_not_convert=[f"{ATTENTION}.k_proj"])},
        "warning",
        "k_proj is bf16, but q_proj is e4m3 block:128x128",
    ),
    ({"quantization": quark(exclude=[MLP])}, "warning", "must be a whole name here"),
    ({"quantization": rotating("re:.*nowhere")}, "warning", "matches no layer"),
    (w4a8(), "warning", "has no weight_scale_second, so it is read with one scale"),
    (
        w4a8(**of(UP, weight_scale_second="W4A8_DYNAMIC")),
        "error",
        f"{UP}.weight_scale_second is described, but is not in the files",
    ),
    (w4a8(**of(UP, bias="FLOAT")), "warning", f"{UP}.bias is described, but"),
    (w4a8(fill=0x21), "error", "one integer from -8 to 7 in each byte"),
    (
        {
            "quantization": modelopt("FP8"),
            "tensors": of(
                UP,
                weight=torch.zeros(384, 256, dtype=FP8),
                weight_scale=torch.tensor(float("nan")),
                input_scale=torch.tensor(1.0),
            ),
        },
        "warning",
        f"{UP}.weight_scale is not a positive number",
    ),
    (
        {"tensors": {"block.0.mlp1_weight.blocks": torch.zeros(2, 4, 16).byte()}},
        "warning",
        "block.0.mlp1_weight.blocks looks quantized",
    ),
    (
        {"tensors": of(UP, weight=torch.zeros(384, 256, dtype=FP8))},
        "error",
        "the weights are quantized, but neither config.json",
    ),
    (
        {
            "quantization": compressed(CT_W4A16, format="pack-quantized"),
            "tensors": of(
                UP,
                weight_packed=torch.zeros(384, 32, dtype=torch.int32),
                weight_scale=torch.ones(384, 2),
                weight_shape=torch.tensor([384, 512]),
            ),
        },
        "error",
        "weight_shape does not give the size of the weight, which holds [384, 256]",
    ),
    (
        {
            "quantization": fp8(),
            "tensors": of(
                UP,
                weight=torch.zeros(128, 256, dtype=FP8),
                weight_scale_inv=torch.ones(2, 1),
            ),
        },
        "error",
        "has the shape [2, 1], but must have [1, 2]",
    ),
    (
        {
            "quantization": fp8(),
            "tensors": {f"{EXPERTS}.down_proj": torch.zeros(2, 4, 4, dtype=FP8)},
        },
        "error",
        "is quantized, but has no scale",
    ),
]


@pytest.mark.parametrize(("write", "severity", "message"), CASES)
def test_findings(importer, write, severity, message):
    problems = importer.report(importer.write(**write), check=False)["problems"]
    assert [p["severity"] for p in problems if message in p["message"]] == [severity]


def test_a_transform_needs_targets_and_shows_in_the_table(importer):
    assert "must be a list of layers" in importer.error(importer.write(rotating()))
    assert "names a class" in importer.error(importer.write(rotating("Embedding")))
    table = importer(importer.write(rotating("re:.*up_proj"))).stdout
    rotated = [row.split()[0] for row in table.splitlines() if "transform 'u'" in row]
    assert rotated == ["model.layers.{0-1}.mlp.up_proj"]


def test_mlx_is_refused(importer):
    files = {"config.json": {"quantization": {"bits": 4, "group_size": 64}}}
    assert "belongs to MLX" in importer.error(importer.write(files=files))


def test_stacked_names_resolve_through_every_expert(importer):
    names = [EXPERTS, f"{EXPERTS}.gate_up_proj", f"{EXPERTS}.down_proj"]
    folder = importer.write(fp8(), **MOE)
    assert importer.verdicts(folder, *names) == [FP8_BLOCK] * 3
    shapes = [layer["shape"] for layer in importer.layers(folder, *names[1:])]
    assert shapes == [[3, 256, 256], [3, 256, 128]]

    skipped = importer.write(quark(exclude=["re:.*experts\\.\\d+\\."]), **MOE)
    assert importer.verdicts(skipped, *names) == [FLOAT] * 3
    mixed = importer.write(quark(exclude=[f"{EXPERTS}.2.down_proj"]), **MOE)
    error = importer.error(mixed, f"--layer={EXPERTS}")
    assert f"{EXPERTS}.2.down_proj [256, 128] is bf16" in error
