"""The peers of the single kernels, in bf16 unless their names say otherwise, and the ceilings' work."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import accumulate

import torch
import torch.nn.functional as F
from method import Contest, Launch, Method, Replay, normal, on_gpu
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

Operation = Callable[..., Tensor]

# Two results that were each rounded to bf16, some of them twice.
TOLERANCE = 1e-2
LINE_BYTES = 128


def contest(inputs: list[Tensor], **peers: Operation) -> Contest:
    """Peers that compute the same function of `inputs`. The first, a library call, checks the others."""
    reference = next(iter(peers.values()))

    def prepare(operation: Operation, method: Method) -> Launch:
        if operation is not reference:
            expected = reference(*inputs).float()
            error = float((operation(*inputs) - expected).norm() / expected.norm())
            if not error < TOLERANCE:
                raise ArithmeticError(f"the result is off by {error:.1e} of its norm")
        sets = [[tensor.clone() for tensor in inputs] for _ in range(method.sets)]
        # Holding each set's output keeps the allocator from handing every launch the same buffer, hot in L2.
        outputs: dict[int, Tensor] = {}

        def launch(turn: int) -> None:
            outputs.pop(turn % method.sets, None)
            outputs[turn % method.sets] = operation(*sets[turn % method.sets])

        return launch

    return {peer: partial(prepare, operation) for peer, operation in peers.items()}


def suffixed(peers: Contest, way: str) -> Contest:
    """Names the peers for one of several ways in which they do the work."""
    return {f"{peer}-{way}": prepare for peer, prepare in peers.items()}


def imported(module: str, name: str) -> Operation:
    """A function from a module that needs a package which may be missing."""
    return lambda *inputs: getattr(import_module(module), name)(*inputs)


def row_contest(inputs: list[Tensor], operation: Operation, **others: Operation) -> Contest:
    # `torch.compile` loads its compiler when called, so that waits until the peer is known to be wanted.
    def compiled(method: Method) -> Launch | Replay:
        return contest(inputs, eager=operation, compile=torch.compile(operation, dynamic=False))["compile"](method)

    return contest(inputs, eager=operation, **others) | {"compile": compiled}


def linear(m: int, n: int, k: int) -> Contest:
    inputs = [normal(m, k), normal(n, k, deviation=k**-0.5)]
    return contest(inputs, cublas=F.linear, triton=imported("triton_kernels", "linear"))


def linear_few_rows(m: int, n: int, k: int) -> Contest:
    """The Triton kernel is left out, since its tiles are 128 rows tall."""
    return {"cublas": linear(m, n, k)["cublas"]}


def linear_gelu(m: int, n: int, k: int) -> Contest:
    return contest(
        [normal(m, k), normal(n, k, deviation=k**-0.5), normal(n)],
        eager=lambda x, w, bias: F.gelu(F.linear(x, w, bias), approximate="tanh"),
        cublas=lambda x, w, bias: torch._addmm_activation(bias, x, w.t(), use_gelu=True),
        triton=imported("triton_kernels", "linear"),
    )


def linear_fp8(m: int, n: int, k: int) -> Contest:
    one = torch.ones(())
    return contest(
        [normal(rows, k).to(torch.float8_e4m3fn) for rows in (m, n)],
        cublas=lambda x, w: torch._scaled_mm(x, w.t(), one, one, out_dtype=torch.bfloat16),
    )


def linear_int8(m: int, n: int, k: int) -> Contest:
    inputs = [normal(rows, k, deviation=30).to(torch.int8) for rows in (m, n)]
    return contest(inputs, cublas=lambda x, w: torch._int_mm(x, w.t()))


def linear_sparse(m: int, n: int, k: int) -> Contest:
    """The dense product that a 2:4 one replaces."""
    return {"cublas": linear(m, n, k)["cublas"]}


def linear_tf32(m: int, n: int, k: int) -> Contest:
    def product(x: Tensor, w: Tensor) -> Tensor:
        torch.set_float32_matmul_precision("high")
        y = F.linear(x, w)
        torch.set_float32_matmul_precision("highest")
        return y

    # Like ours, the values are those of bf16.
    return contest([normal(m, k).float(), normal(n, k, deviation=k**-0.5).float()], cublas=product)


def linear_grouped(rows: list[int], n: int, k: int) -> Contest:
    ends = torch.tensor(list(accumulate(rows)), dtype=torch.int32)

    def loop(x: Tensor, w: Tensor) -> Tensor:
        y = x.new_empty(len(x), n)
        for inputs, weights, outputs in zip(x.split(rows), w, y.split(rows)):
            torch.mm(inputs, weights.t(), out=outputs)
        return y

    return contest(
        [normal(sum(rows), k), normal(len(rows), n, k, deviation=k**-0.5)],
        **{"cublas-loop": loop},
        grouped=lambda x, w: torch._grouped_mm(x, w.transpose(1, 2), offs=ends),
    )


def fused_attention(**options: bool) -> dict[str, Operation]:
    def attend(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        with sdpa_kernel(backend):
            return F.scaled_dot_product_attention(q, k, v, **options)

    return {"flash": partial(attend, SDPBackend.FLASH_ATTENTION), "cudnn": partial(attend, SDPBackend.CUDNN_ATTENTION)}


def attention(batch: int, heads: int, length: int, width: int) -> Contest:
    return contest(
        [normal(batch, heads, length, width) for _ in range(3)],
        **fused_attention(is_causal=True),
        triton=imported("triton_kernels", "attention"),
    )


def attention_backward(batch: int, heads: int, length: int, width: int) -> Contest:
    """Each backend's backward node is called by itself, since autograd's engine would leave the capturing stream."""

    def prepare(attend: Operation, method: Method) -> Launch:
        sets = [[normal(batch, heads, length, width) for _ in range(4)] for _ in range(method.sets)]
        with torch.enable_grad():
            passes = [(attend(*(each.requires_grad_() for each in inputs)), dout) for *inputs, dout in sets]
        gradients: dict[int, tuple[Tensor, ...]] = {}

        def launch(turn: int) -> None:
            out, dout = passes[turn % method.sets]
            gradients.pop(turn % method.sets, None)
            gradients[turn % method.sets] = out.grad_fn(dout)
            assert len(gradients[turn % method.sets]) >= 3, f"{out.grad_fn} is not attention's"

        return launch

    return {peer: partial(prepare, attend) for peer, attend in fused_attention(is_causal=True).items()}


def attention_paged(batch: int, heads: int, length: int, width: int) -> Contest:
    """The same sequences in dense tensors."""
    return contest([normal(batch, heads, length, width) for _ in range(3)], **fused_attention(is_causal=True))


def attention_step(batch: int, heads: int, key_heads: int, context: int, width: int) -> Contest:
    """Over a dense cache. The one query sees every key, whereas `is_causal` would show it only the first."""
    cache = [normal(batch, key_heads, context, width) for _ in range(2)]
    return contest([normal(batch, heads, 1, width), *cache], **fused_attention(enable_gqa=True))


def attention_sparse(batch: int, heads: int, length: int, width: int) -> Contest:
    def visible(_batch: Tensor, _head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return (key <= query) & ((query // 128 - key // 128) % 4 == 0)

    def flex(method: Method) -> Launch | Replay:
        mask = create_block_mask(visible, None, None, length, length)
        attend = partial(torch.compile(flex_attention, dynamic=False), block_mask=mask)
        return contest([normal(batch, heads, length, width) for _ in range(3)], flex=attend)["flex"](method)

    return {"flex": flex}


def layer_norm(rows: int, columns: int) -> Contest:
    return row_contest(
        [normal(rows, columns), normal(columns), normal(columns)],
        lambda x, gain, bias: F.layer_norm(x, gain.shape, gain, bias),
        triton=imported("triton_kernels", "layer_norm"),
    )


def group_norm(batch: int, side: int, channels: int, groups: int) -> Contest:
    return row_contest(
        [normal(batch, side, side, channels).permute(0, 3, 1, 2), normal(channels), normal(channels)],
        lambda x, gain, bias: F.group_norm(x, groups, gain, bias),
    )


def stencil(rows: int, columns: int) -> Contest:
    def shifted(x: Tensor, weights: Tensor) -> Tensor:
        padded = F.pad(x, (1, 1, 1, 1))
        first, *rest = [padded[i : i + rows, j : j + columns] * weights[i, j] for i in range(3) for j in range(3)]
        return sum(rest, first)

    def convolved(x: Tensor, weights: Tensor) -> Tensor:
        return F.conv2d(x[None, None], weights[None, None], padding=1)[0, 0]

    return row_contest([normal(rows, columns).float(), normal(3, 3).float()], shifted, cudnn=convolved)


def gelu(rows: int, columns: int) -> Contest:
    return row_contest(
        [normal(rows, columns)],
        lambda x: F.gelu(x, approximate="tanh"),
        triton=imported("triton_kernels", "gelu"),
        cupy=imported("cupy_kernels", "gelu"),
    )


def softmax(rows: int, columns: int) -> Contest:
    return row_contest([normal(rows, columns)], lambda x: x.softmax(-1), triton=imported("triton_kernels", "softmax"))


def matvec(m: int, n: int, k: int) -> Contest:
    inputs = [normal(m, k), normal(n, k, deviation=k**-0.5)]
    return contest(inputs, cublas=F.linear, triton=imported("triton_kernels", "matvec"))


def transpose(rows: int, columns: int) -> Contest:
    return row_contest([normal(rows, columns)], lambda x: x.t().contiguous())


def gather(rows: int, columns: int) -> Contest:
    return row_contest([torch.randperm(rows), normal(rows, columns)], F.embedding)


def cross_entropy(rows: int, columns: int) -> Contest:
    """Our long rows start on 128-byte lines, so each peer is also timed on such rows, in two ways."""
    logits, targets = normal(rows, columns), torch.randint(columns, (rows,))
    # A class at minus infinity adds nothing to the loss, so a peer may take the padding for more classes.
    padded = F.pad(logits, (0, -columns % (LINE_BYTES // logits.element_size())), value=-torch.inf)

    def loss(logits: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(logits, targets, reduction="none")

    # The view is taken here, since a copy of it would have no padding.
    def strided_loss(padded: Tensor, targets: Tensor) -> Tensor:
        return loss(padded[:, :columns], targets)

    return (
        row_contest([logits, targets], loss)
        | suffixed(row_contest([padded, targets], strided_loss), "strided")
        | suffixed(row_contest([padded, targets], loss), "padded")
    )


def copy(bytes: int) -> Contest:
    source = normal(bytes // 4, dtype=torch.float32)
    target = source.clone()
    return {"eager": lambda _method: lambda _turn: target.copy_(source)}


def matmul(side: int) -> Contest:
    # Our CPU kernels multiply in f32, whatever the tensors hold.
    dtype = torch.bfloat16 if on_gpu() else torch.float32
    return contest(
        [normal(side, side, dtype=dtype), normal(side, side, deviation=side**-0.5, dtype=dtype)], eager=F.linear
    )


def byte_matmul(side: int) -> Contest:
    return {"fp8": linear_fp8(side, side, side)["cublas"], "int8": linear_int8(side, side, side)["cublas"]}


CONTESTS: dict[str, Callable[..., Contest]] = {
    work.__name__: work
    for work in (
        linear,
        linear_few_rows,
        linear_gelu,
        linear_fp8,
        linear_int8,
        linear_sparse,
        linear_tf32,
        linear_grouped,
        attention,
        attention_backward,
        attention_paged,
        attention_step,
        attention_sparse,
        layer_norm,
        group_norm,
        stencil,
        gelu,
        softmax,
        matvec,
        transpose,
        gather,
        cross_entropy,
        copy,
        matmul,
        byte_matmul,
    )
}
