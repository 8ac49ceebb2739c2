"""Writes architectures.json: what transformers' `generate` computes, in float32, for tiny checkpoints of each family.

The config and the tensors' names and shapes are those that `save_pretrained` writes. The weights, norms among them, are
tilegpt's `RandomWeights`, from the first seed with which no token and no expert is picked in a near tie.
"""

import json
from collections.abc import Callable
from copy import deepcopy
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from families import TOKENS, random_weights
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, logging

TEXT = "A window slides, a rope stretches, and each token goes to its experts. " * 3
# The first goes on past the ropes' original length, and the last onto another page.
LENGTHS, STEPS, ORIGINAL = [95, 140, 187], 10, 100
KEPT_LOGITS = 16
# The least lead of a token over the next, and of a chosen expert: anywhere, and at the end of the last prompt, which
# bf16 must route alike.
TOKEN_LEAD, EXPERT_LEAD, LAST_EXPERT_LEAD = 0.02, 0.002, 0.05

SIZES = TOKENS | {"pad_token_id": None, "num_hidden_layers": 2, "hidden_size": 64, "intermediate_size": 72}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 400}
WINDOW = {"sliding_window": 40}
QWEN_WINDOW = WINDOW | {"use_sliding_window": True, "max_window_layers": 1}
QWEN_MOE = {"num_experts": 8, "num_experts_per_tok": 3, "moe_intermediate_size": 24}
MIXTRAL = {"head_dim": 16, "num_local_experts": 4, "num_experts_per_tok": 2}
# Its gains are near 2, and this scalar brings its scores back to about 1.
GEMMA = WINDOW | {"head_dim": 256, "query_pre_attn_scalar": 3000, "num_hidden_layers": 3, "sliding_window_pattern": 2}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": ORIGINAL}
DYNAMIC = {"max_position_embeddings": ORIGINAL, "rope_scaling": {"rope_type": "dynamic", "factor": 8.0}}
VISION = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "image_size": 28}

Change = Callable[[Any], None]
"""Makes a model ignore an option."""


def longrope(pairs: int) -> dict[str, Any]:
    factors = {
        "short_factor": [1 + pair / 4 for pair in range(pairs)],
        "long_factor": [2.0 + pair for pair in range(pairs)],
    }
    return {"rope_scaling": {"rope_type": "longrope", "original_max_position_embeddings": ORIGINAL} | factors}


def each(ending: str, change: Change) -> Change:
    """Changes the modules whose names end so."""

    def apply(model: Any) -> None:
        for name, module in model.named_modules():
            if name.endswith(ending):
                change(module)

    return apply


def skipped(ending: str) -> Change:
    return each(ending, lambda module: setattr(module, "forward", lambda x: x))


NO_WINDOW, PLAIN_ROPE = {"sliding_window": 400}, {"rope_scaling": None}
HEAD_NORMS = {"q_norm": skipped("q_norm"), "k_norm": skipped("k_norm")}
GEMMAS = HEAD_NORMS | {
    "the norm after attention": skipped("post_attention_layernorm"),
    "the norm after the MLP": skipped("post_feedforward_layernorm"),
    "1 + weight": each("input_layernorm", lambda norm: norm.weight.sub_(1)),
    "the embedding's scale": each("embed_tokens", lambda table: table.embed_scale.fill_(1)),
    "gated GELU": {"hidden_activation": "silu"},
    "query_pre_attn_scalar": {"query_pre_attn_scalar": 256},
    "the window": NO_WINDOW,
    "the local rope": {"rope_local_base_freq": 1e6},
}
# By name: the family, its keys, and for each option the keys or the change that would ignore it.
CASES: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "qwen3": ("qwen3", {"head_dim": 24, "attention_bias": True, "tie_word_embeddings": True}, HEAD_NORMS),
    "qwen3-yarn": (
        "qwen3",
        {"head_dim": 32, "rope_scaling": YARN},
        {"yarn": PLAIN_ROPE, "its boost": {"rope_scaling": YARN | {"attention_factor": 1.0}}},
    ),
    "qwen3-dynamic-window": (
        "qwen3",
        {"head_dim": 16} | DYNAMIC | QWEN_WINDOW,
        {"dynamic": PLAIN_ROPE, "the window": NO_WINDOW},
    ),
    "qwen3-moe": (
        "qwen3_moe",
        QWEN_MOE | {"norm_topk_prob": True},
        {"norm_topk_prob": {"norm_topk_prob": False}, "num_experts_per_tok": {"num_experts_per_tok": 2}},
    ),
    "qwen3-moe-stacked-part-dense": (
        "qwen3_moe",
        QWEN_MOE | {"num_hidden_layers": 4, "decoder_sparse_step": 2, "mlp_only_layers": [3]},
        {"norm_topk_prob": {"norm_topk_prob": True}},
    ),
    "mixtral": (
        "mixtral",
        MIXTRAL,
        {"its theta": {"rope_theta": 1e4}, "num_experts_per_tok": {"num_experts_per_tok": 1}},
    ),
    "mixtral-stacked-window-yarn": (
        "mixtral",
        MIXTRAL | WINDOW | {"rope_scaling": YARN},
        {"the window": NO_WINDOW, "yarn": PLAIN_ROPE},
    ),
    "gemma3-text": ("gemma3_text", GEMMA, GEMMAS),
    "gemma3-text-dynamic": (
        "gemma3_text",
        GEMMA | DYNAMIC | {"head_dim": 32, "query_pre_attn_scalar": 400},
        {"dynamic": PLAIN_ROPE},
    ),
    "gemma3-long-window": (
        "gemma3",
        GEMMA | {"head_dim": 136, "sliding_window": 150, "rope_scaling": {"rope_type": "linear", "factor": 8.0}},
        {"the global rope's scaling": PLAIN_ROPE},
    ),
    "mistral": ("mistral", WINDOW, {"the window": NO_WINDOW, "its last key": {"sliding_window": 39}}),
    "qwen2-window": ("qwen2", QWEN_WINDOW, {"the window": NO_WINDOW, "max_window_layers": {"max_window_layers": 0}}),
    "phi3-partial-window": (
        "phi3",
        WINDOW | {"partial_rotary_factor": 0.75},
        {"the window": NO_WINDOW, "partial_rotary_factor": {"partial_rotary_factor": 1.0}},
    ),
    "phi3-longrope": (
        "phi3",
        longrope(6) | {"partial_rotary_factor": 0.75, "original_max_position_embeddings": ORIGINAL},
        {"longrope": PLAIN_ROPE, "the long factors": {"original_max_position_embeddings": 110}},
    ),
    "llama-longrope": ("llama", longrope(8), {"longrope": PLAIN_ROPE}),
    "llama-dynamic": ("llama", DYNAMIC, {"dynamic": PLAIN_ROPE}),
    "llama-yarn-options": (
        "llama",
        {
            "rope_theta": 100.0,
            "rope_scaling": YARN
            | {"beta_fast": 8, "beta_slow": 2, "truncate": False, "mscale": 2.0, "mscale_all_dim": 0.5},
        },
        {"yarn's options": {"rope_scaling": YARN}},
    ),
}


