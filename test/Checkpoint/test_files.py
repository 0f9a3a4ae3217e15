"""Files as people save them, and files that are broken or not supported."""

import json
import struct

import pytest
import torch
from safetensors.torch import save_file

from Checkpoint.configs import (
    CT_FP8,
    CT_NVFP4,
    CT_W4A16,
    DOWN,
    FLOAT,
    FP8_BLOCK,
    MLP,
    QUARK_FP8,
    QUARK_FP8_TENSOR,
    UP,
    awq,
    compressed,
    fp8,
    gptq,
    modelopt,
    modelslim,
    quark,
    quark_mx,
)
from Checkpoint.importing import verdict

NAME_KEYS = {"targets", "ignore", "exclude", "modules_to_not_convert"}


def retyped(value, key=None):
    """Words in the other case, and numbers and truth values as strings."""
    if isinstance(value, dict):
        return {k: retyped(v, k) for k, v in value.items()}
    if key in NAME_KEYS or value is None:
        return value
    if isinstance(value, list):
        return [retyped(v) for v in value]
    return value.swapcase() if isinstance(value, str) else str(value)


@pytest.mark.parametrize(
    "write",
    [
        {"quantization": fp8(scale_fmt="ue8m0", modules_to_not_convert=[UP])},
        {"quantization": quark(exclude=[UP], layer_quant_config={DOWN: QUARK_FP8})},
        {"quantization": compressed(CT_NVFP4, format="nvfp4-pack-quantized")},
        {"quantization": gptq(desc_act=True, checkpoint_format="gptq_v2", sym=False)},
        {"quantization": awq(version="gemm", zero_point=True)},
        {"files": {"hf_quant_config.json": {"quantization": {"quant_algo": "FP8"}}}},
        {"files": modelslim("W4A4_MXFP4_FLATQUANT", max_supported_tp=2, group_size=32)},
    ],
)
def test_other_spellings_give_the_same_result(importer, write):
    folder = importer.write(**write)
    outputs = ["--emit=json", "--emit=mlir"]
    expected = [importer(folder, output).stdout for output in outputs]
    assert "quant.linear" in expected[1]
    for path in sorted(folder.iterdir()):
        contents = retyped(json.loads(path.read_text()))
        contents["limits"] = [float("inf"), float("-inf"), float("nan")]
        text = json.dumps(contents, indent="\t").replace("\n", "\r\n")
        path.write_bytes(text.encode("utf-8-sig"))
    assert [importer(path, output).stdout for output in outputs] == expected


def test_a_file_of_another_name_stands_in_for_config_json(importer):
    folder = importer.write(fp8())
    path = (folder / "config.json").rename(folder / "saved.json")
    assert importer.verdicts(path, UP) == [FP8_BLOCK]
    assert "found neither config.json" in importer.error(folder)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n "a": 1,\n "b" 2}', "config.json:3:6: not JSON: expected ':'"),
        ('{"a": [1, 2,]}', "config.json:1:13: not JSON: expected a value"),
        ('{"a": "b', "config.json:1:7: not JSON: the file ends inside this string"),
        ('{"a": {', "config.json:1:8: not JSON: expected a key in double quotes"),
        ('{"a": True}', "config.json:1:7: not JSON: expected a value, but found 'T'"),
        ('{"a": "\\q"}', "config.json:1:7: not JSON: this string holds a bad escape"),
        ("{} {}", "config.json:1:4: not JSON: expected the end of the file"),
        ("[" * 10**5, "config.json:1:130: not JSON: it is nested too deeply"),
        ("[]", "config.json: the file must hold a JSON object"),
        ("", "config.json: the file is empty"),
        ("version https://git-lfs.github.com/spec/v1", "run `git lfs pull`"),
        ('{"quantization_config": 3}', "1:25: quantization_config is 3, but must be"),
    ],
    ids=lambda text: text[:20],
)
def test_broken_json(importer, text, message):
    folder = importer.write()
    (folder / "config.json").write_text(text)
    assert message in importer.error(folder)


ONLINE = {"type": "hadamard", "apply": [{"targets": ["Linear"], "location": "q_attn"}]}

