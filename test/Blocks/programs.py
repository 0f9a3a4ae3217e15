"""Functions of one norm, activation, mixture, cache op or epilogue, on any target.

A size of "?" is dynamic.
"""

import re


def tensor(shape, element):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def function(arguments, body, results, recipe=None, weights=()):
    """`arguments` and `results` map names to types. In `body`, `$x` is the type of
    `%x`, and `name(x)` an optional operand, which is dropped if there is no `x`.
    """
    types = results | arguments

    def optional(match):
        name = match[2]
        return f"{match[1]}(%{name} : ${name})" if name in arguments else ""

    body = re.sub(r"(\w+)\((\w+)\)", optional, body)
    body = re.sub(r"\$(\w+)", lambda match: types[match[1]], body)
    signature = ", ".join(
        f"%{name}: {type}" + (" {quantir.weight}" if name in weights else "")
        for name, type in arguments.items()
    )
    returned = ", ".join(results.values())
    declaration = f'quant.recipe @recipe = "{recipe}"' if recipe else ""
    return f"""{declaration}
      func.func @main({signature}) -> ({returned}) {{
        {body}
        return {", ".join(f"%{name}" for name in results)} : {returned}
      }}"""


def stored_inputs(recipe, prefix="", shape=()):
    """The arguments that a preset stores for its input."""
    parts = {
        "w8a8": {"scale": "f32", "zero_point": "i8"},
        "mxfp4_w4a8": {"scale": "f32"},
    }
    return {
        f"{prefix}input_{part}": tensor(shape, element)
        for part, element in parts.get(recipe, {}).items()
    }


def _rows(arguments, body, results, shape, element, recipe, n):
    """With a recipe, `%h` goes on into a linear layer of `n` outputs."""
    h = tensor(shape, element)
    body = body.replace("$h", h)
    if not recipe:
        return function(arguments, body, {"h": h} | results)
    layer = {"w": tensor((n, shape[-1]), element)} | stored_inputs(recipe)
    if recipe == "nvfp4":
        layer["input_outer_scale"] = tensor((), "f32")
    body += f"""
      %y = quant.linear @recipe %h, %w input_scale(input_scale)
          input_zero_point(input_zero_point) input_outer_scale(input_outer_scale)
          : {h}, $w -> $y"""
    results = {"y": tensor((*shape[:-1], n), element)} | results
    return function(arguments | layer, body, results, recipe, layer)


def norm(shape, element="bf16", bias=False, residual=False, recipe=None, n=32):
    x, row = tensor(shape, element), tensor(shape[-1:], element)
    arguments = {"x": x, "weight": row}
    arguments |= {"bias": row} if bias else {}
    arguments |= {"residual": x} if residual else {}
    body = f"""%h{", %sum" * residual} = quant.rms_norm %x, %weight epsilon 1.0e-5
        bias(bias) residual(residual) : $x, $weight -> $h{", $x" * residual}"""
    sums = {"sum": x} if residual else {}
    return _rows(arguments, body, sums, shape, element, recipe, n)


GPT_OSS = "interleaved limit 7.0 alpha 1.702 shift 1.0"


def swiglu(shape, element="bf16", settings="", apart=False, recipe=None, n=32):
    """`shape` is the result's. If `apart`, gates and ups are two tensors."""
    x = tensor(shape if apart else (*shape[:-1], 2 * shape[-1]), element)
    arguments = {"x": x, "up": x} if apart else {"x": x}
    body = (
        f"%h = quant.swiglu %x{', %up' * apart} {settings} : $x{', $x' * apart} -> $h"
    )
    return _rows(arguments, body, {}, shape, element, recipe, n)


def route(tokens, experts, k, renormalize, element="f32"):
    return function(
        {"logits": tensor((tokens, experts), element)},
        f"""%ids, %weights = quant.route %logits {"renormalize" * renormalize}
            : $logits -> $ids, $weights""",
        {"ids": tensor((tokens, k), "i32"), "weights": tensor((tokens, k), "f32")},
    )


def sort(tokens, k, experts):
    ids = tensor((tokens, k), "i32")
    rows = tensor(("?" if tokens == "?" else tokens * k,), "i32")
    return function(
        {"ids": ids},
        """%counts, %tokens, %experts, %rows = quant.sort_by_expert %ids
            : $ids -> $counts, $tokens, $experts, $rows""",
        {
            "counts": tensor((experts,), "i32"),
            "tokens": rows,
            "experts": rows,
            "rows": ids,
        },
    )


