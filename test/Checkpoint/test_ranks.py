"""`--tp` and `--rank`: the shards of a layer combine to the layer."""

import re

import numpy as np
import pytest
import torch

from Blocks import judges
from Blocks.judges import assert_close, randn
from Checkpoint import schemes
from Checkpoint.configs import ATTENTION, DOWN, MLP, UP, awq, fp8, modelslim

FLATQUANT = "W4A4_MXFP4_FLATQUANT"


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def combine(importer, folder, name, x, count):
    """Each rank is given the whole tensors, and takes its slices of them."""
    y = 0
    for rank in range(count):
        flags = [f"--tp={count}", f"--rank={rank}"]
        [layer] = importer.layers(folder, name, flags=flags)
        part = importer.compute(folder, name, x.float(), flags=flags)
        if layer["partial"]:
            y = y + part
            continue
        [cut] = layer["result_slice"]
        y = np.full((len(x), cut["of"]), np.nan) if rank == 0 else y
        y[:, np.concatenate([np.arange(*pair) for pair in cut["ranges"]])] = part
    return torch.from_numpy(y)


@pytest.mark.parametrize("name", [UP, DOWN])
@pytest.mark.parametrize("scheme", schemes.SCHEMES)
@pytest.mark.in_turns
def test_columns_and_rows(importer, scheme, name):
    count = (2, 4)[(list(schemes.SCHEMES).index(scheme) + (name == UP)) % 2]
    shape = (512, 256) if name == UP else (256, 512)
    layer, x = scheme(randn(*shape, scale=0.1), 0.03), randn(5, shape[1])
    folder = schemes.write(importer, scheme, {name: layer}, intermediate_size=512)
    # A scale for each token is one for each token and rank.
    if name == DOWN and layer.see is judges.int8_rows:
        layer.see = lambda x: judges.int8_rows(x.unflatten(1, (count, -1))).flatten(1)
    assert_close(combine(importer, folder, name, x, count), layer(x))


def test_awqs_words_and_zero_points(importer):
    codes, zeros = torch.randint(16, (384, 256)), torch.randint(16, (6, 256))
    scales = (torch.rand(6, 256) / 50).half()

    def pack(fields):
        order = torch.tensor([0, 4, 1, 5, 2, 6, 3, 7])
        return (fields.unflatten(1, (-1, 8)) << 4 * order).sum(2).int()

    parts = {"qweight": pack(codes), "qzeros": pack(zeros), "scales": scales}
    weight = (codes.view(6, 64, -1) - zeros[:, None]) * scales[:, None].double()
    x = randn(3, 384)
    for name, count in [(DOWN, 2), (UP, 4)]:
        folder = importer.write(
            awq(group_size=64), {f"{name}.{k}": v for k, v in parts.items()}
        )
        wanted = x.double() @ weight.flatten(0, 1)
        assert_close(combine(importer, folder, name, x, count), wanted)


@pytest.mark.parametrize(
    ("config", "name", "ranges"),
    [
        ({}, f"{ATTENTION}.k_proj", [[64, 128]]),
        ({}, f"{ATTENTION}.qkv_proj", [[128, 192], [320, 384], [448, 512]]),
        (
            {"model_type": "phi3"},
            f"{ATTENTION}.qkv_proj",
            [[128, 192], [320, 384], [448, 512]],
        ),
        ({"model_type": "phi3"}, f"{MLP}.gate_up_proj", [[192, 288], [576, 672]]),
        ({"vocab_size": 101}, "lm_head", [[50, 75]]),
    ],
)
def test_the_third_of_four_ranks(importer, config, name, ranges):
    [layer] = importer.layers(
        importer.write(**config), name, flags=["--tp=4", "--rank=2"]
    )
    assert layer["result_slice"][0]["ranges"] == ranges


def test_only_the_first_rank_adds_the_bias(importer):
    folder = importer.write(fp8(), mlp_bias=True)
    for rank, roles in enumerate([["bias"], [], []]):
        [layer] = importer.layers(folder, DOWN, flags=["--tp=3", f"--rank={rank}"])
        assert [argument["role"] for argument in layer["arguments"][3:]] == roles
        assert layer["arguments"][2]["slice"] == [
            {"dim": 1, "of": 3, "ranges": [[rank, rank + 1]]}
        ]


def test_refusals(importer):
    folder = importer.write(fp8())
    error = importer.error(folder, f"--layer={UP}", "--tp=2", "--rank=0", "--emit=mlir")
    assert "cuts a scale block of 128; alone it takes --tp 1, 3" in error
    assert "--rank is 2, but must be from 0 to 1" in importer.error(
        folder, "--tp=2", "--rank=2"
    )


def flatquant(importer, left, right, rows=32, **more):
    """The layer's folder, and what it computes."""
    size = len(left) * len(right)
    codes, scales, weight = judges.to_mxfp4(randn(rows, size))
    parts = {
        "weight": codes,
        "weight_scale": scales,
        "left_trans": left,
        "right_trans": right,
    }
    parts["clip_ratio"] = torch.ones(1)
    files = modelslim(FLATQUANT, [DOWN], **more)
    tensors = {f"{DOWN}.{key}": tensor for key, tensor in parts.items()}
    folder = importer.write(
        None, tensors, files, hidden_size=rows, intermediate_size=size
    )

    def layer(x):
        tiles = (x.double().view(-1, len(left), len(right)) @ right.double()).bfloat16()
        rotated = (left.double().T @ tiles.double()).bfloat16().flatten(1)
        return judges.linear(judges.to_mxfp4(rotated)[2], weight)

    return folder, layer


def factor(size):
    """Small multiples of a quarter, whose sums are exact."""
    return torch.randint(-2, 3, (size, size)) / 4


@pytest.mark.parametrize("count", [2, 4])
def test_flatquant_takes_its_diagonal_block(importer, count):
    left = torch.block_diag(*(factor(6) for _ in range(4)))
    folder, layer = flatquant(importer, left, factor(16))
    x = randn(3, 384)
    assert_close(combine(importer, folder, DOWN, x, count), layer(x))


def test_flatquant_refuses_a_left_factor_that_mixes_shards(importer):
    folder, _ = flatquant(
        importer, torch.block_diag(factor(12), factor(12)), factor(16)
    )
    error = importer.error(folder, "--tp=4", "--rank=1")
    assert (
        "is not block-diagonal, so it mixes their shards; alone it takes --tp 1, 2"
        in error
    )


# For these the vendor's choice of factors never ends, or they do not multiply to K,
# or three ranks do not divide K.
@pytest.mark.parametrize("most", [3, 4])
@pytest.mark.parametrize(
    "size", [4096, 5120, 8192, 11008, 14336, 18944, 25600, 28672, 29568]
)
def test_the_vendors_broken_sizes(importer, size, most):
    files = modelslim(FLATQUANT, [DOWN], max_supported_tp=most)
    folder = importer.write(files=files, intermediate_size=size)
    for count in range(1, most + 1):
        flags = [f"--layer={DOWN}", f"--tp={count}", "--rank=0", "--emit=mlir"]
        result = importer(folder, *flags, check=False)
        if result.returncode != 0:
            assert count > 1
            assert "alone it takes --tp 1" in result.stderr
            continue
        left, right = (
            int(re.search(rf"%{side}: tensor<(\d+)x", result.stdout)[1])
            for side in ("left", "right")
        )
        assert left * right * count == size
        assert left * right % 32 == 0
