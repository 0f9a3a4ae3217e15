"""Writes a small config of each model type, and the layers that transformers saves.

`layers.json` maps each linear layer of the language model to its shape and whether it
has a bias. Sizes differ from each other, so that reading the wrong key shows.
"""

import dataclasses
import json
import re
import tempfile
from pathlib import Path

import torch
import transformers
from safetensors import safe_open

from Checkpoint.exporters import tiny

CASES = (
    "cohere",
    "cohere2",
    "deepseek_v2",
    "deepseek_v3",
    "deepseek_v32",
    "deepseek_v4",
    "exaone4",
    "gemma",
    "gemma2",
    "gemma3",
    "gemma3_text",
    "gemma4",
    "gemma4_text",
    "glm",
    "glm4",
    "glm4_moe",
    "glm4_moe_lite",
    "glm4v",
    "glm4v_moe",
    "glm_moe_dsa",
    "gpt_neox",
    "gpt_oss",
    "granite",
    "kimi_k25",
    "kimi_linear",
    "laguna",
    "llama",
    "llama4",
    "llama4_text",
    "llava",
    "mimo_v2_flash",
    "minimax_m2",
    "minimax_m3_vl",
    "ministral",
    "ministral3",
    "mistral",
    "mistral3",
    "mixtral",
    "nemotron",
    "nemotron_h",
    "olmo",
    "olmo2",
    "olmo3",
    "olmoe",
    "opt",
    "phi",
    "phi3",
    "phimoe",
    "qwen2",
    "qwen2_5_vl",
    "qwen2_moe",
    "qwen2_vl",
    "qwen3",
    "qwen3_5",
    "qwen3_5_moe",
    "qwen3_moe",
    "qwen3_next",
    "qwen3_vl",
    "qwen3_vl_moe",
    "smollm3",
    "starcoder2",
)

# A model gets those of these that its config class has.
SETTINGS = {
    "num_hidden_layers": 4,
    "hidden_size": 96,
    "intermediate_size": 112,
    "vocab_size": 131,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "head_dim": 20,
    "attention_bias": True,
    "mlp_bias": True,
    "tie_word_embeddings": False,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
    # Experts.
    "num_experts": 5,
    "num_local_experts": 5,
    "n_routed_experts": 5,
    "n_shared_experts": 3,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 44,
    "shared_expert_intermediate_size": 52,
    "shared_intermediate_size": 52,
    "moe_shared_expert_intermediate_size": 52,
    "dense_intermediate_size": 136,
    "intermediate_size_mlp": 136,
    "first_k_dense_replace": 1,
    "interleave_moe_layer_step": 2,
    # Latent attention and its indexer.
    "q_lora_rank": 56,
    "kv_lora_rank": 34,
    "qk_nope_head_dim": 14,
    "qk_rope_head_dim": 8,
    "v_head_dim": 18,
    "index_n_heads": 7,
    "index_head_dim": 26,
    # Linear attention.
    "linear_num_heads": 9,
    "linear_head_dim": 22,
    "linear_num_key_heads": 9,
    "linear_num_value_heads": 27,
    "linear_key_head_dim": 22,
    "linear_value_head_dim": 10,
    # transformers builds no blocks that predict further tokens.
    "num_nextn_predict_layers": 0,
    "num_mtp_layers": 0,
}

ALTERNATING = ["sliding_attention", "full_attention"] * 2
SPARSE = ["dense", "sparse", "dense", "sparse"]
# Biases are turned off where a model has the key and ignores it.
OVERRIDES = {
    "deepseek_v2": {"q_lora_rank": None},
    "deepseek_v32": {"mlp_bias": False},
    "deepseek_v4": {
        "compress_ratios": [0, 4, 128, 4],
        "o_groups": 3,
        "o_lora_rank": 38,
        "n_shared_experts": 1,
        "attention_bias": False,
        "mlp_bias": False,
    },
    "gemma4": {
        "layer_types": ALTERNATING,
        "global_head_dim": 28,
        "num_global_key_value_heads": 3,
        "attention_k_eq_v": True,
        "enable_moe_block": True,
        "top_k_experts": 2,
        "hidden_size_per_layer_input": 0,
    },
    "gemma4_text": {
        "layer_types": ALTERNATING,
        "global_head_dim": 28,
        "num_kv_shared_layers": 2,
        "use_double_wide_mlp": True,
        "hidden_size_per_layer_input": 30,
    },
    "glm_moe_dsa": {"indexer_types": ["full", "shared"] * 2, "mlp_bias": False},
    "kimi_linear": {
        "layer_types": ["linear_attention", "full_attention"] * 2,
        "mlp_layer_types": SPARSE,
    },
    "laguna": {"num_attention_heads_per_layer": [6, 8, 8, 6]},
    # transformers takes twice the global blocks' heads, which is what MiMo publishes.
    "mimo_v2_flash": {"swa_num_key_value_heads": 4},
    "minimax_m3_vl": {
        "layer_types": ["full_attention", "indexed_attention"] * 2,
        "mlp_layer_types": SPARSE,
    },
    "nemotron_h": {
        "hybrid_override_pattern": "M*-E",
        "mamba_num_heads": 12,
        "mamba_head_dim": 16,
        "n_groups": 3,
        "ssm_state_size": 11,
        "moe_latent_size": 40,
        "attention_bias": False,
    },
    "opt": {"ffn_dim": 112, "word_embed_proj_dim": 72},
    "phimoe": {"lm_head_bias": True},
    "qwen2_moe": {"mlp_only_layers": [2]},
    "qwen3_moe": {"decoder_sparse_step": 2},
}

