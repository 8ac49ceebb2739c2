//! A call from Python, as a launch.

use std::ffi::c_void;
use std::iter;

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;
use tile_dsl::Scalar;
use tile_dsl::launch::{Access, Argument, Launcher};
use tile_dsl::listing::{Input, Listing};
use tile_runtime::{Error, Visit};

use crate::array::{Array, Place, exchange};
use crate::devices::device_at;
use crate::torch::{Kind, Torch};

/// One for each of a call's arguments.
type Few<T> = SmallVec<[T; 8]>;

/// What a kernel's Python function calls.
#[pyclass]
pub struct Kernel {
    listing: &'static Listing,
    /// Its custom operator, if PyTorch is installed.
    #[pyo3(get, set)]
    operator: Option<Py<PyAny>>,
}

/// An argument for a tensor parameter, unless it is `None`.
pub struct Given<'py> {
    pub object: Bound<'py, PyAny>,
    pub kind: Kind,
    pub is_written: bool,
    /// The parameter's place in the kernel's list.
    place: usize,
}

#[pymethods]
impl Kernel {
    /// Launches, unless PyTorch has to see the call.
    #[pyo3(signature = (*arguments))]
    fn __call__(&self, arguments: &Bound<'_, PyTuple>) -> PyResult<()> {
        let (py, given) = (arguments.py(), self.given(arguments)?);
        let Some(operator) = &self.operator else { return self.run(arguments, &given).map(drop) };
        let torch = Torch::get(py)?;
        if torch.intercepts(&given)? {
            return operator.call1(py, arguments).map(drop);
        }
        torch.note_stream(&given, self.run(arguments, &given)?)?;
        torch.note_writes(&given)
    }

    /// The operator's implementation.
    #[pyo3(signature = (*arguments))]
    fn launch(&self, arguments: &Bound<'_, PyTuple>) -> PyResult<()> {
        let given = self.given(arguments)?;
        Torch::get(arguments.py())?.note_stream(&given, self.run(arguments, &given)?)
    }
}

impl Kernel {
    pub fn new(listing: &'static Listing) -> Self {
        Self { listing, operator: None }
    }

    /// Each parameter's type, as the schema of a PyTorch operator spells it.
    pub fn schema_types(&self) -> Vec<String> {
        let spell = |(place, input): (usize, &Input)| {
            let alias = if self.writes(place) { format!("(a{place}!)") } else { String::new() };
            match input {
                Input::Tensor => format!("Tensor{alias}"),
                Input::Optional => format!("Tensor{alias}?"),
                Input::Scalar(name) if name() == "f32" => "float".to_owned(),
                Input::Scalar(name) if name() == "bool" => "bool".to_owned(),
                Input::Scalar(_) => "int".to_owned(),
            }
        };
        self.listing.inputs.iter().enumerate().map(spell).collect()
    }

    fn writes(&self, place: usize) -> bool {
        self.listing.kernel.parameters[place].access == Access::Write
    }

    /// PyTorch's come first, since the first array says where a call runs.
    fn given<'py>(&self, arguments: &Bound<'py, PyTuple>) -> PyResult<Few<Given<'py>>> {
        if arguments.len() != self.listing.inputs.len() {
            return Err(PyTypeError::new_err(format!("the kernel takes {} arguments", self.listing.inputs.len())));
        }
        let torch = self.operator.as_ref().map(|_| Torch::get(arguments.py())).transpose()?;
        let given = |(place, (input, object)): (usize, (&Input, Bound<'py, PyAny>))| match input {
            Input::Scalar(_) => None,
            Input::Optional if object.is_none() => None,
            Input::Tensor | Input::Optional => {
                let kind = torch.map_or(Kind::Foreign, |torch| torch.kind_of(&object));
                Some(Given { object, kind, is_written: self.writes(place), place })
            }
        };
        let mut given: Few<_> = iter::zip(self.listing.inputs, arguments).enumerate().filter_map(given).collect();
        given.sort_by_key(|it| it.kind == Kind::Foreign);
        Ok(given)
    }

    /// Returns the stream that it launched on, which is null on the CPU and for the default one.
    fn run(&self, arguments: &Bound<'_, PyTuple>, given: &[Given<'_>]) -> PyResult<*mut c_void> {
        let (py, kernel) = (arguments.py(), self.listing.kernel);
        let blame = |place: usize| move |error| self.blame(py, place, error);
        let (mut arrays, mut views, mut place) = (Few::new(), Few::new(), None);
        let api = given.first().map(exchange).transpose()?.flatten();
        for it in given {
            arrays.push(Array::import(it, api.as_ref(), &mut place).map_err(blame(it.place))?);
        }
        let place = place.unwrap_or(Place::Cpu);
        let _visit = matches!(place, Place::Gpu { .. }).then(Visit::begin).transpose().map_err(exception)?;
        let device = device_at(place).map_err(exception)?;
        for (array, it) in iter::zip(&arrays, given) {
            views.push(array.view(&device).map_err(blame(it.place))?);
        }

        let mut launched = Few::new();
        for (place, (input, object)) in iter::zip(self.listing.inputs, arguments).enumerate() {
            launched.push(match (input, given.iter().position(|it| it.place == place)) {
                (Input::Scalar(name), _) => Argument::Scalar(word(name(), &object).map_err(blame(place))?),
                (_, Some(index)) => Argument::Tensor(&views[index]),
                (_, None) => Argument::Absent,
            });
        }
        let launched = launched.as_slice();
        // SAFETY: `#[kernel]` wrote the description.
        py.detach(|| unsafe { device.launch(kernel, launched) }).map_err(exception)?;
        Ok(place.stream())
    }

    /// The same kind of exception, with the names of the kernel and the parameter.
    fn blame(&self, py: Python<'_>, place: usize, error: PyErr) -> PyErr {
        let kernel = self.listing.kernel;
        let message = format!("{}: `{}`: {}", kernel.name, kernel.parameters[place].name, error.value(py));
        PyErr::from_type(error.get_type(py), message)
    }
}

/// A scalar of a type of the author's own is given as its word.
fn word(type_name: &str, object: &Bound<'_, PyAny>) -> PyResult<u64> {
    match type_name {
        "f32" => object.extract().map(f32::to_word),
        "i32" => object.extract().map(i32::to_word),
        "bool" => object.extract().map(bool::to_word),
        _ => object.extract(),
    }
}

pub fn exception(error: Error) -> PyErr {
    match error {
        Error::ElementTypes { .. } => PyTypeError::new_err(error.to_string()),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        Error::NoDriver { .. }
        | Error::OldDriver { .. }
        | Error::UnsupportedGpu { .. }
        | Error::ForcedTarget { .. }
        | Error::Driver { .. }
        | Error::Compile { .. }
        | Error::Threads { .. }
        | Error::NoCode { .. } => PyRuntimeError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}
