"""Quantised safetensors. AutoAWQ, AutoGPTQ and compressed-tensors pack their own formats."""

import json
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

import tiny
import torch
from compressed_tensors.compressors import FloatQuantizationCompressor, PackedQuantizationCompressor
from compressed_tensors.quantization import QuantizationArgs, QuantizationScheme
from safetensors.torch import save_file
from torch import Tensor, nn

Packer = Callable[[nn.Linear], dict[str, Tensor]]
"""Gives a module's stored tensors, and leaves in it the weights that those stand for."""

FP8_PEAK = 448


def submodule(name: str) -> Any:
    """Skips its package's own imports, which want an older transformers."""
    package = name.partition(".")[0]
    if spec := package not in sys.modules and find_spec(package):
        sys.modules[package] = module_from_spec(spec)
    return import_module(name)


def round_groups(linear: nn.Linear, group: int, bits: int, symmetric: bool) -> tuple[Tensor, Tensor]:
    """Rounds its weights, and gives each group's scale and zero."""
    groups, top = linear.weight.unflatten(1, (-1, group)), 2**bits - 1
    scales = (2 * groups.abs().amax(2) / top).half().float()
    zeros = torch.full_like(scales, 2 ** (bits - 1)) + (0 if symmetric else torch.randint(-2, 3, scales.shape))
    codes = (groups / scales[..., None] + zeros[..., None]).round().clamp(0, top)
    linear.weight.copy_(((codes - zeros[..., None]) * scales[..., None]).flatten(1))
    return scales, zeros


def awq(group: int, linear: nn.Linear) -> dict[str, Tensor]:
    scales, zeros = round_groups(linear, group, 4, False)
    made = submodule("awq.modules.linear.gemm").WQLinear_GEMM.from_linear(linear, 4, group, False, scales.T, zeros.T)
    return dict(made.state_dict())


def gptq(group: int, bits: int, reorders: bool, linear: nn.Linear) -> dict[str, Tensor]:
    """With `reorders`, modules that share their input have one order only by chance."""
    group, (outputs, inputs) = group if group > 0 else linear.in_features, linear.weight.shape
    scales, zeros = round_groups(linear, group, bits, bits == 8)
    order = torch.randperm(inputs) if reorders else torch.arange(inputs)
    linear.weight.copy_(linear.weight[:, order])
    made = submodule("auto_gptq.nn_modules.qlinear.qlinear_cuda").QuantLinear(bits, group, inputs, outputs, False)
    made.pack(linear, scales, zeros, (order // group).int())
    return dict(made.state_dict())


def compressed(weights: dict[str, Any], linear: nn.Linear) -> dict[str, Tensor]:
    scheme = QuantizationScheme(targets=["Linear"], weights=QuantizationArgs(**weights))
    if weights["type"] == "float":
        scales = linear.weight.abs().amax(1, keepdim=True) / FP8_PEAK
        stored = FloatQuantizationCompressor.compress({"weight": linear.weight, "weight_scale": scales}, scheme)
        linear.weight.copy_(stored["weight"].float() * scales)
        return dict(stored)
    scales, zeros = round_groups(linear, weights["group_size"], 4, weights["symmetric"])
    state = {"weight": linear.weight, "weight_scale": scales, "weight_zero_point": (zeros - 8).to(torch.int8)}
    return dict(PackedQuantizationCompressor.compress(state, scheme))


def fp8(in_blocks: bool, linear: nn.Linear) -> dict[str, Tensor]:
    """Its scales differ by far more than the weights need, so that a misplaced one shows."""
    blocks = linear.weight.unflatten(1, (-1, 128)).unflatten(0, (-1, 128))
    shape = (blocks.shape[0], 1, blocks.shape[2], 1) if in_blocks else ()
    scales = blocks.abs().max() / FP8_PEAK * (1 + 3 * torch.rand(shape))
    codes = (blocks / scales).to(torch.float8_e4m3fn)
    linear.weight.copy_((codes.float() * scales).reshape(linear.weight.shape))
    named = {"weight_scale_inv": scales[:, 0, :, 0]} if in_blocks else {"weight_scale": scales}
    return named | {"weight": codes.reshape(linear.weight.shape)}


def compressed_case(stored_as: str, **weights: Any) -> tuple[dict[str, Any], Packer]:
    config = {"quant_method": "compressed-tensors", "format": stored_as, "config_groups": {"all": {"weights": weights}}}
    return config, partial(compressed, weights)


GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 64, "sym": False}
INT4 = {"type": "int", "num_bits": 4, "strategy": "group", "group_size": 32}
CASES: dict[str, tuple[dict[str, Any], Packer]] = {
    "awq": ({"quant_method": "awq", "bits": 4, "group_size": 128, "version": "gemm"}, partial(awq, 128)),
    "awq-widened": ({"quant_method": "awq", "bits": 4, "group_size": 16}, partial(awq, 16)),
    "gptq": (GPTQ, partial(gptq, 64, 4, False)),
    "gptq-desc-act": (GPTQ | {"desc_act": True}, partial(gptq, 64, 4, True)),
    "gptq-rows": (GPTQ | {"bits": 8, "sym": True, "group_size": -1}, partial(gptq, -1, 8, False)),
    "compressed": compressed_case("pack-quantized", symmetric=True, **INT4),
    "compressed-zeros": compressed_case("pack-quantized", symmetric=False, **INT4),
    "fp8-rows": compressed_case("float-quantized", type="float", num_bits=8, strategy="channel"),
    "fp8-tensors": ({"quant_method": "fp8"}, partial(fp8, False)),
    "fp8-blocks": ({"quant_method": "fp8", "weight_block_size": [128, 128]}, partial(fp8, True)),
}


def formats(folder: Path) -> tiny.Expected:
    spellings, expected = {f"t{token}": token for token in range(tiny.VOCABULARY)}, {}
    tokenizer: dict[str, Any] = {"pre_tokenizer": {"type": "WhitespaceSplit"}}
    tokenizer["model"] = {"type": "WordLevel", "vocab": spellings, "unk_token": "t0"}
    texts = [" ".join(f"t{place * 37 % 397}" for place in range(1, end)) for end in [2, 7, 14, 30, 60, 250]]
    for name, (config, pack) in CASES.items():
        made = tiny.model("qwen2", quantization_config=config)
        tensors = {key: tensor.clone() for key, tensor in made.state_dict().items()}
        for module, linear in made.model.named_modules(prefix="model"):
            if isinstance(linear, nn.Linear):
                del tensors[f"{module}.weight"]
                stored = pack(linear)
                tensors |= {f"{module}.{key}": each.contiguous() for key, each in stored.items() if key != "bias"}
        made.config.save_pretrained(folder / name)
        save_file(tensors, folder / name / "model.safetensors")
        (folder / name / "tokenizer.json").write_text(json.dumps(tokenizer), encoding="utf-8")
        expected[name] = tiny.results(made, lambda text: [spellings[word] for word in text.split()], texts)
    return expected
