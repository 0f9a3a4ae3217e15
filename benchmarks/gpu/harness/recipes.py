"""The presets' formats, as docs/recipes.md gives them."""

from dataclasses import dataclass, replace

ALL = 0


@dataclass(frozen=True)
class TensorType:
    # None stands for M.
    shape: tuple[int | None, ...]
    element: str

    def __str__(self) -> str:
        sizes = "".join(f"{'?' if size is None else size}x" for size in self.shape)
        return f"tensor<{sizes}{self.element}>"


@dataclass(frozen=True)
class Format:
    element: str
    scale: str | None = None
    # None: one scale for the tensor.
    block: tuple[int, int] | None = None
    outer: str | None = None
    zero_point: bool = False

    def __str__(self) -> str:
        fields = [self.element]
        if self.scale:
            fields.append(f"scale = {self.scale}")
        if self.block:
            fields.append(f"block = [{self.block[0]}, {self.block[1] or 'all'}]")
        if self.outer:
            fields.append(f"outer = {self.outer}")
        if self.zero_point:
            fields.append("zero_point")
        return f"<{', '.join(fields)}>"

    @property
    def is_packed(self) -> bool:
        return self.element in ("e2m1", "int4")

    def get_parts(self, rows: int | None, k: int) -> dict[str, TensorType]:
        """The tensors that hold `rows` x `k` elements, by their names in the ops."""
        if not self.scale:
            return {"values": TensorType((rows, k), self.element)}
        parts = {"values": TensorType((rows, k // 2 if self.is_packed else k), "i8")}
        blocks: tuple[int | None, ...] = ()
        if self.block:
            height, width = self.block
            blocks = (rows and -(-rows // height), -(-k // (width or k)))
        parts["scale"] = TensorType(blocks, "f32" if self.scale == "f32" else "i8")
        if self.zero_point:
            parts["zero_point"] = TensorType(blocks, "i8")
        if self.outer:
            shape = (rows, 1) if self.outer == "row" else ()
            parts["outer_scale"] = TensorType(shape, "f32")
        return parts


@dataclass(frozen=True)
class Recipe:
    inputs: Format
    weight: Format
    # Whether the inputs' scale is stored.
    is_static: bool = False
    has_kronecker: bool = False


BF16 = Format("bf16")
MXFP8 = Format("e4m3", "e8m0", (1, 32))
MXFP4 = Format("e2m1", "e8m0", (1, 32))
NVFP4 = Format("e2m1", "e4m3", (1, 16), outer="tensor")
FP8_ROW = Format("e4m3", "f32", (1, ALL))
FP8_BLOCK = Format("e4m3", "f32", (128, 128))
INT8_ROW = Format("int8", "f32", (1, ALL))
INT4_ROW = Format("int4", "f32", (1, ALL))
INT4_GROUP = Format("int4", "f32", (1, 128))
HIF8 = Format("hif8", "f32")

# In the order in which they run.
RECIPES = {
    "fp8_block": Recipe(Format("e4m3", "f32", (1, 128)), FP8_BLOCK),
    "fp8_dynamic": Recipe(FP8_ROW, FP8_ROW),
    "w8a8_dynamic": Recipe(INT8_ROW, INT8_ROW),
    "w4a16": Recipe(BF16, INT4_GROUP),
    "bf16": Recipe(BF16, BF16),
    "mxfp4": Recipe(MXFP4, MXFP4),
    "nvfp4": Recipe(NVFP4, NVFP4),
    "mxfp8": Recipe(MXFP8, MXFP8),
    "w4a4_mxfp4_flatquant": Recipe(MXFP4, MXFP4, has_kronecker=True),
    "w4a4_int4_flatquant": Recipe(INT4_ROW, INT4_ROW, has_kronecker=True),
    "w4a8_dynamic": Recipe(INT8_ROW, replace(INT4_GROUP, outer="row")),
    "w8a8": Recipe(Format("int8", "f32", zero_point=True), INT8_ROW, is_static=True),
    "mxfp4_w4a16": Recipe(BF16, MXFP4),
    "mxfp4_w4a8": Recipe(Format("e4m3", "f32"), MXFP4, is_static=True),
    "delayed_hif8_pertensor": Recipe(HIF8, HIF8),
}
