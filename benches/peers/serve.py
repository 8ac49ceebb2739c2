"""Times the peers for the bench executable: `serve.py [PEER...]`, with one line of JSON for each request and answer."""

import json
import os
import sys
from importlib.util import find_spec
from typing import Any

if find_spec("torch") is None:
    sys.exit(f"the peers need PyTorch, which {sys.executable} lacks")

import engine_peers
import first_token
import kernel_peers
import model_peers
import torch
from method import Contest, Method

CONTESTS = kernel_peers.CONTESTS | model_peers.CONTESTS | engine_peers.CONTESTS | first_token.CONTESTS
# These measure the device, so they run whichever peers were asked for.
CEILINGS = {"copy", "matmul", "byte_matmul"}
# The package that a peer needs besides PyTorch.
PACKAGES = {"compile": "triton", "flex": "triton"} | {name: name for name in ("triton", "cupy", "transformers", "vllm")}


def answer(request: dict[str, Any], only: set[str]) -> list[dict[str, Any]]:
    """Times every wanted, installed peer of one piece of work. One that fails does not stop the others."""
    torch.set_default_device(request["device"])
    torch.set_num_threads(request["threads"])
    method, sizes = Method(**request["method"]), request["work"]
    kind = sizes.pop("kind")
    contest: Contest = CONTESTS[kind](**sizes)
    answers: list[dict[str, Any]] = []
    for peer, prepare in contest.items():
        library = peer.partition("-")[0]
        wanted = not only or library in only or kind in CEILINGS
        if wanted and find_spec(PACKAGES.get(library, "torch")):
            try:
                work = prepare(method)
                answers.append({"peer": peer, "micros": method.time(work), "experts": getattr(work, "experts", None)})
                del work
            except Exception as error:  # noqa: BLE001 - a library may raise anything
                answers.append({"peer": peer, "error": " ".join(f"{type(error).__name__}: {error}".split())[:300]})
    return answers


def main() -> None:
    # Libraries print, from C as well, so the answers take standard output for themselves.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    torch.set_grad_enabled(False)
    torch._dynamo.config.recompile_limit = 64
    for line in sys.stdin:
        print(json.dumps(answer(json.loads(line), set(sys.argv[1:]))), file=answers, flush=True)
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
