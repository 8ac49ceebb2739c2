"""`/v1/completions` and `/v1/models`, through OpenAI's client."""

import json
import math
from pathlib import Path

import checkpoints
import openai
import pytest
from program import COMPLETIONS, SMOLLM2, generate

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/generate.json").read_text())
ENGLISH = next(case for case in REFERENCE if case["name"] == "smollm2-english")
PROMPT = ENGLISH["prompt"]


def complete(server, prompt=PROMPT, extra=None, **fields):
    return server.client.completions.create(model=server.model, prompt=prompt, extra_body=extra, **fields)


def text(server, prompt=PROMPT, extra=None, **fields):
    return complete(server, prompt, extra, **fields).choices[0].text


@pytest.fixture(scope="module")
def greedy():
    return generate(SMOLLM2, PROMPT, "--max-tokens", "16")


def test_the_model_is_listed_by_its_name(serve, smol, babbler):
    (model,) = smol.client.models.list()
    assert (model.id, model.object, model.max_model_len) == (SMOLLM2, "model", 8192)
    assert smol.client.models.retrieve(SMOLLM2) == model
    for ask in [lambda: smol.client.models.retrieve("x"), lambda: smol.client.completions.create(model="x", prompt="")]:
        with pytest.raises(openai.NotFoundError) as refusal:
            ask()
        assert refusal.value.code == "model_not_found"

    name = 'a "name"\\\n\x1b[2J'
    named = serve(babbler, "--served-model-name", name)
    assert named.client.completions.create(model=name, prompt="a").model == name
    assert named.metric("prompt_tokens_total", model_name=name) == 1
    assert "\x1b" not in named.log()


def test_greedy_text_is_that_of_generate_whole_or_streamed(smol, greedy):
    whole = complete(smol, temperature=0)
    assert (whole.object, whole.model, whole.id[:5]) == ("text_completion", SMOLLM2, "cmpl-")
    assert [(it.index, it.text, it.finish_reason) for it in whole.choices] == [(0, greedy["text"], "length")]
    prompt = len(greedy["prompt_tokens"])
    assert (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (prompt, 16)
    assert whole.usage.total_tokens == prompt + 16

    *chunks, last = complete(smol, temperature=0, stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].text for chunk in chunks) == greedy["text"]
    assert [chunk.choices[0].finish_reason for chunk in chunks] == [None] * (len(chunks) - 1) + ["length"]
    assert all(chunk.id == last.id != whole.id and chunk.to_dict()["usage"] is None for chunk in chunks)
    assert (last.choices, last.usage) == ([], whole.usage)


def test_a_stream_has_no_usage_unless_it_is_asked_for(tiny):
    events = tiny.post(COMPLETIONS, {"prompt": "a", "stream": True}).events()
    assert events and all(len(event["choices"]) == 1 and "usage" not in event for event in events)


def test_a_prompt_is_text_or_tokens_or_a_list_of_either(smol, greedy):
    tokens, start = greedy["prompt_tokens"], text(smol, temperature=0, max_tokens=4)
    assert start and greedy["text"].startswith(start)
    assert text(smol, tokens, temperature=0, max_tokens=4) == start
    for prompts in [["1, 2, 3,", PROMPT], [tokens[:3], tokens]]:
        reply = complete(smol, prompts, temperature=0, max_tokens=4, n=2)
        assert [choice.index for choice in reply.choices] == [0, 1, 2, 3]
        first, again, *others = (choice.text for choice in reply.choices)
        assert first == again != start and others == [start, start]
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (3 + len(tokens), 16)


def test_a_seed_repeats_its_samples_which_differ_from_each_other(smol):
    def samples(**fields):
        return [choice.text for choice in complete(smol, n=3, max_tokens=8, **fields).choices]

    seeded = samples(seed=-7)
    assert len(set(seeded)) == 3
    assert seeded == samples(seed=-7, temperature=1, top_p=1, extra={"top_k": -1}) != samples(seed=2**64 - 1)
    assert samples() != samples()
    streamed = ["", "", ""]
    for chunk in complete(smol, n=3, max_tokens=8, seed=-7, stream=True):
        streamed[chunk.choices[0].index] += chunk.choices[0].text
    assert streamed == seeded


@pytest.mark.parametrize("narrow", [{"top_k": 1}, {"top_p": 1e-6}, {"top_p": 0}, {"min_p": 1}])
def test_each_filter_can_leave_only_the_likeliest_token(smol, greedy, narrow):
    assert not greedy["text"].startswith(text(smol, temperature=2, seed=1, max_tokens=4))
    assert greedy["text"].startswith(text(smol, temperature=2, seed=1, max_tokens=4, extra=narrow))


@pytest.mark.parametrize("penalty", [{"repetition_penalty": 5}, {"presence_penalty": 2}, {"frequency_penalty": 2}])
def test_each_penalty_breaks_a_loop(smol, penalty):
    plain, penalised = (
        complete(smol, "red blue red blue red", temperature=0, max_tokens=12, logprobs=0, extra=extra).choices[0]
        for extra in [None, penalty]
    )
    assert len(set(penalised.logprobs.tokens)) > len(set(plain.logprobs.tokens))


