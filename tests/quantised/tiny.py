"""Tiny random models, and what transformers computes with them."""

from collections.abc import Callable
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM

VOCABULARY = 400
TEXT = (
    "The ferry left at dawn, with 1,204 crates of pears and a piano.  Nobody aboard had seen the far shore, "
    "though the cook (who came from Málaga) said she'd dreamt of it: low hills, a lighthouse, and sheep.\n"
    "By noon the wind had turned. They lashed the piano to the mast, ate what the gulls had left, and argued "
    "about whether a map drawn from memory is better than none. At dusk a bell rang somewhere ahead of them, "
    "slowly, as if it had been ringing for years and did not much care who heard it. 海 🌊"
)
# In characters. Their counts of tokens reach each kernel, from that for one row to that for many.
PROMPTS = [3, 9, 22, 45, 100, len(TEXT)]
SIZES = {"num_hidden_layers": 2, "hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 4}
SIZES |= {"num_key_value_heads": 2, "max_position_embeddings": 1024, "vocab_size": VOCABULARY}
SIZES |= {"bos_token_id": 1, "eos_token_id": 2}

Expected = dict[str, dict[str, Any]]


def model(model_type: str, **options: Any) -> Any:
    """Its activations and scores stay near 1. Rows and columns differ in size, so that no two scales are alike."""
    torch.manual_seed(0)
    made = AutoModelForCausalLM.from_config(
        AutoConfig.for_model(model_type, **SIZES | {"pad_token_id": None} | options)
    )
    for name, weights in made.named_parameters():
        if weights.dim() == 1:
            weights.normal_(float("bias" not in name and model_type != "gemma3_text"), 0.2)
        else:
            weights.normal_(0, weights.shape[-1] ** -0.5)
            weights *= (torch.rand(weights.shape[-2], 1) + 0.5) * (torch.rand(weights.shape[-1]) + 0.5)
    return made.eval()


def results(made: Any, encode: Callable[[str], list[int]], texts: list[str]) -> dict[str, Any]:
    """Each text's tokens and the first logits that follow it, and the last text's mean loss."""
    tokens = [torch.tensor([encode(text)]) for text in texts]
    logits = [made(each).logits[0, -1, :VOCABULARY].tolist() for each in tokens]
    loss = made(tokens[-1], labels=tokens[-1]).loss.item()
    return {"texts": texts, "tokens": [each[0].tolist() for each in tokens], "logits": logits, "mean_nll": loss}
