"""GELU as a CuPy element-wise kernel. Each element is four bf16 values, so that a thread moves eight bytes."""

import cupy
import torch
from torch import Tensor

GELU = cupy.ElementwiseKernel(
    "uint64 x",
    "uint64 y",
    "y = gelu_pair(x) | (unsigned long long)gelu_pair(x >> 32) << 32",
    "gelu_bf16",
    preamble="""
    __device__ float gelu(float x) {
        float t;
        asm("tanh.approx.f32 %0, %1;" : "=f"(t) : "f"(x * (0.7978846f + 0.035677408f * x * x)));
        return 0.5f * x * (1.0f + t);
    }
    __device__ unsigned gelu_pair(unsigned x) {
        float low = gelu(__uint_as_float(x << 16)), high = gelu(__uint_as_float(x & 0xffff0000u));
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(x) : "f"(high), "f"(low));
        return x;
    }
    """,
)


def borrowed(tensor: Tensor) -> cupy.ndarray:
    """The tensor's memory. DLPack would synchronise streams, which a graph capture forbids."""
    memory = cupy.cuda.UnownedMemory(tensor.data_ptr(), tensor.nbytes, tensor, tensor.device.index)
    return cupy.ndarray(tensor.nbytes // 8, cupy.uint64, cupy.cuda.MemoryPointer(memory, 0))


def gelu(x: Tensor) -> Tensor:
    y = torch.empty_like(x)
    with cupy.cuda.Stream.from_external(torch.cuda.current_stream()):
        GELU(borrowed(x), borrowed(y), block_size=512)
    return y
