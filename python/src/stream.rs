//! One continuation in the making.

use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use self_cell::self_cell;
use tilegpt::internals::{EntryPrompt, generate};
use tilegpt::{Generation, Model, Options};

use crate::error::exception;
use crate::results::Completion;

/// `None` once it has been finished or closed.
type Open<'a> = Option<Generation<'a>>;

self_cell!(
    struct Held {
        owner: Arc<Model>,
        #[covariant]
        dependent: Open,
    }
);

#[pyclass(frozen)]
pub struct Stream(Mutex<Held>);

#[pymethods]
impl Stream {
    /// The next piece of text, or `None` at the end.
    fn next(&self, py: Python<'_>) -> PyResult<Option<String>> {
        self.with(py, |open| open.as_mut().and_then(Iterator::next)).transpose().map_err(exception)
    }

    fn finish(&self, py: Python<'_>) -> PyResult<Completion> {
        let finished = self.with(py, |open| open.take().map(Generation::finish));
        finished.ok_or_else(|| PyValueError::new_err("the stream is closed"))?.map(Completion::from).map_err(exception)
    }

    fn close(&self, py: Python<'_>) {
        self.with(py, |open| *open = None);
    }
}

impl Stream {
    pub fn start(model: Arc<Model>, prompt: &EntryPrompt, options: &Options) -> PyResult<Self> {
        let held = Held::try_new(model, |model| generate(model, prompt.borrowed(), options).map(Some));
        Ok(Self(Mutex::new(held.map_err(exception)?)))
    }

    fn with<R: Send>(&self, py: Python<'_>, body: impl FnOnce(&mut Open<'_>) -> R + Send) -> R {
        py.detach(|| self.0.lock().with_dependent_mut(|_, open| body(open)))
    }
}
