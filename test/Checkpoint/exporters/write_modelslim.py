"""Checkpoints that Ascend ModelSlim quantizes and saves in its AscendV1 format.

Each sample is the forward pass of the layer that was saved, except where a case
names another `forward`. FlatQuant's matrices and the norms' biases are seeded instead
of trained.
"""

import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from msmodelslim import ir
from msmodelslim.core.base.protocol import BatchProcessRequest
from msmodelslim.core.quant_service.modelslim_v1.save import ascendv1
from msmodelslim.core.quantizer.attention import DynamicCacheQuantizer
from msmodelslim.core.quantizer.base import (
    AutoActQuantizer,
    AutoWeightQuantizer,
    QConfig,
)
from msmodelslim.core.quantizer.linear import LinearQConfig
from msmodelslim.ir.norm_bias import RMSNormBias
from msmodelslim.ir.qal import QDType, QParam, QStorage
from msmodelslim.model import IModel
from msmodelslim.processor.flat_quant.flat_quant_utils.fake_clip_quantizer import (
    ActivationQuantizer,
)
from msmodelslim.processor.quant.linear import (
    LinearProcessorConfig,
    LinearQuantProcessor,
)

from Checkpoint.exporters import modelslim_calibrator as calibrator
from Checkpoint.exporters import tiny
from Checkpoint.exporters.product import save_product
from Checkpoint.exporters.tiny import DOWN_PROJ, K_PROJ, O_PROJ, UP_PROJ

CASES = (
    "w8a8-bf16",
    "w8a8-f16",
    "w8a8-old",
    "w8a8-c8",
    "w8a8-norm-bias",
    "w8a8-dynamic",
    "w8a8-mix",
    "w8a16",
    "w8a8-mxfp8",
    "w4a8-dynamic",
    "w4a8-dynamic-groups",
    "w4a8-dynamic-old",
    "w4a8-mxfp",
    "w4a4-dynamic",
    "w4a4-mxfp4",
    "w4a4-mxfp4-flatquant",
    "w4a4-mxfp4-flatquant-unclipped",
    "w4a4-flatquant-dynamic",
    "float-layers",
)

STATIC = "i8 channel i8 tensor static"
DYNAMIC = "i8 channel i8 token dynamic"
W4A8_GROUPS = "i4 group:64 i8 token dynamic"
W4A4 = "i4 channel i4 token dynamic"
MXFP4 = "e2m1 mx:32 e2m1 mx:32 dynamic"

# The sizes of FlatQuant's left and right matrix, by K.
FACTORS = {tiny.HIDDEN: (8, 32), tiny.INTERMEDIATE: (16, 24)}


def spec(dtype, scope, symmetric=True, method="minmax"):
    return QConfig(dtype=dtype, scope=scope, symmetric=symmetric, method=method)


I8_CHANNEL = spec("int8", "per_channel")
I8_TENSOR = spec("int8", "per_tensor", symmetric=False)
I8_TOKEN = spec("int8", "per_token")
I4_CHANNEL = spec("int4", "per_channel")
I4_TOKEN = spec("int4", "per_token")
MX4 = spec("mxfp4", "per_block")
MX8 = spec("mxfp8", "per_block")


@dataclass
class Adapter(IModel, ascendv1.AscendV1GlobalModelDtypeInterface):
    """What the saver asks about the float model."""

    dtype: torch.dtype
    model_path: Path = Path()
    model_type: str = "llama"
    trust_remote_code: bool = False

    def get_global_model_torch_dtype(self):
        return self.dtype


def quantize(model, scheme, exclude):
    config = LinearProcessorConfig(qconfig=scheme, exclude=["lm_head", *exclude])
    processor = LinearQuantProcessor(model, config)
    request = BatchProcessRequest(name="", module=model)
    processor.preprocess(request)
    model(tiny.tokens())
    processor.postprocess(request)


