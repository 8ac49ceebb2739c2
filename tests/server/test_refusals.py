"""Requests that are wrong or too large get an error that names the field or the limit, and harm nobody."""

import json
import random

import pytest
from program import CHAT, COMPLETIONS, finish

ASKS = {COMPLETIONS: {"prompt": "a"}, CHAT: {"messages": [{"role": "user", "content": "a"}]}}
EITHER = [
    ("temperature", -1, "-1"),
    ("temperature", "hot", "invalid type"),
    ("temperature", 1e300, "finite"),
    ("top_p", 1.5, "at most 1"),
    ("top_k", -2, "-1"),
    ("min_p", 2, "1"),
    ("presence_penalty", 3, "2"),
    ("frequency_penalty", -3, "2"),
    ("repetition_penalty", 0, "above 0"),
    ("logit_bias", {"1": 101}, "100"),
    ("logit_bias", {"one": 1}, "invalid"),
    ("seed", 0.5, "invalid"),
    ("stop", "", "empty"),
    ("stop", 7, "a string or a list"),
    ("stop", ["x"] * 33, "limit is 32"),
    ("stop", "x" * 1025, "1024 bytes"),
    ("n", 0, "128"),
    ("n", 129, "128"),
    ("max_tokens", -1, "-1"),
    ("stream", "yes", "boolean"),
    ("response_format", {"type": "yaml"}, "json_schema"),
    ("response_format", {"type": "json_object", "schema": {}}, "schema"),
    ("best_of", 2, "only 1"),
    ("min_tokens", 5, "only 0"),
    ("guided_regex", "a+", "not supported"),
    ("temprature", 0, "not supported"),
]
CASES = [(path, *case) for path in ASKS for case in EITHER] + [
    (COMPLETIONS, "prompt", None, "required"),
    (COMPLETIONS, "prompt", [], "empty"),
    (COMPLETIONS, "prompt", [1, -1], "token ids"),
    (COMPLETIONS, "prompt", ["a"] * 2049, "limit of 2048"),
    (COMPLETIONS, "logprobs", 21, "20"),
    (COMPLETIONS, "suffix", "end", "only"),
    (COMPLETIONS, "tools", [], "not supported"),
    (CHAT, "messages", None, "required"),
    (CHAT, "messages", [{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}], "image_url"),
    (CHAT, "top_logprobs", 2, "logprobs"),
    (CHAT, "echo", True, "only false"),
    (CHAT, "reasoning_effort", "low", "not supported"),
    (CHAT, "tools", [{"type": "function", "function": {"name": "f"}}], "template"),
]


@pytest.mark.parametrize("path, field, value, cause", CASES, ids=lambda it: str(it)[:20])
def test_a_bad_field_is_refused_by_name(tiny, path, field, value, cause):
    error = tiny.post(path, ASKS[path] | {field: value}).refusal()
    assert (error["param"], error["type"]) == (field, "invalid_request_error")
    assert field in error["message"] and cause in error["message"]


@pytest.mark.parametrize("path", ASKS)
def test_fields_that_change_nothing_are_accepted(tiny, path):
    harmless = {"user": "u", "store": True, "metadata": {"a": "b"}, "best_of": 1, "echo": False, "unheard_of": None}
    assert tiny.post(path, ASKS[path] | harmless | {"max_tokens": 1, "stop": [], "seed": None}).status == 200


def test_a_token_beyond_the_vocabulary_is_refused(tiny):
    for fields in [{"prompt": [1, 258]}, {"prompt": "a", "logit_bias": {"258": 1}}]:
        assert "258" in tiny.post(COMPLETIONS, fields).refusal()["message"]


def test_a_prompt_must_leave_room_in_the_context(serve, babbler):
    server = serve(babbler, "--max-context", "100")
    too_long = [(COMPLETIONS, {"prompt": ["a", "a" * length]}) for length in [100, 101]]
    for path, fields in [*too_long, (CHAT, {"messages": [{"role": "user", "content": "a" * 100}]})]:
        error = server.post(path, fields | {"stream": True}).refusal()
        assert error["code"] == "context_length_exceeded" and "100" in error["message"]
    reply = server.post(COMPLETIONS, {"prompt": "a" * 99, "max_tokens": 2**64 - 1, "ignore_eos": True}).json()
    assert (reply["usage"]["completion_tokens"], reply["choices"][0]["finish_reason"]) == (1, "length")


