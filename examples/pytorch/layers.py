"""The two kernels as one differentiable function."""

from typing import Any

import my_kernels
import torch
from torch import Tensor


class Normalise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, epsilon: float) -> Tensor:
        y = torch.empty_like(x)
        my_kernels.normalise(y, x, epsilon)
        ctx.save_for_backward(x)
        ctx.epsilon = epsilon
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, None]:
        (x,) = ctx.saved_tensors
        dx = torch.empty_like(x)
        my_kernels.normalise_backward(dx, dy, x, ctx.epsilon)
        return dx, None


def normalise(x: Tensor, epsilon: float = 1e-12) -> Tensor:
    """Scales `x` to a length of 1 along its last axis."""
    return Normalise.apply(x.reshape(-1, x.shape[-1]), epsilon).view(x.shape)
