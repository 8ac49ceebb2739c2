"""Times a case in which Python calls our kernels: `from_python.py CASE` prints our microseconds and the peer's."""

import json
import sys
import time
from collections.abc import Callable
from statistics import median

import torch
import triton
import triton.language as tl

ROUNDS = 21
# Too few to fill the GPU's queue, so the host never waits.
CALLS = 400
STEPS = 20


@triton.jit
def triton_add(y: tl.tensor, a: tl.tensor, b: tl.tensor, length: int, BLOCK: tl.constexpr) -> None:
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = places < length
    tl.store(y + places, tl.load(a + places, mask=live) + tl.load(b + places, mask=live), mask=live)


def host_micros(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - start) * 1e6 / CALLS


def launch() -> list[float]:
    """The host's time for a call that adds two short vectors. The sides take turns, and Triton's grid is made once."""
    from test_kernels import add

    y, a, b = (torch.randn(4096, device="cuda") for _ in range(3))
    sides = [lambda: add(y, a, b), lambda: triton_add[(4,)](y, a, b, 4096, BLOCK=1024)]
    for call in sides:
        y.zero_()
        call()
        torch.testing.assert_close(y, a + b)
    return [
        median(times) for times in zip(*([host_micros(call) for call in sides] for _ in range(ROUNDS)), strict=True)
    ]


def train(compiled: bool) -> list[float]:
    """A step of GPT-2 on eight sequences of 1,024 tokens, with our kernels and without. The first steps are checked."""
    from train_gpt2 import trainer

    def run(ours: bool) -> tuple[torch.Tensor, float]:
        step = trainer("cuda", 8, ours=ours, compiled=compiled)
        losses, start = torch.stack([step() for _ in range(STEPS)]).cpu(), time.perf_counter()
        torch.stack([step() for _ in range(STEPS)]).cpu()
        return losses, (time.perf_counter() - start) * 1e6 / STEPS

    (our_losses, our_micros), (losses, micros) = run(True), run(False)
    print(f"the losses differ by at most {(our_losses / losses - 1).abs().max():.3%}", file=sys.stderr)
    torch.testing.assert_close(our_losses, losses, rtol=0.01, atol=0)
    return [our_micros, micros]


if __name__ == "__main__":
    print(json.dumps(launch() if sys.argv[1] == "launch-python" else train(sys.argv[1].endswith("-compiled"))))
