"""Writes small checkpoints, imports them and runs their layers."""

import json
from itertools import count

import numpy as np
import torch
from safetensors.torch import save_file

# A decoder of two blocks. Its sizes all differ.
LLAMA = {
    "model_type": "llama",
    "dtype": "bfloat16",
    "hidden_size": 256,
    "intermediate_size": 384,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 64,
}


def verdict(layer):
    """A layer of `--emit=json` in five words."""
    weight, inputs = layer["weight"], layer["inputs"]
    return " ".join(
        [
            *(weight["dtype"], weight["granularity"]),
            *(inputs["dtype"], inputs["granularity"]),
            layer["strategy"],
        ]
    )


class Importer:
    def __init__(self, run, scratch):
        self.run = run
        self.scratch = scratch
        self.numbers = count()

    def write(self, quantization=None, tensors=None, files=(), **config):
        """A new folder. `files` maps further names to their JSON."""
        folder = self.scratch / f"model {next(self.numbers)}"
        folder.mkdir()
        config = LLAMA | config
        if quantization is not None:
            config["quantization_config"] = quantization
        for name, contents in ({"config.json": config} | dict(files)).items():
            (folder / name).write_text(json.dumps(contents, indent=1))
        if tensors:
            stored = {name: torch.as_tensor(t).clone() for name, t in tensors.items()}
            save_file(stored, folder / "model.safetensors")
        return folder

    def __call__(self, folder, *flags, **options):
        return self.run("quant-import", folder, *flags, **options)

    def report(self, folder, *flags, **options):
        return json.loads(self(folder, "--emit=json", *flags, **options).stdout)

    def layers(self, folder, *names, flags=()):
        asked = [f"--layer={name}" for name in names]
        return self.report(folder, *asked, *flags)["layers"]

    def verdicts(self, folder, *names):
        return [verdict(layer) for layer in self.layers(folder, *names)]

    def error(self, folder, *flags):
        """What a failed import says."""
        result = self(folder, *flags, check=False)
        assert result.returncode == 1, result.stdout
        return result.stderr

    def compute(self, folder, name, x, *run_flags, flags=()):
        """Runs a layer on the checkpoint's own tensors."""
        [layer] = self.layers(folder, name, flags=flags)
        module = self(folder, f"--layer={name}", "--emit=mlir", *flags).stdout
        return self.call(folder, module, layer, x, *run_flags)

    def call(self, folder, module, layer, x, *run_flags):
        inputs = [np.asarray(x, np.float32)]
        return self.call_block(folder, module, layer, inputs, 1, *run_flags)[0]

    def block(self, folder, name, inputs, results=1, flags=()):
        """Runs a layer of several inputs or results, and checks its kernels."""
        [layer] = self.layers(folder, name, flags=flags)
        module = self(folder, f"--layer={name}", "--emit=mlir", *flags).stdout
        return self.call_block(folder, module, layer, inputs, results, "--check")

    def call_block(self, folder, module, layer, inputs, results, *run_flags):
        sources = [self.scratch / f"x{index}.npy" for index in range(len(inputs))]
        for path, array in zip(sources, inputs, strict=True):
            np.save(path, array)
        sources += [
            f"{folder / argument['file']}:{argument['tensor']}"
            for argument in layer["arguments"][len(inputs) :]
        ]
        outputs = [self.scratch / f"y{index}.npy" for index in range(results)]
        self.run(
            "quant-run",
            "-",
            f"--entry={layer['function']}",
            *(f"--input={source}" for source in sources),
            *(f"--output={path}" for path in outputs),
            *run_flags,
            input=module,
        )
        return [np.load(path).astype(np.float64) for path in outputs]
