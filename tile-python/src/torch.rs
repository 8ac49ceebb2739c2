//! What PyTorch's dispatcher would do around a call. Going through it would take several times as long as the launch.

use std::ffi::c_void;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyTuple, PyType};

use crate::kernel::Given;

/// What an argument is to PyTorch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A `Tensor` or a `Parameter`, whose memory is all that there is to it.
    Plain,
    Subclass,
    Foreign,
}

pub struct Torch {
    plain: [Py<PyType>; 2],
    count_modes: Py<PyAny>,
    increment_version: Py<PyAny>,
    current_stream: Py<PyAny>,
}

impl Torch {
    pub fn get(py: Python<'_>) -> PyResult<&'static Self> {
        static TORCH: PyOnceLock<Torch> = PyOnceLock::new();
        TORCH.get_or_try_init(py, || {
            let find = |module, name| py.import(module)?.getattr(name);
            Ok(Self {
                plain: [find("torch", "Tensor")?.extract()?, find("torch.nn", "Parameter")?.extract()?],
                count_modes: find("torch._C", "_len_torch_dispatch_stack")?.unbind(),
                increment_version: find("torch._C", "_increment_version")?.unbind(),
                current_stream: find("torch.cuda", "current_stream")?.unbind(),
            })
        })
    }

    pub fn kind_of(&self, object: &Bound<'_, PyAny>) -> Kind {
        match self.plain.iter().any(|class| object.is_exact_instance(class.bind(object.py()))) {
            true => Kind::Plain,
            false if object.is_instance(self.plain[0].bind(object.py())).unwrap_or(false) => Kind::Subclass,
            false => Kind::Foreign,
        }
    }

    /// Whether a subclass or a mode, such as a tracer, is to see the call.
    pub fn intercepts(&self, given: &[Given<'_>]) -> PyResult<bool> {
        let Some(first) = tensors(given).next() else { return Ok(false) };
        Ok(given.iter().any(|it| it.kind == Kind::Subclass)
            || self.count_modes.bind(first.object.py()).call0()?.is_truthy()?)
    }

    /// Lets autograd notice that a tensor that it saved has changed.
    pub fn note_writes(&self, given: &[Given<'_>]) -> PyResult<()> {
        let written = Vec::from_iter(tensors(given).filter(|it| it.is_written).map(|it| &it.object));
        let Some(py) = written.first().map(|tensor| tensor.py()) else { return Ok(()) };
        self.increment_version.call1(py, (PyTuple::new(py, written)?,)).map(drop)
    }

    /// On a side stream, keeps the tensors' memory from being reused until the launch has ended.
    pub fn note_stream(&self, given: &[Given<'_>], stream: *mut c_void) -> PyResult<()> {
        let Some(first) = tensors(given).next().filter(|_| !stream.is_null()) else { return Ok(()) };
        let py = first.object.py();
        let stream = self.current_stream.call1(py, (first.object.call_method0(intern!(py, "get_device"))?,))?;
        tensors(given).try_for_each(|it| it.object.call_method1(intern!(py, "record_stream"), (&stream,)).map(drop))
    }
}

fn tensors<'a, 'py>(given: &'a [Given<'py>]) -> impl Iterator<Item = &'a Given<'py>> {
    given.iter().filter(|it| it.kind != Kind::Foreign)
}
