"""The launchers of `training-kernels`, each of which is also an operator in `torch.ops.tilegpt`."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from ._native import add_kernels

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., None]: ...


add_kernels(sys.modules[__name__])
