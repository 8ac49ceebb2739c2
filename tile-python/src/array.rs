//! Arrays of any library, taken in place through DLPack.

use std::ffi::c_void;
use std::{fmt, ptr};

use dlpark::DlpackFlags;
use dlpark::ffi::{DLDataType, DLDevice, DLDeviceType};
use dlpark::python::consumer::{exchange::ExchangeApi, stream};
use dlpark::python::{DlpackStream, ImportRequest, ImportedDlpack, StreamArg};
use dlpark::tensor::TensorRef;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use smallvec::{SmallVec, smallvec};
use tile_dsl::ElementType;
use tile_dsl::launch::Launcher;
use tile_runtime::Device;

use crate::kernel::{Given, exception};
use crate::torch::Kind;

const ELEMENTS: [(DLDataType, ElementType); 6] = [
    (DLDataType::F32, ElementType::F32),
    (DLDataType::F16, ElementType::F16),
    (DLDataType::BF16, ElementType::Bf16),
    (DLDataType::I32, ElementType::I32),
    (DLDataType::I8, ElementType::I8),
    (DLDataType::F8E4M3FN, ElementType::E4m3),
];

/// Where a call runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Cpu,
    Gpu { ordinal: usize, stream: usize },
}

/// Where an array's elements lie. A scalar counts as a vector of one.
pub struct Array {
    address: u64,
    element: ElementType,
    shape: SmallVec<[usize; 5]>,
    strides: SmallVec<[usize; 5]>,
    /// What keeps the memory alive. For a tensor of PyTorch's, the call's argument does.
    _export: Option<ImportedDlpack>,
}

impl Array {
    /// Gives `place` the array's own if it has none: its device, and its library's current stream. A library other than
    /// PyTorch is asked to make that stream wait for its work.
    pub fn import(given: &Given<'_>, api: Option<&ExchangeApi>, place: &mut Option<Place>) -> PyResult<Self> {
        if let Some(api) = api.filter(|_| given.kind != Kind::Foreign) {
            return api.with_tensor_view_no_sync(given.object.as_borrowed(), |tensor, stream| {
                place.get_or_insert(Place::new(tensor.device, stream)?).check(tensor.device)?;
                // SAFETY: the library keeps the description valid during this call.
                Self::new(unsafe { TensorRef::from_raw(tensor) }.map_err(invalid)?)
            })?;
        }
        let request = request(&given.object)?;
        let device = request.device()?;
        let place = *place.insert(place.map_or_else(|| place_of(&given.object, device), Ok)?);
        place.check(device)?;
        let export = request.import((place != Place::Cpu).then_some(&place as &dyn DlpackStream), None)?;
        if given.is_written && export.flags().intersects(DlpackFlags::READ_ONLY | DlpackFlags::IS_COPIED) {
            return Err(PyValueError::new_err("it is an output, but the array is read-only"));
        }
        let array = Self::new(export.validate().map_err(invalid)?)?;
        Ok(Self { _export: Some(export), ..array })
    }

    fn new(tensor: TensorRef<'_>) -> PyResult<Self> {
        let Some(&(_, element)) = ELEMENTS.iter().find(|(dtype, _)| dtype.matches(tensor.dtype())) else {
            let (bits, known) = (tensor.dtype().bits, "float32, float16, bfloat16, float8_e4m3fn, int32 and int8");
            return Err(PyTypeError::new_err(format!("its {bits}-bit type is not among those of kernels: {known}")));
        };
        let (mut shape, mut strides) = (SmallVec::new(), SmallVec::new());
        for (&length, &stride) in tensor.shape().iter().zip(&*tensor.strides_or_compact().map_err(invalid)?) {
            if stride < 0 && length > 1 {
                return Err(PyValueError::new_err("it has a negative stride; pass a copy"));
            }
            shape.push(length as usize);
            strides.push(stride.unsigned_abs() as usize);
        }
        let (shape, strides) = if shape.is_empty() { (smallvec![1], smallvec![1]) } else { (shape, strides) };
        let address = tensor.data_ptr().expose_provenance() as u64 + tensor.byte_offset();
        Ok(Self { address, element, shape, strides, _export: None })
    }

    /// `device` must be that of the array's place.
    pub fn view(&self, device: &Device) -> PyResult<<Device as Launcher>::Untyped> {
        // SAFETY: the array outlives a launch on the CPU. On a GPU, its library frees in the order of the launch's stream.
        unsafe { device.view_from_raw(self.address, self.element, &self.shape, &self.strides) }.map_err(exception)
    }
}

fn invalid(error: dlpark::tensor::Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// The fast way in, which PyTorch has: no Python runs, nothing is allocated, and the library names its current stream.
pub fn exchange(given: &Given<'_>) -> PyResult<Option<ExchangeApi>> {
    if given.kind == Kind::Foreign { Ok(None) } else { ExchangeApi::from_object(given.object.as_borrowed()) }
}

fn request<'py>(object: &Bound<'py, PyAny>) -> PyResult<ImportRequest<'py>> {
    if !object.hasattr("__dlpack_device__")? {
        return Err(PyTypeError::new_err(format!("expected an array with DLPack, not {}", object.get_type().name()?)));
    }
    ImportRequest::new(object.as_borrowed())
}

/// DLPack's Python methods do not say which stream is current, but CuPy's array interface does.
fn place_of(object: &Bound<'_, PyAny>, device: DLDevice) -> PyResult<Place> {
    let Place::Gpu { ordinal, .. } = Place::new(device, ptr::null_mut())? else {
        return Ok(Place::Cpu);
    };
    let stream = object.getattr("__cuda_array_interface__").and_then(|interface| interface.get_item("stream"));
    let unknown =
        |_| PyTypeError::new_err("its library does not name its stream, as CuPy and PyTorch 2.10 or later do");
    Ok(Place::Gpu { ordinal, stream: stream.map_err(unknown)?.extract::<Option<usize>>()?.unwrap_or(0) }.canonical())
}

impl Place {
    fn new(device: DLDevice, stream: *mut c_void) -> PyResult<Self> {
        match device.device_type {
            DLDeviceType::CPU | DLDeviceType::CUDAHOST => Ok(Self::Cpu),
            DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => {
                Ok(Self::Gpu { ordinal: device.device_id as usize, stream: stream.expose_provenance() }.canonical())
            }
            _ => Err(PyValueError::new_err("it is on neither the CPU nor an NVIDIA GPU")),
        }
    }

    fn check(self, device: DLDevice) -> PyResult<()> {
        match Self::new(device, self.stream())? {
            other if other != self => Err(PyValueError::new_err(format!("it is on {other}, and others on {self}"))),
            _ => Ok(()),
        }
    }

    /// The default stream is both 0 and 1.
    fn canonical(self) -> Self {
        if let Self::Gpu { ordinal, stream: 1 } = self { Self::Gpu { ordinal, stream: 0 } } else { self }
    }

    pub fn stream(self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(if let Self::Gpu { stream, .. } = self { stream } else { 0 })
    }
}

// SAFETY: it is a library's current stream on that GPU.
unsafe impl DlpackStream for Place {
    fn as_python_arg(&self, _: Python<'_>, _: DLDevice) -> PyResult<StreamArg> {
        Ok(stream::cuda(self.stream()))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => formatter.write_str("cpu"),
            Self::Gpu { ordinal, .. } => write!(formatter, "cuda:{ordinal}"),
        }
    }
}
