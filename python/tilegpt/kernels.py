"""Attention, the norms and cross-entropy as differentiable PyTorch functions, on the CPU and on NVIDIA GPUs.

They pass through `torch.compile(fullgraph=True)` and CUDA graphs. Gradients have no gradients of their own. Those of
attention's queries and of a norm's parameters are summed in no fixed order, so their last bits differ from run to run.
"""

from typing import Any, Literal

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from . import _kernels

__all__ = ["attention", "cross_entropy", "layer_norm", "rms_norm"]


def attention(q: Tensor, k: Tensor, v: Tensor, *, causal: bool = True, scale: float | None = None) -> Tensor:
    """`softmax(q kᵀ scale) v` for tensors of (batch, heads, positions, width), with a width of up to 128.

    They are float16 or bfloat16, or are cast as autocast says. `k` and `v` may have fewer heads, which groups of queries
    then share. If it is `causal`, the last query sees every key, and each earlier one sees one fewer.
    """
    if not q.dim() == k.dim() == v.dim() == 4 or q.shape[1] % max(k.shape[1], 1):
        raise ValueError("attention takes (batch, heads, positions, width), with a multiple of k's heads in q")
    if scale is not None and not scale > 0:
        raise ValueError(f"scale is {scale}, but must be positive")
    if torch.is_autocast_enabled(q.device.type):
        q, k, v = (x.to(torch.get_autocast_dtype(q.device.type)) for x in (q, k, v))
    if q.shape[1] != k.shape[1]:
        k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], dim=1) for x in (k, v))
    past = k.shape[2] - q.shape[2] if causal else k.shape[2]
    return _Attention.apply(q, k, v, past, q.shape[3] ** -0.5 if scale is None else scale)


def layer_norm(x: Tensor, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5) -> Tensor:
    """LayerNorm along the last axis, of up to 16,384. The arithmetic is float32, and the result has the type of `x`."""
    return _norm(x, weight, bias, True, eps)


def rms_norm(x: Tensor, weight: Tensor | None = None, eps: float = 1e-6) -> Tensor:
    """RMSNorm along the last axis, of up to 16,384. The arithmetic is float32, and the result has the type of `x`."""
    return _norm(x, weight, None, False, eps)


def cross_entropy(
    logits: Tensor, target: Tensor, *, ignore_index: int = -100, reduction: Literal["mean", "sum", "none"] = "mean"
) -> Tensor:
    """The loss, in float32, of `logits` whose last axis is the classes. A `target` that is no class gives NaN.

    No softmax is kept for the backward pass, and 16-bit logits are never copied to float32.
    """
    if logits.shape[:-1] != target.shape or target.is_floating_point():
        raise ValueError("target must hold a class for each row of logits")
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction is {reduction!r}, but must be mean, sum or none")
    losses = _CrossEntropy.apply(logits.reshape(-1, logits.shape[-1]), target.reshape(-1).int(), ignore_index)
    if reduction == "none":
        return losses.view(target.shape)
    return losses.sum() / (target != ignore_index).sum() if reduction == "mean" else losses.sum()


def _norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, centres: bool, eps: float) -> Tensor:
    gain = x.new_ones(x.shape[-1], dtype=torch.float32) if weight is None else weight.float()
    return _Norm.apply(x, gain, None if bias is None else bias.float(), centres, eps)


def _rows(x: Tensor) -> Tensor:
    return x.reshape(-1, x.shape[-1])


def _heads_like(x: Tensor) -> Tensor:
    """A position's heads lie together, as the projections on either side of attention have them."""
    batch, heads, positions, width = x.shape
    return torch.empty_permuted((batch, heads, positions, width), (0, 2, 1, 3), dtype=x.dtype, device=x.device)


def _origin(q: Tensor, first: int) -> Tensor | None:
    return None if first == 0 else q.new_full(q.shape[:1], first, dtype=torch.int32)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, past: int, scale: float) -> Tensor:
        out, log_totals = _heads_like(q), q.new_empty(q.shape[:3], dtype=torch.float32)
        _kernels.attention_forward(out, log_totals, q, k, v, _origin(q, past), scale)
        ctx.save_for_backward(q, k, v, out, log_totals)
        ctx.past, ctx.scale = past, scale
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
        q, k, v, out, log_totals = ctx.saved_tensors
        dq, dk, dv = _heads_like(q), _heads_like(k), _heads_like(v)
        sums, deltas = q.new_empty(q.shape, dtype=torch.float32), torch.empty_like(log_totals)
        _kernels.begin_attention_backward(sums, deltas, dout, out)
        _kernels.attention_backward(dk, dv, sums, dout, q, k, v, log_totals, deltas, _origin(q, -ctx.past), ctx.scale)
        _kernels.end_attention_backward(dq, sums, ctx.scale)
        return dq, dk, dv, None, None


class _Norm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, gain: Tensor, bias: Tensor | None, centres: bool, eps: float) -> Tensor:
        rows, y = _rows(x), x.new_empty(x.shape)
        means, scales = (x.new_empty(rows.shape[0], dtype=torch.float32) for _ in range(2))
        _kernels.norm_forward(_rows(y), means, scales, rows, gain, bias, centres, eps)
        ctx.save_for_backward(x, gain, means, scales)
        ctx.centres, ctx.has_bias = centres, bias is not None
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, gain, means, scales = ctx.saved_tensors
        dx, rows, given = x.new_empty(x.shape), _rows(x), _rows(dy)
        _kernels.norm_backward(_rows(dx), given, rows, means, scales, gain, ctx.centres)
        if not any(ctx.needs_input_grad[1:3]):
            return dx, None, None, None, None
        dgain, dbias = torch.zeros_like(gain), torch.zeros_like(gain)
        _kernels.norm_parameter_gradients(dgain, dbias, given, rows, means, scales)
        return dx, dgain, dbias if ctx.has_bias else None, None, None


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, target: Tensor, ignored: int) -> Tensor:
        losses, log_totals = (logits.new_empty(target.shape, dtype=torch.float32) for _ in range(2))
        _kernels.cross_entropy_forward(losses, log_totals, logits, target, ignored)
        ctx.save_for_backward(logits, log_totals, target)
        ctx.ignored = ignored
        return losses

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dlosses: Tensor) -> tuple[Tensor | None, ...]:
        logits, log_totals, target = ctx.saved_tensors
        dlogits = logits.new_empty(logits.shape)
        _kernels.cross_entropy_backward(dlogits, dlosses, logits, log_totals, target, ctx.ignored)
        return dlogits, None, None
