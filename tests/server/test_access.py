"""The key, web pages, and what the log holds."""

import os
import socket
import subprocess

import openai
import pytest
from program import CHAT, COMPLETIONS, PATIENCE, PROGRAM

KEY = "sk-test-5b1c9e"
ASK = {"prompt": "a", "max_tokens": 1}


def run(*flags, **environment):
    command = [PROGRAM, "serve", "--device", "cpu", *flags]
    return subprocess.run(
        command, check=False, capture_output=True, text=True, env=os.environ | environment, timeout=PATIENCE
    )


@pytest.mark.parametrize(
    "flags, environment",
    [(["--api-key", KEY], {"TILEGPT_API_KEY": "overruled"}), ([], {"TILEGPT_API_KEY": f"\ufeff{KEY}\r\n"})],
)
def test_no_v1_route_answers_without_the_key(serve, babbler, flags, environment):
    server = serve(babbler, *flags, **environment)
    wrong = [f"Bearer {KEY[:-1]}", f"Bearer {KEY}x", "Bearer overruled", "Bearer ", f"Basic {KEY}", KEY]
    for headers in [{}, *({"authorization": value} for value in wrong)]:
        paths = ["/v1/models", f"/v1/models/{server.model}", "/v1/unknown", "//v1/models", "/health/../v1/models"]
        replies = [server.post(path, ASK, **headers) for path in [COMPLETIONS, CHAT]]
        replies += [server.get(path, **headers) for path in paths] + [server.request("OPTIONS", CHAT, **headers)]
        for reply in replies:
            assert reply.refusal(401)["code"] == "invalid_api_key" and KEY[:-1] not in reply.text
    with pytest.raises(openai.AuthenticationError):
        server.client.models.list()

    assert server.client.with_options(api_key=KEY).completions.create(model=server.model, **ASK).choices
    assert server.post(COMPLETIONS, ASK, authorization=f"bearer {KEY}", host="llm.example.com").status == 200
    assert server.get("/health").status == server.get("/metrics").status == 200
    assert KEY[:-1] not in server.log() + server.get("/metrics").text


def test_neither_help_nor_an_error_shows_the_key():
    described = run("--help", TILEGPT_API_KEY=KEY)
    assert "TILEGPT_API_KEY" in described.stdout and KEY not in described.stdout
    for key in ["", " ", f"{KEY} é"]:
        for refused in [run("--port", "0", "--api-key", key), run("--port", "0", TILEGPT_API_KEY=key)]:
            assert refused.returncode == 1 and "a key must be" in refused.stderr and KEY not in refused.stderr


def test_a_web_page_cannot_use_a_server_that_has_no_key(tiny):
    pages = [{"origin": "https://example.com"}, {"origin": "null"}, {"origin": "http://localhost:3000"}]
    rebound = [{"host": name} for name in ["example.com", f"example.com:{tiny.port}", "127.0.0.1.example.com", "com."]]
    for headers in [*pages, *rebound, {"sec_fetch_site": "cross-site"}]:
        replies = [tiny.get(path, **headers) for path in ["/v1/models", "/metrics"]]
        for reply in [*replies, tiny.post(COMPLETIONS, ASK, **headers), tiny.request("OPTIONS", CHAT, **headers)]:
            assert reply.refusal(403) and "access-control-allow-origin" not in reply.headers
    for kind in ["text/plain", "application/x-www-form-urlencoded", "text/plain; application/json"]:
        assert "application/json" in tiny.post(COMPLETIONS, ASK, content_type=kind).refusal(415)["message"]
    assert tiny.request("POST", COMPLETIONS, b'{"prompt": "a"}').refusal(415)


def test_other_clients_can(tiny):
    for host in ["localhost:8000", "127.0.0.1", "[::1]:8000", "gpu-1:8000"]:
        assert tiny.post(COMPLETIONS, ASK, host=host, content_type="Application/JSON; charset=utf-8").status == 200
    # An address that the user typed into the browser.
    assert tiny.get("/v1/models", sec_fetch_site="none").status == 200


def test_an_open_address_with_no_key_gets_a_warning(tmp_path):
    def warns(*flags):
        # The model is missing, so the program ends before it listens.
        ended = run("--model", str(tmp_path), "--port", "0", *flags)
        assert "config.json" in ended.stderr
        return "warning: anyone who can reach" in ended.stderr

    assert warns("--host", "0.0.0.0")
    assert not warns("--host", "0.0.0.0", "--api-key", KEY) and not warns() and not warns("--host", "localhost")


def test_a_port_that_is_taken_is_named(babbler):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ended = run("--model", str(babbler), "--port", str(port))
    assert (ended.returncode, ended.stdout) == (1, "")
    assert ended.stderr.startswith(f"error: cannot listen on 127.0.0.1, port {port}: Address already in use")


def test_no_request_is_logged(serve, babbler):
    server = serve(babbler, "--max-context", "64")
    before = server.log()
    for schema in [{"const": "secret"}, {"secret": 1, "not": {}}]:
        form = {"type": "json_schema", "json_schema": {"name": "secret", "schema": schema}}
        server.post(CHAT, {"messages": [{"role": "user", "content": "secret"}], "response_format": form})
    for body in [{"prompt": "secret"}, {"prompt": "secret" * 99}, {"prompt": "a", "n": "secret"}, b"secret"]:
        server.post(COMPLETIONS, body)
    server.process.terminate()
    assert server.process.wait(PATIENCE) == 0
    assert server.log() == before == f"serving {babbler} at {server.url}\n"
