"""The peer of the first-token case: a new Python process that loads a cached model in transformers."""

import os
import subprocess
import sys
from collections.abc import Callable

from method import Contest, Launch, Method

# It is spared the network, once the warm-up has filled the cache, and the interpreter's slow exit.
PROGRAM = """
import os, sys, torch
from transformers import AutoModelForCausalLM, AutoTokenizer

name, prompt = sys.argv[1:]
tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name)
with torch.inference_mode():
    token = model(torch.tensor([tokenizer.encode(prompt)]), logits_to_keep=1).logits.argmax()
print(tokenizer.decode([token.item()]), end="", flush=True)
os._exit(0)
"""


def contest(model: str, prompt: str, expected: str) -> Contest:
    def transformers(_method: Method) -> Launch:
        environment = dict(os.environ)

        def launch(_turn: int) -> None:
            command = [sys.executable, "-c", PROGRAM, model, prompt]
            run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
            if run.stdout != expected:
                raise RuntimeError(f"the token is {run.stdout!r}, not {expected!r}: {run.stderr[-200:]}")
            environment["HF_HUB_OFFLINE"] = "1"

        return launch

    return {"transformers": transformers}


CONTESTS: dict[str, Callable[..., Contest]] = {"first_token": contest}
