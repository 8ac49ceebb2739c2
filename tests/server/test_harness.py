"""lm-evaluation-harness's `local-completions`, on the task in tests/reference/choices.jsonl."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from program import COMPLETIONS, PATIENCE

QUESTIONS = Path(__file__).parents[1] / "reference/choices.jsonl"
LOADER = f"""
import json, pathlib, datasets
def load(**_):
    lines = pathlib.Path({str(QUESTIONS)!r}).read_text(encoding="utf-8").splitlines()
    return {{"test": datasets.Dataset.from_list([json.loads(line) for line in lines])}}
"""
TASK = """
task: choices
custom_dataset: !function loader.load
test_split: test
output_type: multiple_choice
doc_to_text: question
doc_to_choice: choices
doc_to_target: 0
metric_list: [{metric: acc}]
"""


def test_loglikelihoods_are_within_a_hundredth_a_token_of_those_of_transformers(smol, tmp_path):
    (tmp_path / "loader.py").write_text(LOADER)
    (tmp_path / "choices.yaml").write_text(TASK)
    settings = f"model={smol.model},base_url={smol.url}{COMPLETIONS},tokenizer_backend=huggingface,max_retries=1"
    command = [sys.executable, "-m", "lm_eval", "--model", "local-completions", "--model_args", settings]
    command += ["--tasks", "choices.yaml", "--batch_size", "4", "--log_samples", "--output_path", "results"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"OPENAI_API_KEY": "unused"}, check=True, timeout=PATIENCE)

    (samples,) = tmp_path.glob("results/*/samples_choices_*.jsonl")
    samples = [json.loads(line) for line in samples.read_text(encoding="utf-8").splitlines()]
    assert len(samples) == 6
    for sample in samples:
        for (value, is_greedy), expected in zip(sample["filtered_resps"], sample["doc"]["expected"], strict=True):
            assert float(value) == pytest.approx(expected["loglikelihood"], abs=0.01 * expected["tokens"])
            assert str(is_greedy) == str(expected["is_greedy"])
