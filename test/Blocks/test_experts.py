"""Routing, sorting, and mixtures of experts."""

import pytest
import torch

from Blocks import judges, programs
from Blocks.judges import assert_close, randn


@pytest.mark.parametrize("renormalize", [False, True])
def test_route(execute, target, renormalize):
    logits = torch.randn(6, 20)
    logits[0] = 1
    logits[1, 3] = torch.nan
    source = programs.route("?", 20, 3, renormalize)
    ids, weights = execute(source, target, [logits], results=2)
    logits = logits.nan_to_num(-torch.inf)
    best = logits.argsort(dim=1, descending=True, stable=True)[:, :3]
    assert ids.tolist() == best.tolist()
    wanted = logits.softmax(1).gather(1, best)
    assert_close(weights, wanted / wanted.sum(1, True) if renormalize else wanted, 1e-6)


def test_sort_by_hand(execute, target):
    ids = torch.tensor([[2, 0], [4, 2], [-1, 0]], dtype=torch.int32)
    results = execute(programs.sort("?", 2, 4), target, [ids], results=4)
    assert [result.tolist() for result in results] == [
        [2, 0, 2, 0],
        [0, 2, 0, 1, -1, -1],
        [0, 0, 2, 2, -1, -1],
        [[2, 0], [-1, 3], [-1, 1]],
    ]


ROUTINGS = {
    "mixed": lambda: torch.randint(0, 5, (9, 2)),
    "one_expert": lambda: torch.full((70, 2), 3),
    "out_of_range": lambda: torch.tensor([[5, 1], [-1, 2**31 - 1], [-(2**31), 4]]),
    "no_tokens": lambda: torch.zeros(0, 2),
}


@pytest.mark.parametrize("routing", ROUTINGS)
@pytest.mark.in_turns
def test_w8a8_dynamic(execute, target, routing):
    ids = ROUTINGS[routing]().int()
    x, weights = randn(len(ids), 96), torch.rand(ids.shape)
    gate_up, down = randn(5, 80, 96, scale=0.1), randn(5, 96, 40, scale=0.1)
    source = programs.moe("w8a8_dynamic", "?", 96, 40, 5, 2)
    [y] = execute(source, target, [x, ids, weights, gate_up, down])

    def layer(rows, weight):
        return judges.linear(judges.int8_rows(rows), judges.int8_rows(weight))

    def expert(index, rows):
        return layer(judges.swiglu(layer(rows, gate_up[index])), down[index])

    assert_close(y, judges.moe(x, ids, weights, 5, expert))


def test_each_expert_keeps_its_stored_input_scale(execute, target):
    ids = torch.randint(0, 3, (8, 2), dtype=torch.int32)
    x, weights = randn(8, 64), torch.rand(8, 2)
    matrices = randn(3, 64, 64, scale=0.1), randn(3, 64, 32, scale=0.1)
    scales = torch.tensor([[0.02, 0.05, 0.11], [0.03, 0.01, 0.07]])
    zeros = torch.tensor([[3, -20, 0], [-7, 1, 30]], dtype=torch.int8)
    stored = [scales[0], zeros[0], scales[1], zeros[1]]
    source = programs.moe("w8a8", 8, 64, 32, 3, 2)
    [y] = execute(source, target, [x, ids, weights, *matrices, *stored])

    def layer(step, index, rows):
        rows = judges.int8_stored(rows, scales[step, index], zeros[step, index])
        return judges.linear(rows, judges.int8_rows(matrices[step][index]))

    def expert(index, rows):
        return layer(1, index, judges.swiglu(layer(0, index, rows)))

    assert_close(y, judges.moe(x, ids, weights, 3, expert))


@pytest.mark.parametrize("recipe", ["w4a8_dynamic", "fp8_block", "mxfp4", "nvfp4"])
@pytest.mark.in_turns
def test_other_schemes_pass_the_check(execute, target, recipe):
    source = programs.moe(recipe, "?", 256, 128, 3, 2, bias=True)
    execute(source, target, results=0, flags=["--dims=6"])
    assert execute.report.count("on exact sums") == 2