REFUSED = [
    ({"quant_method": "bitsandbytes"}, "'bitsandbytes', which is not", "quark, "),
    ({"load_in_4bit": True}, "belongs to bitsandbytes", "gptq, awq"),
    (gptq(bits=3), "bits is 3, which is not supported", "4, 8"),
    (gptq(checkpoint_format="marlin"), "is 'marlin'", "gptq, gptq_v2"),
    (gptq(group_size=7), "group_size is 7", "an even number"),
    (gptq(bits=float("nan")), "bits is NaN", "an integer"),
    (awq(version="gemv"), "version is 'gemv'", "gemm"),
    (fp8(scale_fmt="e5m3"), "scale_fmt is 'e5m3'", "ue8m0"),
    (fp8(weight_block_size=[128]), "weight_block_size is an array", "two positive"),
    (modelopt("NVFP4_SVD"), "quant_algo is 'NVFP4_SVD'", "W4A16_NVFP4"),
    (
        quark(exclude=["re:a(b"]),
        "exclude[0] has the bad pattern 're:a(b'",
        "not closed",
    ),
    (quark(exclude=[r"re:(a)\1"]), "exclude[0] has the bad pattern", "not supported"),
    (
        quark(exclude=["re:(a{999}){999}"]),
        "exclude[0] has the bad pattern",
        "too large",
    ),
    (quark({"weight": quark_mx(False, dtype="fp6_e2m3")}), "'fp6_e2m3'", "fp8_e4m3"),
    (quark(export={"weight_format": "fake_quantized"}), "'fake_q", "real_quantized"),
    (quark(QUARK_FP8 | {"output_tensors": QUARK_FP8_TENSOR}), "output_tensors", "KV"),
    (quark(algo_config=[{"online_r1_rotation": True}]), "online_r1_rotation", "folded"),
    (
        compressed(sparsity_config={"format": "sparse-24-bitmask"}),
        "sparsity ('sparse-24-bitmask'",
        "NVFP4",
    ),
    (compressed(CT_W4A16, format="marlin-24"), "'marlin-24'", "pack-quantized"),
    (compressed({"weights": {"num_bits": 2}}), "num_bits is 2", "8, 4"),
    (
        compressed(CT_FP8 | {"output_activations": CT_FP8["input_activations"]}),
        "output_activations is set",
        "input_activations",
    ),
    (
        compressed(transform_config={"config_groups": {"R3": ONLINE}}),
        "R3.apply[0].location is 'q_attn'",
        "input, output",
    ),
    (modelslim("W16A16S"), f"{UP}.weight is 'W16A16S'", "W4A8_DYNAMIC"),
    (modelslim("W8A8", fa_quant_type="FAKQuant"), "is 'FAKQuant'", "C8"),
    (modelslim("W8A8", metadata={"quarot": {"a": 1}}), "quarot describes", "FlatQuant"),
]


@pytest.mark.parametrize(("settings", "cause", "remedy"), REFUSED)
def test_refusals_name_the_place_and_what_is_supported(
    importer, settings, cause, remedy
):
    is_file = "quant_model_description.json" in settings
    folder = importer.write(files=settings) if is_file else importer.write(settings)
    error = importer.error(folder)
    assert error.startswith(f"error: {folder}/")
    assert ".json:" in error
    assert cause in error
    assert remedy in error


def block_fp8(layer=UP, rows=384, columns=256):
    return {
        f"{layer}.weight": torch.zeros(rows, columns, dtype=torch.float8_e4m3fn),
        f"{layer}.weight_scale_inv": torch.ones(rows // 128, columns // 128),
    }


SCALE = f"{UP}.weight_scale_inv"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({SCALE: None}, f"{SCALE} is missing"),
        ({f"{UP}.weight": None}, f"{UP}.weight is missing"),
        (
            {SCALE: torch.ones(2, 3)},
            f"{SCALE} has the shape [2, 3], but must have [3, 2]",
        ),
        ({f"{UP}.bias": torch.ones(3)}, "has the shape [3], but must have [384]"),
        (
            {f"{UP}.weight": torch.zeros(384, 256, dtype=torch.int8)},
            f"model.safetensors: {UP}.weight has the type i8, but must have f8E4M3FN",
        ),
    ],
)
def test_tensors_that_do_not_fit(importer, changes, message):
    tensors = block_fp8() | block_fp8(DOWN, 256, 384) | changes
    folder = importer.write(fp8(), {k: v for k, v in tensors.items() if v is not None})
    assert message in importer.error(folder)
    assert not importer(folder, "--emit=mlir", check=False).stdout
    report = importer.report(folder, check=False)
    assert [(p["severity"], p["layers"]) for p in report["problems"]] == [
        ("error", [UP])
    ]
    # The other layer is none the worse.
    assert importer.verdicts(folder, DOWN) == [FP8_BLOCK]