def configured(family: str, keys: dict[str, Any]) -> Any:
    keys = deepcopy(SIZES | keys)
    if family == "gemma3":
        return AutoConfig.for_model(family, text_config=keys, vision_config=VISION, mm_tokens_per_image=4)
    return AutoConfig.for_model(family, **keys)


def generated(model: Any, length: int) -> tuple[list[int], torch.Tensor]:
    # A dynamic rope keeps the longest length that it has seen, until it sees a short one.
    model(torch.zeros(1, 1, dtype=torch.long))
    prompt = torch.tensor([list(TEXT[:length].encode())])
    run = model.generate(
        prompt, max_new_tokens=STEPS, do_sample=False, output_logits=True, return_dict_in_generate=True
    )
    return run.sequences[0, length:].tolist(), torch.cat(run.logits)


def forced(model: Any, length: int, tokens: list[int]) -> torch.Tensor:
    """The logits before the last of `tokens`, with a cache, whatever the model would have picked."""
    run = model(torch.tensor([list(TEXT[:length].encode())]), use_cache=True)
    for token in tokens[:-1]:
        run = model(torch.tensor([[token]]), cache=run.cache)
    return run.logits[0, -1]


def leads(logits: torch.Tensor, place: int) -> torch.Tensor:
    """How far each row's logit at this place in the order is ahead of the next."""
    best = logits.topk(place + 1).values
    return best[:, -2] - best[:, -1]


def kept(logits: torch.Tensor) -> list[float]:
    return [round(logit, 4) for logit in logits[:KEPT_LOGITS].tolist()]


def runs_of(model: Any) -> list[dict[str, Any]] | None:
    """`None` if they have a near tie."""
    routed: list[torch.Tensor] = []
    note = lambda router, _, results: routed.append(leads(results[0], router.top_k))
    each("mlp.gate", lambda router: router.register_forward_hook(note))(model)
    runs = []
    for length in reversed(LENGTHS):
        tokens, logits = generated(model, length)
        is_near = any(it.min() < EXPERT_LEAD or len(it) == LENGTHS[-1] and it[-1] < LAST_EXPERT_LEAD for it in routed)
        if is_near or leads(logits, 1).min() < TOKEN_LEAD:
            return None
        runs.append({"prompt": TEXT[:length], "tokens": tokens, "logits": [kept(logits[0]), kept(logits[-1])]})
    return runs[::-1]


def case(name: str, folder: Path) -> dict[str, Any]:
    family, keys, options = CASES[name]
    AutoModelForCausalLM.from_config(configured(family, keys)).save_pretrained(
        folder, save_original_format="stacked" not in name
    )
    tensors = load_file(folder / "model.safetensors")
    shapes = {key: list(tensor.shape) for key, tensor in tensors.items()}
    for seed in count():
        save_file(
            {key: random_weights(seed, key, shape) for key, shape in shapes.items()}, folder / "model.safetensors"
        )
        if runs := runs_of(AutoModelForCausalLM.from_pretrained(folder)):
            break
    assert runs is not None
    ignoring = {}
    for option, change in options.items():
        config = configured(family, keys if callable(change) else keys | change)
        model = AutoModelForCausalLM.from_pretrained(folder, config=config)
        if callable(change):
            change(model)
        ignoring[option] = kept(forced(model, LENGTHS[0], runs[0]["tokens"]))
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    return {"name": name, "config": config, "shapes": shapes, "seed": seed, "runs": runs, "ignoring": ignoring}


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    lines = []
    for name in CASES:
        with TemporaryDirectory() as folder:
            lines.append(json.dumps(case(name, Path(folder)), separators=(",", ":")))
    Path(__file__).with_suffix(".json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
