"""A checkpoint of a case's shape, with random weights in f16. Token 17 is spelt `t17`, and no token ends a text."""

import json
import random
import struct
from math import prod
from pathlib import Path
from typing import Any

# Weights are cut from a pool of this many. It is a prime, so no two rows of a matrix are the same.
POOL = 1_000_003
# transformers' own for a new model. Much smaller weights would leave most bits still, and the card's clock higher.
DEVIATION = 0.02

Tensors = dict[str, list[int]]


def gpt2(layers: int, heads: int, width: int, vocabulary: int, positions: int, **_: Any) -> tuple[dict, Tensors]:
    config = {"architectures": ["GPT2LMHeadModel"], "n_layer": layers, "n_head": heads, "n_embd": width}
    tensors = {"wte.weight": [vocabulary, width], "wpe.weight": [positions, width]}
    parts = {"ln_1": [width], "attn.c_attn": [width, 3 * width], "attn.c_proj": [width, width]}
    parts |= {"ln_2": [width], "mlp.c_fc": [width, 4 * width], "mlp.c_proj": [4 * width, width]}
    layered = {f"h.{layer}.{name}": shape for layer in range(layers) for name, shape in parts.items()}
    for name, shape in (layered | {"ln_f": [width]}).items():
        tensors |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    return config | {"n_positions": positions}, tensors


def llama(
    layers: int, heads: int, key_heads: int, width: int, inner: int, vocabulary: int, positions: int, **_: Any
) -> tuple[dict, Tensors]:
    config = {
        "architectures": ["LlamaForCausalLM"],
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": key_heads,
        "hidden_size": width,
        "intermediate_size": inner,
        "max_position_embeddings": positions,
    }
    keys = width // heads * key_heads
    rows = {"self_attn.q": width, "self_attn.k": keys, "self_attn.v": keys, "self_attn.o": width}
    parts = {f"{name}_proj": [count, width] for name, count in (rows | {"mlp.gate": inner, "mlp.up": inner}).items()}
    parts |= {"mlp.down_proj": [width, inner], "input_layernorm": [width], "post_attention_layernorm": [width]}
    tensors = {"embed_tokens": [vocabulary, width], "norm": [width]}
    tensors |= {f"layers.{layer}.{name}": shape for layer in range(layers) for name, shape in parts.items()}
    return config, {f"model.{name}.weight": shape for name, shape in tensors.items()}


def folder_of(model: dict[str, Any]) -> Path:
    """It is written once, and has the same path in every run, under which vLLM keeps what it has compiled."""
    folder = Path.home() / ".cache" / "tilegpt-bench" / "-".join(map(str, ["served", *model.values()]))
    if (folder / "config.json").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    config, tensors = gpt2(**model) if model["family"] == "gpt2" else llama(**model)
    write_weights(folder / "model.safetensors", tensors)
    spellings = {f"t{token}": token for token in range(model["vocabulary"])}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": spellings, "unk_token": "t0"},
    }
    config |= {"model_type": model["family"], "vocab_size": model["vocabulary"], "tie_word_embeddings": True}
    config |= {"bos_token_id": 0, "eos_token_id": None, "torch_dtype": "float16"}
    settings = {"tokenizer_class": "PreTrainedTokenizerFast"}
    # The config comes last, and so says that the rest is whole.
    for name, value in [("tokenizer", tokenizer), ("tokenizer_config", settings), ("config", config)]:
        (folder / f"{name}.json").write_text(json.dumps(value), encoding="utf-8")
    return folder


def write_weights(path: Path, tensors: Tensors) -> None:
    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    end = 0
    for name, shape in tensors.items():
        start, end = end, end + 2 * prod(shape)
        header[name] = {"dtype": "F16", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    draw = random.Random(1)
    pool = memoryview(struct.pack(f"<{POOL}e", *(draw.gauss(0, DEVIATION) for _ in range(POOL))) * 2)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for name, shape in tensors.items():
            if len(shape) == 1 and name.endswith("weight"):
                file.write(struct.pack("<e", 1) * shape[0])
                continue
            start = 2 * draw.randrange(POOL)
            for left in range(prod(shape), 0, -POOL):
                file.write(pool[start : start + 2 * min(left, POOL)])
