"""Writes forms.json: what transformers computes, in float32, for a tiny GPT-2 stored in each form that files come in."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from families import SEED, random_weights
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import AutoModelForCausalLM, GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

Case = dict[str, Any]

# Byte-level BPE spells these characters as themselves.
PROMPT = "Stored-one-way,or-another."
END, END_TEXT = 256, "<|endoftext|>"
HEAD, TABLE, PREFIX = "lm_head.weight", "wte.weight", "transformer."
DTYPES = {"F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16}
CONFIG = {"model_type": "gpt2", "n_layer": 2, "n_embd": 48, "n_head": 3, "n_positions": 32, "vocab_size": 257} | {
    "bos_token_id": END,
    "eos_token_id": END,
}
USUAL: Case = {"config": {}, "dtype": "F32", "prefix": PREFIX, "masks": False, "head": None, "shards": 1}
FORMS: dict[str, Case] = {
    "f32": {},
    "f16": {"dtype": "F16"},
    "bf16": {"dtype": "BF16"},
    "no-prefix-with-masks": {"prefix": "", "masks": True},
    "tied-head-stored": {"head": "copy"},
    "tied-head-with-other-values": {"head": "own"},
    "separate-head": {"head": "own", "config": {"tie_word_embeddings": False}},
    "shards": {"shards": 3},
    "n-inner": {"config": {"n_inner": 72}},
    "tanh-gelu": {"config": {"activation_function": "gelu_pytorch_tanh"}},
    "padded-vocabulary": {"config": {"vocab_size": 320}},
    "scale-by-layer": {"config": {"scale_attn_by_inverse_layer_idx": True}},
    "no-scale": {"config": {"scale_attn_weights": False}},
    "start-token": {"adds_start": True},
}


def encode(adds_start: bool) -> tuple[list[int], Any]:
    """The prompt's tokens, and the post-processor as tokenizer.json holds it."""
    tokenizer = Tokenizer(models.BPE({chr(byte): byte for byte in PROMPT.encode()} | {END_TEXT: END}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    if adds_start:
        tokenizer.post_processor = processors.TemplateProcessing(f"{END_TEXT} $A", special_tokens=[(END_TEXT, END)])
    tokens = PreTrainedTokenizerFast(tokenizer_object=tokenizer).encode(PROMPT)
    return tokens, json.loads(tokenizer.to_str())["post_processor"]


def save(folder: Path, config: Case, tensors: dict[str, torch.Tensor], shards: int) -> None:
    (folder / "config.json").write_text(json.dumps(config))
    files = [f"model-{shard}.safetensors" for shard in range(shards)] if shards > 1 else ["model.safetensors"]
    places = {name: files[index % shards] for index, name in enumerate(sorted(tensors))}
    for file in files:
        save_file({name: tensors[name] for name in tensors if places[name] == file}, folder / file, {"format": "pt"})
    if shards > 1:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": places}))


def case(name: str, form: Case) -> Case:
    config, prefix = CONFIG | form["config"], form["prefix"]
    parameters = GPT2LMHeadModel(GPT2Config(**config)).transformer.named_parameters()
    shapes = {prefix + key: list(tensor.shape) for key, tensor in parameters}
    if form["head"]:
        shapes[HEAD] = shapes[prefix + TABLE]
    if form["masks"]:
        shapes |= {f"{prefix}h.0.attn.bias": [1, 1, 32, 32], f"{prefix}h.0.attn.masked_bias": [1]}
    copies = {HEAD: prefix + TABLE} if form["head"] == "copy" else {}
    tensors = {key: random_weights(SEED, copies.get(key, key), shapes[key]).to(DTYPES[form["dtype"]]) for key in shapes}
    tokens, post_processor = encode(form.get("adds_start", False))
    with TemporaryDirectory() as folder:
        save(Path(folder), config, tensors, form["shards"])
        logits = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)(torch.tensor([tokens])).logits[0]
    mean_nll = torch.nn.functional.cross_entropy(logits[:-1], torch.tensor(tokens[1:])).item()
    stored = {"config": config, "shapes": shapes, "copies": copies, "dtype": form["dtype"], "shards": form["shards"]}
    inputs = {"name": name, "seed": SEED, "post_processor": post_processor, "prompt": PROMPT}
    last = [round(logit, 4) for logit in logits[-1, -32:].tolist()]
    return inputs | stored | {"prompt_tokens": tokens, "logits": last, "mean_nll": round(mean_nll, 6)}


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    lines = [json.dumps(case(name, USUAL | form), separators=(",", ":")) for name, form in FORMS.items()]
    Path(__file__).with_suffix(".json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
