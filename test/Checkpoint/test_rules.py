"""Which scheme a config gives a name. Expected values are read off the config."""

import fnmatch
import random
import re

import pytest

from Checkpoint.configs import (
    ATTENTION,
    CT_FP8,
    CT_NVFP4,
    CT_W4A16,
    DOWN,
    FLOAT,
    FP8_BLOCK,
    FP8_DYNAMIC,
    FP8_STATIC,
    MLP,
    MXFP4,
    NVFP4,
    QUARK_FP8,
    QUARK_FP8_TENSOR,
    UP,
    W4A16,
    awq,
    compressed,
    fp8,
    gptq,
    modelopt,
    modelslim,
    quark,
    quark_mx,
)

Q, QKV = f"{ATTENTION}.q_proj", f"{ATTENTION}.qkv_proj"
LONG = "model.language_model.layers.0.mlp.up_proj"
OLD = "language_model.model.layers.0.mlp.up_proj"
TENTH = "model.layers.10.mlp.up_proj"
EXPERT = f"{MLP}.experts.3.up_proj"

# A config, the names that it leaves float, and the names that it quantizes.
SKIPS = {
    "fp8 takes whole parts": (
        fp8(modules_to_not_convert=[f"{MLP}.gate", "model.layers.1"]),
        [f"{MLP}.gate", "model.layers.1.mlp.up_proj", "lm_head"],
        [f"{MLP}.gate_proj", f"{MLP}.gate_up_proj", TENTH],
    ),
    "fp8 takes an index, a last part and an expression": (
        fp8(ignored_layers=["model.layers.*.self_attn", "down_proj", r".*\.w[12]"]),
        [Q, DOWN, f"{MLP}.w1"],
        [UP, f"{MLP}.w3", f"{MLP}.w13x", f"{ATTENTION}_2.q_proj"],
    ),
    "awq covers children": (
        awq(modules_to_not_convert=["self_attn"]),
        [Q, "lm_head", "model.embed_tokens", f"{MLP}.gate"],
        [UP, EXPERT],
    ),
    "compressed-tensors does not": (
        compressed(ignore=[ATTENTION, "re:.*down", "re:up_proj", "LlamaMLP"]),
        [DOWN, f"{MLP}.gate"],
        [Q, UP, "lm_head"],
    ),
    "compressed-tensors looks ahead": (
        compressed(ignore=[r"re:^(?!.*language_model).*"]),
        ["model.visual.blocks.0.attn.qkv"],
        [LONG],
    ),
    "quark takes globs, and skips what is no pattern": (
        quark(exclude=["", None, 7, [], "*mlp.gate", "*.1?.*", ATTENTION, "lm_head"]),
        [f"{MLP}.gate", TENTH, "lm_head"],
        [f"{MLP}.gate_proj", Q],
    ),
    "quark drops language_model": (
        quark(ignored_layers=[OLD, r"re:model\.language_model\..*down_proj"]),
        [UP, LONG, OLD, DOWN],
        [Q, "vision_tower.layers.0.mlp.up_proj"],
    ),
    "quark adds language_model": (quark(exclude=[UP]), [LONG, OLD], [DOWN]),
    "modelopt takes globs and parents": (
        modelopt(exclude_modules=["model.layers.1.*", f"{ATTENTION}*", "mtp"]),
        ["model.layers.1.mlp.up_proj", Q, "mtp.fc"],
        [TENTH, "lm_head"],
    ),
    "a fused name stands for its parts": (
        fp8(modules_to_not_convert=[QKV, "re:.*gate_up"]),
        [QKV, Q, f"{MLP}.gate_up_proj"],
        [f"{ATTENTION}.o_proj"],
    ),
    "parts stand for their fused name": (
        compressed(ignore=[f"{ATTENTION}.{part}_proj" for part in "qkv"]),
        [QKV],
        [f"{MLP}.gate_up_proj"],
    ),
    "gptq's lists": (
        gptq(
            lm_head=True,
            dynamic={r"-:.*\.10\..*": {}},
            modules_in_block_to_quantize=[["mlp.up_proj"], ["self_attn.q_proj"]],
        ),
        [TENTH, DOWN],
        [UP, Q, "lm_head"],
    ),
    "mxfp4 takes only experts": (
        {"quant_method": "mxfp4"},
        [Q, UP],
        [f"{MLP}.experts.gate_up_proj"],
    ),
}


@pytest.mark.parametrize("case", SKIPS)
def test_skip_lists(importer, case):
    settings, floats, quantized = SKIPS[case]
    folder = importer.write(settings, model_type="unknown", num_hidden_layers=0)
    verdicts = importer.verdicts(folder, *floats, *quantized)
    is_float = dict(
        zip(floats + quantized, (v == FLOAT for v in verdicts), strict=True)
    )
    assert is_float == dict.fromkeys(floats, True) | dict.fromkeys(quantized, False)


