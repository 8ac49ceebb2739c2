"""`tilegpt.Model`, on published checkpoints."""

import itertools
import json
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tilegpt

REFERENCE = Path(__file__).parents[1] / "reference"
CASE = next(case for case in json.loads((REFERENCE / "generate.json").read_text()) if case["name"] == "gpt2-english")
GREEDY = {"temperature": 0, "max_tokens": 12}


@pytest.fixture(scope="module")
def gpt2(gpt2_name, device):
    return tilegpt.Model(gpt2_name, device=device)


@pytest.fixture(scope="module")
def smol(smol_name, device):
    return tilegpt.Model(smol_name, device=device)


def test_generate_stream_and_batch_give_the_references_tokens(gpt2):
    completion = gpt2.generate(CASE["prompt"], **GREEDY)
    assert (completion.prompt_tokens, completion.tokens) == (CASE["prompt_tokens"], CASE["tokens"][:12])
    assert (completion.finish_reason, CASE["text"].startswith(completion.text)) == ("length", True)
    pieces = list(stream := gpt2.stream(CASE["prompt"], **GREEDY))
    assert (len(pieces), "".join(pieces), stream.finish().tokens) == (12, completion.text, completion.tokens)
    assert [each.text for each in gpt2.batch([CASE["prompt"]] * 3, **GREEDY)] == [completion.text] * 3
    logits = gpt2.logits(CASE["prompt"])
    assert gpt2.token_bytes(logits.index(max(logits))).decode() == pieces[0]


def test_score_gives_the_references_loss(gpt2):
    case = min(
        (case for case in json.loads((REFERENCE / "score.json").read_text()) if case["model"] == CASE["model"]),
        key=lambda case: case["tokens"],
    )
    score = gpt2.score(case["text"])
    assert (score.tokens, score.mean_nll) == (case["tokens"], pytest.approx(case["mean_nll"], abs=0.003))
    likely, unlikely = (gpt2.score(city, context="The capital of France is") for city in (" Paris", " spoon"))
    assert likely.log_likelihood > unlikely.log_likelihood + 3


def test_options_are_obeyed(gpt2):
    sampled = [gpt2.generate("Once", max_tokens=9, seed=seed, top_p=0.9).tokens for seed in (1, 1, 2)]
    assert sampled[0] == sampled[1] != sampled[2]
    assert gpt2.generate(CASE["prompt"], stop=[" good", "x"], **GREEDY).text == " see if they could get a"
    assert gpt2.generate("A", logit_bias={50: 100}, max_tokens=2, seed=None).tokens == [50, 50]
    assert gpt2.generate("A", choices=["up", "down"]).text in ("up", "down")
    assert json.loads(gpt2.generate("A", json_schema={"enum": [17]}).text) == 17
    (logprob,) = gpt2.generate(CASE["prompt"], logprobs=2, temperature=0, max_tokens=1).logprobs
    assert (len(logprob.top), logprob.top[0]) == (2, (logprob.token, pytest.approx(logprob.logprob, abs=1e-4)))


def test_a_chat_remembers(smol):
    chat = smol.chat(system="Answer briefly.", temperature=0, max_tokens=24)
    assert "Rome" in chat.reply("What is the capital of Italy?").text
    assert "Paris" in "".join(chat.stream("And of France?"))
    assert [message["role"] for message in chat.messages] == ["system", *["user", "assistant"] * 2]
    assert smol.generate(chat.messages[:-1], temperature=0, max_tokens=24).text == chat.messages[-1]["content"]


def test_a_bad_prompt_of_a_batch_raises_at_its_turn(gpt2):
    def prompts():
        yield from [None, "The", "a " * 2000, "\ud800", "The", 7]
        raise KeyError("the source failed")

    batch = gpt2.batch(prompts(), **GREEDY)
    for kind in [TypeError, None, tilegpt.Error, UnicodeError, None, TypeError, KeyError, StopIteration]:
        if kind is None:
            assert next(batch).prompt_tokens == [464]
        else:
            pytest.raises(kind, next, batch)
    assert len(list(itertools.islice(gpt2.batch(itertools.repeat("The"), max_tokens=1), 3))) == 3


def test_mistakes_are_named(gpt2, gpt2_name, tmp_path):
    for call, kind, words in [
        (lambda: gpt2.generate("A", max_token=3), TypeError, "max_token: there is no such option"),
        (lambda: gpt2.generate("A", max_tokens="3"), TypeError, "max_tokens: "),
        (lambda: gpt2.generate("A", top_p=2), ValueError, "top.p"),
        (lambda: gpt2.generate(b"A"), TypeError, "this bytes is neither"),
        (lambda: gpt2.generate("a " * 2000), tilegpt.Error, "the model's context holds 1024"),
        (lambda: gpt2.batch("A"), TypeError, "many prompts"),
        (gpt2.chat, tilegpt.Error, "cannot chat"),
        (lambda: tilegpt.Model(tmp_path), tilegpt.Error, "config.json"),
        (lambda: tilegpt.Model(gpt2_name, "tpu"), ValueError, "auto, cpu, cuda or cuda:N"),
        (lambda: tilegpt.Model(gpt2_name, "cuda:99"), tilegpt.DeviceError, "GPU|driver"),
        (lambda: tilegpt.Model(gpt2_name, dtype="f8"), ValueError, "dtype"),
    ]:
        with pytest.raises(kind, match=words):
            call()


def test_threads_share_a_model(gpt2):
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda _: gpt2.generate(CASE["prompt"], **GREEDY).tokens, range(8)))
    assert results == [CASE["tokens"][:12]] * 8


@pytest.fixture
def interruptible():
    """A shell's background job starts with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("kind", ["generate", "batch", "score"])
def test_another_thread_runs_meanwhile_and_ctrl_c_stops_the_call(smol, kind):
    """The signal is sent by Python code, which could not run if the call held the GIL."""
    endless = {"ignore_eos": True, "max_tokens": 8000}
    calls = {
        "generate": lambda: smol.generate("A", **endless),
        "batch": lambda: next(smol.batch(["A", "B"], **endless)),
        "score": lambda: smol.score("one two " * 200_000),
    }
    timer, returned = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]), []
    # This tells a native call that raised from one that ran to its end before Python came to handle the signal.
    sys.setprofile(lambda _frame, event, called: returned.append((event, getattr(called, "__name__", ""))))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        calls[kind]()
    sys.setprofile(None)
    assert {("c_exception", name) for name in ("stream", "finish", "next", "score")} & set(returned)
    assert len(smol.generate("A", max_tokens=2, ignore_eos=True).tokens) == 2
