//! The products of a mixture of experts: over sorted rows, and over a lone row's picks.

use gpu_kernels::engine::{grouped_gated, grouped_linear, picked_gated, picked_matvec};
use test_rig::{Array, Bound, Number, Operand, Placement, Placement::Framed, exactly, segment_of, segments, sum_error};
use tile_dsl::Float;
use tile_runtime::{Result, Tensor};

use crate::{
    layer::Weights,
    layer_norm::EPSILON,
    norm_matvec::as_multiplied,
    rig::{Rig, describe},
    rms_norm,
    step::integers,
    swiglu::{self, GATINGS},
};

/// Each expert's rows, and the sizes N and K. Some have none, and a few rows belong to no expert.
const GROUPED: [(&[i32], [usize; 2]); 6] = [
    (&[1], [1, 8]),
    (&[0, 0], [24, 40]),
    (&[3, 0, 1, 16, 17, 0, 33], [70, 264]),
    (&[129, 1, 300, 64], [264, 72]),
    (&[2, 1, 0, 5], [130, 1544]),
    (&[1; 70], [16, 48]),
];
const PICKS: [i32; 4] = [2, 0, 2, 1];

/// A matrix for each expert, with scales if it has 8 bits.
struct Experts<W> {
    all: Weights<W>,
    matrices: Tensor<W>,
    scales: Option<Tensor<f32>>,
}

impl<W: Operand> Experts<W> {
    fn new(rig: &mut Rig, count: usize, [n, k]: [usize; 2], at: Placement) -> Result<Self> {
        let all = Weights::<W>::new(rig, [count * n, k], W::TYPE.size() == 1, at, at)?;
        let scales = all.scales().map(|scales| scales.split(0, [count, n])).transpose()?;
        Ok(Self { matrices: W::stacked(&all.matrix.tensor, [count, n])?, scales, all })
    }

    fn product(&self, expert: usize, x: &[Bound]) -> Vec<Bound> {
        let (values, errors): (Vec<_>, Vec<_>) = x.iter().map(|x| (x.value, x.error)).unzip();
        let output = |row| {
            let (value, magnitude) = self.all.dot(row, &values);
            Bound { value, error: sum_error(x.len()) * magnitude + self.all.dot(row, &errors).1 }
        };
        (expert * self.matrices.shape()[1]..).take(self.matrices.shape()[1]).map(output).collect()
    }
}

/// Checks `launch`, which takes the output, the input and the counts, against `reference` for an expert and a row.
fn run_grouped<T: Number + Float>(
    rig: &mut Rig,
    (counts, [n, k]): (&[i32], [usize; 2]),
    launch: impl Fn(&mut Tensor<T>, &Tensor<T>, &Tensor<i32>) -> Result<()>,
    reference: impl Fn(usize, &[Bound]) -> Vec<Bound> + Sync,
) -> Result<()> {
    let (case, rows) = (describe!("{} rows {counts:?} by {n}x{k}", T::TYPE), counts.iter().sum::<i32>() as usize + 2);
    let (x, mut y) =
        (rig.noise::<T>(&[rows, k], Framed, 2.0)?, rig.state::<T>(&[rows, n], Framed, &vec![3.0; rows * n])?);
    launch(&mut y.tensor, &x.tensor, &integers(rig, counts)?)?;
    let segments = segments(counts, rows);
    y.check(&case, |row| {
        segment_of(&segments, row).map_or(exactly(y.row(row)), |it| reference(it, &exactly(x.row(row))))
    })
}

pub fn grouped<T: Number + Float, W: Operand>(rig: &mut Rig) -> Result<()> {
    // Packed matrices are stacked in whole strips.
    let strip = if W::TYPE.is_packed() { 8 } else { 1 };
    let cases = GROUPED.map(|(counts, [n, k])| (counts, [n.next_multiple_of(strip), k]));
    cases.into_iter().try_for_each(|case @ (counts, sizes)| {
        let (w, device) = (Experts::<W>::new(rig, counts.len(), sizes, Framed)?, rig.device.clone());
        let launch = |y: &mut _, x: &_, rows: &_| grouped_linear(&device, y, x, &w.matrices, w.scales.as_ref(), rows);
        run_grouped::<T>(rig, case, launch, |expert, x| {
            w.product(expert, x).into_iter().map(Bound::rounded::<T>).collect()
        })
    })
}

pub fn grouped_and_gated<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    GROUPED.into_iter().try_for_each(|case @ (counts, sizes)| {
        let mut experts = || Experts::<T>::new(rig, counts.len(), sizes, Framed);
        let (gate, up, gating, device) = (experts()?, experts()?, GATINGS[counts.len() % 2], rig.device.clone());
        let launch =
            |y: &mut _, x: &_, rows: &_| grouped_gated(&device, y, x, &gate.matrices, &up.matrices, rows, gating);
        run_grouped::<T>(rig, case, launch, |expert, x| {
            let pairs = gate.product(expert, x).into_iter().zip(up.product(expert, x));
            pairs.map(|(gate, up)| swiglu::reference::<T>(gating, gate, up)).collect()
        })
    })
}

pub fn picked<T: Number + Float, W: Number + Float>(rig: &mut Rig) -> Result<()> {
    let sizes = [[1, 1], [17, 768], [9, 1024], [33, 1025], [130, 2048]].map(|sizes| (sizes, [Framed; 3]));
    for (sizes @ [n, k], [y_at, x_at, w_at]) in sizes.into_iter().chain(Placement::mixes().map(|at| ([37, 131], at))) {
        let case = describe!("picked {} by {} {n}x{k} {:?}", T::TYPE, W::TYPE, [y_at, x_at, w_at]);
        let (gate, up, picks) =
            (Experts::<W>::new(rig, 3, sizes, w_at)?, Experts::<W>::new(rig, 3, sizes, w_at)?, integers(rig, &PICKS)?);
        let (x, mut y): (Array<T>, Array<T>) =
            (rig.noise(&[PICKS.len(), k], x_at, 2.0)?, rig.output(&[PICKS.len(), n], y_at)?);
        picked_matvec(&rig.device, &mut y.tensor, &x.tensor, &up.matrices, up.scales.as_ref(), &picks)?;
        y.check(&case, |row| {
            up.product(PICKS[row] as usize, &exactly(x.row(row))).into_iter().map(Bound::rounded::<T>).collect()
        })?;

        let (x, gain, gating) =
            (rig.noise::<f32>(&[k], x_at, 3.0)?, rig.noise::<f32>(&[k], w_at, 1.0)?, GATINGS[k % 2]);
        let (gates, gate_scales, ups, up_scales) =
            (&gate.matrices, gate.scales.as_ref(), &up.matrices, up.scales.as_ref());
        let (device, out) = (&rig.device, &mut y.tensor);
        picked_gated(
            device,
            out,
            &x.tensor,
            &gain.tensor,
            EPSILON,
            gates,
            gate_scales,
            ups,
            up_scales,
            &picks,
            gating,
        )?;
        let normed =
            Vec::from_iter(rms_norm::reference(&x.values, &gain.values).into_iter().map(as_multiplied::<T, W>));
        y.check(&case, |row| {
            let pairs =
                gate.product(PICKS[row] as usize, &normed).into_iter().zip(up.product(PICKS[row] as usize, &normed));
            pairs.map(|(gate, up)| swiglu::reference::<T>(gating, gate, up)).collect()
        })?;
    }
    Ok(())
}
