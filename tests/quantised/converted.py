"""GGUF files, by llama.cpp's converter and its `llama-quantize`. `gguf` widens their tensors again."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import gguf
import tiny
import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from transformers import AutoModelForCausalLM, AutoTokenizer

FILES = ["*.json", "merges.txt", "model.safetensors"]
ORIGINAL = {"original_max_position_embeddings": 64}
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "rope_theta": 5e5}
LONGROPE = {"rope_type": "longrope", "short_factor": [1 + pair / 8 for pair in range(24)], "long_factor": [4.0] * 24}
GEMMA = {"head_dim": 256, "query_pre_attn_scalar": 256, "num_hidden_layers": 6, "sliding_window": 24}
GEMMA |= {"num_attention_heads": 2, "num_key_value_heads": 1}
# All of a token's experts have a share, since a near tie between two would make logits incomparable.
EXPERTS = {"num_experts_per_tok": 4}
# The converter takes no SentencePiece for some families, so those have GPT-2's tokenizer.
BYTE_LEVEL = {"vocab_size": 50_257, "tie_word_embeddings": True}
# Each family's options, and the types that it is quantised to.
FAMILIES: dict[str, tuple[dict[str, Any], list[str]]] = {
    "llama": ({"rope_scaling": LLAMA3 | ORIGINAL}, ["F32", "F16", "BF16", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q4_K_M"]),
    "mistral": ({"sliding_window": None, "head_dim": 128}, ["Q5_K_M"]),
    "mixtral": (EXPERTS | {"num_local_experts": 4, "head_dim": 64}, ["Q4_K_M"]),
    "qwen2": (
        {"tie_word_embeddings": True, "rope_scaling": {"rope_type": "yarn", "factor": 16.0} | ORIGINAL},
        ["Q6_K"],
    ),
    "qwen3": ({"head_dim": 128}, ["Q8_0"]),
    "qwen3_moe": (
        EXPERTS | BYTE_LEVEL | {"num_experts": 4, "moe_intermediate_size": 256, "norm_topk_prob": True},
        ["Q5_K_M"],
    ),
    "gemma3_text": (GEMMA, ["Q4_K_M"]),
    "phi3": (ORIGINAL | {"partial_rotary_factor": 0.75, "rope_scaling": LONGROPE, "sliding_window": 90}, ["Q4_K_M"]),
    "gpt2": (BYTE_LEVEL | {"n_ctx": 1024}, ["Q4_K_M"]),
}


def run(*command: object) -> None:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command[:3]} failed: {done.stderr[-2000:]}")


def convert(source: Path, whole: Path) -> Path:
    run(sys.executable, os.environ["CONVERT_HF_TO_GGUF"], source, "--outfile", whole, "--outtype", "f32")
    return whole


def widened(source: Path, path: Path, scratch: Path) -> Any:
    """The model in `source`, with the matrices of the file that was made from it."""
    reader, config = gguf.GGUFReader(path), json.loads((source / "config.json").read_text(encoding="utf-8"))
    architecture = reader.fields["general.architecture"].contents()
    number = next(number for number, name in gguf.MODEL_ARCH_NAMES.items() if name == architecture)
    names = gguf.get_tensor_name_map(number, reader.fields[f"{architecture}.block_count"].contents())
    stored = {each.name: torch.tensor(gguf.dequantize(each.data, each.tensor_type)) for each in reader.tensors}
    tensors = load_file(source / "model.safetensors")
    for name in [name for name, tensor in tensors.items() if tensor.dim() == 2]:
        expert = re.search(r"experts\.(\d+)\.", name)
        stack = re.sub(r"experts\.\d+\.", "experts.", name).replace("model.", "", "block_sparse_moe.experts" in name)
        stack = stack.replace("block_sparse_moe.experts", "feed_forward.experts")
        matrix = stored[names.get_name(stack, try_suffixes=[".weight"])]
        if expert:
            matrix = matrix[int(expert[1])]
        elif architecture == "gpt2" and ".c_" in name:
            matrix = matrix.T
        elif architecture == "llama" and re.search("[qk]_proj", name):
            heads = config["num_attention_heads" if "q_proj" in name else "num_key_value_heads"]
            matrix = matrix.unflatten(0, (heads, -1, 2)).transpose(1, 2).flatten(0, 2)
        tensors[name] = matrix.contiguous()
    (scratch / "widened").mkdir(exist_ok=True)
    shutil.copyfile(source / "config.json", scratch / "widened" / "config.json")
    save_file(tensors, scratch / "widened" / "model.safetensors")
    return AutoModelForCausalLM.from_pretrained(scratch / "widened", dtype=torch.float32)


def smollm2(folder: Path, scratch: Path) -> tiny.Expected:
    source = Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=FILES))
    whole, encode, expected = convert(source, scratch / "whole.gguf"), AutoTokenizer.from_pretrained(source).encode, {}
    # A long text, so that the types' losses can be told apart.
    texts = [tiny.TEXT, (Path(__file__).parent / "prose.txt").read_text(encoding="utf-8")]
    for kind in ["Q8_0", "Q4_0", "Q4_K_M"]:
        path = folder / f"smollm2-{kind}.gguf"
        run("llama-quantize", whole, path, kind)
        expected[path.name] = tiny.results(widened(source, path, scratch), encode, texts)
    return expected


def sentencepiece(folder: Path, has_prefix: bool) -> Any:
    """Gives a checkpoint a tokenizer that is trained on our text, and returns its way to encode."""
    options = {"model_type": "bpe", "byte_fallback": True, "normalization_rule_name": "identity", "minloglevel": 2}
    options |= {"remove_extra_whitespaces": False, "add_dummy_prefix": has_prefix, "character_coverage": 0.99}
    lines, prefix = iter(tiny.TEXT.splitlines()), folder / "tokenizer"
    SentencePieceTrainer.train(sentence_iterator=lines, model_prefix=prefix, vocab_size=tiny.VOCABULARY, **options)
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "LlamaTokenizer"}', encoding="utf-8")
    return SentencePieceProcessor(model_file=f"{prefix}.model", add_bos=True).encode


def families(folder: Path, scratch: Path) -> tiny.Expected:
    expected, texts = {}, [tiny.TEXT[:length] for length in tiny.PROMPTS]
    for family, (options, kinds) in FAMILIES.items():
        source = scratch / family
        tiny.model(family, **options).save_pretrained(source)
        if "vocab_size" in options:
            tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2")
            tokenizer.save_pretrained(source)
            encode = tokenizer.encode
        else:
            encode = sentencepiece(source, family != "gemma3_text")
        whole = convert(source, scratch / f"{family}.gguf")
        for kind in kinds:
            path = folder / f"{family}-{kind}.gguf"
            run("llama-quantize", whole, path, kind)
            expected[path.name] = tiny.results(widened(source, path, scratch), encode, texts)
    run("llama-quantize", scratch / "llama.gguf", folder / "refused.gguf", "Q3_K_M")
    run("llama-gguf-split", "--split-max-tensors", 9, folder / "llama-Q4_K_M.gguf", folder / "split")
    return expected | {"split-00002-of-00003.gguf": expected["llama-Q4_K_M.gguf"]}
