"""Quantize and dequantize on simulated chips: `--check` requires equal bytes."""

import numpy as np
import pytest

from Targets.GPU.shapes import tensor

ALL = "all"


def noise(rng, shape):
    """Magnitudes that vary widely, with a few of every special value."""
    x = rng.standard_normal(shape) * 2.0 ** rng.integers(-8, 8, (*shape[:-1], 1))
    if len(shape) > 1 and shape[-2] > 4:
        x[..., 1, :] = 0
        x[..., 2, :] *= 2.0**-130
        x[..., -1, -1] = np.nan
        x[..., -2, 0] = -np.inf
    return x.astype(np.float32)


def scale_shape(shape, block):
    if block == (ALL, ALL):
        return ()
    sizes = zip(shape[-2:], block[-len(shape) :], strict=True)
    return (*shape[:-2], *(1 if by == ALL else -(-size // by) for size, by in sizes))


def values_type(shape, element, dynamic=False):
    if element in ("e2m1", "e1m2", "int4"):
        shape = (*shape[:-1], -(-shape[-1] // 2))
    return tensor(shape, "i8", dynamic)


@pytest.mark.parametrize(
    ("element", "scale", "block", "options", "shape", "float_type"),
    [
        ("int8", "f32", (1, ALL), "", (9, 1024), "bf16"),
        ("int8", "f32", (1, ALL), "clip", (2, 5, 4203), "f16"),  # Two rounds.
        ("int4", "f32", (1, ALL), "dynamic", (6, 77), "f32"),
        ("e2m1", "e8m0", (1, 32), "", (70, 160), "bf16"),
        ("e2m1", "e8m0", (1, 32), "clip, rule = even", (2, 5, 101), "f16"),
        ("e4m3", "e8m0", (1, 32), "dynamic, rule = rceil", (7, 96), "f32"),
        ("e1m2", "f32", (1, 6), "", (7, 45), "bf16"),  # Chunks of one byte.
        ("e4m3", "f32", (128, 128), "", (2, 130, 200), "bf16"),
        ("e5m2", "f32", (3, 24), "dynamic", (2, 7, 50), "f16"),
        ("e4m3fnuz", "f32", (ALL, 16), "", (2, 9, 40), "f32"),
        ("hif8", "f32", (ALL, ALL), "clip", (3, 3, 1500), "bf16"),
        ("int8", "f32", (ALL, ALL), "", (5, 20), "f32"),  # One NaN spoils it all.
        ("e2m1", "e4m3", (1, 16), "outer = tensor", (40, 144), "bf16"),
        ("int4", "f32", (1, 128), "outer = row", (6, 300), "f16"),
        ("e5m2fnuz", "f32", (1, ALL), "", (33,), "f32"),
    ],
)
def test_computed_scales(
    simulate, rng, element, scale, block, options, shape, float_type
):
    options = options.split(", ") if options else []
    dynamic = "dynamic" in options
    fields = "".join(f", {option}" for option in options if "=" in option)
    format_ = f"<{element}, scale = {scale}, block = [{block[0]}, {block[1]}]{fields}>"
    x = tensor(shape, float_type, dynamic)
    scale_type = "f32" if scale == "f32" else "i8"
    parts = [
        values_type(shape, element, dynamic),
        tensor(scale_shape(shape, block), scale_type, dynamic),
    ]
    clauses = f"scale(%q#1 : {parts[1]})"
    if "outer" in fields:
        parts.append(tensor((*shape[:-1], 1) if "row" in fields else (), "f32"))
        clauses += f" outer_scale(%q#2 : {parts[2]})"
    if dynamic and element == "int4":
        clauses += " k(%k)"
    clip = "clip_ratio(%clip : tensor<f32>)" if "clip" in options else ""
    source = f"""
      func.func @casts(%x: {x}, %clip: tensor<f32>) -> {x} {{
        %k = arith.constant {shape[-1]} : index
        %q:{len(parts)} = quant.quantize %x to {format_} {clip}
            : {x} -> {", ".join(parts)}
        %y = quant.dequantize %q#0 from {format_} {clauses} : {parts[0]} -> {x}
        return %y : {x}
      }}"""
    (y,) = simulate(source, [noise(rng, shape), np.float32(0.9)], results=1)
    assert y.shape == shape


def test_the_amax_of_a_tensor_with_more_chunks_than_threads(simulate):
    x = np.ones((2**18 + 1, 2), np.float32)
    x[-1, -1] = -254
    source = f"""
      func.func @amax(%x: {tensor(x.shape, "f32")}) -> tensor<f32> {{
        %q:2 = quant.quantize %x to <int8, scale = f32>
            : {tensor(x.shape, "f32")} -> {tensor(x.shape, "i8")}, tensor<f32>
        return %q#1 : tensor<f32>
      }}"""
    assert simulate(source, [x], results=1)[0] == 2


@pytest.mark.parametrize(
    ("element", "block", "shape"),
    [("int8", (ALL, ALL), (9, 64)), ("int4", (2, 8), (5, 21))],
)
def test_stored_scales_and_zero_points(simulate, rng, element, block, shape):
    format_ = f"<{element}, scale = f32, block = [{block[0]}, {block[1]}], zero_point>"
    blocks = scale_shape(shape, block)
    x, q = tensor(shape, "bf16"), values_type(shape, element)
    s, z = tensor(blocks, "f32"), tensor(blocks, "i8")
    stored = f"{format_} scale(%s : {s}) zero_point(%z : {z})"
    source = f"""
      func.func @casts(%x: {x}, %s: {s}, %z: {z}) -> {x} {{
        %q = quant.quantize %x to {stored} : {x} -> {q}
        %y = quant.dequantize %q from {stored} : {q} -> {x}
        return %y : {x}
      }}"""
    scales = np.asarray(rng.uniform(0.1, 2, blocks), np.float32)
    points = np.asarray(rng.integers(1, 6, blocks), np.int8)
    (y,) = simulate(source, [noise(rng, shape), scales, points], results=1)
    np.testing.assert_array_equal(y[1], 0)


def test_a_16_bit_format(simulate, rng):
    source = """
      func.func @cast(%x: tensor<3x21xf32>) -> tensor<3x21xf16> {
        %q = quant.quantize %x to <fp16> : tensor<3x21xf32> -> tensor<3x21xf16>
        return %q : tensor<3x21xf16>
      }"""
    x = noise(rng, (3, 21))
    np.testing.assert_array_equal(
        simulate(source, [x], results=1)[0], x.astype(np.float16)
    )


def test_kronecker_to_int4_with_clipping(simulate, rng):
    source = """
      func.func @transform(%x: tensor<?x35xf32>, %left: tensor<5x5xf32>,
                           %right: tensor<7x7xf32>) -> tensor<?x1xf32> {
        %clip = arith.constant dense<0.875> : tensor<f32>
        %q:2 = quant.kronecker_quant %x, %left, %right
            to <int4, scale = f32, block = [1, all]> clip_ratio(%clip : tensor<f32>)
            : tensor<?x35xf32>, tensor<5x5xf32>, tensor<7x7xf32>
            -> tensor<?x18xi8>, tensor<?x1xf32>
        return %q#1 : tensor<?x1xf32>
      }"""
    x, left, right = (
        rng.integers(-9, 9, shape).astype(np.float32)
        for shape in [(20, 35), (5, 5), (7, 7)]
    )
    (scales,) = simulate(source, [x, left, right], results=1)
    amax = np.abs(x @ np.kron(left, right)).max(axis=1, keepdims=True)
    np.testing.assert_array_equal(scales, amax / 8)