def test_a_bias_forces_or_bans_a_token(smol, greedy):
    first = greedy["tokens"][0]
    word = text(smol, temperature=0, max_tokens=1)
    assert text(smol, max_tokens=3, logit_bias={str(first): 100}) == 3 * word
    assert text(smol, temperature=0, max_tokens=1, logit_bias={str(first): -100}) != word


@pytest.mark.parametrize("stream", [False, True])
def test_a_stop_text_ends_the_text_even_across_tokens(smol, greedy, stream):
    stop = greedy["text"][12:22]
    for field in [stop, ["never said", stop]]:
        reply = complete(smol, temperature=0, stop=field, stream=stream)
        choices = [chunk.choices[0] for chunk in reply] if stream else reply.choices
        assert "".join(choice.text for choice in choices) == greedy["text"].split(stop)[0]
        assert choices[-1].finish_reason == "stop"


def test_the_end_token_stops_unless_it_is_ignored(smol):
    ends = {"logit_bias": {"2": 100}, "max_tokens": 5}
    stopped, ignored = complete(smol, **ends), complete(smol, **ends, extra={"ignore_eos": True})
    assert (stopped.choices[0].finish_reason, stopped.usage.completion_tokens) == ("stop", 1)
    assert (ignored.choices[0].finish_reason, ignored.usage.completion_tokens) == ("length", 5)


def test_logprobs_are_those_of_transformers(smol):
    logprobs = complete(smol, temperature=0, max_tokens=3, logprobs=5).choices[0].logprobs
    assert [len(top) for top in logprobs.top_logprobs] == [5, 5, 5]
    assert [top[token] for token, top in zip(logprobs.tokens, logprobs.top_logprobs)] == logprobs.token_logprobs
    values, logits = list(logprobs.top_logprobs[0].values()), [logit for _, logit in ENGLISH["top_logits"][:5]]
    assert [it - values[0] for it in values] == pytest.approx([it - logits[0] for it in logits], abs=0.05)
    assert 0 < sum(map(math.exp, values)) < 1


@pytest.mark.parametrize("stream", [False, True])
def test_echo_returns_the_prompt_with_its_logprobs(smol, greedy, stream):
    for prompt in [PROMPT, greedy["prompt_tokens"]]:
        reply = complete(smol, prompt, temperature=0, max_tokens=4, echo=True, logprobs=1, stream=stream)
        choices = [chunk.choices[0] for chunk in reply] if stream else reply.choices
        whole = "".join(choice.text for choice in choices)
        tokens, values, offsets = (
            [item for choice in choices for item in getattr(choice.logprobs, column)]
            for column in ["tokens", "token_logprobs", "text_offset"]
        )
        assert whole == "".join(tokens) == PROMPT + text(smol, temperature=0, max_tokens=4)
        assert offsets == [len("".join(tokens[:index])) for index in range(len(tokens))]
        assert values[0] is None and all(value < 0 for value in values[1:])
        assert len(values) == len(greedy["prompt_tokens"]) + 4


def test_a_prompt_can_be_scored_with_nothing_generated(tiny):
    reply = complete(tiny, [checkpoints.START, *"aé!".encode()], max_tokens=0, echo=True, logprobs=0)
    (choice,) = reply.choices
    assert (choice.text, choice.finish_reason, reply.usage.completion_tokens) == ("<s>aé!", "length", 0)
    assert choice.logprobs.tokens == ["<s>", "a", "bytes:\\xc3", "bytes:\\xa9", "!"]
    assert [choice.logprobs.text_offset[index] for index in [0, 1, 2, 4]] == [0, 3, 4, 5]
    assert complete(tiny, "a", max_tokens=0, echo=True, logprobs=1).choices[0].logprobs.token_logprobs == [None]
    assert text(tiny, "a", max_tokens=0) == ""


def test_a_stream_never_splits_a_character(tiny):
    fields = {"prompt": "a", "seed": 3, "max_tokens": 300, "extra": {"ignore_eos": True}}
    whole = text(tiny, **fields)
    assert any(ord(letter) > 127 and letter != "\ufffd" for letter in whole)
    assert "".join(chunk.choices[0].text for chunk in complete(tiny, stream=True, **fields)) == whole


def test_usage_and_metrics_count_cached_tokens(serve, babbler):
    server = serve(babbler)
    replies = [complete(server, "ab" * 100, max_tokens=5, extra={"ignore_eos": True}) for _ in range(2)]
    assert [reply.usage.prompt_tokens_details.cached_tokens for reply in replies] == [0, 192]
    expected = {
        "prompt_tokens_total": 400,
        "prefix_cache_queries_total": 400,
        "prefix_cache_hits_total": 192,
        "generation_tokens_total": 10,
        "request_success_total": 2,
        "time_to_first_token_seconds_count": 2,
        "inter_token_latency_seconds_count": 8,
        "e2e_request_latency_seconds_count": 2,
    }
    assert {name: server.metric(name, model_name=server.model) for name in expected} == expected
    assert server.metric("request_success_total", finished_reason="length") == 2
    assert 0 < server.metric("time_to_first_token_seconds_sum") < server.metric("e2e_request_latency_seconds_sum")
