"""A model, and the ways to continue a prompt with it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from os import PathLike
from typing import TYPE_CHECKING, Literal

from . import _native
from ._records import Completion, Message, Options, Score, completion

if TYPE_CHECKING:
    from typing_extensions import Unpack

Prompt = str | list[Message]
Dtype = Literal["auto", "f16", "bf16", "int8", "fp8", "int4"]


class Model:
    """A checkpoint loaded onto a device. Any number of threads may use it at once, and they share its steps.

    `name` is a folder, a `.safetensors` file, or an id on the Hugging Face hub. `device` is `auto`, `cpu`, `cuda` or
    `cuda:N`. `kv_memory` bounds the KV cache in bytes, and `max_context` a sequence in tokens.

    A prompt is a text, or a list of messages for the model's chat template. No call holds the GIL while it works, and
    Ctrl-C stops each.
    """

    def __init__(
        self,
        name: str | PathLike[str],
        device: str = "auto",
        dtype: Dtype = "auto",
        *,
        kv_memory: int | None = None,
        max_context: int | None = None,
    ) -> None:
        self._model = _native.Model(name, str(device), dtype, kv_memory, max_context)

    @property
    def device(self) -> str:
        """Where it runs: `cpu` or `cuda:N`."""
        return self._model.device

    def generate(self, prompt: Prompt, **options: Unpack[Options]) -> Completion:
        """Continues a prompt to its end."""
        return self.stream(prompt, **options).finish()

    def stream(self, prompt: Prompt, **options: Unpack[Options]) -> Stream:
        """Runs a prompt, and gives its continuation piece by piece."""
        return Stream(self._model.stream(prompt, options))

    def batch(self, prompts: Iterable[Prompt], **options: Unpack[Options]) -> Batch:
        """Continues many prompts at once. They are taken at most 1,024 ahead, and each has a seed of its own."""
        if isinstance(prompts, str):
            raise TypeError("batch takes many prompts; give one to generate")
        return Batch(self._model.batch(iter(prompts), options))

    def chat(self, **options: Unpack[Options]) -> Chat:
        """Opens a conversation, whose replies follow the options."""
        self.batch([], **(options | Options(chat=True)))
        return Chat(self, options)

    def score(self, text: str, context: str | None = None) -> Score:
        """Measures how well the model predicts `text`: on its own, or after `context`."""
        return Score(**self._model.score(text, context))

    def logits(self, prompt: str) -> list[float]:
        """Each token's logit for following `prompt`, by its id."""
        return self._model.logits(prompt)

    def token_bytes(self, token: int) -> bytes:
        """What a token stands for, which need not be whole characters."""
        return self._model.token_bytes(token)


class Stream(Iterator[str]):
    """A continuation, as pieces of text that each end on a whole character. Dropping it stops it."""

    def __init__(self, stream: _native.Stream) -> None:
        self._stream = stream

    def __next__(self) -> str:
        if (piece := self._stream.next()) is None:
            raise StopIteration
        return piece

    def finish(self) -> Completion:
        """Runs to the end, and gives the whole continuation, with the pieces that were already taken."""
        return completion(self._stream.finish())

    def close(self) -> None:
        """Stops it, and frees its part of the KV cache."""
        self._stream.close()


class Batch(Iterator[Completion]):
    """A completion for each prompt, in order. A prompt that fails raises at its turn, and `next` then goes on."""

    def __init__(self, batch: _native.Batch) -> None:
        self._batch = batch

    def __next__(self) -> Completion:
        if (fields := self._batch.next()) is None:
            raise StopIteration
        return completion(fields)


class Chat:
    """A conversation. Each turn finds the earlier ones in the KV cache, and `messages` may be edited between turns."""

    def __init__(self, model: Model, options: Options) -> None:
        self._model, self._options, system = model, options, options.get("system")
        self.messages: list[Message] = [] if system is None else [Message(role="system", content=system)]

    def reply(self, message: str) -> Completion:
        """Adds the user's message and the model's reply. If that fails, it adds neither."""
        asked = Message(role="user", content=message)
        reply = self._model.generate([*self.messages, asked], **self._options)
        self.messages += [asked, Message(role="assistant", content=reply.text)]
        return reply

    def stream(self, message: str) -> Iterator[str]:
        """The same, piece by piece. The conversation keeps as much of the reply as is taken."""
        asked, reply = Message(role="user", content=message), Message(role="assistant", content="")
        pieces = self._model.stream([*self.messages, asked], **self._options)
        self.messages += [asked, reply]
        return _recorded(pieces, reply)


def _recorded(pieces: Stream, reply: Message) -> Iterator[str]:
    for piece in pieces:
        reply["content"] += piece
        yield piece
