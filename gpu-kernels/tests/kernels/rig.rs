//! A device and a source of random arrays, for one test.

use rand::{Rng, rngs::StdRng};
use rand_distr::StandardNormal;
use test_rig::{Array, Number, Placement};
use tile_runtime::{Device, Result};

pub struct Rig {
    pub device: Device,
    pub random: StdRng,
    /// Whether [`launch`] runs the handwritten twins.
    pub twins: bool,
}

impl Rig {
    pub fn new(device: Device, random: StdRng) -> Self {
        Self { device, random, twins: false }
    }

    #[cfg(feature = "handwritten")]
    pub fn twins(device: Device, random: StdRng) -> Self {
        Self { device, random, twins: true }
    }

    /// Moves to a device of its own, where no other test's work comes between its launches.
    pub fn isolate(&mut self) -> Result<()> {
        self.device = test_rig::reopen(&self.device)?;
        Ok(())
    }

    /// Normally distributed values, enough to fill `shape`.
    pub fn normal(&mut self, shape: &[usize], mean: f64, deviation: f64) -> Vec<f64> {
        let count = shape.iter().product();
        (0..count).map(|_| mean + deviation * self.random.sample::<f64, _>(StandardNormal)).collect()
    }

    pub fn input<T: Number>(&self, shape: &[usize], placement: Placement, values: &[f64]) -> Result<Array<T>> {
        Array::input(&self.device, shape, placement, values)
    }

    /// An input of normally distributed values around zero.
    pub fn noise<T: Number>(&mut self, shape: &[usize], placement: Placement, deviation: f64) -> Result<Array<T>> {
        let values = self.normal(shape, 0.0, deviation);
        self.input(shape, placement, &values)
    }

    /// An output that the kernel also reads.
    pub fn state<T: Number>(&self, shape: &[usize], placement: Placement, values: &[f64]) -> Result<Array<T>> {
        Array::state(&self.device, shape, placement, values)
    }

    /// An output full of NaN.
    pub fn output<T: Number>(&self, shape: &[usize], placement: Placement) -> Result<Array<T>> {
        self.state(shape, placement, &vec![f64::NAN; shape.iter().product()])
    }
}

/// Describes a case, for its failure messages. It is printed too, since a fault or a refusal does not know its case.
macro_rules! describe {
    ($($argument:tt)*) => {{
        let case = format!($($argument)*);
        println!("{case}");
        case
    }};
}
pub(crate) use describe;

/// Launches a kernel or its twin, given its output, its inputs of the output's kind, and its other arguments.
///
/// The twins take only bf16, so for them a case of another type ends here. They take no `scales`.
macro_rules! launch {
    ($rig:ident, $kernel:ident, $output:expr, [$($input:expr),+] $(scaled by $scales:expr)? $(, $rest:expr)*) => {
        match $rig.twins {
            #[cfg(feature = "handwritten")]
            true => gpu_kernels::handwritten::$kernel(
                &$rig.device, &mut launch!(@bf16 $output), $(&launch!(@bf16 $input),)+ $($rest),*
            ),
            _ => gpu_kernels::$kernel(&$rig.device, &mut $output, $(&$input,)+ $($scales,)? $($rest),*),
        }
    };
    (@bf16 $tensor:expr) => {
        match <dyn std::any::Any>::downcast_ref::<tile_runtime::Tensor<tile_dsl::bf16>>(&$tensor) {
            Some(tensor) => tensor.clone(),
            None => return Ok(()),
        }
    };
}
pub(crate) use launch;
