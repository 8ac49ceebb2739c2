"""The client of the serving cases: greedy completions of token ids, streamed from an OpenAI-compatible server."""

import asyncio
import json
import time
from collections.abc import Iterator
from statistics import quantiles
from typing import Any

import aiohttp

# Seconds for which a server may be silent.
PATIENCE = 60


class Streams:
    """Each stream sends its next request when its last has ended."""

    def __init__(self, url: str, model: str, new_tokens: int) -> None:
        self.url, self.model, self.new_tokens = url, model, new_tokens
        self.first: list[float] = []
        self.between: list[float] = []

    async def measure(self, prompts: list[list[int]], streams: int) -> dict[str, float]:
        """The microseconds that all took, and the 99th percentiles of those to a first token and between two."""
        self.first, self.between, queue = [], [], iter(prompts)
        timeout, connector = aiohttp.ClientTimeout(sock_read=PATIENCE), aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(self.url, connector=connector, timeout=timeout) as session:
            start = time.perf_counter()
            await asyncio.gather(*(self.stream(session, queue) for _ in range(streams)))
            total = time.perf_counter() - start
        return {"us": 1e6 * total, "first_p99_us": 1e6 * p99(self.first), "between_p99_us": 1e6 * p99(self.between)}

    async def stream(self, session: aiohttp.ClientSession, queue: Iterator[list[int]]) -> None:
        options = {"model": self.model, "max_tokens": self.new_tokens, "temperature": 0, "ignore_eos": True}
        options |= {"stream": True, "stream_options": {"include_usage": True}}
        for prompt in queue:
            last, times = time.perf_counter(), self.first
            event: dict[str, Any] = {}
            async with session.post("/v1/completions", json=options | {"prompt": prompt}) as reply:
                if not reply.ok:
                    raise RuntimeError(f"status {reply.status}: {await reply.text()}")
                async for line in reply.content:
                    if line.startswith(b"data: {"):
                        now, event = time.perf_counter(), json.loads(line.removeprefix(b"data: "))
                        if any(choice["text"] for choice in event.get("choices", [])):
                            times.append(now - last)
                            last, times = now, self.between
            usage = event.get("usage") or {}
            if (usage.get("prompt_tokens"), usage.get("completion_tokens")) != (len(prompt), self.new_tokens):
                raise RuntimeError(f"{len(prompt)} + {self.new_tokens} tokens were asked for, but it ended in {event}")


def p99(seconds: list[float]) -> float:
    return quantiles(seconds, n=100, method="inclusive")[-1] if len(seconds) > 1 else seconds[0]
