"""vLLM with its defaults, greedy and in f16, on random weights of a case's shape. It is timed by the host's clock."""

import json
import os
import random
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from method import Contest, Method, Replay

# The cache has room for this many tokens, which is more than any case holds at once.
CACHE_TOKENS = 220_000
# The tokens of the short run whose time is taken off a decode case's long one.
SHORT_RUN = 8


@dataclass(frozen=True)
class Shape:
    family: str
    layers: int
    heads: int
    key_heads: int
    width: int
    inner: int
    vocabulary: int
    positions: int

    def config(self) -> dict[str, Any]:
        if self.family == "gpt2":
            sizes = {"n_layer": self.layers, "n_head": self.heads, "n_embd": self.width, "n_positions": self.positions}
            return {"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"], "vocab_size": self.vocabulary} | sizes
        return {
            "model_type": self.family,
            "architectures": [f"{self.family.title()}ForCausalLM"],
            "num_hidden_layers": self.layers,
            "num_attention_heads": self.heads,
            "num_key_value_heads": self.key_heads,
            "hidden_size": self.width,
            "intermediate_size": self.inner,
            "vocab_size": self.vocabulary,
            "max_position_embeddings": self.positions,
            "tie_word_embeddings": True,
        }

    def prompt(self, length: int) -> list[int]:
        return random.choices(range(self.vocabulary), k=length)


class RandomWeights:
    """Extends vLLM's worker. Its own dummy weights are so small that the activations underflow to zero, and a card that
    multiplies zeros draws less power and clocks higher. These have the sizes of our side's."""

    get_model: Callable[[], Any]

    def fill_weights(self) -> None:
        for name, weights in self.get_model().named_parameters():
            if weights.dim() == 2:
                mean, radius = 0.0, (3 / weights.shape[1]) ** 0.5
            else:
                mean, radius = float(not name.endswith("bias")), 0.2
            weights.data.uniform_(mean - radius, mean + radius)


class Engine:
    """Starting one takes a minute, so it is kept for its model's other cases. The process ends after those."""

    @classmethod
    @cache
    def of(cls, shape: Shape) -> "Engine":
        return cls(shape)

    def __init__(self, shape: Shape) -> None:
        # FlashInfer's sampler would compile CUDA C++ on first use, for work that no case does.
        os.environ.update(VLLM_USE_FLASHINFER_SAMPLER="0", VLLM_NO_USAGE_STATS="1", HF_HUB_OFFLINE="1")
        os.environ.update(VLLM_HOST_IP="127.0.0.1", VLLM_WORKER_MULTIPROC_METHOD="spawn", VLLM_LOGGING_LEVEL="WARNING")
        from vllm import LLM

        # vLLM keeps what it has compiled under a model's path, so each shape has the same one in every run.
        self.shape, folder = shape, Path.home() / ".cache" / "tilegpt-bench" / "-".join(map(str, astuple(shape)))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "config.json").write_text(json.dumps(shape.config()), encoding="utf-8")
        token_bytes = 2 * 2 * shape.layers * shape.key_heads * shape.width // shape.heads
        self.llm = LLM(
            str(folder),
            dtype="float16",
            load_format="dummy",
            skip_tokenizer_init=True,
            max_num_seqs=256,
            # With the cache's size given, this is only checked against what is free.
            gpu_memory_utilization=0.05,
            kv_cache_memory_bytes=CACHE_TOKENS * token_bytes,
            worker_extension_cls=f"{__name__}.{RandomWeights.__name__}",
        )
        self.llm.collective_rpc(RandomWeights.fill_weights.__name__)

    def seconds(self, prompts: list[list[int]], new_tokens: int) -> float:
        from vllm import SamplingParams

        options = SamplingParams(temperature=0, max_tokens=new_tokens, ignore_eos=True, detokenize=False)
        requests = [{"prompt_token_ids": prompt} for prompt in prompts]
        start = time.perf_counter()
        self.llm.generate(requests, options, use_tqdm=False)
        return time.perf_counter() - start


def decode(shape: Shape, batch: int, context: int, method: Method) -> Replay:
    """The prompts are in the cache, and a short run's time is taken off, which leaves only steps of the full batch."""
    prompts = [shape.prompt(context - method.steps // 2 - SHORT_RUN) for _ in range(batch)]
    seconds = partial(Engine.of(shape).seconds, prompts)
    seconds(SHORT_RUN)
    short = min(seconds(SHORT_RUN) for _ in range(3))
    return Replay(lambda: (seconds(SHORT_RUN + method.steps) - short) * method.launches / method.steps)


def requests(shape: Shape, shared: int, own_lengths: list[int], new_tokens: int, _method: Method) -> Replay:
    engine, start = Engine.of(shape), shape.prompt(shared)
    prompts = [start + shape.prompt(length) for length in own_lengths]

    def replay() -> float:
        engine.llm.reset_prefix_cache()
        return engine.seconds(prompts, new_tokens)

    return Replay(replay)


def contest(model: dict[str, Any], shared: int, own_lengths: list[int], new_tokens: int) -> Contest:
    return {"vllm": partial(requests, Shape(**model), shared, own_lengths, new_tokens)}


CONTESTS: dict[str, Callable[..., Contest]] = {"requests": contest}