def moe(
    recipe, tokens, hidden, inner, experts, k, element="bf16", bias=False, settings=""
):
    """With float weights."""
    x = tensor((tokens, hidden), element)
    weights = {
        "gate_up": tensor((experts, 2 * inner, hidden), element),
        "down": tensor((experts, hidden, inner), element),
    }
    for name, rows in (("gate_up_", 2 * inner), ("down_", hidden)):
        weights |= stored_inputs(recipe, name, (experts,))
        weights |= {f"{name}bias": tensor((experts, rows), element)} if bias else {}
    routing = {"ids": tensor((tokens, k), "i32"), "weights": tensor((tokens, k), "f32")}
    optional = " ".join(f"{name}({name})" for name in list(weights)[2:])
    body = f"""%y = quant.moe @recipe %x, %ids, %weights, %gate_up, %down {optional}
        {settings} : $x, $ids, $weights, $gate_up, $down -> $y"""
    return function({"x": x} | routing | weights, body, {"y": x}, recipe, weights)


def cache_write(tokens, cache, codes="i8", element="bf16", offset=False):
    """`cache` is (pages, tokens in a page, heads, channels)."""
    channels = tensor(cache[2:], "f32")
    arguments = {
        "cache": tensor(cache, codes),
        "values": tensor((tokens, *cache[2:]), element),
        "slots": tensor((tokens,), "i32"),
        "scale": channels,
    } | ({"offset": channels} if offset else {})
    body = """%new = quant.cache_write %cache, %values, %slots, %scale offset(offset)
        : $cache, $values, $slots, $scale -> $new"""
    return function(arguments, body, {"new": arguments["cache"]})


def attention(batch, heads, cache, pages, codes="i8", element="bf16", offsets=False):
    """`pages` is the most that one sequence has."""
    query, channels = (
        tensor((batch, heads, cache[3]), element),
        tensor(cache[2:], "f32"),
    )
    arguments = {
        "query": query,
        "keys": tensor(cache, codes),
        "values": tensor(cache, codes),
        "pages": tensor((batch, pages), "i32"),
        "lengths": tensor((batch,), "i32"),
        "key_scale": channels,
        "value_scale": channels,
    } | ({"key_offset": channels, "value_offset": channels} if offsets else {})
    body = """%y = quant.attention %query, %keys, %values, %pages, %lengths, %key_scale,
        %value_scale key_offset(key_offset) value_offset(value_offset)
        : $query, $keys, $values, $pages, $lengths, $key_scale, $value_scale -> $y"""
    return function(arguments, body, {"y": query})


# What follows the product `%p`. There is also `%other` in its shape, and `%row`.
EPILOGUES = {
    "residual": "%y = arith.addf %p, %other : $y",
    "bias_relu": """
        %wide = linalg.broadcast ins(%row : $row) outs(%other : $y) dimensions = [0]
        %sum = linalg.add ins(%p, %wide : $y, $y) outs(%other : $y) -> $y
        %y = linalg.map ins(%sum : $y) outs(%other : $y) (%a: ELEMENT, %out: ELEMENT) {
          %zero = arith.constant 0.0 : ELEMENT
          %b = arith.maximumf %a, %zero : ELEMENT
          linalg.yield %b : ELEMENT
        }""",
    "gated_tanh": """
        %t = math.tanh %p : $y
        %u = arith.mulf %t, %p : $y
        %less = arith.cmpf olt, %u, %other : $y
        %y = arith.select %less, %u, %other : FLAGS, $y""",
}


def epilogue(kind, recipe, m, n, k, element="bf16"):
    y = tensor((m, n), element)
    weights = {"w": tensor((n, k), element), "row": tensor((n,), element)}
    weights |= stored_inputs(recipe)
    tail = EPILOGUES[kind].replace("ELEMENT", element)
    body = f"""%p = quant.linear @recipe %x, %w input_scale(input_scale)
        input_zero_point(input_zero_point) : $x, $w -> $y
        {tail.replace("FLAGS", tensor((m, n), "i1"))}"""
    arguments = {"x": tensor((m, k), element), "other": y} | weights
    return function(arguments, body, {"y": y}, recipe, weights)
