"""These tests take `tilegpt` and `test_kernels` as installed. TILEGPT_DEVICE says where they run."""

import os

import pytest


@pytest.fixture(scope="session")
def device() -> str:
    return os.environ.get("TILEGPT_DEVICE", "cpu")


@pytest.fixture(scope="session")
def gpu(device: str) -> None:
    if device == "cpu":
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def gpt2_name() -> str:
    return os.environ.get("TILEGPT_GPT2", "openai-community/gpt2")


@pytest.fixture(scope="session")
def smol_name() -> str:
    return os.environ.get("TILEGPT_SMOLLM2", "HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(autouse=True)
def seeded() -> None:
    import torch

    torch.manual_seed(0)
