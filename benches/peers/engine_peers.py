"""vLLM with its defaults, greedy and with activations in f16, on random weights of a case's shape. It is timed by the host's clock."""

import json
import os
import random
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cache, partial
from pathlib import Path
from statistics import mean
from typing import Any

from method import Contest, Method, Replay

# The cache has room for this many tokens, which is more than any case holds at once.
CACHE_TOKENS = 220_000
# The tokens of the short run whose time is taken off a decode case's long one.
SHORT_RUN = 8
# A prompt of this many tokens is too long for any of vLLM's CUDA graphs.
UNGRAPHED = 600
QUANTISATIONS = {
    "awq": {"quant_method": "awq", "bits": 4, "group_size": 128, "version": "gemm", "zero_point": True},
    "fp8": {"quant_method": "fp8", "activation_scheme": "dynamic"},
}
FP8_PEAK = 448
# That of the difference between two random 4-bit codes.
CODES_DEVIATION = 6.5


@dataclass(frozen=True)
class Shape:
    family: str
    layers: int
    heads: int
    key_heads: int
    head_width: int
    width: int
    inner: int
    experts: int
    chosen: int
    vocabulary: int
    positions: int
    weights: str

    def config(self) -> dict[str, Any]:
        if self.family == "gpt2":
            sizes = {"n_layer": self.layers, "n_head": self.heads, "n_embd": self.width, "n_positions": self.positions}
            return {"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"], "vocab_size": self.vocabulary} | sizes
        experts = {"num_experts": self.experts, "num_experts_per_tok": self.chosen, "norm_topk_prob": True}
        options: dict[str, Any] = experts | {"moe_intermediate_size": self.inner} if self.experts > 1 else {}
        if self.weights in QUANTISATIONS:
            options["quantization_config"] = QUANTISATIONS[self.weights]
        return options | {
            "model_type": self.family,
            "architectures": [f"{self.family.title().replace('_', '')}ForCausalLM"],
            "num_hidden_layers": self.layers,
            "num_attention_heads": self.heads,
            "num_key_value_heads": self.key_heads,
            "head_dim": self.head_width,
            "hidden_size": self.width,
            "intermediate_size": self.inner,
            "vocab_size": self.vocabulary,
            "max_position_embeddings": self.positions,
            "tie_word_embeddings": True,
        }

    def prompt(self, length: int) -> list[int]:
        return random.choices(range(self.vocabulary), k=length)


def is_code(weights: Any) -> bool:
    return bool(not weights.is_floating_point() or weights.element_size() == 1)


def fill_quantised(name: str, weights: Any, is_fp8: bool, inputs: int) -> None:
    scale = inputs**-0.5 / (FP8_PEAK / 3**0.5 if is_fp8 else CODES_DEVIATION)
    if "scale" in name:
        weights.fill_(scale)
    elif weights.dim() < 2:
        return
    elif not is_code(weights):
        # Some kernels keep each zero as what it adds to a weight.
        weights.fill_(-7.5 * scale)
    elif is_fp8:
        weights.copy_(weights.half().uniform_(-FP8_PEAK, FP8_PEAK))
    else:
        weights.random_(-(2**31), 2**31)


class RandomWeights:
    """Extends vLLM's worker. Its own dummy weights are so small that the activations underflow to zero, and a card that
    multiplies zeros draws less power and clocks higher. These have the sizes of our side's."""

    get_model: Callable[[], Any]

    def fill_weights(self) -> None:
        for module in self.get_model().modules():
            own = dict(module.named_parameters(recurse=False))
            codes = [weights for weights in own.values() if weights.dim() >= 2 and is_code(weights)]
            for name, weights in own.items():
                if codes:
                    fill_quantised(name, weights.data, codes[0].is_floating_point(), module.input_size_per_partition)
                elif weights.dim() >= 2:
                    radius = (3 / weights.shape[-1]) ** 0.5
                    weights.data.uniform_(-radius, radius)
                else:
                    centre = float(not name.endswith("bias"))
                    weights.data.uniform_(centre - 0.2, centre + 0.2)

    def watch_experts(self, position: int) -> None:
        """Notes the experts that each layer picks at this position of a prompt, unless it runs in a CUDA graph."""
        self.picks: dict[Any, list[Any]] = {}
        for module in self.get_model().modules():
            if hasattr(getattr(module, "router", None), "set_capture_fn"):
                picks = self.picks.setdefault(module.router, [])
                module.router.set_capture_fn(lambda ids, picks=picks: picks.append(ids[position].clone()))

    def count_experts(self) -> float:
        """Stops watching, and gives the mean count of distinct experts that a layer picked."""
        for router in self.picks:
            router.set_capture_fn(None)
        return mean(len({expert for ids in picks for expert in ids.tolist()}) for picks in self.picks.values())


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
        token_bytes = 2 * 2 * shape.layers * shape.key_heads * shape.head_width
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

    def generate(self, prompts: list[list[int]], new_tokens: int) -> list[Any]:
        from vllm import SamplingParams

        options = SamplingParams(temperature=0, max_tokens=new_tokens, ignore_eos=True, detokenize=False)
        return list(self.llm.generate([{"prompt_token_ids": prompt} for prompt in prompts], options, use_tqdm=False))

    def seconds(self, prompts: list[list[int]], new_tokens: int) -> float:
        start = time.perf_counter()
        self.generate(prompts, new_tokens)
        return time.perf_counter() - start

    def experts(self, prompts: list[list[int]], steps: int) -> float:
        """The distinct experts of a layer in the step after so many. Each sequence is run again as a prompt, with tokens
        after it that cannot change it, since a graph shows nobody its routing."""
        sequences = [each.prompt_token_ids + list(each.outputs[0].token_ids) for each in self.generate(prompts, steps)]
        self.llm.reset_prefix_cache()
        self.llm.collective_rpc(RandomWeights.watch_experts.__name__, args=(len(sequences[0]) - 1,))
        for sequence in sequences:
            self.generate([sequence + self.shape.prompt(UNGRAPHED)], 1)
        return float(self.llm.collective_rpc(RandomWeights.count_experts.__name__)[0])


def decode(shape: Shape, batch: int, context: int, method: Method) -> Replay:
    """The prompts are in the cache, and a short run's time is taken off, which leaves only steps of the full batch."""
    engine, prompts = Engine.of(shape), [shape.prompt(context - method.steps // 2 - SHORT_RUN) for _ in range(batch)]
    experts = engine.experts(prompts, 2 * SHORT_RUN) if shape.experts > 1 and batch > 1 else None
    seconds = partial(engine.seconds, prompts)
    seconds(SHORT_RUN)
    short = min(seconds(SHORT_RUN) for _ in range(3))
    return Replay(lambda: (seconds(SHORT_RUN + method.steps) - short) * method.launches / method.steps, experts)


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
