"""A kernel as a Python function: its signature, the arrays that it takes, and its refusals."""

import inspect
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from test_kernels import add, project, rescale
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close


def test_a_function_has_the_kernels_names_and_documentation():
    signature = inspect.signature(rescale)
    assert list(signature.parameters) == ["x", "lambda_", "from_", "negates", "floors", "bias"]
    assert (signature.parameters["lambda_"].annotation, signature.parameters["bias"].default) == (float, None)
    assert inspect.getdoc(rescale).startswith('Takes "every" kind of scalar, and names that Python keeps: \\n is not')
    assert "\nbias: Option<In<T, (Row, C)>>" in inspect.getdoc(rescale)
    assert pickle.loads(pickle.dumps(add)) is add


def test_every_kind_of_argument_arrives(device):
    x, bias = torch.arange(6.0, device=device).view(2, 3), torch.full((2, 3), 0.25, device=device)
    expected = (-(x * 0.5 + 3)).floor() + 0.25
    rescale(x, from_=3, lambda_=0.5, negates=True, floors=1, bias=bias)
    assert_close(x, expected)
    rescale(x, 2, 0, False, 0)
    assert_close(x, 2 * expected)


def test_numpy_arrays_go_in_with_no_copy_and_beside_tensors():
    y, a = np.zeros(10, np.float32), np.arange(5, dtype=np.float32)
    a.flags.writeable = False
    add(y[::2], a, torch.ones(5))
    assert y.tolist() == [1, 0, 2, 0, 3, 0, 4, 0, 5, 0]


def test_it_needs_no_pytorch():
    program = "import sys; sys.modules['torch'] = None; import numpy, test_kernels; y, a = numpy.ones((2, 3), 'f')"
    run = subprocess.run(
        [sys.executable, "-c", f"{program}; test_kernels.add(y, a, a); print(y)"], capture_output=True, check=True
    )
    assert run.stdout == b"[2. 2. 2.]\n"


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_expanded_sliced_and_transposed_tensors_work(device, dtype):
    whole = torch.randn(9, 20, device=device, dtype=dtype)
    for x, bias in [
        (whole[1::2, 3:10], whole[0, 10:17].expand(4, 7)),
        (whole[:, :10], whole[:, 10:]),
        (whole.t()[:5], torch.ones((), device=device, dtype=dtype).expand(5, 9)),
        (whole[3, 4], whole[0, 0]),
        (whole[:0], whole[:0]),
    ]:
        expected, rest = 2 * x + bias, whole.clone()
        rescale(x, 2, 0, False, 0, bias)
        assert_close(x, expected, rtol=0, atol=0)
        assert (whole != rest).sum() <= x.numel()


@pytest.mark.parametrize("depth", [8, 4099])
def test_a_product_takes_views_that_are_not_aligned(device, depth):
    x, w = torch.randn(5, depth + 1, device=device).half()[:, 1:], torch.randn(depth, 70, device=device).half().t()
    y = torch.zeros(70, 5, device=device).t()
    project(y, x, w)
    assert_close(y, x.float() @ w.float().t(), rtol=1e-3, atol=1e-2)


def test_mistakes_raise_with_the_launchers_message(device):
    y, a, short = (torch.zeros(length, device=device) for length in (4, 4, 3))
    frozen, plain = np.zeros(4, np.float32), np.zeros(4, np.float32)
    frozen.flags.writeable = False
    for arguments, kind, words in [
        ((y, a, a.half()), TypeError, r"add is not compiled for \(y: f32, a: f32, b: f16\)"),
        ((y, a, a.double()), TypeError, "add: `b`: its 64-bit type"),
        ((y, a, [0.0] * 4), TypeError, "add: `b`: expected an array with DLPack, not list"),
        ((y, None, a), TypeError, "add: `a`: expected an array"),
        ((y, a, short), ValueError, "add: axis N has length 4 in `y` but 3 in `b`"),
        ((y, a, a.view(2, 2)), ValueError, "add: `b` has shape"),
        ((y, a, y), ValueError, "the output `y` may share memory with `b`"),
        ((y[:1].expand(4), a, a), ValueError, "the output `y` is broadcast"),
        ((frozen, plain, plain), ValueError, "add: `y`: it is an output, but the array is read-only"),
        ((plain, frozen[::-1], frozen), ValueError, "add: `a`: it has a negative stride"),
        ((y, a), TypeError, "missing 1 required positional argument: 'b'"),
    ]:
        with pytest.raises(kind, match=words):
            add(*arguments)
    with pytest.raises(TypeError, match="rescale: `from`"):
        rescale(y, 1.0, 0.5, False, 0)
    with pytest.raises(OverflowError, match="rescale: `from`"):
        rescale(y, 1.0, 1 << 40, False, 0)


def test_the_operator_declares_what_it_writes(device):
    assert (
        str(torch.ops.test_kernels.add.default._schema) == "test_kernels::add(Tensor(a0!) y, Tensor a, Tensor b) -> ()"
    )
    x, bias = torch.randn(2, 3, 5, device=device)
    torch.library.opcheck(torch.ops.test_kernels.rescale, (x.clone(), 0.5, 3, True, 1, bias.clone()))
    torch.library.opcheck(torch.ops.test_kernels.rescale, (x.clone(), 0.5, 3, True, 1, None))


@pytest.mark.parametrize("trace", [lambda f, _: torch.compile(f, fullgraph=True), lambda f, x: make_fx(f)(x + 1)])
def test_tracers_see_the_call(device, trace):
    def function(x):
        y = torch.zeros_like(x)
        add(y, x, x.sin())
        rescale(y[2:], 3.0, 1, False, 0)
        return y + 1

    x = torch.randn(9, device=device)
    assert_close(trace(function, x)(x), function(x))


def test_autograd_notices_that_a_saved_tensor_was_written(device):
    weight, x = torch.ones(4, device=device, requires_grad=True), torch.ones(4, device=device)
    loss = (weight * x).sum()
    add(x, weight, weight)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        add(y := torch.empty_like(x), x, x)
    assert y.tolist() == [4] * 4


def doubled(length):
    y, a = np.ones((2, length), np.float32)
    add(y, a, a)
    return float(y.sum())


def test_threads_and_forked_processes_may_call():
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(doubled, [100_000] * 16)) == [200_000] * 16
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply_async(doubled, [100_000]).get(60) == 200_000