BLOCK = {"dtype": "fp8_e4m3", "qscheme": "per_block", "block_size": [128, 128]}
GROUP = {"dtype": "fp8_e4m3", "qscheme": "per_group", "group_size": 128}
QUARK_BLOCK = {"weight": BLOCK, "input_tensors": GROUP | {"is_dynamic": True}}

SCHEMES = {
    "quark's overrides go by the file's order": (
        quark(layer_quant_config={"*z*": {}, "*up*": QUARK_FP8, "*mlp*": QUARK_BLOCK}),
        {UP: FP8_STATIC, DOWN: FP8_BLOCK, Q: MXFP4},
    ),
    "quark's overrides are renamed too": (
        quark(layer_quant_config={LONG: QUARK_BLOCK}),
        {UP: FP8_BLOCK, DOWN: MXFP4},
    ),
    "quark's types come before its global scheme": (
        quark(layer_type_quant_config={"Linear": QUARK_FP8}),
        {UP: FP8_STATIC},
    ),
    "quark's MXFP4 weight with FP8 inputs": (
        quark(
            {
                "weight": quark_mx(False, dtype="mxfp4", group_size="32"),
                "input_tensors": QUARK_FP8_TENSOR,
            }
        ),
        {UP: "e2m1 mx:32 e4m3 tensor static"},
    ),
    "compressed-tensors goes by name, alphabet and class": (
        compressed(
            CT_W4A16,
            CT_NVFP4 | {"targets": ["re:.*mlp.*", Q]},
            CT_FP8 | {"targets": ["re:.*down.*", "re:.*q_proj"]},
        ),
        {DOWN: FP8_DYNAMIC, UP: NVFP4, Q: NVFP4, f"{ATTENTION}.o_proj": W4A16},
    ),
    "FP4 experts": (
        fp8(expert_dtype="fp4", scale_fmt="ue8m0"),
        {
            EXPERT: "e2m1 mx:32 e4m3 group:128 dynamic",
            f"{MLP}.shared_experts.up_proj": FP8_BLOCK,
        },
    ),
    "fp8 without blocks": (
        fp8(weight_block_size=None, activation_scheme="static"),
        {UP: FP8_STATIC},
    ),
    "modelopt's mixed precision": (
        modelopt(
            "MIXED_PRECISION",
            quantized_layers={
                f"{MLP}.experts": {"quant_algo": "NVFP4"},
                Q: {"quant_algo": "FP8"},
            },
        ),
        {EXPERT: NVFP4, Q: FP8_STATIC, UP: FLOAT},
    ),
    "modelopt on top of fp8": (
        fp8(
            quant_algo="MIXED_PRECISION",
            quantized_layers={f"{MLP}.experts": {"quant_algo": "NVFP4"}},
            ignore=["*.self_attn.*"],
        ),
        {EXPERT: NVFP4, Q: FP8_BLOCK},
    ),
    "gptq's overrides": (
        gptq(dynamic={"+:.*down": {"bits": 8, "group_size": -1, "sym": False}}),
        {DOWN: "u8 channel bf16 none weight_only", UP: W4A16},
    ),
}


@pytest.mark.parametrize("case", SCHEMES)
def test_schemes(importer, case):
    settings, expected = SCHEMES[case]
    assert importer.verdicts(importer.write(settings), *expected) == [
        *expected.values()
    ]


def test_the_rule_is_named(importer):
    folder = importer.write(quark(exclude=["*down*"], layer_quant_config={UP: {}}))
    assert [layer["rule"] for layer in importer.layers(folder, DOWN, UP, Q)] == [
        "exclude '*down*'",
        f"layer_quant_config '{UP}'",
        "global_quant_config",
    ]


def test_parts_that_disagree_are_named(importer):
    folder = importer.write(fp8(modules_to_not_convert=[Q]))
    error = importer.error(folder, f"--layer={QKV}")
    assert f"{Q} [256, 256] is bf16 (modules_to_not_convert '{Q}')" in error
    assert f"{ATTENTION}.v_proj [128, 256] is e4m3 block:128x128" in error


def test_a_fusion_of_the_users(importer):
    folder = importer.write(fp8())
    flags = ["--fuse=kv=k_proj,v_proj"]
    [layer] = importer.layers(folder, f"{ATTENTION}.kv", flags=flags)
    assert layer["shape"] == [256, 256]
    assert [argument["tensor"] for argument in layer["arguments"][1:]] == [
        f"{ATTENTION}.{part}_proj.{tensor}"
        for part in "kv"
        for tensor in ("weight", "weight_scale_inv")
    ]
    assert "must be like" in importer.error(folder, "--fuse=kv=k_proj")


