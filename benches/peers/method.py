"""The method of timing, which mirrors `src/timing.rs`."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import torch

Launch = Callable[[int], object]
"""Does the work once, given its turn within a replay."""


@dataclass(frozen=True)
class Replay:
    """Work that cannot go in a graph."""

    seconds: Callable[[], float]
    """Does a whole replay's work, and says how long that took."""
    experts: float | None = None
    """The distinct experts that a layer uses in a step, on average."""


@dataclass(frozen=True)
class Method:
    sets: int
    launches: int
    steps: int
    replays: int
    pause_ms: int

    def time(self, work: Launch | Replay) -> list[float]:
        """The microseconds that a launch took in each replay."""
        replay = work.seconds if isinstance(work, Replay) else self._graph(work) if on_gpu() else self._loop(work)
        replay()
        time.sleep(self.pause_ms / 1e3)
        return [replay() * 1e6 / self.launches for _ in range(self.replays)]

    def _graph(self, launch: Launch) -> Callable[[], float]:
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        # Compiling, tuning and allocating workspaces cannot happen inside a capture.
        with torch.cuda.stream(stream):
            for turn in range(2):
                launch(turn)
        with torch.cuda.graph(graph, stream=stream):
            for turn in range(self.launches):
                launch(turn)
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)

        def replay() -> float:
            start.record()
            graph.replay()
            stop.record()
            stop.synchronize()
            return float(start.elapsed_time(stop)) / 1e3

        return replay

    def _loop(self, launch: Launch) -> Callable[[], float]:
        def replay() -> float:
            start = time.perf_counter()
            for turn in range(self.launches):
                launch(turn)
            return time.perf_counter() - start

        return replay


Contest = dict[str, Callable[[Method], Launch | Replay]]
"""For each peer of some work, how to set it up. A name such as `eager-padded` is one more way to run `eager`."""


def on_gpu() -> bool:
    return torch.get_default_device().type == "cuda"


def normal(*shape: int, deviation: float = 1.0, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.empty(shape, dtype=dtype).normal_(std=deviation)
