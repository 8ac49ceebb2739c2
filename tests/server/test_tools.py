"""Tool calls and reasoning, from checkpoints that say a fixed text, through OpenAI's client."""

import json

import checkpoints
import openai
import pydantic
import pytest

QWEN = (
    "{% if tools %}Put calls in <tool_call></tool_call>. Tools: {{ tools|tojson }}\n{% endif %}"
    "{% for message in messages %}[{{ message.role }}]{{ message.content }}"
    "{% for call in message.tool_calls or [] %}<tool_call>{{ call.function|tojson }}</tool_call>{% endfor %}"
    "{% endfor %}[assistant]"
)
LLAMA = (
    '{% if tools %}Reply with {"name": a name, "parameters": {...}}. Tools: {{ tools|tojson }}\n{% endif %}'
    "{% for message in messages %}[{{ message.role }}]{{ message.content }}{% endfor %}[assistant]"
)
# The model opens its own thought, unless the template writes an empty one.
THINKING = QWEN + "{% if enable_thinking is false %}<think></think>\t{% endif %}"
OPENED = QWEN + "<think>\t"

ASK = [{"role": "user", "content": "Is it raining?"}]
CITY = {
    "type": "object",
    "properties": {"city": {"enum": ["Oslo", "Tromsø"]}},
    "required": ["city"],
    "additionalProperties": False,
}
TOOLS = [
    {"type": "function", "function": {"name": "weather", "parameters": CITY}},
    {"type": "function", "function": {"name": "clock"}},
]
NAMED = {"type": "function", "function": {"name": "clock"}}
OSLO = ("weather", {"city": "Oslo"})
QWEN_CALL = ["<tool_call>", '\n{"name": "wea', 'ther", "arguments": {"ci', 'ty": "Oslo"}}\n', "</tool_call>"]
LLAMA_CALL = ['{"name": "wea', 'ther", "parameters": {"ci', 'ty": "Oslo"}}']
THOUGHT = ["<think>", "\nLook", " it up.\n", "</think>", "\n\n"]
MARKERS = ["<think>", "</think>", "<tool_call>", "</tool_call>", "<|python_tag|>"]


class Place(pydantic.BaseModel):
    city: str


@pytest.fixture
def saying(serve, tmp_path):
    return lambda pieces, template, special=(): serve(checkpoints.scripted(tmp_path, pieces, template, special))


def reply(server, **request):
    """The reasoning, content, calls and finish reason, which a stream must give too."""
    request = {"model": server.model, "messages": ASK, "temperature": 0, "max_tokens": 300} | request
    choice = server.client.chat.completions.create(**request).choices[0]
    calls = choice.message.tool_calls or []
    assert len({call.id for call in calls}) == len(calls)
    calls = [(call.function.name, json.loads(call.function.arguments)) for call in calls]
    whole = getattr(choice.message, "reasoning_content", None), choice.message.content, calls, choice.finish_reason

    chunks = [chunk.choices[0] for chunk in server.client.chat.completions.create(**request, stream=True)]
    parts = [call for chunk in chunks for call in chunk.delta.tool_calls or []]
    assert [(call.index, call.type, bool(call.id)) for call in parts] == [
        (n, "function", True) for n in range(len(calls))
    ]
    assert whole == (
        "".join(getattr(chunk.delta, "reasoning_content", None) or "" for chunk in chunks) or None,
        "".join(chunk.delta.content or "" for chunk in chunks) or (None if parts else ""),
        [(call.function.name, json.loads(call.function.arguments)) for call in parts],
        chunks[-1].finish_reason,
    )
    return whole


@pytest.mark.parametrize(
    ("pieces", "template", "special"),
    [
        (QWEN_CALL, QWEN, []),
        (QWEN_CALL, QWEN, MARKERS),
        (LLAMA_CALL, LLAMA, []),
        (["<|python_tag|>", *LLAMA_CALL], LLAMA, MARKERS),
    ],
)
def test_a_call_is_read_in_either_format(saying, pieces, template, special):
    server = saying(pieces, template, special)
    for choice in ["auto", "required", {"type": "function", "function": {"name": "weather"}}]:
        assert reply(server, tools=TOOLS, tool_choice=choice) == (None, None, [OSLO], "tool_calls")
    text = "".join(piece for piece in pieces if piece not in special)
    assert reply(server, tools=TOOLS, tool_choice="none") == reply(server) == (None, text, [], "stop")

    tool = openai.pydantic_function_tool(Place, name="weather")
    with server.client.chat.completions.stream(model=server.model, messages=ASK, tools=[tool], temperature=0) as stream:
        [call] = stream.get_final_completion().choices[0].message.tool_calls
    assert call.function.parsed_arguments == Place(city="Oslo")


def test_content_may_come_before_several_calls(saying):
    second = '\n<tool_call>{"name": "clock", "arguments": {}}</tool_call>'
    server = saying(["I will look.\n", *QWEN_CALL, second], QWEN)
    assert reply(server, tools=TOOLS) == (None, "I will look.", [OSLO, ("clock", {})], "tool_calls")
    assert reply(server, tools=TOOLS, parallel_tool_calls=False)[2] == [OSLO]


