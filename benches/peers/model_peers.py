"""The peers of the model cases: plain, fast PyTorch models in f16 on the GPU, and transformers in f32 on the CPU."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import engine_peers
import torch
import torch.nn.functional as F
from method import Contest, Launch, Method, normal, on_gpu
from torch import Tensor

Affine = tuple[Tensor, Tensor]
"""A weight or a gain, and a bias."""


@dataclass(frozen=True)
class Work(engine_peers.Shape):
    kind: str
    batch: int
    context: int
    sampled: bool


class Layer(NamedTuple):
    attention_norm: Affine
    qkv: Affine
    out: Affine
    mlp_norm: Affine
    up: Affine
    down: Affine
    keys: Tensor
    values: Tensor


def norm(x: Tensor, affine: Affine) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], *affine)


def block(x: Tensor, positions: Tensor, layer: Layer, fills_cache: bool) -> Tensor:
    batch, length, _ = x.shape
    qkv = F.linear(norm(x, layer.attention_norm), *layer.qkv)
    q, k, v = qkv.view(batch, length, 3, layer.keys.shape[1], -1).permute(2, 0, 3, 1, 4)
    if fills_cache:
        layer.keys[:, :, positions], layer.values[:, :, positions] = k, v
    if length == 1:
        y = F.scaled_dot_product_attention(q, layer.keys, layer.values)
    else:
        y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
    x = x + F.linear(y.transpose(1, 2).reshape(x.shape), *layer.out)
    return x + F.linear(F.gelu(F.linear(norm(x, layer.mlp_norm), *layer.up), approximate="tanh"), *layer.down)


def sample(logits: Tensor) -> Tensor:
    """The cheapest exact draw: top-p needs only the top k, already sorted, and a race needs no trip to the host."""
    scores, tokens = logits.float().topk(50)
    weights = (scores / 0.8).softmax(-1)
    weights = weights * (weights.cumsum(-1) - weights < 0.95)
    return tokens.gather(-1, (weights / torch.empty_like(weights).exponential_()).argmax(-1, keepdim=True))


def gpt2(work: Work, compiled: bool, _method: Method) -> Launch:
    """A static cache of exactly the context, fused attention, and one compiled block that every layer reuses."""
    width = work.width
    weights = partial(normal, deviation=0.02, dtype=torch.float16)

    def scaling() -> Affine:
        return 1 + weights(width), weights(width)

    def dense(outputs: int, inputs: int) -> Affine:
        return weights(outputs * width, inputs * width), weights(outputs * width)

    def cache() -> Tensor:
        return normal(work.batch, work.heads, work.context, width // work.heads, dtype=torch.float16)

    layers = [
        Layer(scaling(), dense(3, 1), dense(1, 1), scaling(), dense(4, 1), dense(1, 4), cache(), cache())
        for _ in range(work.layers)
    ]
    # cuBLAS is much slower on an odd number of logits, so PyTorch users pad the vocabulary.
    token_table = weights(work.vocabulary + -work.vocabulary % 64, width)
    position_table, final_norm = weights(work.context, width), scaling()
    length = 1 if work.kind == "decode" else work.context
    tokens = torch.randint(work.vocabulary, (work.batch, length))
    positions = torch.arange(work.context - length, work.context)
    run = torch.compile(block, dynamic=False) if compiled else block

    def launch(_turn: int) -> Tensor:
        x = token_table[tokens] + position_table[positions]
        for layer in layers:
            x = run(x, positions, layer, work.kind != "forward")
        if work.kind == "forward":
            return F.linear(norm(x, final_norm), token_table)
        logits = F.linear(norm(x[:, -1], final_norm), token_table)
        return sample(logits) if work.sampled else logits.argmax(-1)

    return launch


class LlamaLayer(NamedTuple):
    qkv: Tensor
    out: Tensor
    gate_up: Tensor
    down: Tensor
    keys: Tensor
    values: Tensor


def llama_block(x: Tensor, position: Tensor, cos: Tensor, sin: Tensor, gain: Tensor, layer: LlamaLayer) -> Tensor:
    def rotate(heads: Tensor) -> Tensor:
        low, high = heads.chunk(2, -1)
        return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)

    batch, key_heads, _, head_width = layer.keys.shape
    heads = F.linear(F.rms_norm(x, gain.shape, gain), layer.qkv).view(batch, -1, 1, head_width)
    q, k, v = heads.split([heads.shape[1] - 2 * key_heads, key_heads, key_heads], 1)
    layer.keys[:, :, position], layer.values[:, :, position] = rotate(k), v
    y = F.scaled_dot_product_attention(rotate(q), layer.keys, layer.values, enable_gqa=True)
    x = x + F.linear(y.reshape(x.shape), layer.out)
    gate, up = F.linear(F.rms_norm(x, gain.shape, gain), layer.gate_up).chunk(2, -1)
    return x + F.linear(F.silu(gate) * up, layer.down)


def llama(work: Work, compiled: bool, _method: Method) -> Launch:
    """A decode step built like `gpt2`'s, with the projections that share an input stacked, and with no biases."""
    width, head_width = work.width, work.width // work.heads
    weights = partial(normal, deviation=0.02, dtype=torch.float16)
    cache = partial(normal, work.batch, work.key_heads, work.context, head_width, dtype=torch.float16)
    qkv = width + 2 * work.key_heads * head_width
    shapes = [(qkv, width), (width, width), (2 * work.inner, width), (width, work.inner)]
    layers = [LlamaLayer._make([weights(*shape) for shape in shapes] + [cache(), cache()]) for _ in range(work.layers)]
    token_table, gain, angles = weights(work.vocabulary, width), 1 + weights(width), weights(head_width // 2)
    cos, sin = angles.cos(), angles.sin()
    tokens, position = torch.randint(work.vocabulary, (work.batch,)), torch.tensor([work.context - 1])
    run = torch.compile(llama_block, dynamic=False) if compiled else llama_block

    def launch(_turn: int) -> Tensor:
        x = token_table[tokens]
        for layer in layers:
            x = run(x, position, cos, sin, gain, layer)
        return F.linear(F.rms_norm(x, gain.shape, gain), token_table).argmax(-1)

    return launch


def transformers(work: Work, _method: Method) -> Launch:
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(n_layer=work.layers, n_head=work.heads, n_embd=work.width, vocab_size=work.vocabulary)
    model = GPT2LMHeadModel(config).eval()
    tokens = torch.randint(work.vocabulary, (work.batch, work.context))
    if work.kind != "decode":
        return lambda _turn: model(tokens, use_cache=True, logits_to_keep=1).logits.argmax(-1)
    # The cache's name differs between releases, but its place among the arguments and the results does not.
    cache = model(tokens[:, :-1], use_cache=True, logits_to_keep=1)[1]

    def launch(_turn: int) -> None:
        model(tokens[:, -1:], cache).logits.argmax(-1)
        cache.crop(-1)

    return launch


def contest(kind: str, batch: int, context: int, sampled: bool, **shape: Any) -> Contest:
    work = Work(**shape, kind=kind, batch=batch, context=context, sampled=sampled)
    if not on_gpu():
        return {"transformers": partial(transformers, work)}
    pytorch = gpt2 if work.family == "gpt2" else llama
    peers: Contest = {}
    # A whole engine is the peer of Llama's batches and long contexts, and of the later families.
    is_small = work.family == "gpt2" or work.family in ("llama", "qwen2") and batch * context <= 1024
    if is_small and work.weights == "f16":
        peers = {"eager": partial(pytorch, work, False), "compile": partial(pytorch, work, True)}
    if kind == "decode" and not sampled:
        peers["vllm"] = partial(engine_peers.decode, engine_peers.Shape(**shape), batch, context)
    return peers


CONTESTS: dict[str, Callable[..., Contest]] = {
    kind: partial(contest, kind) for kind in ("decode", "prefill", "forward")
}
