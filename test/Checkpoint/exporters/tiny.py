"""The seeded model and inputs that the writers quantize.

Magnitudes vary by row and by block, because scales that are all alike would hide
a reader that takes the wrong one.
"""

import sys
import zlib
from pathlib import Path
from unittest import mock

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

HIDDEN = 256
INTERMEDIATE = 384
VOCABULARY = 64
ROWS = 5

Q_PROJ = "model.layers.0.self_attn.q_proj"  # [256, 256]
K_PROJ = "model.layers.0.self_attn.k_proj"  # [128, 256]
V_PROJ = "model.layers.0.self_attn.v_proj"  # [128, 256]
O_PROJ = "model.layers.0.self_attn.o_proj"  # [256, 256]
GATE_PROJ = "model.layers.0.mlp.gate_proj"  # [384, 256]
UP_PROJ = "model.layers.0.mlp.up_proj"  # [384, 256]
DOWN_PROJ = "model.layers.0.mlp.down_proj"  # [256, 384]

WORDS = {torch.bfloat16: "bf16", torch.float16: "f16", torch.float32: "f32"}


def uneven(name, rows, columns):
    """Normal values, seeded by `name`, whose size changes along both axes."""
    generator = torch.Generator().manual_seed(zlib.crc32(name.encode()))

    def gains(height, width):
        shape = (-(-rows // height), -(-columns // width))
        gain = 2 ** (2 * torch.rand(shape, generator=generator) - 1)
        gain = gain.repeat_interleave(height, 0).repeat_interleave(width, 1)
        return gain[:rows, :columns]

    values = torch.randn(rows, columns, generator=generator)
    return values * gains(1, columns) * gains(1, 16) * gains(128, 128)


def model(dtype=torch.bfloat16, **overrides):
    """A Llama of one layer, with a bias on every projection."""
    settings = {
        "hidden_size": HIDDEN,
        "intermediate_size": INTERMEDIATE,
        "vocab_size": VOCABULARY,
        "num_hidden_layers": 1,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 64,
        "attention_bias": True,
        "mlp_bias": True,
        "tie_word_embeddings": False,
        "architectures": ["LlamaForCausalLM"],
    }
    config = LlamaConfig(**settings | overrides)
    llama = AutoModelForCausalLM.from_config(config, dtype=dtype)
    for name, parameter in llama.named_parameters():
        if parameter.ndim == 2:
            parameter.data.copy_(0.04 * uneven(name, *parameter.shape))
        elif name.endswith("bias"):
            parameter.data.copy_(0.5 * uneven(name, 1, len(parameter))[0])
    return llama.eval().requires_grad_(False)


def inputs(columns, dtype=torch.bfloat16, rows=ROWS):
    """An input of a layer. Its mean is not zero, so that zero points matter."""
    return (uneven("inputs", rows, columns) + 0.25).to(dtype)


def tokens():
    """One batch to calibrate with."""
    generator = torch.Generator().manual_seed(0)
    return torch.randint(VOCABULARY, (2, 16), generator=generator)


def projections(llama):
    """The linear layers but for the head, by name."""
    return {name: m for name, m in llama.named_modules() if name.endswith("_proj")}


def calibration(name, layer):
    """A little less than `inputs`, so that a static scale clips, each its own way."""
    # A scale of few bits would make many inputs exact ties, which division and
    # multiplication by the reciprocal break differently. This share gives none.
    share = 0.71 + zlib.crc32(name.encode()) % 64 / 256
    return share * inputs(layer.in_features, layer.weight.dtype)


def operands(layer, x):
    """The input and the weight that reach the product when `layer` runs on `x`."""
    linear = torch.nn.functional.linear
    seen = []

    def record(x, weight, bias=None):
        seen.extend([x.clone(), weight.clone()])
        return linear(x, weight, bias)

    with mock.patch("torch.nn.functional.linear", record):
        layer(x)
    return seen


def write_cases(cases, write):
    """Calls `write(case, folder)` for `python -m WRITER OUT_DIR [CASE]...`."""
    out, *chosen = sys.argv[1:]
    torch.set_num_threads(1)
    for case in chosen or cases:
        folder = Path(out) / case
        folder.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        with torch.no_grad():
            write(case, folder)
