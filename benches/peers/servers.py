"""Times one side of a serving case for the bench executable: `servers.py CASE`, in which CASE is JSON, as is the answer.

The side is our server, vLLM's with its defaults, or `tilegpt generate`. All get one checkpoint and the same prompts.
"""

import asyncio
import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from checkpoint import folder_of
from streams import Streams

# The seconds that a side may take, from its start to its last token. vLLM compiles for some minutes.
PATIENCE = {"tilegpt": 150, "generate": 60, "vllm": 420}
# The requests that warm a server up, if it has as many streams, and their length.
WARM_UPS, WARM_UP_TOKENS = 8, 299
# FlashInfer's sampler would compile CUDA C++ on first use, for work that no case does.
VLLM = {"VLLM_USE_FLASHINFER_SAMPLER": "0", "VLLM_NO_USAGE_STATS": "1", "HF_HUB_OFFLINE": "1"}
HOST = "127.0.0.1"


@contextmanager
def running(command: list[str], is_piped: bool = False) -> Iterator[subprocess.Popen]:
    """A process that ends with the block, and its children with it. A failure shows the end of its log."""
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
    environment |= VLLM | {"VLLM_HOST_IP": HOST}
    with tempfile.TemporaryFile() as log:
        stdout = subprocess.PIPE if is_piped else log
        process = subprocess.Popen(
            command, env=environment, process_group=0, stdin=subprocess.PIPE, stdout=stdout, stderr=log, text=True
        )
        try:
            yield process
        except Exception:
            log.seek(0)
            print(log.read()[-4000:].decode(errors="replace"), file=sys.stderr)
            raise
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def is_healthy(port: int) -> bool:
    connection = HTTPConnection(HOST, port, timeout=5)
    with suppress(OSError):
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def serve(command: list[str], folder: Path, runs: list[list[list[int]]], new_tokens: int, streams: int) -> dict:
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    with running([*command, "--host", HOST, "--port", str(port)]) as server:
        while not is_healthy(port):
            if server.poll() is not None:
                raise RuntimeError(f"the server ended with status {server.returncode}")
            time.sleep(0.2)
        client = Streams(f"http://{HOST}:{port}", str(folder), new_tokens)
        return [asyncio.run(client.measure(prompts, streams)) for prompts in runs][-1]


def generate(command: list[str], runs: list[list[list[int]]], new_tokens: int) -> dict:
    """One prompt at a time, by the program's own clock, which leaves out all but prefill and decode."""
    command = [*command, "--prompts", "-", "--temperature", "0", "--max-tokens", str(new_tokens)]
    with running(command, is_piped=True) as program:

        def seconds(prompt: list[int]) -> float:
            assert program.stdin and program.stdout
            print(json.dumps({"prompt": " ".join(f"t{token}" for token in prompt)}), file=program.stdin, flush=True)
            row = json.loads(program.stdout.readline())
            if (row["prompt_tokens"], len(row["tokens"])) != (prompt, new_tokens):
                raise RuntimeError(f"{len(prompt)} + {new_tokens} tokens were asked for, but it gave {row}")
            return row["timing"]["prefill_seconds"] + row["timing"]["decode_seconds"]

        return {"us": 1e6 * [sum(map(seconds, prompts)) for prompts in runs][-1]}


def give_up(number: int, _frame: object) -> None:
    raise RuntimeError("it took too long" if number == signal.SIGALRM else "it was ended")


def measure(side: str, program: str, device: str, streams: int, requests: dict[str, Any]) -> dict:
    folder, draw, new_tokens = folder_of(requests["model"]), random.Random(1), requests["new_tokens"]
    lengths = [[WARM_UP_TOKENS] * min(WARM_UPS, streams), requests["own_lengths"]]
    runs = [[draw.choices(range(1, requests["model"]["vocabulary"]), k=length) for length in run] for run in lengths]
    for number in (signal.SIGALRM, signal.SIGTERM):
        signal.signal(number, give_up)
    signal.alarm(PATIENCE[side])
    ours = ["--model", str(folder), "--device", device]
    if side == "generate":
        return generate([program, "generate", *ours], runs, new_tokens)
    vllm = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", str(folder), "--dtype", "float16"]
    return serve(vllm if side == "vllm" else [program, "serve", *ours], folder, runs, new_tokens, streams)


if __name__ == "__main__":
    print(json.dumps(measure(**json.loads(sys.argv[1]))))
