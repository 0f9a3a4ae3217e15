"""Builds small MLIR functions around NumPy arrays, and runs them."""

import itertools

import numpy as np


def tensor(shape, element="f32"):
    """A tensor type, in which a size of None is dynamic."""
    sizes = "".join("?x" if size is None else f"{size}x" for size in shape)
    return f"tensor<{sizes}{element}>"


class Program:
    """One function, with the data for its arguments."""

    def __init__(self, preamble=""):
        self.preamble = preamble
        self.arguments = []
        self.data = []
        self.lines = []
        self.results = []
        self.names = (f"%v{number}" for number in itertools.count())

    def argument(self, data, type_, weight=False):
        name = next(self.names)
        mark = " {quantir.weight}" if weight else ""
        self.arguments.append(f"{name}: {type_}{mark}")
        self.data.append(data)
        return name

    def op(self, text):
        name = next(self.names)
        self.lines.append(f"  {name} = {text}")
        return name

    def result(self, name, type_):
        self.results.append((name, type_))

    def __str__(self):
        names, types = (", ".join(part) for part in zip(*self.results, strict=True))
        header = f"func.func @f({', '.join(self.arguments)}) -> ({types}) {{"
        footer = f"  return {names} : {types}\n}}\n"
        return "\n".join([self.preamble, header, *self.lines, footer])

    def run(self, run, folder, *flags, target="reference"):
        source = folder / "program.mlir"
        source.write_text(str(self))
        command = [source, f"--target={target}", *flags]
        for index, data in enumerate(self.data):
            np.save(folder / f"in{index}.npy", data)
            command.append(f"--input={folder}/in{index}.npy")
        outputs = [folder / f"out{index}.npy" for index in range(len(self.results))]
        run("quant-run", *command, *(f"--output={path}" for path in outputs))
        return [np.load(path) for path in outputs]
