"""Trains transformers' GPT-2 for a few steps, with tilegpt's attention, LayerNorm and cross-entropy put in."""

from collections.abc import Callable
from typing import Any

import torch
from tilegpt import kernels
from torch import Tensor
from transformers import AttentionInterface, GPT2Config, GPT2LMHeadModel


class LayerNorm(torch.nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return kernels.layer_norm(x, self.weight, self.bias, self.eps)


def attention(_module: Any, q: Tensor, k: Tensor, v: Tensor, _mask: Any, **_: Any) -> tuple[Tensor, None]:
    """For batches with no padding, and no dropout."""
    return kernels.attention(q, k, v).transpose(1, 2), None


def next_token_loss(logits: Tensor, labels: Tensor, **_: Any) -> Tensor:
    return kernels.cross_entropy(logits, torch.nn.functional.pad(labels[:, 1:], (0, 1), value=-100))


def put_in_kernels(model: GPT2LMHeadModel) -> None:
    AttentionInterface.register("tilegpt", attention)
    model.set_attn_implementation("tilegpt")
    model.loss_function = next_token_loss
    for module in model.modules():
        if isinstance(module, torch.nn.LayerNorm):
            module.__class__ = LayerNorm


def trainer(device: str, batch: int, *, ours: bool, compiled: bool = False, **sizes: int) -> Callable[[], Tensor]:
    """Each call takes a step in mixed precision, and gives its loss. All trainers start alike, and see the same tokens."""
    torch.manual_seed(0)
    config = GPT2Config(attn_pdrop=0, embd_pdrop=0, resid_pdrop=0, use_cache=False, **sizes)
    with torch.device(device):
        model = GPT2LMHeadModel(config)
    if ours:
        put_in_kernels(model)
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    forward, random = torch.compile(model) if compiled else model, torch.Generator(device).manual_seed(1)

    def step() -> Tensor:
        # As in a language, a few tokens are common and most are rare.
        draws = torch.rand(batch, config.n_positions, generator=random, device=device)
        tokens = (config.vocab_size**draws).long() - 1
        with torch.autocast(device, torch.bfloat16):
            loss = forward(tokens, labels=tokens).loss
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        return loss.detach()

    return step


if __name__ == "__main__":
    train = trainer("cuda", 8, ours=True) if torch.cuda.is_available() else trainer("cpu", 1, ours=True, n_layer=2)
    for _ in range(20):
        print(f"{train():.3f}")
