"""GPT inference on NVIDIA GPUs and the CPU.

>>> import tilegpt
>>> tilegpt.Model("openai-community/gpt2").generate("The ferry left at dawn,", max_tokens=8).text  # doctest: +SKIP

`tilegpt.kernels` has differentiable kernels for PyTorch, and `tilegpt.ray` a model for Ray Data.
"""

from ._model import Batch, Chat, Model, Stream
from ._native import DeviceError, Error
from ._records import Completion, Logprob, Message, Options, Score

__all__ = [
    "Batch",
    "Chat",
    "Completion",
    "DeviceError",
    "Error",
    "Logprob",
    "Message",
    "Model",
    "Options",
    "Score",
    "Stream",
]