def test_an_override_that_matches_nothing_is_reported(importer):
    folder = importer.write(quark(layer_quant_config={"*.7.*": QUARK_FP8}))
    assert "'*.7.*', which matches no layer" in importer(folder).stderr


@pytest.mark.parametrize(
    ("more", "attention"),
    [
        ({}, None),
        ({"kv_quant_type": "C8"}, {"scheme": "C8", "rule": "kv_quant_type"}),
        (
            {"kv_quant_type": "C8", "fa_quant_type": "c8"},
            {"scheme": "C8", "rule": "fa_quant_type"},
        ),
        (
            {"fa_quant_type": None, "kv_cache_type": "C8"},
            {"scheme": "C8", "rule": "kv_cache_type"},
        ),
    ],
)
def test_modelslims_attention(importer, more, attention):
    report = importer.report(importer.write(files=modelslim("W8A8", **more)))
    assert (report["attention"], report["norm_bias"]) == (attention, False)


def test_one_norm_bias_gives_every_norm_one(importer):
    files = modelslim("W8A8", **{"model.layers.0.input_layernorm.bias": "FLOAT"})
    assert importer.report(importer.write(files=files))["norm_bias"]


@pytest.mark.parametrize(
    ("more", "granularity"),
    [
        ({}, "group:256"),
        ({"group_size": "64"}, "group:64"),
        ({"group_size": 0}, "channel"),
    ],
)
def test_modelslims_group_size(importer, more, granularity):
    folder = importer.write(files=modelslim("W4A8_DYNAMIC", **more))
    assert importer.verdicts(folder, UP) == [f"i4 {granularity} i8 token dynamic"]


def test_a_description_in_text_config_leaves_the_encoders_alone(importer):
    text = {"dtype": "float16", "quantization_config": compressed(ignore=["lm_head"])}
    folder = importer.write(dtype=None, text_config=text)
    names = "vision_tower.blocks.0.fc1", "language_model.lm_head", OLD
    floats = FLOAT.replace("bf16", "f16")
    assert importer.verdicts(folder, *names) == [floats, floats, FP8_DYNAMIC]


ATOMS = ["a", "b", ".", r"\.", r"\d", "[ab]", "[^a]", "[0-9_]", r"\w", r"\b", "$", "^"]
GROUPS = ["({})", "(?:{}|b)", "(?={})", "(?!{})", "(?<=a){}", "(?<!b){}"]
COUNTS = ["", "", "", "*", "+", "?", "*?", "{2}", "{1,3}", "{,2}"]


def draw_regex(draw, depth=0):
    text = ""
    for _ in range(draw.randint(1, 3)):
        if depth < 2 and draw.random() < 0.3:
            atom = "(?:" + draw.choice(GROUPS).format(draw_regex(draw, depth + 1)) + ")"
        else:
            atom = draw.choice(ATOMS)
        text += atom + draw.choice(COUNTS) * (atom not in ATOMS[-3:])
    return text + "|" + draw.choice(ATOMS[:8]) * 3 if draw.random() < 0.1 else text


def draw_glob(draw):
    tokens = ["a", "b", ".", "1", "*", "?", "[ab]", "[!a]", "[0-9]", "[", "+"]
    return "".join(draw.choices(tokens, k=draw.randint(1, 4)))


def test_patterns_match_as_pythons_do(importer):
    """Pattern i judges the names that start with `ni/`."""
    draw = random.Random(0)
    patterns, expected = [], {}
    for i in range(300):
        glob, regex = f"n{i}/{draw_glob(draw)}", f"n{i}/(?:{draw_regex(draw)})"
        patterns.append(glob if i % 3 == 0 else f"re:{regex}")
        for _ in range(8):
            name = f"n{i}/" + "".join(draw.choices("aab.1_[", k=draw.randint(1, 5)))
            found = (
                fnmatch.fnmatchcase(name, glob) if i % 3 == 0 else re.match(regex, name)
            )
            expected[name] = FLOAT if found else MXFP4
    folder = importer.write(quark(exclude=patterns), model_type="unknown")
    assert 0.1 < [*expected.values()].count(FLOAT) / len(expected) < 0.9
    assert (
        dict(zip(expected, importer.verdicts(folder, *expected), strict=True))
        == expected
    )


def test_no_pattern_takes_exponential_time(importer):
    folder = importer.write(quark(exclude=["re:(a*)*(a|aa)*[b]", "*a" * 40 + "[b]"]))
    assert importer.verdicts(folder, "a" * 1000) == [MXFP4]
