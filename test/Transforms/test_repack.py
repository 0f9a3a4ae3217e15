"""`quant.repack` against the same steps in NumPy."""

import numpy as np
import pytest

from Targets.GPU.presets import SEED

TARGETS = {
    "cpu": [],
    "sm_90a": ["--simulate"],
    "gfx942": ["--simulate"],
    "ascend910b": ["--simulate"],
}


def draw(random):
    """The words, the op's syntax, and its result."""
    word, bits, result_bits = (random.choice(c) for c in ([8, 32], [4, 8], [4, 8]))
    axis, transposed = random.integers(2, size=2)
    fields = word // bits
    order, offset = random.permutation(fields), random.integers(-9, 10)
    words = random.integers(-(2**31), 2**31, random.integers(1, 6, 2))
    words = words.astype(f"i{word // 8}")

    runs = np.empty((*words.shape, fields), np.int64)
    for field, place in enumerate(order):
        runs[..., place] = (words.astype(np.int64) >> field * bits) + offset
    runs = (runs + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)
    numbers = np.concatenate(np.moveaxis(runs, axis, 0), axis=1)
    syntax = f"from {bits} along {axis} to {result_bits} order {order.tolist()}"
    syntax += f" offset {offset}" + " transposed" * transposed
    if padding := random.integers(fields) * random.integers(2):
        numbers = numbers[:, :-padding]
        syntax += f" count {numbers.shape[1]}"
    if axis == transposed:
        numbers = numbers.T
    if result_bits == 4:
        numbers = np.pad(numbers & 15, [(0, 0), (0, numbers.shape[1] % 2)])
        numbers = numbers[:, ::2] | numbers[:, 1::2] << 4
    return words, syntax, numbers.astype(np.int8)


def tensor(array, dynamic):
    sizes = ["?" if dynamic else str(size) for size in array.shape]
    return f"tensor<{'x'.join(sizes)}xi{array.itemsize * 8}>"


@pytest.mark.parametrize("target", TARGETS)
def test_random_packings(run, tmp_path, target):
    random = np.random.default_rng([SEED, list(TARGETS).index(target)])
    cases = [draw(random) for _ in range(24 if target == "cpu" else 4)]
    arguments, body, types, flags = [], "", [], []
    for i, (words, syntax, result) in enumerate(cases):
        dynamic = i % 2 and "count" not in syntax
        types.append(tensor(result, dynamic))
        arguments.append(f"%w{i}: {tensor(words, dynamic)}")
        body += f"%{i} = quant.repack %w{i} {syntax}"
        body += f" : {tensor(words, dynamic)} -> {types[-1]}\n"
        np.save(tmp_path / f"w{i}.npy", words)
        flags += [f"--input={tmp_path}/w{i}.npy", f"--output={tmp_path}/r{i}.npy"]
    results = ", ".join(f"%{i}" for i in range(len(cases)))
    module = f"""func.func @f({", ".join(arguments)}) -> ({", ".join(types)}) {{
        {body} return {results} : {", ".join(types)} }}"""
    run("quant-run", "-", f"--target={target}", *TARGETS[target], *flags, input=module)
    for i, (_, syntax, result) in enumerate(cases):
        np.testing.assert_array_equal(np.load(tmp_path / f"r{i}.npy"), result, syntax)


def test_awqs_word(run, tmp_path):
    np.save(tmp_path / "w.npy", np.int32([[0x75316420]]))
    module = """func.func @f(%w: tensor<1x1xi32>) -> tensor<1x8xi8> {
        %0 = quant.repack %w from 4 along 1 to 8 order [0, 2, 4, 6, 1, 3, 5, 7]
            : tensor<1x1xi32> -> tensor<1x8xi8>
        return %0 : tensor<1x8xi8> }"""
    flags = f"--input={tmp_path}/w.npy", f"--output={tmp_path}/r.npy"
    run("quant-run", "-", *flags, input=module)
    assert np.load(tmp_path / "r.npy").tolist() == [list(range(8))]
