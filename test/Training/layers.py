"""Functions to differentiate, and those of one cast."""

from typing import NamedTuple

from Blocks.programs import function, tensor


def linear(recipe, rows, n, k, element="bf16", **operands):
    """`recipe` is a name or MLIR text. `operands` gives the optional ones' types."""
    arguments = {
        "x": tensor((*rows, k), element),
        "w": tensor((n, k), element),
    } | operands
    optional = " ".join(f"{name}({name})" for name in operands)
    body = f"%y = quant.linear @recipe %x, %w {optional} : $x, $w -> $y"
    text = recipe if recipe.startswith("<") else f'"{recipe}"'
    y = {"y": tensor((*rows, n), element)}
    return f"quant.recipe @recipe = {text}" + function(
        arguments, body, y, weights=["w"]
    )


def given(*arguments, dy):
    return {f"arg{index}": value for index, value in enumerate(arguments)} | {
        "grad.result0": dy
    }


class Cast(NamedTuple):
    format: str
    input: str
    block: tuple = ()
    stored: tuple = ()


CASTS = {
    "mxfp8": Cast("e4m3, scale = e8m0", "bf16", (1, 32)),
    "mxfp4": Cast("e2m1, scale = e8m0", "bf16", (1, 32)),
    "mx_squares": Cast("e5m2, scale = e8m0", "f16", (32, 32)),
    "nvfp4": Cast(
        "e2m1, scale = e4m3, outer = tensor", "f32", (1, 16), ("outer_scale",)
    ),
    "int4_groups": Cast("int4, scale = f32", "f16", (1, 64)),
    "fp8_rows": Cast("e4m3, scale = f32", "bf16", (1, 128)),
    "fp8_squares": Cast("e4m3, scale = f32", "f32", (128, 128)),
    "hif8": Cast("hif8, scale = f32", "f32", stored=("scale",)),
    "e5m2": Cast("e5m2, scale = f32", "bf16", stored=("scale",)),
}


def cast_both(name, m, n, beside_plain=False):
    """With the amax. `beside_plain` adds the results of two `quant.quantize`."""
    format, element, block, stored = CASTS[name]
    scale = "f32" if "scale = f32" in format else "i8"
    pair = 2 if format.startswith(("e2m1", "int4")) else 1
    format = f"<{format}, block = {list(block)}>" if block else f"<{format}>"

    def parts(prefix, *shape):
        def blocks(*sizes):
            return [
                a if a == "?" else -(-a // b) for a, b in zip(shape, sizes, strict=True)
            ]

        values = {prefix: tensor(blocks(1, pair), "i8")}
        return values | (
            {f"{prefix}_s": tensor(blocks(*block), scale)} if block else {}
        )

    def line(results, op, source, flags=""):
        names = ", ".join(f"%{result}" for result in results)
        return f"""
          {names} = quant.{op} %{source} to {format} scale(scale)
              outer_scale(outer_scale) {flags}
              : {types[source]} -> {", ".join(results.values())}"""

    types = {"x": tensor((m, n), element), "t": tensor((n, m), element)}
    results = parts("rows", m, n) | parts("columns", n, m) | {"top": "tensor<f32>"}
    body = line(results, "quantize_both", "x", "amax")
    if beside_plain:
        body += f"""
          %c0 = arith.constant 0 : index
          %m = tensor.dim %x, %c0 : $x
          %empty = tensor.empty(%m) : {types["t"]}
          %t = linalg.transpose ins(%x : $x) outs(%empty : {types["t"]})
              permutation = [1, 0]"""
        for source, shape in (("x", (m, n)), ("t", (n, m))):
            plain = parts(f"of_{source}", *shape)
            body += line(plain, "quantize", source)
            results |= plain
    arguments = {"x": types["x"]} | dict.fromkeys(stored, "tensor<f32>")
    return function(arguments, body, results)