def quantize_w4a4(model, weight):
    """Only AutoRound takes int4 inputs. This makes its layers without its training."""
    for name, linear in list(model.model.named_modules()):
        if isinstance(linear, torch.nn.Linear):
            quantizer = AutoWeightQuantizer.from_config(weight)
            quantizer.init_weight(QStorage(QDType.FLOAT, linear.weight))
            layer = ir.AutoFakeQuantLinear.create(
                QParam(scheme=I4_TOKEN.to_scheme()),
                quantizer.get_q_param(),
                quantizer.get_q_storage(),
                linear.bias,
            )
            model.model.set_submodule(name, layer)


def add_cache_scales(model):
    attention = model.model.layers[0].self_attn
    for name in ("key_states", "value_states"):
        quantizer = DynamicCacheQuantizer(I8_CHANNEL)
        states = tiny.uneven(name, 32, attention.head_dim).to(model.dtype)
        quantizer(states.reshape(1, 2, 16, -1))
        attention.add_module(f"{name}_quantizer", quantizer.deploy())


def add_norm_biases(model):
    for name in ("input_layernorm", "post_attention_layernorm"):
        norm = RMSNormBias(tiny.HIDDEN).to(model.dtype)
        norm.bias.copy_(0.1 * tiny.uneven(name, 1, tiny.HIDDEN)[0])
        model.model.layers[0].set_submodule(name, norm)


def add_flatquant(model, clip_ratio):
    """Wraps each quantized layer, as FlatQuant's hook does after training."""

    def matrix(name, size):
        # bf16 holds these exactly, so a reader may narrow them or not.
        return (tiny.uneven(name, size, size) / size**0.5).bfloat16().float()

    for name, linear in list(model.named_modules()):
        if isinstance(linear, ir.AutoFakeQuantLinear):
            left, right = FACTORS[linear.weight.shape[1]]
            matrices = {
                "left_trans": matrix(f"{name}.left", left),
                "right_trans": matrix(f"{name}.right", right),
            }
            hook = ir.FlatQuantOnlineHookIR(torch.tensor([clip_ratio]), matrices)
            model.set_submodule(name, hook.wrapper_module(linear))


def with_inputs(layer, quantize):
    """`layer` with its own weight and bias, but inputs from `quantize`."""
    _, weight = tiny.operands(layer, torch.ones(1, layer.weight.shape[1]))
    return lambda x: torch.nn.functional.linear(quantize(x), weight, layer.bias)


def unchanged(layer):
    return layer


def by_token(layer):
    """The dynamic int8 layers reduce the wrong axis, and so scale each column.

    The quantizer that calibrates them is right when it gets one token at a time.
    """
    quantizer = AutoActQuantizer.from_config(I8_TOKEN)
    return with_inputs(layer, lambda x: torch.cat([*map(quantizer, x.split(1, 1))], 1))


def clamped(wrapper):
    """The wrapper takes the sigmoid of the saved ratio, which already is one."""
    wrapper.clip_factor.logit_()
    return wrapper


def as_trained(wrapper):
    """The int4 quantizer that FlatQuant trains with: the ratio shrinks its scale."""
    quantizer = ActivationQuantizer(4, sym=True, clip_ratio=wrapper.clip_factor)
    return with_inputs(
        wrapper.wrapped_module, lambda x: quantizer(wrapper._apply_flat(x))
    )


def write_saved(
    folder,
    weight,
    inputs,
    verdicts,
    dtype=torch.bfloat16,
    exclude=(),
    extend=None,
    forward=unchanged,
):
    model = tiny.model(dtype)
    if inputs == I4_TOKEN:
        quantize_w4a4(model, weight)
    else:
        quantize(model, LinearQConfig(weight=weight, act=inputs), exclude)
    if extend:
        extend(model)
    # The saver derives deq_scale and quant_bias in the type of the scales. In bf16
    # they then differ from the layer's own result, and in f16 they overflow.
    for layer in model.modules():
        if isinstance(layer, ir.W8A8StaticFakeQuantLinear):
            layer.float()

    with tempfile.TemporaryDirectory() as source:
        model.config.save_pretrained(source)
        settings = ascendv1.AscendV1Config(save_directory=str(folder))
        ascendv1.AscendV1Saver(model, settings, Adapter(dtype, Path(source))).post_run()

    for name, verdict in verdicts.items():
        layer = model.get_submodule(name).float()
        save_product(folder, name, verdict, forward(layer), dtype)


