"""What a writer leaves beside each checkpoint for the tests to compare with."""

import json

import numpy as np

SAMPLES = "samples"


def save_layer(folder, layer, verdict, x, y, x_seen, weight):
    """Records one layer of the checkpoint in `folder`.

    `verdict` is the row that `quant-import` must give: the dtype and granularity
    of the weight, those of the inputs, and the strategy. The arrays hold numbers:

    x       the input, which the model's float type holds exactly
    y       the exporter's result, bias included
    x_seen  the input as the product sees it: transformed, quantized, dequantized
    weight  the dequantized weight, [N, K]
    """
    samples = folder / SAMPLES
    samples.mkdir(exist_ok=True)
    arrays = {"x": x, "y": y, "x_seen": x_seen, "weight": weight}
    np.savez(
        samples / f"{layer}.npz",
        verdict=json.dumps(verdict.split()),
        **{name: np.asarray(array, np.float32) for name, array in arrays.items()},
    )
