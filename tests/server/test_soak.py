"""10,000 mixed requests, a fifth of them dropped midway, to a server whose cache is too small for its clients."""

import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from program import CHAT, COMPLETIONS, finish

CLIENTS = 12
# The babbler's pages hold 64 tokens, each with its id and 128 bytes of keys and values.
PAGES, PAGE_BYTES = 16, 64 * 132
PROBE = {"prompt": "The probe", "temperature": 0, "max_tokens": 6}
LABELS = {"type": "json_schema", "json_schema": {"name": "label", "schema": {"enum": ["yes", "no"]}}}


def mixed(draw):
    prompt = draw.choice(["", "a shared prefix " * 5]) + draw.randbytes(draw.randint(1, 30)).hex()
    if draw.random() < 0.5:
        path, fields = CHAT, {"messages": [{"role": "user", "content": prompt}]}
        extras = [{}, {"logprobs": True, "top_logprobs": 2}]
    else:
        path, fields = COMPLETIONS, {"prompt": draw.choice([prompt, list(prompt.encode()), [prompt, "b"]])}
        extras = [{}, {"logprobs": 1, "echo": True}]
    extras += [{"n": 2}, {"stop": ["a", "bc"]}, {"top_k": 5, "min_p": 0.1}, {"frequency_penalty": 1}]
    return path, fields | draw.choice(extras) | {"stream": draw.random() < 0.5, "seed": draw.getrandbits(32)}


def visit(server, number, expected):
    draw = random.Random(number)
    path, fields = mixed(draw)
    if number % 5 == 0:
        with server.begin(path, fields | {"max_tokens": 500, "ignore_eos": True}) as connection:
            if fields["stream"]:
                received = b""
                while b"data: " not in received:
                    received += connection.recv(4096) or b"data: "
                assert received.startswith(b"HTTP/1.1 200")
            else:
                server.get("/health")
    elif number % 20 == 1:
        assert server.post(COMPLETIONS, PROBE).json()["choices"] == expected
    elif number % 20 == 2:
        reply = server.post(COMPLETIONS, {"prompt": str(number), "response_format": LABELS})
        assert json.loads(reply.json()["choices"][0]["text"]) in {"yes", "no"}
    elif number % 20 == 3:
        server.post(path, fields | {"top_p": 2}).refusal()
    else:
        reply = finish(server.begin(path, fields | {"max_tokens": draw.randint(1, 8)}))
        last = reply.events()[-1] if fields["stream"] else reply.json()
        assert last["choices"][-1]["finish_reason"] in {"stop", "length"}


def holdings(server):
    """Its resident memory in MiB, and its open files."""
    process = Path(f"/proc/{server.process.pid}")
    resident = re.search(r"VmRSS:\s*(\d+) kB", (process / "status").read_text())
    return int(resident[1]) / 1024, len(list((process / "fd").iterdir()))


def test_no_page_is_lost_and_memory_stays_flat(serve, babbler):
    server = serve(babbler, "--kv-memory", str(PAGES * PAGE_BYTES))
    expected, held = server.post(COMPLETIONS, PROBE).json()["choices"], []
    with ThreadPoolExecutor(CLIENTS) as clients:
        for numbers in [range(3000), range(3000, 10_000)]:
            list(clients.map(lambda number: visit(server, number, expected), numbers))
            server.wait_until_idle()
            held.append(holdings(server))
    (early_memory, early_files), (late_memory, late_files) = held
    print(f"{early_memory:.1f} MiB after 3,000 requests, and {late_memory:.1f} after 10,000")
    assert late_memory < early_memory + 4 and late_files <= early_files + 3
    assert server.metric("request_success_total", finished_reason="abort") > 1500
    assert server.metric("request_success_total", finished_reason="error") == 0

    # Only a cache that has every page can run this, and only a queue that has every place the next.
    whole_cache = server.post(COMPLETIONS, {"prompt": "z" * (64 * PAGES - 1), "max_tokens": 1})
    assert whole_cache.json()["usage"]["total_tokens"] == 64 * PAGES
    assert server.post(COMPLETIONS, {"prompt": ["a"] * 2048, "max_tokens": 0}).status == 200
