"""What goes into a model, and what comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict


class Options(TypedDict, total=False):
    """How to continue a prompt. These are the keywords of `Model`'s methods, and mean what the program's flags do.

    The defaults sample at temperature 0.8 from the 50 likeliest tokens, until an end token or the end of the context.
    """

    max_tokens: int | None
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    repetition_penalty: float
    presence_penalty: float
    frequency_penalty: float
    logit_bias: dict[int, float] | None
    seed: int | None
    stop: str | Sequence[str] | None
    ignore_eos: bool
    logprobs: int | None
    chat: bool
    system: str | None
    json_schema: str | Mapping[str, Any] | None
    regex: str | None
    choices: Sequence[str] | None


class Message(TypedDict):
    """A part of a conversation."""

    role: str
    content: str


@dataclass(frozen=True)
class Logprob:
    """A token's natural log-probability, and those of the likeliest tokens in its place."""

    token: int
    logprob: float
    top: list[tuple[int, float]]


@dataclass(frozen=True)
class Completion:
    """A prompt's whole continuation. `cached_tokens` of the prompt were found in the KV cache."""

    text: str
    tokens: list[int]
    prompt_tokens: list[int]
    cached_tokens: int
    finish_reason: Literal["length", "stop", "context"]
    logprobs: list[Logprob]
    prefill_seconds: float
    decode_seconds: float


@dataclass(frozen=True)
class Score:
    """How well a model predicts a text, in nats. A text that is longer than `window` is scored in overlapping parts."""

    tokens: int
    mean_nll: float
    log_likelihood: float
    perplexity: float
    window: int


def completion(fields: dict[str, Any]) -> Completion:
    fields["logprobs"] = [Logprob(**each) for each in fields["logprobs"]]
    return Completion(**fields)
