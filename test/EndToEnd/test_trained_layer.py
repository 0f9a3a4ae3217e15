"""The first attention projection of OpenAI's GPT-2, on its real activations."""

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from ml_dtypes import bfloat16
from safetensors import safe_open
from safetensors.numpy import save_file

from EndToEnd import formats
from EndToEnd.formats import relative_error

WEIGHT = "h.0.attn.c_attn.weight"
N = 2304
LEFT, RIGHT = 24, 32
TOKENS = [1, 33, 512]

# Rounding both sides of a normal product costs about 1.2% in int8, 4% in e4m3,
# 13% in NVFP4 and 16% in MXFP4; int4 weights alone cost 12%. Trained values have
# heavier tails, which cost the formats with one scale a row the most.
MAX_ERROR = {
    "w8a8_dynamic": 0.03,
    "fp8_block": 0.05,
    "mxfp8": 0.05,
    "mxfp4": 0.2,
    "nvfp4": 0.16,
    "w4a16": 0.16,
}


@pytest.fixture(scope="module")
def checkpoint():
    return hf_hub_download(
        "openai-community/gpt2",
        "model.safetensors",
        revision="607a30d783dfa663caf39e06633721c8d4cfcd7e",
    )


@pytest.fixture(scope="module")
def weight(checkpoint):
    """[K, N], as GPT-2 stores it."""
    with safe_open(checkpoint, "numpy") as model:
        return model.get_tensor(WEIGHT)


@pytest.fixture(scope="module")
def activations(checkpoint):
    """What the layer is given for a seeded sequence of tokens."""
    tokens = np.random.default_rng(0).integers(4096, size=max(TOKENS))
    with safe_open(checkpoint, "numpy") as model:
        x = model.get_slice("wte.weight")[:4096][tokens]
        x += model.get_slice("wpe.weight")[: len(tokens)]
        x -= x.mean(axis=1, keepdims=True)
        x /= np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
        return x * model.get_tensor("h.0.ln_1.weight") + model.get_tensor(
            "h.0.ln_1.bias"
        )


@pytest.fixture(scope="module")
def matmul(source_dir):
    return source_dir / "test/EndToEnd/Inputs/gpt2_matmul.mlir"


@pytest.fixture(scope="module")
def flatquant(source_dir):
    return source_dir / "test/EndToEnd/Inputs/gpt2_flatquant.mlir"


@pytest.fixture(scope="module")
def flatquant_flags(weight, tmp_path_factory):
    """The layer as FlatQuant exports it, with the inverse transform folded in."""
    rng = np.random.default_rng(1)
    # Neither symmetric nor quite orthogonal, so that a missing transpose or
    # inverse shows.
    left, right = (
        np.linalg.qr(rng.normal(size=(size, size)))[0] * rng.uniform(0.8, 1.25, size)
        for size in (LEFT, RIGHT)
    )
    left, right = left.astype(bfloat16), right.astype(bfloat16)
    transform = np.kron(left.astype(float), right.astype(float))
    values, scales = formats.pack_mxfp4(np.linalg.solve(transform, weight).T)
    tensors = {"left": left, "right": right, "weight": values, "scales": scales}
    path = tmp_path_factory.mktemp("flatquant") / "model.safetensors"
    save_file({name: np.ascontiguousarray(x) for name, x in tensors.items()}, path)
    return [f"--input={path}:{name}" for name in tensors]


@pytest.fixture
def run_checked(run, tmp_path):
    def run_checked(source, x, *flags):
        np.save(tmp_path / "x.npy", x)
        files = f"--input={tmp_path}/x.npy", f"--output={tmp_path}/y.npy"
        run("quant-run", source, *files, *flags, "--check")
        y = np.load(tmp_path / "y.npy")
        assert y.shape == (len(x), N)
        return y

    return run_checked


def test_quant_opt_finds_the_primitives(run, matmul, flatquant):
    flags = "--quant-apply-recipe=recipe=mxfp4", "--quant-decompose"
    text = run("quant-opt", matmul, *flags).stdout
    assert "linalg.matmul" not in text
    assert (text.count("quant.quantize"), text.count("quant.scaled_mm")) == (2, 1)
    text = run("quant-opt", flatquant, "--quant-decompose").stdout
    assert text.index("quant.kronecker_quant") < text.index("quant.scaled_mm")


@pytest.mark.parametrize(
    ("layer", "flags", "target", "instruction"),
    [
        ("matmul", ["--recipe=w8a8_dynamic"], "sm_80", "mma.sync.aligned.m16n8k32"),
        ("matmul", ["--recipe=mxfp4"], "gfx950", "v_mfma_scale_f32_16x16x128_f8f6f4"),
        ("flatquant", [], "sm_80", "mma.sync.aligned.m16n8k32"),
        ("flatquant", [], "gfx950", "v_mfma_scale_f32_16x16x128_f8f6f4"),
    ],
)
def test_gpus_use_the_instruction_that_they_explain(
    run, request, tmp_path, layer, flags, target, instruction
):
    source, assembly = request.getfixturevalue(layer), tmp_path / "kernels.s"
    flags = *flags, f"--target={target}", "--explain", "--emit=asm"
    assert instruction in run("quant-compile", source, *flags, "-o", assembly).stdout
    assert instruction in assembly.read_text()


@pytest.mark.parametrize("tokens", TOKENS)
@pytest.mark.parametrize("recipe", MAX_ERROR)
@pytest.mark.in_turns
def test_matmul(run_checked, matmul, checkpoint, weight, activations, recipe, tokens):
    x = activations[-tokens:]
    y = run_checked(matmul, x, f"--input={checkpoint}:{WEIGHT}", f"--recipe={recipe}")
    assert relative_error(y, x.astype(float) @ weight) < MAX_ERROR[recipe]

    # All of that error is the format's. What is left is f32 sums and, in a
    # weight-only kernel, weights rounded to bf16.
    round_inputs, round_weight = formats.RECIPES[recipe]
    expected = round_inputs(x) @ round_weight(weight.T).T
    assert relative_error(y, expected) < (2**-8 if recipe == "w4a16" else 1e-5)


@pytest.mark.parametrize("tokens", TOKENS)
def test_exported_flatquant(
    run_checked, flatquant, flatquant_flags, weight, activations, tokens
):
    x = activations[-tokens:]
    y = run_checked(flatquant, x, *flatquant_flags)
    assert relative_error(y, x.astype(float) @ weight) < MAX_ERROR["mxfp4"]


def test_matmul_as_flatquant(
    run_checked, matmul, checkpoint, flatquant_flags, weight, activations
):
    """Given the published weight and two factors, the compiler does the folding."""
    x = activations[-33:]
    inputs = f"--input={checkpoint}:{WEIGHT}", *flatquant_flags[:2]
    y = run_checked(matmul, x, *inputs, "--recipe=w4a4_mxfp4_flatquant")
    assert relative_error(y, x.astype(float) @ weight) < MAX_ERROR["mxfp4"]
