"""GPTQ and AWQ checkpoints, judged by the layers of Intel's AutoRound.

AutoRound exports the cases of `EXPORTED`. It writes no act-order, no `gptq_v2` and
no 8-bit zero points, so the cases of `PACKED` are packed here with NumPy, as
GPTQModel reads them. It has no layer for 8-bit AWQ either: that one result is
NumPy's, and the order of its columns is that of the Marlin kernels.
"""

import shutil

import numpy as np
import torch
from auto_round import AutoRound
from auto_round.export.export_to_awq.utils import WQLinear_GEMM
from auto_round_extension.torch import qlinear_torch, qlinear_torch_zp
from safetensors.torch import load_file
from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast

from Checkpoint.exporters import tiny
from Checkpoint.exporters.sample import save_layer
from Checkpoint.exporters.tiny import DOWN_PROJ, K_PROJ, O_PROJ

CASES = (
    "gptq4",
    "gptq4-asymmetric",
    "gptq4-channel",
    "gptq4-overrides",
    "gptq4-act-order",
    "gptq4-v2",
    "gptq8",
    "gptq8-asymmetric",
    "gptq8-v2-act-order",
    "awq4",
    "awq8",
)

OVERRIDES = {DOWN_PROJ: {"bits": 8, "group_size": 64}, O_PROJ: {"bits": 16}}

# AutoRound's format and options, and the weight of each sampled layer. Its GPTQ
# layer runs only where N <= K.
EXPORTED = {
    "gptq4": ("auto_gptq", {}, {DOWN_PROJ: "i4 group:128"}),
    "gptq4-asymmetric": (
        "auto_gptq",
        {"sym": False, "group_size": 32},
        {DOWN_PROJ: "u4 group:32"},
    ),
    "gptq4-channel": ("auto_gptq", {"group_size": -1}, {K_PROJ: "i4 channel"}),
    "gptq4-overrides": (
        "auto_gptq",
        {"layer_config": OVERRIDES},
        {DOWN_PROJ: "i8 group:64", O_PROJ: "f16 none"},
    ),
    "gptq8": ("auto_gptq", {"bits": 8}, {DOWN_PROJ: "i8 group:128"}),
    "awq4": ("auto_awq", {"sym": False}, {DOWN_PROJ: "u4 group:128"}),
}


def gptq(bits, sym, desc_act=False, checkpoint_format="gptq"):
    return {
        "quant_method": "gptq",
        "bits": bits,
        "group_size": 128,
        "sym": sym,
        "desc_act": desc_act,
        "checkpoint_format": checkpoint_format,
    }


AWQ8 = {
    "quant_method": "awq",
    "bits": 8,
    "group_size": 128,
    "zero_point": True,
    "version": "gemm",
}

# The config, and the weight of the down projection.
PACKED = {
    "gptq4-act-order": (gptq(4, True, True), "i4 group:128"),
    "gptq4-v2": (gptq(4, False, False, "gptq_v2"), "u4 group:128"),
    "gptq8-asymmetric": (gptq(8, False), "u8 group:128"),
    "gptq8-v2-act-order": (gptq(8, False, True, "gptq_v2"), "u8 group:128"),
    "awq8": (AWQ8, "u8 group:128"),
}


def save(folder, path, words, x, y, weight):
    strategy = "none" if words == "f16 none" else "weight_only"
    save_layer(folder, path, f"{words} f16 none {strategy}", x, y, x, weight)


def judge(folder, path, words, shape, config):
    """Loads a layer of the file into AutoRound's class for it, and records that."""
    tensors = {
        name.removeprefix(f"{path}."): tensor
        for name, tensor in load_file(folder / "model.safetensors").items()
        if name.startswith(f"{path}.")
    }
    n, k = shape
    bias = "bias" in tensors
    if words == "f16 none":
        layer = torch.nn.Linear(k, n, bias, dtype=torch.float16)
    else:
        sizes = int(words[1]), k // len(tensors["scales"]), k, n, bias
        if config["quant_method"] == "awq":
            layer = WQLinear_GEMM(*sizes, "cpu")
        elif config.get("checkpoint_format") == "gptq_v2":
            layer = qlinear_torch.QuantLinear(*sizes, g_idx=True)
        else:
            layer = qlinear_torch_zp.QuantLinear(*sizes, g_idx=True)
    layer.load_state_dict(tensors)
    x = tiny.inputs(k, torch.float16)
    y = layer(x)
    layer.bias = None
    save(folder, path, words, x, y, layer(torch.eye(k, dtype=torch.float16)).T)


