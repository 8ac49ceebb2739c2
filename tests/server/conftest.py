"""The servers that tests talk to."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import checkpoints
import pytest
from program import SMOLLM2, Server


@pytest.fixture
def serve() -> Iterator[Callable[..., Server]]:
    """Starts servers, as `Server` does, that end with the test."""
    with ExitStack() as servers:
        yield lambda *arguments, **settings: servers.enter_context(Server(*arguments, **settings))


@pytest.fixture(scope="session")
def babbler(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return checkpoints.babbler(tmp_path_factory.mktemp("babbler"))


@pytest.fixture(scope="session")
def marathon(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A babbler whose context takes longer to fill than any test lasts."""
    return checkpoints.babbler(tmp_path_factory.mktemp("marathon"), context=1 << 18)


@pytest.fixture(scope="session")
def tiny(babbler: Path) -> Iterator[Server]:
    with Server(babbler) as server:
        yield server


@pytest.fixture(scope="session")
def smol() -> Iterator[Server]:
    with Server(SMOLLM2) as server:
        yield server
