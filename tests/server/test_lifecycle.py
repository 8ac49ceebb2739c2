"""Clients that leave, stall or crowd in, and a server that is ended or whose device fails."""

import http.client
import re
import resource
import signal
import subprocess
from pathlib import Path

import openai
import pytest
from program import COMPLETIONS, PATIENCE, finish, wait_until

SHORT = {"prompt": "a", "max_tokens": 4, "temperature": 0}
ENDLESS = {"prompt": "a", "max_tokens": 250_000, "ignore_eos": True}
# It soon fills the buffers between the server and a client that does not read.
TORRENT = ENDLESS | {"stream": True, "max_tokens": 20_000, "logprobs": 20, "n": 16}


def running(server, count):
    wait_until(lambda: server.metric("num_requests_running") == count)


def aborted(server):
    return server.metric("request_success_total", finished_reason="abort")


def is_listening(server):
    try:
        server.connect().close()
    except ConnectionError:
        return False
    return True


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_goes_away_frees_its_pages(serve, marathon, stream):
    server = serve(marathon)
    with server.begin(COMPLETIONS, ENDLESS | {"n": 3, "stream": stream}):
        running(server, 3)
        assert 0 < server.metric("kv_cache_usage_perc") < 1
    server.wait_until_idle()
    assert aborted(server) == 3


def test_a_stop_text_frees_its_pages(serve, marathon):
    server = serve(marathon)
    reply = server.post(COMPLETIONS, ENDLESS | {"stop": "xx", "logit_bias": {str(ord("x")): 100}}).json()
    assert reply["usage"]["completion_tokens"] == 2
    server.wait_until_idle()


def test_a_client_that_stops_reading_holds_nobody_up(serve, marathon):
    server = serve(marathon, "--client-timeout", "3600")
    expected = server.post(COMPLETIONS, SHORT).json()["choices"]

    def is_stalled():
        # Its tokens are counted as they are written.
        before = server.metric("generation_tokens_total")
        assert server.post(COMPLETIONS, SHORT).json()["choices"] == expected
        return server.metric("generation_tokens_total") == before + 4 > 100

    with server.begin(COMPLETIONS, TORRENT):
        wait_until(lambda: all(is_stalled() for _ in range(5)))
        assert aborted(server) == 0


def test_a_client_that_stops_reading_is_dropped(serve, marathon):
    server = serve(marathon, "--client-timeout", "1")
    with server.begin(COMPLETIONS, TORRENT) as connection:
        wait_until(lambda: aborted(server) == 16)
        server.wait_until_idle()
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            finish(connection)


def test_idle_and_slow_connections_are_closed_but_a_long_wait_is_not(serve, marathon):
    server = serve(marathon, "--client-timeout", "1")
    waiting, silent, half_head, half_body, kept = (
        server.begin(COMPLETIONS, ENDLESS),
        *(server.connect() for _ in "1234"),
    )
    head = b"POST /v1/completions HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: 9\r\n"
    half_head.sendall(head)
    half_body.sendall(head + b"\r\n{")
    kept.sendall(b"GET /health HTTP/1.1\r\n\r\n")
    with waiting, silent, half_head, kept:
        assert "--client-timeout" in finish(half_body).refusal(408)["message"]
        assert silent.recv(1) == half_head.recv(1) == b""
        assert kept.makefile("rb").read().startswith(b"HTTP/1.1 200")
        assert (server.metric("num_requests_running"), aborted(server)) == (1, 0)


def test_the_server_outlasts_more_connections_than_it_has_files_for(serve, babbler):
    server = serve(babbler, "--client-timeout", "1")
    limit = len(list(Path(f"/proc/{server.process.pid}/fd").iterdir())) + 20
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (limit, limit))
    idle = [server.connect() for _ in range(30)]
    assert server.post(COMPLETIONS, SHORT).status == 200
    for connection in idle:
        connection.close()


