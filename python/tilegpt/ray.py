"""A model in each worker of Ray Data. Ray schedules the batches, and runs those of a lost worker again."""

from __future__ import annotations

import math
import os
from typing import TYPE_CHECKING, Any

import numpy as np
import ray

from ._model import Batch, Dtype, Model
from ._native import DeviceError, Error
from ._records import Options

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Generate"]

COLUMNS = ("text", "finish_reason", "error")


class Generate:
    """For `Dataset.map_batches`: continues each row's prompt, and adds the columns `text`, `finish_reason` and `error`.

    A prompt is a text or a list of messages, in `column`. A row that fails has its message in `error`, and the other two
    empty; any other row's `error` is empty. A worker runs on its GPU if Ray gave it one, and otherwise on its CPUs.
    """

    def __init__(
        self,
        model: str,
        *,
        column: str = "prompt",
        dtype: Dtype = "auto",
        kv_memory: int | None = None,
        max_context: int | None = None,
        **options: Unpack[Options],
    ) -> None:
        resources = ray.get_runtime_context().get_assigned_resources()
        os.environ.setdefault("RAYON_NUM_THREADS", str(max(1, math.ceil(resources.get("CPU", 1)))))
        device = "cuda" if resources.get("GPU") else "cpu"
        self._model = Model(model, device, dtype, kv_memory=kv_memory, max_context=max_context)
        self._column, self._options = column, options

    def __call__(self, rows: dict[str, Any]) -> dict[str, Any]:
        if taken := [name for name in COLUMNS if name in rows]:
            raise ValueError(f"the data has a column named {taken[0]!r}, which would be lost; rename it")
        prompts = [list(prompt) if isinstance(prompt, np.ndarray) else prompt for prompt in rows[self._column]]
        batch = self._model.batch(prompts, **self._options)
        results = np.array([_next_row(batch) for _ in prompts], dtype=object).reshape(-1, len(COLUMNS))
        return rows | dict(zip(COLUMNS, results.T, strict=True))


def _next_row(batch: Batch) -> tuple[str, str, str]:
    try:
        completion = next(batch)
    except DeviceError:
        raise
    except (Error, TypeError, UnicodeError) as error:
        return "", "", str(error)
    return completion.text, completion.finish_reason, ""
