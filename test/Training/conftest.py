"""Differentiates a function, and calls what comes of it with tensors by name."""

import re

import pytest

from Blocks.conftest import execute, seeded, target

__all__ = ["execute", "seeded", "target"]


class Training:
    def __init__(self, module, execute):
        self.module = module
        self.execute = execute

    def names(self, function):
        """Those of its arguments, and those of its results."""
        [signature] = re.findall(rf"@main_{function}\(.*", self.module)
        return [
            re.findall(r'quantir.name = "(.*?)"', part)
            for part in signature.split(") -> (")
        ]

    def __call__(self, function, target, tensors):
        arguments, results = self.names(function)
        inputs = [tensors[name] for name in arguments]
        flags = [f"--entry=main_{function}"]
        found = self.execute(self.module, target, inputs, len(results), flags)
        return dict(zip(results, found, strict=True))


@pytest.fixture
def differentiate(run, execute):
    def differentiate(source, options="joint"):
        flag = f"--quant-differentiate={options}"
        return Training(run("quant-opt", flag, input=source).stdout, execute)

    return differentiate
