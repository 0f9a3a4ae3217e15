"""The chips, the presets, and plain layers to apply them to."""

import os

from Targets.GPU.shapes import tensor

SEED = int(os.environ.get("QUANTIR_TEST_SEED", "0"))
CHIPS = [
    "sm_80", "sm_89", "sm_90a", "sm_100a", "sm_120a",
    "gfx942", "gfx950", "gfx1201", "gfx90a",
]  # fmt: skip
PRESETS = [
    "mxfp8", "mxfp4", "nvfp4", "fp8_block", "fp8_dynamic", "w8a8_dynamic", "w8a8",
    "w4a8_dynamic", "w4a16", "mxfp4_w4a16", "mxfp4_w4a8", "w4a4_mxfp4_flatquant",
    "w4a4_int4_flatquant", "delayed_hif8_pertensor",
]  # fmt: skip


def layers(shapes, element="bf16", name="layers", recipe=None):
    """A function with a float product for each (m, n, k). An m of "?" is dynamic."""
    attributes = f'{{quantir.recipe = "{recipe}"}}' if recipe else ""
    arguments, lines, results = [], [], []
    for i, (m, n, k) in enumerate(shapes):
        x, w, y = (tensor(shape, element) for shape in [(m, k), (n, k), (m, n)])
        arguments += [f"%x{i}: {x}", f"%w{i}: {w} {{quantir.weight}}"]
        results.append(y)
        lines.append(f"""
          %m{i} = tensor.dim %x{i}, %c0 : {x}
          %e{i} = tensor.empty({f"%m{i}" if m == "?" else ""}) : {y}
          %z{i} = linalg.fill ins(%zero : {element}) outs(%e{i} : {y}) -> {y}
          %y{i} = linalg.matmul indexing_maps = [
                  affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                  affine_map<(m, n, k) -> (m, n)>] {attributes}
              ins(%x{i}, %w{i} : {x}, {w}) outs(%z{i} : {y}) -> {y}""")
    values = ", ".join(f"%y{i}" for i in range(len(shapes)))
    return f"""
      func.func @{name}({", ".join(arguments)}) -> ({", ".join(results)}) {{
        %c0 = arith.constant 0 : index
        %zero = arith.constant 0.0 : {element}
        {"".join(lines)}
        return {values} : {", ".join(results)}
      }}"""
