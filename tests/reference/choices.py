"""Writes choices.jsonl: a small multiple-choice task, with what transformers gives each answer in float32."""

import json
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The right answer is the first.
QUESTIONS = {
    "The capital of France is": ["Paris", "Madrid", "a kind of cheese"],
    "Water freezes when it gets very": ["cold", "hot and dry", "loud"],
    "Monday, Tuesday, Wednesday,": ["Thursday, Friday", "Sunday, March", "42"],
    "def double(x):\n    return": ["x * 2", "x / 7 + y", "print"],
    "Elle a commandé un café et une": ["crème brûlée", "bicyclette rouillée", "🙂"],
    "The lighthouse keeper climbed the stairs each evening, trimmed the wick, polished the great lens and wrote the "
    "weather in his book. He had done so for thirty years, through calm summers and through winters when the spray "
    "reached the gallery, and no ship had been lost on the rocks below in all that time. When night fell, he": [
        "lit the lamp",
        "ate the staircase",
        "flew to the moon on a spoon",
    ],
}

if __name__ == "__main__":
    torch.set_grad_enabled(False)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    lines = []
    for question, choices in QUESTIONS.items():
        start, expected = len(tokenizer.encode(question)), []
        for choice in choices:
            tokens = torch.tensor(tokenizer.encode(f"{question} {choice}"))
            logprobs, answer = model(tokens[None]).logits[0, start - 1 : -1].log_softmax(-1), tokens[start:]
            total = round(logprobs.gather(1, answer[:, None]).sum().item(), 5)
            is_greedy = torch.equal(logprobs.argmax(-1), answer)
            expected.append({"tokens": len(answer), "loglikelihood": total, "is_greedy": is_greedy})
        lines.append(json.dumps({"question": question, "choices": choices, "expected": expected}, ensure_ascii=False))
    Path(__file__).with_suffix(".jsonl").write_text("\n".join(lines) + "\n", encoding="utf-8")
