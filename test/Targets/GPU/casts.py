"""Builds one function of many casts and products, so that one run checks them all."""

import numpy as np
from numpy.testing import assert_array_equal

from Reference.primitives import F32, Format, cast, decode, pack
from Targets.GPU.shapes import tensor

ALL = "all"
TOKEN = (1, ALL)
MXFP4 = Format("e2m1", "e8m0", (1, 32))
MXFP8 = Format("e4m3", "e8m0", (1, 32))
NVFP4 = Format("e2m1", "e4m3", (1, 16), outer="tensor")
NAN_CODES = {
    "e4m3": 0x7F, "e5m2": 0x7E, "e4m3fnuz": 0x80, "e5m2fnuz": 0x80, "hif8": 0x80,
}  # fmt: skip
TYPES = {"int8": "i8", "float32": "f32", "float16": "f16", "bfloat16": "bf16"}


def noise(rng, shape, specials=True):
    """Magnitudes that vary by row and by block, with a few of every special value."""
    x = rng.standard_normal(shape) * 2.0 ** rng.integers(-6, 6, (*shape[:-1], 1))
    x *= 2.0 ** (np.arange(shape[-1]) // 16 % 3)
    if specials and len(shape) > 1 and shape[-2] > 4 and x.size:
        x[..., 1, :] *= 0
        x[..., 2, :] *= 2.0**-130
        x[..., -1, -1] = np.nan
        x[..., -2, 0] = -np.inf
    return x.astype(np.float32)


class Program:
    """A value is its name and its type. A quantized tensor is a dict of values."""

    def __init__(self):
        self.inputs, self.arguments, self.lines, self.results = [], [], [], []

    def argument(self, array, element=None, dynamic=False):
        name = f"%a{len(self.inputs)}"
        type_ = tensor(array.shape, element or TYPES[array.dtype.name], dynamic)
        self.inputs.append(array)
        self.arguments.append(f"{name}: {type_}")
        return name, type_

    def add(self, op, types):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name}:{len(types)} = {op} -> {', '.join(types)}")
        return [(f"{name}#{i}", type_) for i, type_ in enumerate(types)]

    def index(self, number):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = arith.constant {number} : index")
        return name

    def quantize(self, x, to, shape, factors=(), fields="", **operands):
        """`operands` are the stored scales and `clip_ratio`."""
        types = {
            part: tensor(sizes, TYPES[dtype.name], "?" in x[1])
            for part, (dtype, sizes) in to.parts(shape).items()
            if part not in operands
        }
        names, inputs = (", ".join(column) for column in zip(x, *factors, strict=True))
        op = "kronecker_quant" if factors else "quantize"
        spelt = f"{str(to)[:-1]}{fields}>"
        results = self.add(
            f"quant.{op} {names} to {spelt} {clauses(operands)} : {inputs}",
            types.values(),
        )
        operands.pop("clip_ratio", None)
        return {"format": spelt} | dict(zip(types, results, strict=True)) | operands

    def dequantize(self, q, result, k=None):
        name, type_ = q["values"]
        rest = clauses(q) + (f" k({self.index(k)})" if k is not None else "")
        op = f"quant.dequantize {name} from {q['format']} {rest} : {type_}"
        return self.add(op, [result])[0]

    def multiply(self, lhs, rhs, result, k=None):
        (a, a_type), (b, b_type) = lhs["values"], rhs["values"]
        rest = f"{clauses(lhs, 'lhs_')} {clauses(rhs, 'rhs_')}"
        rest += f" k({self.index(k)})" if k is not None else ""
        sides = f"{a} as {lhs['format']}, {b} as {rhs['format']}"
        op = f"quant.scaled_mm {sides} {rest} : {a_type}, {b_type}"
        return self.add(op, [result])[0]

    def __str__(self):
        names, types = (", ".join(column) for column in zip(*self.results, strict=True))
        return "\n".join(
            [
                f"func.func @casts({', '.join(self.arguments)}) -> ({types}) {{",
                *self.lines,
                f"return {names} : {types} }}",
            ]
        )


def clauses(parts, prefix=""):
    return " ".join(
        f"{prefix}{part}({value[0]} : {value[1]})"
        for part, value in parts.items()
        if part not in ("format", "values")
    )


