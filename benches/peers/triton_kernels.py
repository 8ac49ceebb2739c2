"""The kernels as a Triton user would write them for Hopper, with fixed schedules.

Linear and attention serve the benchmark's shapes, which are whole numbers of tiles along the summed axis.
"""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def tanh_gelu(x: tl.tensor) -> tl.tensor:
    inner = x * (0.7978846 + 0.035677408 * x * x)
    tanh = tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [inner], tl.float32, is_pure=True, pack=1)
    return 0.5 * x * (1.0 + tanh)


@triton.jit
def linear_kernel(
    y: tl.tensor_descriptor,
    x: tl.tensor_descriptor,
    w: tl.tensor_descriptor,
    bias: tl.tensor,
    rows: int,
    columns: int,
    steps: int,
    N: tl.constexpr,
) -> None:
    for tile in tl.range(tl.program_id(0), rows * columns, tl.num_programs(0), flatten=True):
        # Bands of eight rows of tiles share their weights in L2.
        first, within = tile // (8 * columns) * 8, tile % (8 * columns)
        height = tl.minimum(rows - first, 8)
        row, column = (first + within % height) * 128, within // height * N
        total = tl.zeros((128, N), tl.float32)
        for step in range(steps):
            total = tl.dot(x.load([row, 64 * step]), w.load([column, 64 * step]).T, total)
        if bias is not None:
            total = tanh_gelu(total + tl.load(bias + column + tl.arange(0, N)).to(tl.float32)[None, :])
        y.store([row, column], total.to(tl.bfloat16))


def linear(x: Tensor, w: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x w^T`, or given a bias `gelu(x w^T + bias)`."""
    (m, k), n = x.shape, len(w)
    y = x.new_empty(m, n)
    processors = torch.cuda.get_device_properties().multi_processor_count
    width, stages = (256, 3) if m * n >= 2 * processors * 128 * 256 else (128, 5)
    rows, columns = triton.cdiv(m, 128), triton.cdiv(n, width)
    maps = map(TensorDescriptor.from_tensor, (y, x, w), ([128, width], [128, 64], [width, 64]))
    grid = (min(rows * columns, processors),)
    linear_kernel[grid](*maps, bias, rows, columns, k // 64, width, num_warps=8, num_stages=stages)
    return y


@triton.jit
def attention_kernel(
    out: tl.tensor_descriptor,
    q: tl.tensor_descriptor,
    k: tl.tensor_descriptor,
    v: tl.tensor_descriptor,
    length: int,
    scale: float,
    TILE: tl.constexpr,
    D: tl.constexpr,
) -> None:
    # The last queries see the most keys, so they start first.
    head, start = tl.program_id(1) * length, length - TILE * (tl.program_id(0) + 1)
    queries, within = q.load([head + start, 0]), tl.arange(0, TILE)
    peak, total = tl.full((TILE,), -float("inf"), tl.float32), tl.zeros((TILE,), tl.float32)
    result = tl.zeros((TILE, D), tl.float32)
    for diagonal in tl.static_range(2):
        for key in range(diagonal * start, start + diagonal * TILE, TILE):
            scores = tl.dot(queries, k.load([head + key, 0]).T)
            if diagonal:
                scores = tl.where(within[None, :] <= within[:, None], scores, -float("inf"))
            new_peak = tl.maximum(peak, tl.max(scores, 1) * scale)
            weights, decay = tl.exp2(scores * scale - new_peak[:, None]), tl.exp2(peak - new_peak)
            peak, total = new_peak, total * decay + tl.sum(weights, 1)
            result = tl.dot(weights.to(tl.bfloat16), v.load([head + key, 0]), result * decay[:, None])
    out.store([head + start, 0], (result / total[:, None]).to(tl.bfloat16))


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    batch, heads, length, width = q.shape
    out = torch.empty_like(q)
    tile, warps = (128, 8) if width > 64 else (64, 4)
    maps = (TensorDescriptor.from_tensor(tensor.view(-1, width), [tile, width]) for tensor in (out, q, k, v))
    scale = math.log2(math.e) / math.sqrt(width)
    attention_kernel[length // tile, batch * heads](*maps, length, scale, tile, width, num_warps=warps, num_stages=3)
    return out


@triton.jit
def layer_norm_kernel(
    y: tl.tensor, x: tl.tensor, gain: tl.tensor, bias: tl.tensor, columns: int, C: tl.constexpr
) -> None:
    column = tl.arange(0, C)
    live, index = column < columns, tl.program_id(0) * columns + column
    values = tl.load(x + index, live, 0.0).to(tl.float32)
    centred = tl.where(live, values - tl.sum(values) / columns, 0.0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred) / columns + 1e-5)
    tl.store(y + index, normal * tl.load(gain + column, live) + tl.load(bias + column, live), live)


def layer_norm(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    (rows, columns), y = x.shape, torch.empty_like(x)
    layer_norm_kernel[(rows,)](y, x, gain, bias, columns, triton.next_power_of_2(columns), num_warps=1)
    return y


@triton.jit
def softmax_kernel(y: tl.tensor, x: tl.tensor, rows: int, columns: int, R: tl.constexpr, C: tl.constexpr) -> None:
    row, column = tl.program_id(0) * R + tl.arange(0, R)[:, None], tl.arange(0, C)[None, :]
    live, index = (row < rows) & (column < columns), row * columns + column
    values = tl.load(x + index, live, -float("inf")).to(tl.float32)
    weights = tl.exp(values - tl.max(values, 1, keep_dims=True))
    tl.store(y + index, weights * (1.0 / tl.sum(weights, 1, keep_dims=True)), live)


def softmax(x: Tensor) -> Tensor:
    (rows, columns), y = x.shape, torch.empty_like(x)
    softmax_kernel[(triton.cdiv(rows, 2),)](y, x, rows, columns, 2, triton.next_power_of_2(columns), num_warps=2)
    return y


@triton.jit
def gelu_kernel(y: tl.tensor, x: tl.tensor, count: int, TILE: tl.constexpr) -> None:
    index = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(y + index, tanh_gelu(tl.load(x + index, index < count).to(tl.float32)), index < count)


def gelu(x: Tensor) -> Tensor:
    y = torch.empty_like(x)
    gelu_kernel[(triton.cdiv(x.numel(), 2048),)](y, x, x.numel(), 2048, num_warps=4)
    return y


@triton.jit
def matvec_kernel(y: tl.tensor, x: tl.tensor, w: tl.tensor, n: int, k: int, N: tl.constexpr, K: tl.constexpr) -> None:
    row, column = tl.program_id(0) * N + tl.arange(0, N), tl.arange(0, K)[None, :]
    weights = tl.load(w + row[:, None] * k + column, (row[:, None] < n) & (column < k), 0.0).to(tl.float32)
    tl.store(y + row, tl.sum(weights * tl.load(x + column, column < k, 0.0).to(tl.float32), 1), row < n)


def matvec(x: Tensor, w: Tensor) -> Tensor:
    (n, k), y = w.shape, x.new_empty(1, len(w))
    matvec_kernel[(triton.cdiv(n, 4),)](y, x, w, n, k, 4, triton.next_power_of_2(k), num_warps=4)
    return y
