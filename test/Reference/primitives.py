"""Runs one primitive on the reference target, and lays tensors out with NumPy."""

import dataclasses

import en_dtypes
import ml_dtypes
import numpy as np

BF16 = np.dtype(ml_dtypes.bfloat16)
F16 = np.dtype(np.float16)
F32 = np.dtype(np.float32)
I8 = np.dtype(np.int8)

DTYPES = {
    "e1m2": en_dtypes.float4_e1m2,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "hif8": en_dtypes.hifloat8,
    "bf16": BF16,
    "fp16": F16,
    "int8": np.int8,
    "int4": ml_dtypes.int4,
    "e8m0": ml_dtypes.float8_e8m0fnu,
    "f32": F32,
}


def pack(codes):
    """Two 4-bit codes to a byte, the even index low, with a zero pad."""
    codes = np.asarray(codes, np.uint8) & 15
    pad = [(0, 0)] * (codes.ndim - 1) + [(0, codes.shape[-1] % 2)]
    codes = np.pad(codes, pad)
    return codes[..., ::2] | codes[..., 1::2] << 4


def unpack(packed, k):
    pairs = np.stack([packed & 15, packed >> 4], axis=-1)
    return pairs.reshape(*packed.shape[:-1], -1)[..., :k]


def cast(element, x):
    """The codes that the outside library gives the f32 values `x`."""
    x = np.asarray(x, F32)
    x = np.rint(x).astype(np.int8) if element.startswith("int") else x
    return x.astype(DTYPES[element]).view(np.uint8)


def decode(element, stored):
    if stored.dtype == np.uint8:
        stored = stored.view(DTYPES[element])
    with np.errstate(invalid="ignore"):
        return stored.astype(F32)