@pytest.mark.parametrize(
    ("settings", "tensors", "expected", "message"),
    [
        (fp8(), {f"{UP}.weight": torch.zeros(384, 256)}, FLOAT, "stored as floats"),
        (fp8(ignored_layers=[UP]), block_fp8(), FP8_BLOCK, "stored quantized"),
        (fp8(), block_fp8(rows=128), FP8_BLOCK, "config.json give [384, 256]"),
        (
            fp8(),
            block_fp8() | {f"{UP}.lora_a": torch.ones(1)},
            FP8_BLOCK,
            f"{UP}.lora_a is no part of",
        ),
        (
            fp8(ignored_layers=[f"{MLP}.upp_proj"]),
            block_fp8(),
            FP8_BLOCK,
            f"ignored_layers[0] has the pattern '{MLP}.upp_proj', which matches no",
        ),
    ],
)
def test_tensors_have_the_last_word(importer, settings, tensors, expected, message):
    report = importer.report(importer.write(settings, tensors))
    assert [verdict(layer) for layer in report["layers"]] == [expected]
    [problem] = report["problems"]
    assert problem["severity"] == "warning"
    assert message in problem["message"]


def test_an_unknown_layer_gets_the_nearest(importer):
    folder = importer.write(fp8(), block_fp8())
    error = importer.error(folder, f"--layer={MLP}.up")
    assert f"no layer '{MLP}.up'; the nearest is '{UP}'" in error


def with_offset(data):
    length = struct.unpack("<Q", data[:8])[0]
    header = json.loads(data[8 : 8 + length])
    header[SCALE]["data_offsets"] = [10**9, 10**9 + 24]
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data[8 + length :]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], f"tensor '{UP}.weight': the file is truncated"),
        (lambda data: data[:50], "the file is truncated: it has 42 of its header's"),
        (lambda data: data[:5], "the file is truncated"),
        (lambda data: b"version https://git-lfs.github.com/", "this is a Git LFS"),
        (with_offset, f"tensor '{SCALE}': the file is truncated: the tensor ends at"),
    ],
)
def test_damaged_tensor_files(importer, damage, message):
    path = importer.write(fp8(), block_fp8()) / "model.safetensors"
    path.write_bytes(damage(path.read_bytes()))
    assert f"'{path}': {message}" in importer.error(path.parent)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({SCALE: "c.safetensors"}, "is in 'c.safetensors', which is missing"),
        ({SCALE: "a.safetensors"}, "is 'a.safetensors', which has no such tensor"),
        ({SCALE: "../b.safetensors"}, "must be a file in the checkpoint's folder"),
    ],
)
def test_bad_shard_indices(importer, changes, message):
    owners = {f"{UP}.weight": "a.safetensors", SCALE: "b.safetensors"}
    index = {"model.safetensors.index.json": {"weight_map": owners | changes}}
    folder = importer.write(fp8(), files=index)
    for name, tensor in block_fp8().items():
        save_file({name: tensor}, folder / owners[name])
    error = importer.error(folder)
    assert f"index.json:4:{len(SCALE) + 7}: weight_map.{SCALE} " in error
    assert message in error


def test_an_index_without_its_shards_leaves_the_config(importer):
    index = {"model.safetensors.index.json": {"weight_map": {SCALE: "a.safetensors"}}}
    result = importer(importer.write(fp8(), files=index))
    assert "none of its shards is here" in result.stderr
    assert "model.layers.{0-1}.mlp.up_proj" in result.stdout