def export(case, folder):
    kind, options, layers = EXPORTED[case]
    model = tiny.model(torch.float16)
    shapes = {path: model.get_submodule(path).weight.shape for path in layers}
    exporter = AutoRound(
        model,
        PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.BPE())),
        iters=0,
        disable_opt_rtn=True,
        device_map="cpu",
        enable_torch_compile=False,
        **{"bits": 4, "group_size": 128, "sym": True} | options,
    )
    model, saved = exporter.quantize_and_save(str(folder), format=kind)
    # It makes a folder of its own, named after the scheme.
    shutil.copytree(saved, folder, dirs_exist_ok=True)
    shutil.rmtree(saved)
    for path, words in layers.items():
        judge(folder, path, words, shapes[path], model.config.quantization_config)


def words_of(codes, bits, order=slice(None)):
    """Packs each row into int32, low bits first, taking each word's in `order`."""
    fields = codes.reshape(len(codes), -1, 32 // bits)[..., order].astype(np.uint32)
    shifts = np.arange(0, 32, bits, dtype=np.uint32)
    return np.bitwise_or.reduce(fields << shifts, axis=-1).view(np.int32)


def pack_layer(weight, config, rng):
    """Rounds a [K, N] weight; returns its tensors and the values that they hold."""
    bits, size = config["bits"], config["group_size"]
    top = 2**bits - 1
    group = np.arange(len(weight), dtype=np.int32) // size
    if config.get("desc_act"):
        group = rng.permutation(group)
    members = weight[np.argsort(group)].reshape(-1, size, weight.shape[1])
    if config.get("sym"):
        scales = (2 * np.abs(members).max(1) / top).astype(np.float16)
        zeros = np.full(scales.shape, 2 ** (bits - 1))
    else:
        scales = (np.ptp(members, axis=1) / top).astype(np.float16)
        zeros = np.rint(-members.min(1) / scales).astype(int)
    codes = np.rint(weight / scales[group] + zeros[group]).clip(0, top)
    values = (codes - zeros[group]) * scales[group]

    if config["quant_method"] == "awq":
        qweight, qzeros = (words_of(a, bits, [0, 2, 1, 3]) for a in (codes, zeros))
        return {"qweight": qweight, "qzeros": qzeros, "scales": scales}, values
    offset = config["checkpoint_format"] == "gptq"
    qweight, qzeros = words_of(codes.T, bits).T, words_of(zeros - offset, bits)
    tensors = {"qweight": qweight, "qzeros": qzeros, "scales": scales, "g_idx": group}
    return tensors, values


def pack(case, folder):
    config, words = PACKED[case]
    model = tiny.model(torch.float16)
    rng = np.random.default_rng(0)
    stored, values = model.state_dict(), {}
    for path in tiny.projections(model):
        weight = stored.pop(f"{path}.weight").float().numpy().T
        tensors, values[path] = pack_layer(weight, config, rng)
        for name, array in tensors.items():
            stored[f"{path}.{name}"] = torch.from_numpy(array).contiguous()
    bias = stored[f"{DOWN_PROJ}.bias"].numpy()
    model.config.quantization_config = config
    model.save_pretrained(folder, state_dict=stored)

    weight = values[DOWN_PROJ].T
    if config["quant_method"] == "gptq":
        judge(folder, DOWN_PROJ, words, weight.shape, config)
    else:
        x = tiny.inputs(weight.shape[1], torch.float16).numpy()
        save(folder, DOWN_PROJ, words, x, x @ weight.T + bias, weight)


def write(case, folder):
    (export if case in EXPORTED else pack)(case, folder)


if __name__ == "__main__":
    tiny.write_cases(CASES, write)