@pytest.mark.parametrize(("pieces", "template"), [(QWEN_CALL, QWEN), (LLAMA_CALL, LLAMA)])
def test_a_call_that_is_malformed_or_cut_short_is_content(saying, pieces, template):
    pieces = [piece.replace('"Oslo"', "Oslo") for piece in pieces]
    server = saying(pieces, template, MARKERS)
    assert reply(server, tools=TOOLS) == (None, "".join(pieces), [], "stop")
    assert reply(server, tools=TOOLS, max_tokens=2) == (None, "".join(pieces[:2]), [], "length")


@pytest.mark.parametrize("template", [QWEN, LLAMA])
def test_a_model_that_would_rather_talk_is_made_to_call(saying, template):
    server = saying(["No", " idea."], template)
    assert reply(server, tools=TOOLS) == (None, "No idea.", [], "stop")
    assert reply(server, tools=TOOLS, tool_choice=NAMED) == (None, None, [("clock", {})], "tool_calls")
    allowed = [[OSLO], [("weather", {"city": "Tromsø"})], [("clock", {})]]
    for seed in range(10):
        request = {"tool_choice": "required", "parallel_tool_calls": False, "temperature": 2, "seed": seed}
        _, content, calls, reason = reply(server, tools=TOOLS, **request)
        assert (content, reason) == (None, "tool_calls") and calls in allowed


def test_tools_calls_and_results_reach_the_template(saying):
    server = saying(QWEN_CALL, QWEN)
    request = {"model": server.model, "tools": TOOLS, "temperature": 0}
    message = server.client.chat.completions.create(**request, messages=ASK).choices[0].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Rain."}
    usage = server.client.chat.completions.create(**request, messages=[*ASK, message, result]).usage
    prompt = (
        f"Put calls in <tool_call></tool_call>. Tools: {json.dumps(TOOLS, ensure_ascii=False)}\n[user]Is it raining?"
        '[assistant]<tool_call>{"name": "weather", "arguments": {"city": "Oslo"}}</tool_call>[tool]Rain.[assistant]'
    )
    assert usage.prompt_tokens == len(prompt.encode())


@pytest.mark.parametrize("special", [[], MARKERS])
@pytest.mark.parametrize(("thought", "template"), [(THOUGHT, THINKING), (THOUGHT[1:], OPENED)])
def test_reasoning_comes_before_an_answer_or_a_call(serve, tmp_path, thought, template, special):
    server = serve(checkpoints.scripted(tmp_path / "json", [*thought, '{"city":', ' "Oslo"}'], template, special))
    schema = {"type": "json_schema", "json_schema": {"name": "place", "schema": CITY}}
    for request in [{}, {"response_format": schema}, {"response_format": schema, "tools": TOOLS}]:
        assert reply(server, **request) == ("Look it up.", '{"city": "Oslo"}', [], "stop")
    assert reply(server, max_tokens=thought.index("\nLook") + 1) == ("Look", "", [], "length")
    assert reply(server, tools=TOOLS, tool_choice=NAMED) == ("Look it up.", None, [("clock", {})], "tool_calls")

    server = serve(checkpoints.scripted(tmp_path / "call", thought + QWEN_CALL, template, special))
    for request in [{}, {"tool_choice": "required"}, {"response_format": schema}]:
        assert reply(server, tools=TOOLS, **request) == ("Look it up.", None, [OSLO], "tool_calls")


def test_a_keyword_turns_thinking_off(saying):
    server = saying([*THOUGHT, "Yes."], THINKING)
    request = {"tools": TOOLS, "tool_choice": NAMED, "extra_body": {"chat_template_kwargs": {"enable_thinking": False}}}
    assert reply(server, **request) == (None, None, [("clock", {})], "tool_calls")


def test_a_model_whose_template_has_no_thoughts_or_tools_is_taken_at_its_word(saying):
    server = saying([*THOUGHT, *QWEN_CALL], checkpoints.CHATML)
    assert reply(server) == (None, "".join(THOUGHT + QWEN_CALL), [], "stop")
    error = server.post("/v1/chat/completions", {"model": server.model, "messages": ASK, "tools": TOOLS}).refusal()
    assert error["param"] == "tools" and "template" in error["message"]


def test_bad_tools_are_refused_by_name(saying):
    server = saying(["No."], QWEN)

    def tool(**function):
        return [{"type": "function", "function": {"name": "f"} | function}]

    unenforceable = tool(parameters={"properties": {"a": {"type": "array", "uniqueItems": True}}})
    for request, param, words in [
        ({"tools": [{"type": "custom"}]}, "tools", "tools[0].type"),
        ({"tools": tool(name="")}, "tools", "tools[0].function.name"),
        ({"tools": tool() * 2}, "tools", "tools[1].function.name"),
        ({"tools": tool() * 129}, "tools", "128"),
        ({"tools": tool(parameters={"type": "string"})}, "tools", "tools[0].function.parameters"),
        ({"tools": tool(), "tool_choice": NAMED}, "tool_choice", "not in tools"),
        ({"tools": tool(), "tool_choice": "any"}, "tool_choice", "required"),
        ({"tool_choice": "required"}, "tool_choice", "not in tools"),
        ({"tools": unenforceable, "tool_choice": "required"}, None, "uniqueItems"),
    ]:
        error = server.post("/v1/chat/completions", {"model": server.model, "messages": ASK} | request).refusal()
        assert words in error["message"] and param in (None, error["param"])
    assert reply(server, tools=unenforceable) == (None, "No.", [], "stop")