def execute(run, folder, chip, program, *flags, source=None):
    """Simulates `program`, or `source` on its inputs; gives the results and output."""
    (folder / "casts.mlir").write_text(source or str(program))
    files = []
    for index, array in enumerate(program.inputs):
        np.save(folder / f"in{index}.npy", array)
        files.append(f"--input={folder}/in{index}.npy")
    outputs = [folder / f"out{index}.npy" for index in range(len(program.results))]
    files += [f"--output={path}" for path in outputs]
    done = run(
        "quant-run", folder / "casts.mlir", f"--target={chip}", "--simulate",
        *flags, *files,
    )  # fmt: skip
    return [np.load(path) for path in outputs], done.stdout + done.stderr


def check_elements(run, tmp_path, chip, elements):
    """Every bf16 includes every tie, and its f32 neighbours lie on both sides."""
    bits = np.arange(2**16, dtype=np.uint32) << 16
    x = np.stack([bits, bits + 1, bits - 1]).view(F32)
    codes = np.arange(256, dtype=np.uint8)
    program = Program()
    floats, one = program.argument(x), program.argument(np.array(1, F32))
    stored = program.argument(codes.view(np.int8))
    for element in elements:
        to = Format(element, "f32")
        q = program.quantize(floats, to, x.shape, scale=one)
        result = tensor([512 if to.packed else 256], "f32")
        decoded = program.dequantize(q | {"values": stored}, result)
        program.results += [q["values"], decoded]

    results, _ = execute(run, tmp_path, chip, program)

    for i, element in enumerate(elements):
        packed = Format(element).packed
        all_codes = np.stack([codes & 15, codes >> 4], 1).ravel() if packed else codes
        values = decode(element, all_codes)
        ends = np.sort(values[np.isfinite(values)])[[0, -1]]
        wanted = cast(element, np.clip(np.where(np.isnan(x), 0, x), *ends))
        wanted[np.isnan(x)] = NAN_CODES.get(element, 0)
        found, decoded = results[2 * i : 2 * i + 2]
        assert_array_equal(found.view(np.uint8), pack(wanted) if packed else wanted)
        assert_array_equal(decoded, values, element)
        assert_array_equal(*(np.signbit(y[y == 0]) for y in (decoded, values)))
    return program


def compute_scales(rng, cases):
    """Quantizes and dequantizes each format, shape, float type and option."""
    program = Program()
    clip = program.argument(np.array(0.9, F32))
    for to, shape, element, option in cases:
        x = program.argument(noise(rng, shape), element, option == "dynamic")
        fields = ", rounding = nearest_away" if option == "away" else ""
        operands = {"clip_ratio": clip} if option == "clip" else {}
        q = program.quantize(x, to, shape, fields=fields, **operands)
        k = shape[-1] if option == "dynamic" and to.packed else None
        program.results.append(program.dequantize(q, x[1], k))
    return program


def use_stored_scales(rng):
    program = Program()
    for to, shape in [
        (Format("int8", "f32", zero_point=True), (9, 64)),
        (Format("int4", "f32", (2, 8), zero_point=True), (2, 5, 21)),
    ]:
        blocks = to.parts(shape)["scale"][1]
        x = program.argument(noise(rng, shape), "bf16")
        scale = program.argument(np.asarray(rng.uniform(0.1, 2, blocks), F32))
        zero = program.argument(np.asarray(rng.integers(1, 6, blocks), np.int8))
        q = program.quantize(x, to, shape, scale=scale, zero_point=zero)
        program.results.append(program.dequantize(q, x[1]))
    # Scales of 2^-127 and NaN, and an outer scale whose inverse is infinite.
    x = program.argument(noise(rng, (6, 64)), "bf16")
    scale = program.argument(np.int8([[127, 0], [0, -1], [0, 1]] * 2))
    for q in [
        program.quantize(x, MXFP8, (6, 64), scale=scale),
        program.quantize(
            x, NVFP4, (6, 64), outer_scale=program.argument(np.array(0, F32))
        ),
    ]:
        program.results.append(q["values"])
    return program
