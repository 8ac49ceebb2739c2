"""`tilegpt.kernels` against PyTorch in float64."""

import runpy
from functools import partial
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from tilegpt import kernels

TYPES = [torch.float32, torch.bfloat16, torch.float16]


def check(ours, reference, *inputs):
    """The results and all gradients agree to within four roundings of the largest."""

    def run(function, tensors):
        tensors = [x.detach().requires_grad_() for x in tensors]
        result = function(*tensors)
        weights = torch.randn(result.shape, generator=torch.Generator().manual_seed(1)).bfloat16()
        return result, *torch.autograd.grad(result, tensors, weights.to(result))

    unit = max(torch.finfo(inputs[0].dtype).eps, 1e-5)
    for got, wanted in zip(run(ours, inputs), run(reference, [x.double() for x in inputs]), strict=True):
        torch.testing.assert_close(got.double(), wanted, rtol=0, atol=2 * unit * wanted.abs().max().item())


def plain_attention(q, k, v, causal):
    seen = torch.ones(q.shape[2], k.shape[2], dtype=torch.bool, device=q.device)
    return F.scaled_dot_product_attention(
        q, k, v, seen.tril(k.shape[2] - q.shape[2]) if causal else seen, enable_gqa=True
    )


@pytest.mark.parametrize("dtype", TYPES[1:])
@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize(
    ("queries", "keys", "key_heads", "width"), [(130, 130, 4, 64), (37, 150, 2, 128), (70, 70, 1, 20)]
)
def test_attention(device, dtype, causal, queries, keys, key_heads, width):
    q = torch.randn(2, queries, 4, width, device=device, dtype=dtype).transpose(1, 2)
    k, v = torch.randn(2, 2, key_heads, keys, width, device=device, dtype=dtype)
    check(partial(kernels.attention, causal=causal), partial(plain_attention, causal=causal), q, k, v)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("width", [33, 768, 5000])
def test_norms(device, dtype, width):
    x = (torch.randn(3, 23, width, device=device) + 1).to(dtype)
    weight, bias = torch.randn(2, width, device=device).to(dtype)
    check(kernels.layer_norm, lambda x, weight, bias: F.layer_norm(x, [width], weight, bias), x, weight, bias)
    check(kernels.rms_norm, lambda x, weight: F.rms_norm(x, [width], weight, 1e-6), x, weight)
    check(kernels.layer_norm, lambda x: F.layer_norm(x, [width]), x.transpose(0, 1))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_cross_entropy(device, dtype, reduction):
    logits, target = 3 * torch.randn(2, 9, 5001, device=device).to(dtype), torch.randint(5001, (2, 9), device=device)
    target[0, 3] = -100
    ours = partial(kernels.cross_entropy, target=target, reduction=reduction)
    check(ours, lambda logits: F.cross_entropy(logits.transpose(1, 2), target, reduction=reduction), logits)
    assert ours(logits, target=target + 5001).isnan().all() or reduction == "none"


def test_all_compile_into_one_graph(device):
    def loss(x, weight, bias):
        heads = kernels.rms_norm(kernels.layer_norm(x, weight, bias), weight).bfloat16()
        return kernels.cross_entropy(kernels.attention(heads, heads * 2, heads + 1), target)

    target = torch.randint(64, (2, 3, 40), device=device)
    inputs = [torch.randn(shape, device=device, requires_grad=True) for shape in [(2, 3, 40, 64), 64, 64]]
    eager, compiled = (torch.autograd.grad(f(*inputs), inputs) for f in (loss, torch.compile(loss, fullgraph=True)))
    torch.testing.assert_close(compiled, eager, rtol=0.02, atol=0.02 * eager[0].abs().max().item() + 1e-3)


def test_mistakes_are_named(device):
    x = torch.zeros(1, 2, 3, 8, device=device)
    with pytest.raises(TypeError, match="attention_forward is not compiled for .*q: f32"):
        kernels.attention(x, x, x)
    with pytest.raises(ValueError, match="a class for each row"):
        kernels.cross_entropy(x, torch.zeros(2, device=device).long())
    with pytest.raises(ValueError, match="axis C has length 8"):
        kernels.rms_norm(x, torch.ones(9, device=device))


def test_gpt2_trains_as_the_plain_model_does(device):
    trainer = runpy.run_path(str(Path(__file__).parents[2] / "examples/train_gpt2.py"))["trainer"]
    sizes = {"n_layer": 2, "n_embd": 128, "n_head": 2, "n_positions": 128, "vocab_size": 999} if device == "cpu" else {}
    steps = (trainer(device, 8, ours=ours, **sizes) for ours in (True, False))
    ours, plain = (torch.stack([step() for _ in range(20)]) for step in steps)
    print(f"losses from {plain[0]:.3f} to {plain[-1]:.3f}, apart by at most {(ours / plain - 1).abs().max():.3%}")
    assert plain[-1] < 0.95 * plain[0]
    torch.testing.assert_close(ours, plain, rtol=0.01, atol=0)
