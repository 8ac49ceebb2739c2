"""The kernels against PyTorch, on the CPU and on the GPU if there is one."""

import pytest
import torch
from layers import normalise

pytestmark = pytest.mark.parametrize("device", ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])


def result_and_gradient(function, x, weights):
    y = function(x)
    return y, torch.autograd.grad(y, x, weights)[0]


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("shape", [(3, 5, 100), (7, 1000)])
def test_it_matches_pytorch(device, shape, compiled):
    torch.manual_seed(0)
    x, weights = torch.randn(shape, device=device, requires_grad=True), torch.randn(shape, device=device)
    ours = torch.compile(normalise, fullgraph=True) if compiled else normalise
    expected = result_and_gradient(lambda x: torch.nn.functional.normalize(x, dim=-1), x, weights)
    torch.testing.assert_close(result_and_gradient(ours, x, weights), expected)


def test_they_are_sound_operators(device):
    y, dy, x = (torch.randn(5, 100, device=device) for _ in range(3))
    torch.library.opcheck(torch.ops.my_kernels.normalise, (y, x, 1e-12))
    torch.library.opcheck(torch.ops.my_kernels.normalise_backward, (y, dy, x, 1e-12))
