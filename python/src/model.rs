//! A loaded model. No call holds the GIL while it works.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator};
use tilegpt::Limits;
use tilegpt::internals::interrupt_on;

use crate::arguments;
use crate::batch::Batch;
use crate::error::{Error, PATIENCE, exception, is_interrupted};
use crate::results::Score;
use crate::stream::Stream;

#[pyclass(frozen)]
pub struct Model {
    model: Arc<tilegpt::Model>,
    #[pyo3(get)]
    device: String,
}

#[pymethods]
impl Model {
    /// A download cannot be stopped, so it has a thread of its own, which Ctrl-C leaves behind.
    #[new]
    fn new(
        py: Python<'_>,
        name: PathBuf,
        device: &str,
        dtype: &str,
        kv_memory: Option<usize>,
        max_context: Option<usize>,
    ) -> PyResult<Self> {
        let (dtype, opened) = (arguments::dtype(dtype)?, py.detach(|| arguments::device(device))?);
        let limits = kv_memory.into_iter().fold(Limits::default(), Limits::kv_memory);
        let limits = max_context.into_iter().fold(limits, Limits::max_context);
        let (device, (sender, loaded)) = (opened.to_string(), channel());
        thread::spawn(move || drop(sender.send(tilegpt::Model::load_with(name, &opened, dtype, &limits))));
        let mut model = py.detach(move || {
            loop {
                match loaded.recv_timeout(PATIENCE) {
                    Ok(outcome) => return outcome.map_err(exception),
                    Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())?,
                    Err(RecvTimeoutError::Disconnected) => return Err(Error::new_err("loading the model panicked")),
                }
            }
        })?;
        interrupt_on(&mut model, is_interrupted);
        Ok(Self { model: Arc::new(model), device })
    }

    fn stream(&self, prompt: &Bound<'_, PyAny>, options: &Bound<'_, PyDict>) -> PyResult<Stream> {
        let (py, prompt, options) = (prompt.py(), arguments::prompt(prompt)?, arguments::options(options)?);
        py.detach(|| Stream::start(self.model.clone(), &prompt, &options))
    }

    fn batch(&self, prompts: Py<PyIterator>, options: &Bound<'_, PyDict>) -> PyResult<Batch> {
        let (py, options) = (options.py(), arguments::options(options)?);
        py.detach(|| Batch::start(self.model.clone(), prompts, options))
    }

    fn score(&self, py: Python<'_>, text: &str, context: Option<&str>) -> PyResult<Score> {
        let score = || context.map_or_else(|| self.model.score(text), |it| self.model.score_continuation(it, text));
        py.detach(score).map(Score::from).map_err(exception)
    }

    fn logits(&self, py: Python<'_>, prompt: &str) -> PyResult<Vec<f32>> {
        py.detach(|| self.model.logits(prompt)).map_err(exception)
    }

    fn token_bytes(&self, token: u32) -> Vec<u8> {
        self.model.token_bytes(token)
    }
}
