//! Many prompts from a Python iterator, answered in order.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyIterator;
use self_cell::self_cell;
use tilegpt::internals::{Entry, run_batch};
use tilegpt::{Model, Options};

use crate::arguments;
use crate::error::exception;
use crate::results::Completion;

type Results<'a> = Box<dyn Iterator<Item = PyResult<Completion>> + Send + 'a>;

self_cell!(
    struct Held {
        owner: Arc<Model>,
        #[covariant]
        dependent: Results,
    }
);

/// A prompt that fails raises at its turn, and the next goes on.
#[pyclass(frozen)]
pub struct Batch(Mutex<Held>);

#[pymethods]
impl Batch {
    /// The next result, or `None` at the end.
    fn next(&self, py: Python<'_>) -> PyResult<Option<Completion>> {
        py.detach(|| self.0.lock().with_dependent_mut(|_, results| results.next())).transpose()
    }
}

impl Batch {
    pub fn start(model: Arc<Model>, prompts: Py<PyIterator>, options: Options) -> PyResult<Self> {
        // This refuses what would fail for every prompt.
        model.generate_batch([""; 0], &options).map(drop).map_err(exception)?;
        Ok(Self(Mutex::new(Held::new(model, |model| results(model, prompts, options)))))
    }
}

fn results(model: &Model, prompts: Py<PyIterator>, options: Options) -> Results<'_> {
    // For each prompt that has been taken and not answered, why it never reached the engine, if it did not.
    let refusals = Arc::new(Mutex::new(VecDeque::<Option<PyErr>>::new()));
    let (noted, mut prompts, mut index) = (refusals.clone(), Some(prompts), 0);
    let entries = move |_| {
        while let Some(iterator) = &prompts {
            let given = Python::attach(|py| Some(iterator.bind(py).clone().next()?.map(|it| arguments::prompt(&it))));
            index += 1;
            match given {
                Some(Ok(Ok(prompt))) => {
                    noted.lock().push_back(None);
                    return Some(Entry { prompt, options: options.clone(), index: index - 1 });
                }
                Some(Ok(Err(refusal))) => noted.lock().push_back(Some(refusal)),
                // The iterator has ended, or has raised.
                end => _ = (noted.lock().extend(end.and_then(Result::err).map(Some)), prompts.take()),
            }
        }
        None
    };
    let (mut answers, mut answer) = (run_batch(model, entries), None);
    Box::new(std::iter::from_fn(move || {
        answer = answer.take().or_else(|| answers.next());
        let is_fatal = matches!(answer, Some(Err(tilegpt::Error::Interrupted | tilegpt::Error::Device(_))));
        if is_fatal {
            refusals.lock().clear();
        }
        let refusal = refusals.lock().pop_front().flatten();
        refusal.map(Err).or_else(|| Some(answer.take()?.map(Completion::from).map_err(exception)))
    }))
}
