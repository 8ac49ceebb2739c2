//! What every projection computes: `r = x w^T * scales + bias`, then `y = r`, `y = gelu(r)` or `y += r`.

use crate::test_rig::{Array, Bound, Matrix, Number, Operand, Placement, Placement::Framed, dot, sum_error};
use gpu_kernels::Epilogue;
use tile_runtime::{Device, Result, Tensor};

use super::{gelu, rig::Rig};

pub const EPILOGUES: [Epilogue; 3] = [Epilogue::Store, Epilogue::Gelu, Epilogue::Add];

/// Everything about a product but its sizes and types.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub scales: bool,
    pub bias: bool,
    pub epilogue: Epilogue,
    /// Of `y`, `x` and `w`.
    pub placements: [Placement; 3],
}

impl Options {
    pub const PLAIN: Self = Self { scales: false, bias: true, epilogue: Epilogue::Store, placements: [Framed; 3] };

    /// With scales if the weights have 8 bits.
    pub fn usual<W: Operand>() -> Self {
        Self { scales: W::TYPE.size() == 1, ..Self::PLAIN }
    }

    /// Each epilogue, with and without each of scales and a bias.
    pub fn endings() -> impl Iterator<Item = Self> {
        let vectors = [(false, true), (false, false), (true, true), (true, false)];
        let each = move |epilogue| vectors.map(|(scales, bias)| Self { scales, bias, epilogue, ..Self::PLAIN });
        EPILOGUES.into_iter().flat_map(each)
    }

    /// Each mix of placements, with each of `epilogues`.
    pub fn views(self, epilogues: &[Epilogue]) -> impl Iterator<Item = Self> {
        let each = move |placements| epilogues.iter().map(move |&epilogue| Self { placements, epilogue, ..self });
        Placement::mixes().flat_map(each)
    }
}

/// A matrix, and perhaps a scale for each of its rows.
pub struct Weights<W> {
    pub matrix: Matrix<W>,
    scales: Option<Array<f32>>,
}

impl<W: Operand> Weights<W> {
    /// Weights that, with their scales, keep the size of what they multiply. Those of 8 bits use their type's range.
    pub fn new(rig: &mut Rig, shape: [usize; 2], scaled: bool, at: Placement, scales_at: Placement) -> Result<Self> {
        let size = (shape[1].max(1) as f64).sqrt().recip();
        let deviation = if W::TYPE.size() == 1 { 64.0 } else { size };
        let values = rig.normal(&shape, 0.0, deviation);
        let matrix = W::matrix(&rig.device, &mut rig.random, shape, at, &values)?;
        let scales = scaled.then(|| rig.noise(&shape[..1], scales_at, size / deviation)).transpose()?;
        Ok(Self { matrix, scales })
    }

    pub fn scales(&self) -> Option<&Tensor<f32>> {
        self.scales.as_ref().map(|scales| &scales.tensor)
    }

    /// The scaled product of a row with `x`, and the sum of its terms' magnitudes.
    pub fn dot(&self, row: usize, x: &[f64]) -> (f64, f64) {
        let scale = self.scales.as_ref().map_or(1.0, |scales| scales.values[row]);
        let (sum, magnitude) = dot(x, self.matrix.row(row));
        (sum * scale, magnitude * scale.abs())
    }
}

/// The arrays of a product other than its left operand, which the kernels that share this reference make differently.
pub struct Layer<Y, W> {
    pub y: Array<Y>,
    pub w: Weights<W>,
    pub bias: Option<Array<f32>>,
    pub epilogue: Epilogue,
}

impl<Y: Number, W: Number> Layer<Y, W> {
    /// `y = x w^T`, for weights that are already on the device.
    pub fn of(y: Array<Y>, w: &Tensor<W>) -> Result<Self> {
        let w = Weights { matrix: Array::snapshot(w)?.into(), scales: None };
        Ok(Self { y, w, bias: None, epilogue: Epilogue::Store })
    }
}

impl<Y: Number, W: Operand> Layer<Y, W> {
    pub fn new(
        rig: &mut Rig,
        y_shape: &[usize],
        depth: usize,
        options: Options,
        vectors_at: Placement,
    ) -> Result<Self> {
        let Options { scales, bias, epilogue, placements: [y_at, _, w_at] } = options;
        let columns = y_shape[y_shape.len() - 1];
        let y = match epilogue {
            Epilogue::Add => {
                let residual = rig.normal(y_shape, 0.0, 1.0);
                rig.state(y_shape, y_at, &residual)?
            }
            _ => rig.output(y_shape, y_at)?,
        };
        let w = Weights::new(rig, [columns, depth], scales, w_at, vectors_at)?;
        let bias = bias.then(|| rig.noise(&[columns], vectors_at, 1.0)).transpose()?;
        Ok(Self { y, w, bias, epilogue })
    }

    /// One row of `y`, from a row of `x` whose elements may be off by `x_errors`, if that is not empty.
    pub fn reference(&self, device: &Device, row: usize, x: &[f64], x_errors: &[f64]) -> Vec<Bound> {
        let element = |(column, &before): (usize, &f64)| {
            let bias = self.bias.as_ref().map_or(0.0, |bias| bias.values[column]);
            let (sum, magnitude) = self.w.dot(column, x);
            let error = sum_error(x.len()) * (magnitude + bias.abs()) + self.w.dot(column, x_errors).1;
            let r = Bound { value: sum + bias, error };
            match self.epilogue {
                Epilogue::Store => r,
                Epilogue::Gelu => gelu::reference::<Y>(device, r),
                // The GPU adds in memory, to which it sends `r` as a `Y`.
                Epilogue::Add => Bound { value: before + r.value, error: r.rounded::<Y>().error },
                other => panic!("no reference for {other:?}"),
            }
        };
        self.y.row(row).iter().enumerate().map(element).map(Bound::rounded::<Y>).collect()
    }
}