def saved(weight, inputs, verdicts, **options):
    return lambda folder: write_saved(folder, weight, inputs, verdicts, **options)


def calibrated(scheme, save_type, verdicts, **options):
    return lambda folder: calibrator.write(
        folder, scheme, save_type, verdicts, **options
    )


TABLE = {
    "w8a8-bf16": saved(I8_CHANNEL, I8_TENSOR, {K_PROJ: STATIC, DOWN_PROJ: STATIC}),
    "w8a8-f16": saved(I8_CHANNEL, I8_TENSOR, {DOWN_PROJ: STATIC}, dtype=torch.float16),
    "w8a8-old": calibrated(
        calibrator.W8A8, "safe_tensor", {K_PROJ: STATIC}, dtype=torch.float16
    ),
    "w8a8-c8": saved(I8_CHANNEL, I8_TENSOR, {K_PROJ: STATIC}, extend=add_cache_scales),
    "w8a8-norm-bias": saved(
        I8_CHANNEL, I8_TENSOR, {UP_PROJ: STATIC}, extend=add_norm_biases
    ),
    "w8a8-dynamic": saved(I8_CHANNEL, I8_TOKEN, {DOWN_PROJ: DYNAMIC}, forward=by_token),
    "w8a8-mix": saved(
        I8_CHANNEL,
        spec("int8", "pd_mix", symmetric=False),
        {K_PROJ: DYNAMIC},
        forward=by_token,
    ),
    "w8a16": saved(
        I8_CHANNEL,
        spec("float", "per_tensor", method="none"),
        {DOWN_PROJ: "i8 channel f16 none weight_only"},
        dtype=torch.float16,
    ),
    "w8a8-mxfp8": saved(MX8, MX8, {K_PROJ: "e4m3 mx:32 e4m3 mx:32 dynamic"}),
    "w4a8-dynamic": saved(
        I4_CHANNEL,
        I8_TOKEN,
        dict.fromkeys([K_PROJ, DOWN_PROJ], "i4 channel i8 token dynamic"),
        forward=by_token,
    ),
    "w4a8-dynamic-groups": calibrated(
        calibrator.W4A8, "ascendV1", {DOWN_PROJ: W4A8_GROUPS}
    ),
    "w4a8-dynamic-old": calibrated(
        calibrator.W4A8, "safe_tensor", {K_PROJ: W4A8_GROUPS}
    ),
    "w4a8-mxfp": saved(MX4, MX8, {DOWN_PROJ: "e2m1 mx:32 e4m3 mx:32 dynamic"}),
    "w4a4-dynamic": saved(I4_CHANNEL, I4_TOKEN, {K_PROJ: W4A4}),
    "w4a4-mxfp4": saved(MX4, MX4, {DOWN_PROJ: MXFP4}),
    "w4a4-mxfp4-flatquant": saved(
        MX4,
        MX4,
        {K_PROJ: MXFP4, DOWN_PROJ: MXFP4},
        extend=partial(add_flatquant, clip_ratio=0.8),
        forward=clamped,
    ),
    "w4a4-mxfp4-flatquant-unclipped": saved(
        MX4,
        MX4,
        {DOWN_PROJ: MXFP4},
        extend=partial(add_flatquant, clip_ratio=1.0),
        forward=clamped,
    ),
    "w4a4-flatquant-dynamic": saved(
        I4_CHANNEL,
        I4_TOKEN,
        {K_PROJ: W4A4, DOWN_PROJ: W4A4},
        extend=partial(add_flatquant, clip_ratio=0.8),
        forward=as_trained,
    ),
    "float-layers": saved(
        I8_CHANNEL,
        I8_TENSOR,
        {DOWN_PROJ: "bf16 none bf16 none none", O_PROJ: STATIC},
        exclude=["*down_proj"],
    ),
}


if __name__ == "__main__":
    tiny.write_cases(CASES, lambda case, folder: TABLE[case](folder))
