//! A device and a source of random arrays, for one test.

use crate::test_rig::{Array, Number, Placement};
use rand::{Rng, rngs::StdRng};
use rand_distr::StandardNormal;
use tile_runtime::{Device, Result};

pub struct Rig {
    pub device: Device,
    pub random: StdRng,
}

impl Rig {
    pub fn new(device: Device, random: StdRng) -> Self {
        Self { device, random }
    }

    /// Moves to a device of its own, where no other test's work comes between its launches.
    pub fn isolate(&mut self) -> Result<()> {
        self.device = crate::test_rig::reopen(&self.device)?;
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

/// Launches a kernel, given its output, its inputs of the output's kind, and its other arguments.
macro_rules! launch {
    ($rig:ident, $kernel:ident, $output:expr, [$($input:expr),+] $(scaled by $scales:expr)? $(, $rest:expr)*) => {
        gpu_kernels::$kernel(&$rig.device, &mut $output, $(&$input,)+ $($scales,)? $($rest),*)
    };
}
pub(crate) use launch;
