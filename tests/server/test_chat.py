"""`/v1/chat/completions`, through OpenAI's client."""

import json
from typing import Literal

import checkpoints
import jsonschema
import openai
import pydantic
import pytest
from program import CHAT, COMPLETIONS, SMOLLM2, generate

QUESTION = "What is the capital of France?"


def chat(server, content=QUESTION, **fields):
    fields.setdefault("messages", [{"role": "user", "content": content}])
    return server.client.chat.completions.create(model=server.model, **fields)


def fitting(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


@pytest.fixture(scope="module")
def greedy():
    return generate(SMOLLM2, QUESTION, "--chat")


def test_a_greedy_reply_is_that_of_generate_whole_or_streamed(smol, greedy):
    whole = chat(smol, temperature=0)
    (choice,) = whole.choices
    assert (whole.object, whole.id[:9]) == ("chat.completion", "chatcmpl-")
    assert (choice.message.role, choice.message.content, choice.finish_reason) == ("assistant", greedy["text"], "stop")
    assert (choice.message.tool_calls, choice.logprobs) == (None, None)
    assert whole.usage.prompt_tokens == len(greedy["prompt_tokens"])
    assert whole.usage.completion_tokens == len(greedy["tokens"])

    *chunks, last = chat(smol, temperature=0, stream=True, stream_options={"include_usage": True})
    assert {chunk.object for chunk in chunks} == {"chat.completion.chunk"}
    choices = [chunk.choices[0] for chunk in chunks]
    assert "".join(choice.delta.content or "" for choice in choices) == greedy["text"]
    assert [choice.delta.role for choice in choices] == ["assistant"] + [None] * (len(choices) - 1)
    assert [choice.finish_reason for choice in choices] == [None] * (len(choices) - 1) + ["stop"]
    assert (last.choices, last.usage) == ([], whole.usage)


def test_content_may_be_text_parts(smol, greedy):
    assert chat(smol, [{"type": "text", "text": QUESTION}], temperature=0).choices[0].message.content == greedy["text"]


def test_either_field_limits_the_length_and_the_newer_wins(smol):
    for fields in [{"max_tokens": 2}, {"max_completion_tokens": 2}, {"max_tokens": 5, "max_completion_tokens": 2}]:
        reply = chat(smol, temperature=0, **fields)
        assert (reply.usage.completion_tokens, reply.choices[0].finish_reason) == (2, "length")


def test_a_reply_ends_at_the_context_by_default(serve, babbler):
    reply = chat(serve(babbler, "--max-context", "100"), "hi", extra_body={"ignore_eos": True})
    assert (reply.usage.total_tokens, reply.choices[0].finish_reason) == (100, "length")


def test_the_next_turn_finds_the_last_in_the_cache(smol):
    messages = [{"role": "system", "content": "Be brief. " * 20}, {"role": "user", "content": QUESTION}]
    first = chat(smol, messages=messages, max_tokens=4)
    messages += [first.choices[0].message, {"role": "user", "content": "And of Spain?"}]
    assert chat(smol, messages=messages, max_tokens=1).usage.prompt_tokens_details.cached_tokens == 64


def test_streamed_samples_add_up_to_the_whole_ones_with_their_logprobs(smol):
    fields = {"n": 2, "seed": 5, "temperature": 1.5, "max_tokens": 6, "logprobs": True, "top_logprobs": 3}
    whole = chat(smol, "Tell me a story.", **fields).choices
    assert whole[0].message.content != whole[1].message.content
    messages = [{"role": "user", "content": "Tell me a story."}]
    parts = [chunk.choices[0] for chunk in chat(smol, messages=messages, stream=True, **fields)]
    for choice in whole:
        own = [part for part in parts if part.index == choice.index]
        rows = [row for part in own if part.logprobs for row in part.logprobs.content]
        assert "".join(part.delta.content or "" for part in own) == choice.message.content
        assert [row.token for row in rows] == [row.token for row in choice.logprobs.content]
        assert bytes(byte for row in rows for byte in row.bytes).decode() == choice.message.content
        for row in rows:
            values = [other.logprob for other in row.top_logprobs]
            assert len(values) == 3 and values == sorted(values, reverse=True) and row.logprob <= values[0] < 0


def test_keywords_reach_the_template(serve, tmp_path):
    server = serve(checkpoints.scripted(tmp_path, ["ok"], template="{{ messages[0].content }}{{ tail }}"))
    assert chat(server, "a").usage.prompt_tokens == 1
    assert chat(server, "a", extra_body={"chat_template_kwargs": {"tail": "four"}}).usage.prompt_tokens == 5


def test_a_model_with_no_template_completes_but_does_not_chat(serve, tmp_path):
    server = serve(checkpoints.scripted(tmp_path, ["ok"], template=None))
    assert server.post(COMPLETIONS, {"prompt": "a"}).json()["choices"][0]["text"] == "ok"
    refusal = server.post(CHAT, {"messages": [{"role": "user", "content": "a"}]}).refusal()
    assert "no chat template" in refusal["message"]


class Place(pydantic.BaseModel):
    city: str = pydantic.Field(max_length=20)
    continent: Literal["Africa", "America", "Asia", "Europe"]


class Answer(pydantic.BaseModel):
    place: Place
    is_capital: bool
    rank: int | None = pydantic.Field(ge=1, le=9)


def test_parse_gives_a_pydantic_model_whole_or_streamed(smol):
    messages = [{"role": "user", "content": "Describe Paris in JSON."}]
    fields = {"model": smol.model, "messages": messages, "response_format": Answer, "temperature": 0}
    parsed = smol.client.chat.completions.parse(**fields).choices[0].message.parsed
    assert isinstance(parsed, Answer) and parsed.place.city.lower() == "paris"
    with smol.client.chat.completions.stream(**fields) as stream:
        assert stream.get_final_completion().choices[0].message.parsed == parsed


def test_json_object_gives_an_object(smol):
    reply = chat(smol, "Give only the name of one colour.", temperature=0, response_format={"type": "json_object"})
    assert isinstance(json.loads(reply.choices[0].message.content), dict)


def test_100_of_100_samples_fit_their_schema(smol):
    properties = {"size": {"type": "integer", "minimum": 1, "maximum": 99}, "colour": {"enum": ["red", "green"]}}
    schema = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    reply = chat(smol, "Invent a fruit.", n=100, seed=1, response_format=fitting(schema))
    assert [choice.finish_reason for choice in reply.choices] == ["stop"] * 100
    for choice in reply.choices:
        jsonschema.validate(json.loads(choice.message.content), schema)
    assert len({choice.message.content for choice in reply.choices}) > 10


def test_100_of_100_labels_are_among_the_choices(smol):
    labels = ["positive", "negative", "mixed"]
    fields = {"prompt": "The film was", "n": 100, "seed": 1, "response_format": fitting({"enum": labels})}
    given = [json.loads(choice["text"]) for choice in smol.post(COMPLETIONS, fields).json()["choices"]]
    assert len(given) == 100 and len(set(given)) > 1 and set(given) <= set(labels)


@pytest.mark.parametrize(
    "schema, cause",
    [({"type": "array", "uniqueItems": True}, "uniqueItems"), ({"$ref": "#/$defs/absent"}, "absent"), (7, "schema")],
)
def test_a_schema_that_cannot_be_enforced_is_refused(tiny, schema, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        chat(tiny, response_format=fitting(schema), stream=True)