@dataclasses.dataclass(frozen=True)
class Format:
    element: str
    scale: str | None = None
    block: tuple[int | str, int | str] | None = None
    rule: str | None = None
    zero_point: bool = False
    outer: str | None = None

    def __str__(self):
        fields = [self.element]
        if self.block:
            fields.append("block = [{}, {}]".format(*self.block))
        fields += [
            f"{key} = {getattr(self, key)}"
            for key in ("scale", "rule", "outer")
            if getattr(self, key)
        ]
        return "<" + ", ".join(fields + ["zero_point"] * self.zero_point) + ">"

    @property
    def packed(self):
        return self.element in ("e1m2", "e2m1", "int4")

    def block_of(self, shape):
        """The index of each element's scale, in the flattened scales."""
        if not self.block:
            return np.zeros(shape, int), ()
        index = list(np.indices(shape))
        counts = list(shape)
        for axis, size in zip((-1, -2), self.block[::-1], strict=True):
            if -axis <= len(shape):
                extent = max(shape[axis], 1) if size == "all" else shape[axis]
                size = extent if size == "all" else size
                index[axis] //= size
                counts[axis] = -(-extent // size)
        return np.ravel_multi_index(index, counts), tuple(counts)

    def parts(self, shape):
        """The dtype and shape of the values, the scale and the outer scale."""

        def storage(element):
            dtype = np.dtype(DTYPES[element])
            return dtype if dtype.itemsize > 1 else I8

        columns = -(-shape[-1] // 2) if self.packed else shape[-1]
        parts = {"values": (storage(self.element), (*shape[:-1], columns))}
        if self.scale:
            parts["scale"] = storage(self.scale), self.block_of(shape)[1]
        if self.outer:
            parts["outer_scale"] = F32, (*shape[:-1], 1) if self.outer == "row" else ()
        return parts

    def expand(self, k, values, scale=None, zero_point=None, outer_scale=None):
        """What the parts stand for, in float64."""
        codes = unpack(values, k) if self.packed else values
        x = decode(self.element, codes).astype(np.float64)
        block, _ = self.block_of(x.shape)
        if zero_point is not None:
            x -= zero_point.ravel()[block]
        if scale is not None:
            x *= decode(self.scale, scale).ravel()[block]
        return x if outer_scale is None else x * outer_scale


MXFP4 = Format("e2m1", "e8m0", (1, 32))
NVFP4 = Format("e2m1", "e4m3", (1, 16), outer="tensor")


def tensor_type(dtype, shape):
    name = {BF16: "bf16", F16: "f16", F32: "f32"}.get(dtype, "i8")
    return "tensor<" + "".join(f"{size}x" for size in shape) + name + ">"


def type_of(array):
    return tensor_type(array.dtype, array.shape)


def clauses(**operands):
    return " ".join(f"{name}(%{name} : {type_of(x)})" for name, x in operands.items())


class Reference:
    """Each method takes and gives arrays. Codes are uint8, and bf16 comes as f32."""

    def __init__(self, run, folder):
        self.run = run
        self.folder = folder

    def call(self, op, operands, results, *, prelude="", infers=True):
        types = ", ".join(tensor_type(*result) for result in results)
        names = ", ".join(f"%r{i}" for i in range(len(results)))
        arguments = ", ".join(f"%{name}: {type_of(x)}" for name, x in operands.items())
        source = self.folder / "op.mlir"
        source.write_text(
            f"func.func @op({arguments}) -> ({types}) {{\n{prelude}\n"
            f"  {names} = {op}{f' -> {types}' if infers else ''}\n"
            f"  return {names} : {types}\n}}\n"
        )
        flags = []
        for name, x in operands.items():
            x = x.view(I8) if x.dtype == np.uint8 else x
            np.save(
                self.folder / f"{name}.npy", x.astype(F32) if x.dtype == BF16 else x
            )
            flags.append(f"--input={self.folder / name}.npy")
        outputs = [self.folder / f"result{i}.npy" for i in range(len(results))]
        flags += [f"--output={path}" for path in outputs]
        self.run("quant-run", source, "--target=reference", *flags)
        arrays = [np.load(path) for path in outputs]
        return [x.view(np.uint8) if x.dtype == I8 else x for x in arrays]

    def quantize(self, x, to, **stored):
        results = [v for name, v in to.parts(x.shape).items() if name not in stored]
        op = f"quant.quantize %x to {to} {clauses(**stored)} : {type_of(x)}"
        return self.call(op, {"x": x, **stored}, results)

    def dequantize(self, values, source, k, dtype=F32, **parts):
        op = f"quant.dequantize %x from {source} {clauses(**parts)} : {type_of(values)}"
        result = dtype, (*values.shape[:-1], k)
        return self.call(op, {"x": values, **parts}, [result])[0]

    def fake_quant(self, x, through):
        op = f"quant.fake_quant %x through {through} : {type_of(x)}"
        return self.call(op, {"x": x}, [(x.dtype, x.shape)], infers=False)[0]

    def kronecker_quant(self, x, left, right, to, **extra):
        operands = {"x": x, "left": left, "right": right}
        types = ", ".join(map(type_of, operands.values()))
        op = f"quant.kronecker_quant %x, %left, %right to {to}"
        op += f" {clauses(**extra)} : {types}"
        return self.call(op, operands | extra, to.parts(x.shape).values())

    def scaled_mm(self, lhs, rhs, k, dtype=F32, **extra):
        """Each side is a format and a dictionary of parts."""
        for side, (_, parts) in {"lhs": lhs, "rhs": rhs}.items():
            extra |= {f"{side}_{name}": x for name, x in parts.items()}
        a, b = extra.pop("lhs_values"), extra.pop("rhs_values")
        op = f"quant.scaled_mm %a as {lhs[0]}, %b as {rhs[0]} {clauses(**extra)}"
        op += " k(%k)" * (lhs[0].packed and rhs[0].packed)
        op += f" : {type_of(a)}, {type_of(b)}"
        result = dtype, (*a.shape[:-1], b.shape[-2])
        prelude = f"  %k = arith.constant {k} : index"
        return self.call(op, {"a": a, "b": b, **extra}, [result], prelude=prelude)[0]
