#!/usr/bin/env python3
"""A --device-filter: prints an ascend910b module as Huawei's passes leave it.

That is just before they call the device library: with layouts, addresses, flags
between pipes, and the cube and vector halves apart. Their tools must be on PATH.
"""

import os
import re
import subprocess
import sys

FLAGS = [
    "--target=Ascend910B1",
    "--enable-triton-kernel-compile",
    "--enable-auto-multi-buffer=true",
    "--limit-auto-multi-buffer-buffer=only-cube",
    "--limit-auto-multi-buffer-only-for-local-buffer=true",
    "--mlir-print-ir-before=convert-hivm-to-std",
    "--mlir-print-local-scope",
]
FUNCTION = re.compile(r"^  func\.func .*?^  }\n", re.S | re.M)


def run(*command, text):
    result = subprocess.run(command, input=text, text=True, capture_output=True)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result


def main():
    lowered = []
    for function in FUNCTION.findall(sys.stdin.read()):
        if "ffts_base_address" not in function:
            sys.exit("error: only a module for ascend910b can be simulated this way")
        dump = run("bishengir-compile", "-", *FLAGS, "-o", os.devnull, text=function)
        last = dump.stderr.rsplit("IR Dump", 1)[1]
        lowered += FUNCTION.findall(last)
    header = re.search(r"^module .*\n", last, re.M)[0]
    module = header + "".join(lowered) + "}\n"
    flags = ["--lower-affine", "--mlir-print-op-generic"]
    print(run("bishengir-opt", *flags, text=module).stdout)


if __name__ == "__main__":
    main()
