"""Writes families.json: what transformers computes, in float32, for tiny checkpoints with each option of each family.

The weights are those of tilegpt's `RandomWeights`, rounded to f16, so only their names and shapes need be stored.
"""

import json
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM

SEED = 5
PROMPT = "Tiles turn in pairs, and heads share their keys."
STEPS = 12
NEAR_TIE = 0.02
TOKENS = {"vocab_size": 257, "bos_token_id": 256, "eos_token_id": None}
LLAMA = TOKENS | {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "hidden_size": 96,
    "intermediate_size": 104,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
}
LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 32}
CONFIGS = {
    "llama-defaults": {key: value for key, value in LLAMA.items() if key != "num_key_value_heads"},
    "llama-tied-theta": LLAMA | {"tie_word_embeddings": True, "rope_theta": 50.0, "rms_norm_eps": 0.01},
    "llama-head-dim-biases": LLAMA
    | {"head_dim": 24, "num_key_value_heads": 1, "attention_bias": True, "mlp_bias": True},
    "llama3-rope-scaling": LLAMA | {"rope_theta": 500.0, "rope_scaling": {"rope_type": "llama3"} | LLAMA3},
    "llama3-rope-parameters": LLAMA | {"rope_parameters": {"rope_type": "llama3", "rope_theta": 90.0} | LLAMA3},
    "llama-linear-rope": LLAMA | {"rope_scaling": {"type": "linear", "factor": 4.0}},
    "qwen2-window-off": LLAMA
    | {"model_type": "qwen2", "use_sliding_window": False, "sliding_window": 4, "max_window_layers": 1},
    "gpt2-exact-gelu": TOKENS
    | {"model_type": "gpt2", "n_layer": 2, "n_embd": 48, "n_head": 3, "n_positions": 64, "activation_function": "gelu"},
}


def splitmix(seed: np.ndarray, index: np.ndarray) -> np.ndarray:
    bits = seed + (index + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


def random_weights(seed: int, name: str, shape: list[int]) -> torch.Tensor:
    stream = np.array([seed], np.uint64)
    for byte in name.encode():
        stream = splitmix(stream, np.array([byte], np.uint64))
    bits = splitmix(stream, np.arange(np.prod(shape), dtype=np.uint64))
    mean, radius = (0.0, (3 / shape[-1]) ** 0.5) if len(shape) >= 2 else (float(not name.endswith("bias")), 0.2)
    values = mean + radius * bits.astype(np.int32).astype(np.float32) / 2**31
    return torch.from_numpy(values).half().float().reshape(shape)


def case(name: str, config: dict[str, Any]) -> dict[str, Any]:
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**deepcopy(config))).eval()
    shapes = {key: list(tensor.shape) for key, tensor in model.named_parameters()}
    for key, tensor in model.named_parameters():
        tensor.copy_(random_weights(SEED, key, shapes[key]))
    prompt = list(PROMPT.encode())
    tokens: list[int] = []
    near_ties = {}
    for step in range(STEPS):
        logits = model(torch.tensor([prompt + tokens])).logits[0, -1]
        tokens.append(int(logits.argmax()))
        if ties := [tie for tie in (logits > logits.max() - NEAR_TIE).nonzero()[:, 0].tolist() if tie != tokens[-1]]:
            near_ties[step] = ties
    logits = [round(logit, 4) for logit in model(torch.tensor([prompt])).logits[0, -1, :32].tolist()]
    inputs = {"name": name, "config": config, "shapes": shapes, "seed": SEED, "prompt": PROMPT}
    return inputs | {"logits": logits, "tokens": tokens, "near_ties": near_ties}


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    lines = [json.dumps(case(*item), separators=(",", ":")) for item in CONFIGS.items()]
    Path(__file__).with_suffix(".json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