def test_a_reply_that_would_take_too_much_memory_is_refused(tiny):
    for fields in [{"prompt": "a", "max_tokens": 8000, "logprobs": 20}, {"prompt": [[1] * 8000] * 9}]:
        assert str(1 << 23) in tiny.post(COMPLETIONS, fields | {"n": 128}).refusal()["message"]


@pytest.mark.parametrize(
    "body, status, cause",
    [
        (b"", 400, "not valid JSON"),
        (b'{"prompt": "a"', 400, "not valid JSON"),
        (b'{"prompt": "\\ud800"}', 400, "not valid JSON"),
        (b'{"prompt": "\xff"}', 400, "UTF-8"),
        (b"[]", 400, "object"),
        (b'{"user": ' + b"[" * 64 + b"]" * 64 + b"}", 400, "64 levels"),
        (b"[" * 100_000, 400, "64 levels"),
        (b" " * (8 << 20) + b"{}", 413, "8 MiB"),
        (b" " * (40 << 20), 413, "8 MiB"),
    ],
    ids=lambda it: str(it)[:20],
)
def test_a_bad_body_is_refused(tiny, body, status, cause):
    assert cause in tiny.post(COMPLETIONS, body).refusal(status)["message"]


def test_a_chunked_body_has_the_same_limit(tiny):
    def send(chunks):
        return tiny.request("POST", COMPLETIONS, iter(chunks), content_type="application/json")

    assert send([b'{"prompt"', b': "a"}']).status == 200
    assert "8 MiB" in send([b" " * (1 << 20)] * 9).refusal(413)["message"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_may_have_a_byte_order_mark(tiny, encoding):
    body = '{"prompt": "é",\r\n"max_tokens": 0, "echo": true}\r\n'.encode(encoding)
    assert tiny.post(COMPLETIONS, body).json()["choices"][0]["text"] == "é"


@pytest.mark.parametrize("path", ASKS)
def test_a_schema_may_not_be_too_large_or_deep(tiny, path):
    wide = {"enum": [f"label {index}" for index in range(200_000)]}
    deep = {"type": "null"}
    for _ in range(70):
        deep = {"type": "array", "items": deep}
    links = {f"d{index}": {"$ref": f"#/$defs/d{index + 1}"} for index in range(5000)}
    chained = {"$defs": links | {"d5000": {"type": "null"}}, "allOf": [{"$ref": "#/$defs/d0"}, {"type": "null"}]}
    for schema in [wide, deep, chained]:
        form = {"type": "json_schema", "json_schema": {"name": "it", "schema": schema}}
        message = tiny.post(path, ASKS[path] | {"response_format": form}).refusal()["message"]
        assert any(word in message for word in ["limit", "at most", "too "]), message


def test_an_error_quotes_little_of_the_request(tiny):
    for fields in [{"n": "x" * 100_000}, {"x" * 100_000: 1}, {"model": "x" * 100_000}]:
        reply = tiny.post(COMPLETIONS, ASKS[COMPLETIONS] | fields)
        assert reply.status in {400, 404} and len(reply.text) < 5000


def test_a_wrong_route_lists_the_right_ones(tiny):
    assert CHAT in tiny.post("/chat/completions", {}).refusal(404)["message"]
    assert "POST" in tiny.get(CHAT).refusal(405)["message"]
    assert tiny.get("/v1/models/%ff").refusal(404)["code"] == "model_not_found"
    connection = tiny.connect()
    connection.sendall(b"\x16\x03\x01 not HTTP\r\n\r\n")
    assert finish(connection).status == 400


def test_no_mix_of_odd_values_ends_the_server_or_spoils_an_answer(tiny):
    probe = {"prompt": "The probe", "temperature": 0, "max_tokens": 8}
    expected = tiny.post(COMPLETIONS, probe).json()["choices"]
    names = [name for _, name, _, _ in CASES] + ["ignore_eos", "chat_template_kwargs", "tool_choice", "stream_options"]
    values = [0, 1, 2, -1, 1e-45, 1e-38, 3e38, 2**31, 2**63, 2**64 - 1, True, "", "\0", [], [[]], [0], {}, {"0": -100}]
    draw = random.Random(1)
    for _ in range(600):
        path = draw.choice(list(ASKS))
        odd = {draw.choice(names): draw.choice(values) for _ in range(draw.choice([1, 1, 2]))}
        connection = tiny.begin(path, ASKS[path] | odd | {"max_tokens": draw.choice([0, 1, 4])})
        assert tiny.post(COMPLETIONS, probe).json()["choices"] == expected, odd
        reply = finish(connection)
        assert reply.status in {200, 400}, json.dumps(odd) + reply.text
