"""Takes a sample of an exporter's layer, which it runs in f32."""

from Checkpoint.exporters import tiny
from Checkpoint.exporters.sample import save_layer


def save_product(folder, layer, verdict, forward, dtype):
    """Records `forward`, which holds one product, for an input of `dtype`.

    In a 16-bit type the exporters would round x / scale before they round it to a
    code, and each dequantized value afterwards. Kernels do neither.
    """
    # down_proj is calibrated on smaller values, and only a few should saturate.
    down = layer == tiny.DOWN_PROJ
    columns, gain = (tiny.INTERMEDIATE, 0.25) if down else (tiny.HIDDEN, 1)
    x = (gain * tiny.inputs(columns, dtype)).float()
    # Quark looks for the tokens on axis 1.
    x_seen, weight = tiny.operands(forward, x[None])
    y = forward(x[None])
    save_layer(folder, layer, verdict, x, y[0], x_seen[0], weight)
