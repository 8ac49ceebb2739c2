"""`tilegpt serve` as a process. TILEGPT names the program, and TILEGPT_DEVICE its device."""

import http.client
import json
import os
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import openai
from prometheus_client.openmetrics.parser import text_string_to_metric_families

PROGRAM = os.environ.get("TILEGPT", str(Path(__file__).parents[2] / "target/release/tilegpt"))
DEVICE = os.environ.get("TILEGPT_DEVICE", "cpu")
SMOLLM2 = os.environ.get("TILEGPT_SMOLLM2", "HuggingFaceTB/SmolLM2-135M-Instruct")
# Seconds after which a test gives up, so that a hang is a failure.
PATIENCE = 300
COMPLETIONS, CHAT = "/v1/completions", "/v1/chat/completions"


def wait_until(condition: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return outcome


def finish(connection: socket.socket) -> "Reply":
    """Reads the reply to a request that `Server.begin` sent."""
    with connection, http.client.HTTPResponse(connection) as response:
        response.begin()
        return Reply(response.status, response.headers, response.read().decode())


def generate(model: Path | str, prompt: str, *flags: str) -> dict[str, Any]:
    """What `tilegpt generate` makes of a prompt, greedily."""
    command = [PROGRAM, "generate", "--model", str(model), "--device", DEVICE, "--json", "--temperature", "0"]
    return json.loads(subprocess.run([*command, *flags, "--", prompt], capture_output=True, check=True).stdout)


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    def json(self) -> Any:
        return json.loads(self.text)

    def events(self) -> list[Any]:
        """A stream's objects."""
        *events, done, rest = self.text.split("\n\n")
        assert (self.headers["content-type"], done, rest) == ("text/event-stream", "data: [DONE]", "")
        return [json.loads(event.removeprefix("data: ")) for event in events]

    def refusal(self, status: int = 400) -> dict[str, Any]:
        """OpenAI's error object."""
        assert self.status == status, self.text[:500]
        error = self.json()["error"]
        assert set(error) == {"message", "type", "param", "code"}
        return error


class Server:
    """A server on a free port of the loopback address. `client` is OpenAI's, and `model` the name to give it."""

    def __init__(self, model: Path | str, *flags: str, device: str = DEVICE, **environment: str) -> None:
        self.model = str(model)
        self.folder = tempfile.TemporaryDirectory()
        self.log_path = Path(self.folder.name) / "log"
        command = [PROGRAM, "serve", "--model", self.model, "--device", device, "--port", "0", *flags]
        inherited = {name: value for name, value in os.environ.items() if name != "TILEGPT_API_KEY"}
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=inherited | environment)
        self.port = wait_until(self.announced_port)
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = openai.OpenAI(base_url=f"{self.url}/v1", api_key="unused", max_retries=0, timeout=PATIENCE)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self.client.close()
        log = self.log()
        self.folder.cleanup()
        assert "panicked" not in log, log

    def announced_port(self) -> int | None:
        assert self.process.poll() is None, self.log()
        found = re.search(r"http://\S+:(\d+)\n", self.log())
        return int(found[1]) if found else None

    def log(self) -> str:
        """All that it wrote to stdout and stderr."""
        return self.log_path.read_text()

    def request(self, method: str, path: str, body: bytes | None = None, **headers: str) -> Reply:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request(method, path, body, {name.replace("_", "-"): text for name, text in headers.items()})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def get(self, path: str, **headers: str) -> Reply:
        return self.request("GET", path, None, **headers)

    def post(self, path: str, body: Any, **headers: str) -> Reply:
        """Sends bytes as they are, and anything else as JSON."""
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        return self.request("POST", path, data, **{"content_type": "application/json"} | headers)

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)

    def begin(self, path: str, body: Any) -> socket.socket:
        """Sends a request, and leaves its reply unread."""
        data, connection = json.dumps(body).encode(), self.connect()
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        connection.sendall(f"{head}Content-Length: {len(data)}\r\n\r\n".encode() + data)
        return connection

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples that have these labels."""
        samples = [it for family in text_string_to_metric_families(self.get("/metrics").text) for it in family.samples]
        found = [it.value for it in samples if it.name == f"vllm:{name}" and labels.items() <= it.labels.items()]
        assert found, f"no sample of {name}"
        return sum(found)

    def wait_until_idle(self) -> None:
        """Waits until no request is left and no page is held."""
        gauges = ["num_requests_running", "num_requests_waiting", "kv_cache_usage_perc"]
        wait_until(lambda: not any(map(self.metric, gauges)))
