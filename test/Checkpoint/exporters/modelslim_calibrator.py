"""Checkpoints from ModelSlim's older `Calibrator`.

Only it still writes second-level scales, and files without a version.
"""

import contextlib
import tempfile

import torch
from msmodelslim.pytorch.llm_ptq.llm_ptq_tools import Calibrator, QuantConfig

from Checkpoint.exporters import tiny
from Checkpoint.exporters.product import save_product

W8A8 = {"w_bit": 8, "a_bit": 8}
W4A8 = {
    "w_bit": 4,
    "a_bit": 8,
    "group_size": 64,
    "is_dynamic": True,
    "is_lowbit": True,
    "open_outlier": False,
}


def keep_codes(linear):
    """A static layer rounds its weight at each call, and in f32 to other codes."""
    _, weight = tiny.operands(linear, torch.zeros_like(linear.weight))
    linear.weight.copy_(weight)


def write(folder, scheme, save_type, verdicts, dtype=torch.bfloat16):
    model = tiny.model(dtype)
    # The calibrator leaves config.json to its caller.
    model.config.save_pretrained(folder)
    config = QuantConfig(mm_tensor=False, disable_names=["lm_head"], **scheme)
    batches = [] if config.is_dynamic else [[tiny.tokens()]]
    # It leaves a file in the working directory.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        calibrator = Calibrator(model, config, calib_data=batches)
        calibrator.run()
    calibrator.save(
        str(folder), json_name="quant_model_description.json", save_type=[save_type]
    )
    for layer, verdict in verdicts.items():
        linear = calibrator.model.get_submodule(layer)
        if not config.is_dynamic:
            keep_codes(linear)
        save_product(folder, layer, verdict, linear.float(), dtype)
