//! Checks a kernel's arguments against its signature, whichever variant will run.

use std::iter;

use tile_dsl::launch::{Access, Argument, Coverage, Kernel, Parameter};
use tile_dsl::lowering::MAX_LENGTH;

use super::Few;
use crate::{Device, Error, Result, tensor::View};

/// An argument that a launch owns.
#[derive(Clone)]
pub enum Operand {
    Tensor(View),
    Absent,
    Scalar(u64),
}

/// A kernel with arguments that agree with it and with each other.
#[derive(Clone)]
pub struct Call {
    pub kernel: &'static Kernel,
    /// Each axis's length.
    pub lengths: Vec<usize>,
    operands: Vec<Operand>,
}

impl Call {
    pub fn check(device: &Device, kernel: &'static Kernel, arguments: &[Argument<'_, View>]) -> Result<Self> {
        if arguments.len() != kernel.parameters.len() {
            return Err(Error::Signature { kernel: kernel.name });
        }
        let mut call = Self { kernel, lengths: Vec::new(), operands: Vec::with_capacity(arguments.len()) };
        for (parameter, argument) in iter::zip(kernel.parameters, arguments) {
            call.operands.push(operand(device, kernel, parameter, argument)?);
        }
        call.lengths = call.measure_axes()?;
        call.check_outputs()?;
        Ok(call)
    }

    pub fn operands(&self) -> impl Iterator<Item = (&'static Parameter, &Operand)> {
        iter::zip(self.kernel.parameters, &self.operands)
    }

    /// The tensor given for a parameter, if any.
    pub fn tensor(&self, parameter: usize) -> Option<&View> {
        match &self.operands[parameter] {
            Operand::Tensor(view) => Some(view),
            Operand::Absent | Operand::Scalar(_) => None,
        }
    }

    /// The tensors that the kernel uses in this way.
    pub fn tensors(&self, access: Access) -> impl Iterator<Item = &View> {
        self.given().filter(move |(_, parameter, _)| parameter.access == access).map(|(_, _, view)| view)
    }

    /// A parameter's stride along one of the kernel's axes, unless it has no two elements along that axis.
    pub fn stride(&self, parameter: usize, axis: usize) -> Option<usize> {
        let view = self.tensor(parameter).filter(|view| !view.layout.is_empty())?;
        let mut axes = iter::zip(self.kernel.parameters[parameter].axes.iter().rev(), view.layout.axes().rev());
        axes.find(|&(&found, (length, _))| found == axis && length > 1).map(|(_, (_, stride))| stride)
    }

    /// The axes that blocks cover in this way.
    pub fn axes(&self, coverage: Coverage) -> impl Iterator<Item = usize> {
        (0..self.lengths.len()).filter(move |&axis| self.kernel.axes[axis].coverage == coverage)
    }

    fn given(&self) -> impl Iterator<Item = (usize, &'static Parameter, &View)> {
        let parameters = self.kernel.parameters.iter().enumerate();
        parameters.filter_map(|(index, parameter)| Some((index, parameter, self.tensor(index)?)))
    }

    fn measure_axes(&self) -> Result<Vec<usize>> {
        let kernel = self.kernel.name;
        let mut first_seen = Few::from_elem(None, self.kernel.axes.len());
        for (_, parameter, view) in self.given() {
            let shape = view.layout.shape();
            let omitted = iter::repeat_n(1, parameter.axes.len() - shape.len());
            for (&index, length) in iter::zip(parameter.axes, omitted.chain(shape.iter().copied())) {
                let axis = self.kernel.axes[index].name;
                let (first, expected) = *first_seen[index].get_or_insert((parameter.name, length));
                if length != expected {
                    let (parameters, lengths) = ([first, parameter.name], [expected, length]);
                    return Err(Error::LengthMismatch { kernel, axis, parameters, lengths });
                }
                if length > MAX_LENGTH {
                    return Err(Error::AxisTooLong { kernel, axis, length });
                }
            }
        }
        Ok(first_seen.into_iter().map(|seen| seen.map_or(0, |(_, length)| length)).collect())
    }

    /// Blocks run in any order, so one that wrote what another reads or writes would race with it.
    fn check_outputs(&self) -> Result<()> {
        for (index, output, written) in self.given().filter(|(_, parameter, _)| parameter.access == Access::Write) {
            if written.layout.repeats() {
                return Err(Error::BroadcastOutput { kernel: self.kernel.name, output: output.name });
            }
            if let Some((_, other, _)) =
                self.given().find(|&(other, _, view)| other != index && written.may_alias(view))
            {
                return Err(Error::Aliased { kernel: self.kernel.name, output: output.name, other: other.name });
            }
        }
        Ok(())
    }
}

fn operand(device: &Device, kernel: &Kernel, parameter: &Parameter, argument: &Argument<'_, View>) -> Result<Operand> {
    match (argument, parameter.access) {
        (&Argument::Scalar(bits), Access::Scalar) => Ok(Operand::Scalar(bits)),
        (Argument::Scalar(_), _) | (_, Access::Scalar) => Err(Error::Signature { kernel: kernel.name }),
        (Argument::Absent, _) => Ok(Operand::Absent),
        (Argument::Tensor(view), _) if !view.device().is(device) => {
            Err(Error::ForeignTensor { kernel: kernel.name, parameter: parameter.name })
        }
        (Argument::Tensor(view), _) if view.layout.shape().len() > parameter.axes.len() => Err(Error::TooManyAxes {
            kernel: kernel.name,
            parameter: parameter.name,
            shape: view.layout.shape().to_vec(),
            axes: parameter.axes.iter().map(|&axis| kernel.axes[axis].name).collect(),
        }),
        (&Argument::Tensor(view), _) => Ok(Operand::Tensor(view.clone())),
    }
}
