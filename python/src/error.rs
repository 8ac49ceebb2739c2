//! The engine's errors as exceptions, and Ctrl-C.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;

create_exception!(tilegpt, Error, PyException, "A model could not be loaded or run.");
create_exception!(tilegpt, DeviceError, Error, "The device refused or failed, which is no one prompt's fault.");

/// How often a wait looks for a signal. Each look takes the GIL, which a busy thread keeps for milliseconds.
pub const PATIENCE: Duration = Duration::from_millis(100);

thread_local! {
    static LAST_LOOK: Cell<Instant> = Cell::new(Instant::now());
    /// What a signal's handler raised, until the wait that it ended has returned.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// The engine asks this before each step that a thread waits for.
pub fn is_interrupted() -> bool {
    if LAST_LOOK.get().elapsed() < PATIENCE {
        return false;
    }
    let raised = Python::attach(|py| py.check_signals().err());
    LAST_LOOK.set(Instant::now());
    raised.map(|raised| RAISED.set(Some(raised))).is_some()
}

pub fn exception(error: tilegpt::Error) -> PyErr {
    match error {
        tilegpt::Error::Interrupted => RAISED.take().unwrap_or_else(|| Error::new_err(error.to_string())),
        tilegpt::Error::InvalidOption { .. } => PyValueError::new_err(error.to_string()),
        tilegpt::Error::Device(_) => DeviceError::new_err(error.to_string()),
        _ => Error::new_err(error.to_string()),
    }
}
