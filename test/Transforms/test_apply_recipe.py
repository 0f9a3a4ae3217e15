"""A product means the same after --quant-apply-recipe, by NumPy's einsum.

The recipe rounds to bf16 and the data are small integers, so results are exact.
"""

import numpy as np
import pytest

from Transforms.programs import Program, tensor

EXACT = "dynamic_pertensor_BF16_BF16_BF16"
SIZES = {"b": 2, "c": 3, "m": 4, "p": 2, "n": 5, "q": 3, "k": 6, "l": 2}


def affine_maps(loops, operands):
    dims = ", ".join(loops)
    maps = (f"affine_map<({dims}) -> ({', '.join(axes)})>" for axes in operands)
    return f"indexing_maps = [{', '.join(maps)}]"


def spread(data, source, target):
    """`data`, whose axes are named by `source`, over the axes of `target`."""
    present = "".join(axis for axis in target if axis in source)
    data = np.einsum(f"{source}->{present}", data)
    data = data.reshape([SIZES[axis] if axis in source else 1 for axis in target])
    return np.broadcast_to(data, [SIZES[axis] for axis in target])


class Products(Program):
    """A function that returns any number of products."""

    def __init__(self, seed):
        super().__init__()
        self.rng = np.random.default_rng(seed)
        self.dynamic = ""
        self.expected = []

    def type_of(self, axes, element="f32"):
        return tensor([None if a in self.dynamic else SIZES[a] for a in axes], element)

    def fresh(self, axes, element="f32", weight=False):
        data = self.rng.integers(-4, 5, [SIZES[a] for a in axes]).astype(np.float32)
        return self.argument(data, self.type_of(axes, element), weight), data

    def empty(self, axes):
        dynamic = [a for a in axes if a in self.dynamic]
        sizes = [self.op(f"arith.constant {SIZES[a]} : index") for a in dynamic]
        return self.op(f"tensor.empty({', '.join(sizes)}) : {self.type_of(axes)}")

    def operand(self, source, axes, weight=False):
        """An argument over `source`, as f32 over `axes`."""
        if source == axes:
            return self.fresh(axes, weight=weight)
        name, data = self.fresh(source, "bf16", weight)
        iterators = ", ".join(['"parallel"'] * len(axes))
        name = self.op(
            f"linalg.generic {{{affine_maps(axes, [source, axes])}, "
            f"iterator_types = [{iterators}]}} "
            f"ins({name} : {self.type_of(source, 'bf16')}) "
            f"outs({self.empty(axes)} : {self.type_of(axes)}) {{\n"
            "  ^bb0(%in: bf16, %out: f32):\n"
            "    %wide = arith.extf %in : bf16 to f32\n"
            f"    linalg.yield %wide : f32\n  }} -> {self.type_of(axes)}"
        )
        return name, spread(data, source, axes)

    def init(self, source, axes):
        """A number to fill with, or the axes of an argument."""
        if isinstance(source, str):
            return self.operand(source, axes)
        value = self.op(f"arith.constant {source:.1f} : f32")
        type_ = self.type_of(axes)
        fill = f"linalg.fill ins({value} : f32) outs({self.empty(axes)} : {type_})"
        return self.op(f"{fill} -> {type_}"), source

    def product(self, op, spec, weight, sources=(None, None), init=0, loops=None):
        """Operand `weight` is the weight; `loops` asks for indexing maps."""
        lhs, rhs, out = spec.replace("->", ",").split(",")
        (a, a_data), (b, b_data) = (
            self.operand(axes if source is None else source, axes, side == weight)
            for side, (source, axes) in enumerate(zip(sources, (lhs, rhs), strict=True))
        )
        c, c_data = self.init(init, out)
        maps = affine_maps(loops, [lhs, rhs, out]) if loops else ""
        type_ = self.type_of(out)
        y = self.op(
            f"linalg.{op} {maps} ins({a}, {b} : {self.type_of(lhs)}, "
            f"{self.type_of(rhs)}) outs({c} : {type_}) -> {type_}"
        )
        self.result(y, type_)
        kept = "".join(axis for axis in out if axis in lhs + rhs)
        sums = np.einsum(f"{lhs},{rhs}->{kept}", a_data, b_data)
        self.expected.append(spread(sums, kept, out) + c_data)

    def check(self, run, folder):
        flag = f"--quant-apply-recipe=recipe={EXACT}"
        rewritten = run("quant-opt", flag, input=str(self)).stdout
        assert rewritten.count("quant.linear") == len(self.results)
        results = self.run(run, folder, f"--recipe={EXACT}")
        for index, pair in enumerate(zip(results, self.expected, strict=True)):
            np.testing.assert_array_equal(*pair, f"result {index}")


