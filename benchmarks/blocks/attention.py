"""Decoding over an int8 cache, against PyTorch over a bf16 one."""

from collections.abc import Iterator
from functools import partial

import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa

from .library import Call, Compiler
from .race import Race, check

TOKENS, PAGE, HEADS, GROUPS, DEPTH = 8192, 16, 32, 8, 128
# Together their caches are several times the size of the processor's.
LAYERS = 8
SOURCE = f"""
!query = tensor<?x{HEADS}x{DEPTH}xbf16>
!cache = tensor<?x{PAGE}x{GROUPS}x{DEPTH}xi8>
!scale = tensor<{GROUPS}x{DEPTH}xf32>
func.func @main(%q: !query, %k: !cache, %v: !cache, %pages: tensor<?x?xi32>,
                %lengths: tensor<?xi32>, %ks: !scale, %vs: !scale) -> !query {{
  %y = quant.attention %q, %k, %v, %pages, %lengths, %ks, %vs
      : !query, !cache, !cache, tensor<?x?xi32>, tensor<?xi32>, !scale, !scale -> !query
  return %y : !query
}}"""


def races(compile: Compiler) -> Iterator[Race]:
    function, count = compile("attention", SOURCE), TOKENS // PAGE
    dims = [1, count, count, 1, count, 1]
    memory = function.prepare(dims), function.allocate("workspace", dims)
    lengths = torch.tensor([TOKENS], dtype=torch.int32)
    ours: list[Call] = []
    rivals: dict[str, list[Call]] = {"torch gqa": [], "torch folded": []}
    for _ in range(LAYERS):
        query = torch.randn(1, HEADS, 1, DEPTH).bfloat16()
        shape = 2, count, PAGE, GROUPS, DEPTH
        caches = torch.randint(-128, 128, shape, dtype=torch.int8)
        scales = torch.rand(2, GROUPS, DEPTH) / 100 + 0.01
        pages, y = torch.randperm(count).int(), torch.empty_like(query)
        tensors = query, *caches, pages, lengths, *scales, y
        ours.append(function.bind(dims, *tensors, *memory))

        # PyTorch gets each head's tokens in one piece.
        floats = caches[:, pages].flatten(1, 2) * scales[:, None]
        floats = floats.transpose(1, 2).contiguous()[:, None]
        folded, rounded = query.view(1, GROUPS, -1, DEPTH), floats.bfloat16()
        rivals["torch gqa"].append(partial(sdpa, query, *rounded, enable_gqa=True))
        rivals["torch folded"].append(partial(sdpa, folded, *rounded))

        wanted = sdpa(folded.float(), *floats).flatten()
        ours[-1]()
        check("attention", y.flatten(), wanted, 2**-8)
        for name, calls in rivals.items():
            check(name, torch.as_tensor(calls[-1]()).flatten(), wanted, 2**-6)

    for name, layers in (("hot", 1), ("cold", LAYERS)):
        yield Race(
            f"attention/{name}",
            1 / 1.5,
            ours[:layers],
            {rival: calls[:layers] for rival, calls in rivals.items()},
            layers,
        )
