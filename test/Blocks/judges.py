"""The blocks in plain PyTorch, rounding where a model in `bfloat16` does."""

import torch
import torch.nn.functional as F
from torchao.prototype.mx_formats.mx_tensor import MXTensor

BF16 = torch.bfloat16


def randn(*shape, scale=1.0):
    return (torch.randn(*shape) * scale).to(BF16)


def assert_close(found, wanted, tolerance=2**-8):
    """In the 2-norm. By default they are within a rounding of `bfloat16`."""
    found, wanted = found.double(), wanted.double()
    assert found.shape == wanted.shape
    assert (found - wanted).norm() <= tolerance * wanted.norm()


def rms_norm(x, weight, bias=None, epsilon=1e-5):
    y = F.rms_norm(x.float(), x.shape[-1:], weight.float(), epsilon)
    return (y if bias is None else y + bias).to(x.dtype)


def swiglu(both, gpt_oss=False):
    if not gpt_oss:
        gate, up = both.float().chunk(2, -1)
        return (F.silu(gate) * up).to(both.dtype)
    gate = both[..., 0::2].float().clamp(max=7)
    up = both[..., 1::2].float().clamp(-7, 7)
    return (gate * torch.sigmoid(1.702 * gate) * (up + 1)).to(both.dtype)


def int8_rows(x):
    """`x` through int8, with a scale for each row."""
    scale = (x.float().abs().amax(-1, keepdim=True) / 127).clamp(min=2**-126)
    return (x.float() * (1 / scale)).round() * scale.double()


def int8_codes(x, scale, offset):
    return (x.float() * (1 / scale) + offset).round().clamp(-128, 127)


def int8_stored(x, scale, offset):
    return (int8_codes(x, scale, offset) - offset) * scale.double()


def to_mxfp4(x):
    """The codes, the scales, and the numbers that they stand for."""
    mx = MXTensor.to_mx(x, torch.float4_e2m1fn_x2, 32)
    scales = mx.scale.view(torch.uint8).reshape(*x.shape[:-1], -1)
    return mx.qdata.view(torch.uint8), scales, mx.dequantize(torch.float32)


def linear(x, weight, bias=None):
    y = x.double() @ weight.double().T
    return (y if bias is None else y + bias).to(BF16)


def moe(x, ids, weights, count, expert):
    """`expert(e, rows)` runs one of the `count` experts."""
    y = torch.zeros(x.shape)
    for choice in range(ids.shape[1]):
        for index in range(count):
            chosen = ids[:, choice] == index
            y[chosen] += weights[chosen, choice, None] * expert(index, x[chosen])
    return y.to(x.dtype)


def attention(query, keys, values, pages, lengths):
    """Over caches of floats."""
    rows = []
    for q, own, length in zip(query.double(), pages.long(), lengths, strict=True):
        k, v = (c[own].flatten(0, 1)[:length].transpose(0, 1) for c in (keys, values))
        rows.append(
            F.scaled_dot_product_attention(
                q[None, :, None], k[None].double(), v[None].double(), enable_gqa=True
            )[0, :, 0]
        )
    return torch.stack(rows).to(query.dtype)