@pytest.mark.parametrize("dynamic", ["", "bmnk"], ids=["static", "dynamic"])
@pytest.mark.parametrize("weight", [0, 1], ids=["left", "right"])
def test_named_ops(run, tmp_path, weight, dynamic):
    products = Products(seed=weight)
    products.dynamic = dynamic
    for op, spec, options in [
        ("matmul", "mk,kn->mn", {"init": 1.5}),
        ("matmul", "mk,kn->mn", {"init": "n", "sources": ("km", "nk")}),
        ("matmul", "km,nk->mn", {"init": "m", "loops": "mnk"}),
        ("matmul", "k,kn->mn", {"init": "nm", "loops": "mnk"}),
        ("batch_matmul", "bmk,bkn->bmn", {"init": "n"}),
        ("batch_matmul", "bmk,bkn->bmn", {"sources": (None, "nk")}),
        ("batch_matmul", "mk,bkn->bmn", {"init": "bmn", "loops": "bmnk"}),
        ("batch_reduce_matmul", "bmk,bkn->mn", {}),
        ("batch_matvec", "bmk,bk->bm", {"init": "m"}),
        ("matvec", "mk,k->m", {"init": "m"}),
        ("vecmat", "k,kn->n", {"init": "n"}),
        ("dot", "k,k->", {"init": ""}),
        ("mmt4d", "mkpl,nkql->mnpq", {"init": "qn"}),
    ]:
        products.product(op, spec, weight, **options)
    products.check(run, tmp_path)


@pytest.mark.parametrize("seed", range(4))
def test_random_contractions(run, tmp_path, seed):
    products = Products(seed)
    rng = products.rng

    def shuffled(axes):
        return "".join(rng.permutation(list(axes)))

    def some(axes, chance=0.6):
        return shuffled([axis for axis in axes if rng.random() < chance])

    for _ in range(8):
        batch, m, n, k = some("bc", 0.3), some("mp"), some("nq"), "k" + some("l")
        lhs, rhs, out = map(shuffled, [batch + m + k, batch + n + k, batch + m + n])
        products.dynamic = some(SIZES, 0.3)
        products.product(
            "contract",
            f"{lhs},{rhs}->{out}",
            weight=rng.integers(2),
            sources=(some(lhs, 0.9), some(rhs, 0.9)),
            init=[0, -2, shuffled(m), shuffled(n), some(out)][rng.integers(5)],
            loops=shuffled(out + k),
        )
    products.check(run, tmp_path)


def test_weight_broadcast_from_a_batch_of_one(run, tmp_path):
    rng = np.random.default_rng(0)
    x, w = (rng.integers(-4, 5, s).astype(np.float32) for s in [(2, 4, 6), (1, 6, 5)])
    program = Program()
    a = program.argument(x, tensor(x.shape))
    b = program.argument(w, tensor(w.shape), weight=True)
    stretched, result = tensor((2, 6, 5)), tensor((2, 4, 5))
    b = program.op(
        f"linalg.generic {{{affine_maps('bkn', ['0kn', 'bkn'])}, iterator_types = "
        f'["parallel", "parallel", "parallel"]}} ins({b} : {tensor(w.shape)}) '
        f"outs({program.op(f'tensor.empty() : {stretched}')} : {stretched}) {{\n"
        f"  ^bb0(%in: f32, %out: f32):\n    linalg.yield %in : f32\n  }} -> {stretched}"
    )
    zeros = program.op(f"arith.constant dense<0.0> : {result}")
    y = program.op(
        f"linalg.batch_matmul ins({a}, {b} : {tensor(x.shape)}, {stretched}) "
        f"outs({zeros} : {result}) -> {result}"
    )
    program.result(y, result)

    flag = f"--quant-apply-recipe=recipe={EXACT}"
    rewritten = run("quant-opt", flag, input=str(program)).stdout
    assert f"tensor<5x6xf32> -> {result}" in rewritten
    [found] = program.run(run, tmp_path, f"--recipe={EXACT}")
    np.testing.assert_array_equal(found, x @ w)
