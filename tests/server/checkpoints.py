"""Tiny Llamas whose tokens are bytes: token N is byte N, 256 is <s>, 257 is </s>, and any others follow."""

import json
import random
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path

START, END = 256, 257
CHATML = (
    "{% for message in messages %}<|{{ message.role }}|>{{ message.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)

Tensors = dict[str, tuple[list[int], list[float]]]


def babbler(folder: Path, context: int = 8192) -> Path:
    """A model with random weights."""
    draw = random.Random(1)
    tensors = zeros(vocabulary=END + 1, width=32)
    for shape, values in tensors.values():
        if len(shape) == 2:
            values[:] = [draw.uniform(-0.5, 0.5) for _ in values]
    return save(folder, tensors, [], CHATML, context)


def scripted(folder: Path, pieces: Sequence[str], template: str | None = CHATML, special: Iterable[str] = ()) -> Path:
    """A model that says `pieces` and ends, after any prompt that does not end in one of them.

    Each piece is a token, so no two may be the same. Those in `special` are special tokens, and the rest are text.
    """
    assert len(set(pieces)) == len(pieces), "a token has one successor"
    longer = [piece for piece in pieces if len(piece.encode()) > 1]
    script = [END + 1 + longer.index(piece) if piece in longer else ord(piece) for piece in pieces] + [END]
    vocabulary, width = END + 1 + len(longer), 32 * (len(script) // 32 + 1)
    tensors = zeros(vocabulary, width)
    # The layer adds nothing, so a token's embedding names its place in the script, and the head names the next token.
    for token in range(vocabulary):
        place = script.index(token) + 1 if token in script[:-1] else 0
        tensors["model.embed_tokens.weight"][1][token * width + place] = 1.0
    for place, token in enumerate(script):
        tensors["lm_head.weight"][1][token * width + place] = 4.0
    special = set(special)
    return save(folder, tensors, [(piece, piece in special) for piece in longer], template, 8192)


def zeros(vocabulary: int, width: int) -> Tensors:
    matrices = {"model.embed_tokens.weight": vocabulary, "lm_head.weight": vocabulary}
    for name in ["self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "mlp.gate", "mlp.up", "mlp.down"]:
        matrices[f"model.layers.0.{name}_proj.weight"] = width
    tensors: Tensors = {name: ([rows, width], [0.0] * (rows * width)) for name, rows in matrices.items()}
    for name in ["layers.0.input_layernorm", "layers.0.post_attention_layernorm", "norm"]:
        tensors[f"model.{name}.weight"] = [width], [1.0] * width
    return tensors


def save(folder: Path, tensors: Tensors, pieces: list[tuple[str, bool]], template: str | None, context: int) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    header, data = {}, b""
    for name, (shape, values) in tensors.items():
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [len(data), len(data) + 4 * len(values)]}
        data += struct.pack(f"<{len(values)}f", *values)
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)

    vocabulary, width = tensors["lm_head.weight"][0]
    config = {
        "model_type": "llama",
        "vocab_size": vocabulary,
        "hidden_size": width,
        "intermediate_size": width,
        "num_hidden_layers": 1,
        "num_attention_heads": width // 16,
        "max_position_embeddings": context,
        "tie_word_embeddings": False,
        "bos_token_id": START,
        "eos_token_id": END,
    }
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<s>", "eos_token": "</s>"}
    settings |= {"chat_template": template} if template else {}
    for name, value in {"config": config, "tokenizer": tokenizer(pieces), "tokenizer_config": settings}.items():
        (folder / f"{name}.json").write_text(json.dumps(value))
    return folder


def tokenizer(pieces: list[tuple[str, bool]]) -> dict[str, object]:
    """Byte-level BPE with no merges, so only the model can say a piece that is not special."""
    plain = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in plain]
    letters = [chr(byte if byte in plain else 256 + others.index(byte)) for byte in range(256)]
    vocabulary, added = {letter: byte for byte, letter in enumerate(letters)}, []
    for token, (piece, is_special) in enumerate([("<s>", True), ("</s>", True), *pieces], START):
        vocabulary[piece if is_special else "".join(letters[byte] for byte in piece.encode())] = token
        if is_special:
            flags = dict.fromkeys(["normalized", "single_word", "lstrip", "rstrip"], False)
            added.append({"id": token, "content": piece, "special": True} | flags)
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    model = {"type": "BPE", "vocab": vocabulary, "merges": []}
    return {"version": "1.0", "added_tokens": added, "pre_tokenizer": level, "decoder": level, "model": model}
