"""Times quant-import on a model of DeepSeek V3's shape, beside `safetensors`.

The tensors' data are holes in sparse files, so the 700 GB take no space.
"""

import argparse
import json
import math
import multiprocessing
import os
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

CONFIG = {
    "model_type": "deepseek_v3",
    "hidden_size": 7168,
    "intermediate_size": 18432,
    "moe_intermediate_size": 2048,
    "num_hidden_layers": 66,
    "n_routed_experts": 256,
    "num_attention_heads": 128,
    "kv_lora_rank": 512,
    "q_lora_rank": 1536,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
    "vocab_size": 129280,
    "quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]},
}
# What it takes the format's own library just to list the shapes.
PEER = """
import glob, sys, safetensors
for path in glob.glob(sys.argv[1] + "/*.safetensors"):
    with safetensors.safe_open(path, "np") as file:
        shapes = [file.get_slice(name).get_shape() for name in file.keys()]
"""
MEGABYTES = 300

Entry = tuple[str, str, list[int], int]


def list_tensors() -> Iterator[Entry]:
    """The name, type, shape and element size of the experts' 101,376 tensors."""
    shapes = {"gate": [2048, 7168], "up": [2048, 7168], "down": [7168, 2048]}
    for index in range(66 * 256):
        for part, shape in shapes.items():
            layer = f"model.layers.{index // 256}.mlp.experts.{index % 256}.{part}_proj"
            yield f"{layer}.weight", "F8_E4M3", shape, 1
            yield f"{layer}.weight_scale_inv", "F32", [s // 128 for s in shape], 4


def write_shard(path: Path, tensors: list[Entry]) -> None:
    header, end = {}, 0
    for name, dtype, shape, size in tensors:
        start, end = end, end + math.prod(shape) * size
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(file.tell() + end)


def write_checkpoint(folder: Path, shards: int) -> None:
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(CONFIG))
    tensors = list(list_tensors())
    owners: dict[str, str] = {}
    for shard in range(shards):
        name = f"model-{shard + 1:05}-of-{shards:05}.safetensors"
        write_shard(folder / name, tensors[shard::shards])
        owners |= {tensor[0]: name for tensor in tensors[shard::shards]}
    if shards > 1:
        index = json.dumps({"weight_map": owners}, indent=2)
        (folder / "model.safetensors.index.json").write_text(index)


def measure(command: list[str], rounds: int) -> tuple[float, float]:
    """The best time in seconds, and the most memory in MB."""
    times, peak = [], 0.0
    for _ in range(rounds):
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        times.append(time.perf_counter() - start)
        peak = max(peak, usage.ru_maxrss * 1024 / 1e6)
        if status != 0:
            sys.exit(f"error: {' '.join(command[:2])} failed")
    return min(times), peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", required=True)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", action="store_true", help="print rows of JSON")
    options = parser.parse_args()
    for name, shards, goal in [
        ("config", 0, 1),
        ("163 shards", 163, 2),
        ("1 file", 1, 2),
    ]:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "model"
            # A child's peak starts from its parent's size, so this one stays small.
            writer = multiprocessing.Process(
                target=write_checkpoint, args=(folder, shards)
            )
            writer.start()
            writer.join()
            peer = measure([sys.executable, "-c", PEER, str(folder)], options.rounds)
            for output in ("table", "json"):
                flags = ["--target=mi300x", "--tp=8", f"--emit={output}"]
                seconds, size = measure(
                    [options.tool, str(folder), *flags], options.rounds
                )
                met = seconds < goal and size < MEGABYTES
                row = {
                    "name": f"{name}/{output}",
                    "seconds": round(seconds, 3),
                    "megabytes": round(size),
                    "peer_seconds": round(peer[0], 3) if shards else None,
                    "peer_megabytes": round(peer[1]) if shards else None,
                    "goal": f"{goal} s, {MEGABYTES} MB",
                    "met": met,
                }
                beside = f"safetensors {peer[0]:.2f} s {peer[1]:4.0f} MB" * bool(shards)
                print(
                    json.dumps(row)
                    if options.json
                    else f"{row['name']:17} {seconds:.2f} s {size:4.0f} MB  "
                    f"goal {row['goal']}: {'met' if met else 'MISSED'}  {beside}"
                )


if __name__ == "__main__":
    main()