# Where transformers, in undoing its renamings, misses the names that it loads from
# the published checkpoints.
CORRECTIONS = {
    "deepseek_v4": (r"^model\.", ""),
    "kimi_k25": (r"\.blocks\.", ".layers."),
    "kimi_linear": (r"block_sparse_moe(?=\.\w+_proj\.)", "mlp"),
}

TOWERS = re.compile(r"vis(ion|ual)|audio|projector")
EMBEDDINGS = re.compile(r"(embed|embeddings|embed_(?!out)\w+)\.weight$")
STACKED = re.compile(r"(.*\.experts)\.(gate_up_proj|down_proj)")


def settings(config_class, case):
    known = {field.name for field in dataclasses.fields(config_class)}
    chosen = {key: value for key, value in SETTINGS.items() if key in known}
    if "kv_lora_rank" in chosen:
        chosen["num_key_value_heads"] = chosen["num_attention_heads"]
    return chosen | OVERRIDES.get(case, {})


def build(case):
    """The model, without memory for its weights."""
    config_class = transformers.CONFIG_MAPPING[case]
    if "text_config" in config_class.sub_configs:
        text_class = type(config_class().text_config)
        text = text_class(**settings(text_class, case))
        config = config_class(text_config=text.to_dict(), tie_word_embeddings=False)
        auto = transformers.AutoModelForImageTextToText
    else:
        config = config_class(**settings(config_class, case))
        auto = transformers.AutoModelForCausalLM
    with torch.device("meta"):
        return auto.from_config(config)


def saved_shapes(model, folder):
    """Saves the language model, keeps its config and reads the tensors' header."""
    tensors = {
        name: torch.zeros(tensor.shape, dtype=tensor.dtype)
        for name, tensor in model.state_dict().items()
        if not TOWERS.search(name)
    }
    with tempfile.TemporaryDirectory() as scratch:
        model.save_pretrained(scratch, state_dict=tensors)
        config = Path(scratch, "config.json").read_text()
        (folder / "config.json").write_text(config)
        with safe_open(Path(scratch, "model.safetensors"), "pt") as file:
            names = file.keys()
            return {name: file.get_slice(name).get_shape() for name in names}


def linear_layers(shapes, hidden):
    """The layers among the tensors, as a quantized checkpoint would hold them."""
    layers = {}
    for name, shape in shapes.items():
        layer = name.removesuffix(".weight")
        if stacked := STACKED.fullmatch(name):
            layers |= expert_layers(*stacked.groups(), shapes, hidden)
        elif len(shape) == 2 and layer != name and not EMBEDDINGS.search(name):
            # DeepSeek V4's `gate.bias` steers the choice of experts, after the layer.
            bias = f"{layer}.bias" in shapes and not layer.endswith(".ffn.gate")
            layers[layer] = {"shape": shape, "bias": bias}
    return layers


def expert_layers(prefix, leaf, shapes, hidden):
    """Quantizers take stacked experts apart, except gpt-oss's, which have biases."""
    name = f"{prefix}.{leaf}"
    experts, *sizes = shapes[name]
    # Some models store [E, K, N].
    sizes.remove(hidden)
    (inner,) = sizes
    if f"{name}_bias" in shapes:
        shape = [hidden, inner] if leaf == "down_proj" else [inner, hidden]
        return {name: {"shape": [experts, *shape], "bias": True}}
    parts = {"down_proj": [hidden, inner]}
    if leaf == "gate_up_proj":
        parts = {part: [inner // 2, hidden] for part in ("gate_proj", "up_proj")}
    return {
        f"{prefix}.{expert}.{part}": {"shape": shape, "bias": False}
        for expert in range(experts)
        for part, shape in parts.items()
    }


def write(case, folder):
    shapes = saved_shapes(build(case), folder)
    if case in CORRECTIONS:
        shapes = {re.sub(*CORRECTIONS[case], name): shapes[name] for name in shapes}
    layers = linear_layers(shapes, SETTINGS["hidden_size"])
    (folder / "layers.json").write_text(json.dumps(layers, indent=1))


if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    tiny.write_cases(CASES, write)
