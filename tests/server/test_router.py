"""Two servers behind `vllm-router`, as docs/server.md starts them."""

import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import checkpoints
import openai
import pytest
from program import PATIENCE, wait_until

KEY = "sk-test-router"


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def router(servers):
    port, metrics_port = free_ports(2)
    command = [Path(sys.executable).with_name("vllm-router"), "--worker-urls", *(server.url for server in servers)]
    command += ["--host", "127.0.0.1", "--port", str(port), "--policy", "round_robin"]
    command += ["--prometheus-host", "127.0.0.1", "--prometheus-port", str(metrics_port)]
    process = subprocess.Popen([*command, "--worker-startup-check-interval", "1"])

    def is_listening():
        assert process.poll() is None
        with socket.socket() as connection:
            return connection.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(is_listening)
        with openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=KEY, max_retries=0, timeout=PATIENCE) as it:
            yield it
    finally:
        process.kill()
        process.wait()


def ask_in_every_way(client):
    chat = {"model": "tiny", "messages": [{"role": "user", "content": "a"}]}
    completion = {"model": "tiny", "prompt": "a"}
    return [
        client.chat.completions.create(**chat).choices[0].message.content,
        "".join(it.choices[0].delta.content or "" for it in client.chat.completions.create(**chat, stream=True)),
        client.completions.create(**completion).choices[0].text,
        "".join(it.choices[0].text for it in client.completions.create(**completion, stream=True)),
    ]


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_new_requests_succeed_after_one_of_two_servers_has_ended(serve, tmp_path, ending):
    names = ["first", "second"]
    folders = [checkpoints.scripted(tmp_path / name, [name]) for name in names]
    servers = [serve(folder, "--served-model-name", "tiny", TILEGPT_API_KEY=KEY) for folder in folders]
    with router(servers) as client:
        assert set(ask_in_every_way(client)) == set(names)
        getattr(servers[0].process, ending)()
        servers[0].process.wait(PATIENCE)
        for _ in range(3):
            assert ask_in_every_way(client) == ["second"] * 4