def test_a_full_queue_gives_429_until_there_is_room(serve, marathon):
    server = serve(marathon, "--max-sequences", "3")
    assert "limit of 3" in server.post(COMPLETIONS, SHORT | {"n": 4}).refusal()["message"]
    with server.begin(COMPLETIONS, ENDLESS | {"n": 2}):
        running(server, 2)
        with pytest.raises(openai.RateLimitError, match="--max-sequences") as refusal:
            server.client.completions.create(model=server.model, n=2, stream=True, **SHORT)
        assert refusal.value.response.headers["retry-after"] == "1"
        assert server.post(COMPLETIONS, SHORT).status == server.get("/health").status == 200
    server.wait_until_idle()
    assert server.post(COMPLETIONS, SHORT | {"n": 3}).status == 200


def test_requests_beyond_the_cache_wait(serve, marathon):
    # About 250 pages, of which each of these prompts takes more than half.
    server = serve(marathon, "--kv-memory", "2MiB")
    first, second = (server.begin(COMPLETIONS, ENDLESS | {"prompt": letter * 9000}) for letter in "ab")
    with first, second:
        wait_until(lambda: server.metric("num_requests_waiting") == 1 and server.metric("kv_cache_usage_perc") > 0.5)
    server.wait_until_idle()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_running_requests_finish(serve, marathon, ending):
    server = serve(marathon, "--client-timeout", "3600")
    fields = ENDLESS | {"max_tokens": 3000}
    idle, whole, streamed = (
        server.connect(),
        *(server.begin(COMPLETIONS, fields | {"stream": it}) for it in [False, True]),
    )
    wait_until(lambda: server.metric("time_to_first_token_seconds_count") == 2)
    server.process.send_signal(ending)
    with idle:
        assert finish(streamed).events()[-1]["choices"][0]["finish_reason"] == "length"
        assert finish(whole).json()["usage"]["completion_tokens"] == 3000
        assert server.process.wait(PATIENCE) == 0


def test_after_a_signal_nobody_new_gets_in_and_a_second_ends_all(serve, marathon):
    server = serve(marathon)
    with server.begin(COMPLETIONS, ENDLESS):
        running(server, 1)
        server.process.terminate()
        wait_until(lambda: not is_listening(server))
        assert server.process.poll() is None
        server.process.terminate()
        assert server.process.wait(PATIENCE) == 1
    assert "second signal" in server.log()


def test_an_idle_server_sleeps(serve, babbler):
    server = serve(babbler)
    server.post(COMPLETIONS, SHORT)
    threads = Path(f"/proc/{server.process.pid}/task").iterdir()
    (stepper,) = (thread for thread in threads if (thread / "comm").read_text() == "stepper\n")
    wait_until(lambda: all("State:\tS" in (stepper / "status").read_text() for _ in range(1000)))


def mock_driver(folder):
    """Builds a driver whose other calls, which are all that the runtime names, just succeed."""
    here = Path(__file__).parent
    bindings = "".join((here / f"../../tile-runtime/src/cuda/{name}.rs").read_text() for name in ["symbols", "driver"])
    calls = sorted(set(re.findall(r"\bcu[A-Z]\w+", bindings)))
    (folder / "rest.c").write_text("".join(f"__attribute__((weak)) int {call}() {{ return 0; }}\n" for call in calls))
    sources = [here / "failing_driver.c", folder / "rest.c"]
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "libcuda.so.1", *sources], check=True)


def test_after_a_device_error_health_fails_and_the_process_ends(serve, marathon, tmp_path):
    mock_driver(tmp_path)
    fault = tmp_path / "fault"
    server = serve(marathon, device="cuda", LD_LIBRARY_PATH=str(tmp_path), MOCK_FAULT=str(fault))
    assert server.post(COMPLETIONS, SHORT).json()["choices"][0]["text"] == "\0" * 4
    whole, streamed = (server.begin(COMPLETIONS, ENDLESS | {"stream": stream}) for stream in [False, True])
    running(server, 2)
    assert server.get("/health").status == 200

    fault.touch()
    assert "ILLEGAL_ADDRESS" in finish(whole).refusal(500)["message"]
    for reply in [server.get("/health"), server.post(COMPLETIONS, SHORT)]:
        assert reply.refusal(503)["type"] == "server_error"
    assert "ILLEGAL_ADDRESS" in finish(streamed).events()[-1]["error"]["message"]
    assert server.process.wait(PATIENCE) == 1
    assert re.search(r"^error: the engine failed: .*ILLEGAL_ADDRESS", server.log(), re.MULTILINE)
