"""A mixture of gpt-oss-20b's shape, against its active experts' dense products."""

from collections.abc import Iterator

import torch
from torch import Tensor

from .library import Call, Compiler
from .race import Race, check

EXPERTS, TOP, WIDTH = 32, 4, 2880
E2M1 = [0, 0.5, 1, 1.5, 2, 3, 4, 6]
RECIPE = 'quant.recipe @recipe = "mxfp4_w4a16"'
ROWS = f"tensor<?x{WIDTH}xbf16>"
# The columns of each product.
PRODUCTS = {"gate_up": 2 * WIDTH, "down": WIDTH}


def weight_types(rows: str) -> list[str]:
    """Of the codes, the scales and the bias."""
    parts = [f"x{WIDTH // 2}xi8", f"x{WIDTH // 32}xi8", "xbf16"]
    return [f"tensor<{rows}{part}>" for part in parts]


def write_mixture() -> str:
    types = {
        name + part: type
        for name, n in PRODUCTS.items()
        for part, type in zip(
            ["", "_scale", "_bias"], weight_types(f"{EXPERTS}x{n}"), strict=True
        )
    }
    weights = ", ".join(f"%{name}: {t} {{quantir.weight}}" for name, t in types.items())
    optional = " ".join(
        f"{name}(%{name} : {t})" for name, t in types.items() if name not in PRODUCTS
    )
    ids, shares = (f"tensor<?x{TOP}x{element}>" for element in ("i32", "f32"))
    return f"""{RECIPE}
    func.func @main(%x: {ROWS}, %ids: {ids}, %shares: {shares}, {weights}) -> {ROWS} {{
      %y = quant.moe @recipe %x, %ids, %shares, %gate_up, %down {optional}
          interleaved limit 7.0 alpha 1.702 shift 1.0
          : {ROWS}, {ids}, {shares}, {types["gate_up"]}, {types["down"]} -> {ROWS}
      return %y : {ROWS}
    }}"""


def write_linear(n: int) -> str:
    (codes, scales, bias), y = weight_types(str(n)), f"tensor<?x{n}xbf16>"
    return f"""{RECIPE}
    func.func @main(%x: {ROWS}, %w: {codes} {{quantir.weight}},
        %scales: {scales} {{quantir.weight}}, %bias: {bias} {{quantir.weight}})
        -> {y} {{
      %y = quant.linear @recipe %x, %w weight_scale(%scales : {scales})
          bias(%bias : {bias}) : {ROWS}, {codes} -> {y}
      return %y : {y}
    }}"""


def make_weights(n: int) -> list[Tensor]:
    words = torch.empty(EXPERTS, n, WIDTH // 16, dtype=torch.int64)
    return [
        words.random_(-(2**63), None).view(torch.uint8),
        torch.randint(118, 122, (EXPERTS, n, WIDTH // 32), dtype=torch.uint8),
        torch.randn(EXPERTS, n).bfloat16(),
    ]


def linear(x: Tensor, codes: Tensor, scales: Tensor, bias: Tensor) -> Tensor:
    numbers = torch.tensor(E2M1 + [-number for number in E2M1])
    weight = numbers[torch.stack([codes & 15, codes >> 4], -1).flatten(1).int()]
    weight *= torch.exp2(scales - 127.0).repeat_interleave(32, 1)
    return x.float() @ weight.T + bias


def swiglu(both: Tensor) -> Tensor:
    gate, up = both[:, 0::2].float().clamp(max=7), both[:, 1::2].float().clamp(-7, 7)
    return (gate * torch.sigmoid(1.702 * gate) * (up + 1)).bfloat16()


class Dense:
    """One of the two products, as a `quant.linear` for each expert."""

    def __init__(self, compile: Compiler, name: str, tokens: int) -> None:
        self.n = PRODUCTS[name]
        self.weights = make_weights(self.n)
        self.function = compile(name, write_linear(self.n))
        self.workspace = self.function.allocate("workspace", [tokens])
        experts = list(zip(*self.weights, strict=True))
        self.prepared = [self.function.prepare([0], *parts) for parts in experts]
        x = torch.randn(7, WIDTH).bfloat16()
        check(name, self.apply(0, x, []), linear(x, *experts[0]), 2**-8)

    def apply(self, expert: int, x: Tensor, calls: list[Call]) -> Tensor:
        """Runs now, and adds the call to `calls`."""
        y = x.new_empty(len(x), self.n)
        memory = self.prepared[expert], self.workspace
        calls.append(self.function.bind([len(x)], x, y, *memory))
        calls[-1]()
        return y


def races(compile: Compiler) -> Iterator[Race]:
    gate_up, down = (Dense(compile, name, 256) for name in PRODUCTS)
    mixture = compile("mixture", write_mixture())
    prepared = mixture.prepare([0] * 3, *gate_up.weights, *down.weights)
    # Single tokens take all experts in turn, so that no weight stays in a cache.
    for routings in (
        torch.randperm(EXPERTS).view(-1, 1, TOP),
        torch.rand(1, 256, EXPERTS).topk(TOP).indices,
    ):
        tokens = routings.shape[1]
        workspace = mixture.allocate("workspace", [tokens] * 3)
        ours: list[Call] = []
        dense: list[Call] = []
        for ids in routings.int():
            x, shares = torch.randn(tokens, WIDTH).bfloat16(), torch.rand(tokens, TOP)
            y, wanted = torch.empty_like(x), torch.zeros(x.shape)
            for expert in ids.unique().tolist():
                rows, choices = torch.where(ids == expert)
                both = gate_up.apply(expert, x[rows], dense)
                outputs = down.apply(expert, swiglu(both), dense)
                wanted[rows] += shares[rows, choices, None] * outputs
            tensors = x, ids.clone(), shares, y, prepared, workspace
            ours.append(mixture.bind([tokens] * 3, *tensors))
            ours[-1]()
            check("the mixture", y, wanted, 2**-8)
        yield Race(f"experts/m{tokens}", 1.2, ours, {"dense": dense}, len(routings))
