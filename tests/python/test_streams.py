"""On a GPU, a call takes its place among its library's other work."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from test_kernels import add, project
from torch.testing import assert_close

pytestmark = pytest.mark.usefixtures("gpu")
# The cycles of a wait that outlasts all of a test's other work.
LONG = 400_000_000


@pytest.fixture
def vectors():
    """They have been through a launch, so that no module is loaded during the test."""
    y, a = torch.zeros(1 << 20, device="cuda"), torch.zeros(1 << 20, device="cuda")
    add(y, a, a)
    a.fill_(0).clone()
    torch.cuda.synchronize()
    return y, a


def test_a_call_waits_its_turn_on_a_side_stream(vectors):
    y, a = vectors
    with torch.cuda.stream(side := torch.cuda.Stream()):
        torch.cuda._sleep(LONG)
        a.fill_(1)
        add(y, a, a)
        assert not side.query()
        assert y.eq(2).all()


def test_a_graph_captures_calls_and_runs_none(vectors):
    y, a = vectors
    x, w = torch.zeros(5, 8193, device="cuda").half()[:, 1:], torch.randn(70, 8192, device="cuda").half()
    product, graph = torch.zeros(5, 70, device="cuda"), torch.cuda.CUDAGraph()
    a.fill_(1)
    with torch.cuda.graph(graph):
        add(y, a, a)
        project(product, x, w)
    assert not y.any()
    for value in (2, 3):
        a.fill_(value)
        x.normal_()
        graph.replay()
        assert y.eq(2 * value).all()
        assert_close(product, x.float() @ w.float().t(), rtol=1e-3, atol=2e-2)


def test_the_first_call_of_a_process_can_be_captured():
    program = """
import torch, test_kernels
y, a, graph = torch.zeros(9, device="cuda"), torch.ones(9, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    test_kernels.add(y, a, a)
assert not y.any()
graph.replay()
assert y.eq(2).all()
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("is_side", [False, True])
def test_a_tensor_that_is_dropped_during_a_launch_stays_valid(vectors, is_side):
    y, _ = vectors
    a, stream = torch.ones_like(y), torch.cuda.Stream() if is_side else torch.cuda.current_stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(LONG)
        add(y, a, a)
    del a
    others = [torch.full_like(y, 7) for _ in range(16)]
    assert not stream.query()
    torch.cuda.synchronize()
    assert y.eq(2).all() and others[0].eq(7).all()


@pytest.mark.parametrize("in_graph", [False, True])
def test_weights_that_pytorch_has_just_written_are_not_read_early(in_graph):
    x, w = torch.ones(8, 4096, device="cuda").half(), torch.zeros(4096, 4096, device="cuda").half()
    products, graph = torch.zeros(20, 8, 4096, device="cuda"), torch.cuda.CUDAGraph()

    def chain():
        for turn, product in enumerate(products):
            w.fill_(turn)
            project(product, x, w)

    if in_graph:
        with torch.cuda.graph(graph):
            chain()
    graph.replay() if in_graph else chain()
    assert_close(products, 4096 * torch.arange(20.0, device="cuda").view(-1, 1, 1).expand_as(products))


def test_cupy_arrays_run_on_cupys_stream(vectors):
    import cupy

    y, a = map(cupy.asarray, vectors)
    # Compiling a kernel, CuPy's or ours, would outlast the wait.
    a.fill(3)
    add(y[1:], a[1:], a[:-1])
    with cupy.cuda.Stream(non_blocking=True) as side, torch.cuda.stream(torch.cuda.ExternalStream(side.ptr)):
        torch.cuda._sleep(LONG)
        a.fill(1)
        add(y[1:], a[1:], a[:-1])
        assert not side.done
        assert y[:3].tolist() == [0, 2, 2]
    add(vectors[0], a, vectors[1])
    assert vectors[0].eq(2).all()


def test_arrays_on_two_devices_are_refused(vectors):
    y, a = vectors
    for elsewhere in (a.cpu(), np.zeros(len(a), np.float32)):
        with pytest.raises(ValueError, match="add: `b`: it is on cpu, and others on cuda:0"):
            add(y, a, elsewhere)
