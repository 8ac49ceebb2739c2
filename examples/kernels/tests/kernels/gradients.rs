//! The kernels of `training-kernels`.

use test_rig::{Array, Number, dot, sum_error};
use tile_dsl::Float;
use tile_runtime::Result;

use crate::rig::{CASES, Rig, UNIT, place};

const SCALE: f64 = 0.25;

pub fn attention<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for case in 0..CASES {
        let longest = [2, 2, 330, if case % 2 == 0 { 64 } else { 128 }];
        let shape @ [batch, heads, length, width] = if case < 2 { longest } else { rig.case(longest) };
        let mut noise = || rig.uniform::<T>(&shape, -1.0..=1.0);
        let (q, k, v, dout) = (noise()?, noise()?, noise()?, noise()?);
        let [mut out, mut dq, mut dk, mut dv] = [(); 4].map(|()| rig.output::<T>(&shape).unwrap());
        let [mut logs, mut deltas] = [(); 2].map(|()| rig.output::<f32>(&[batch, heads, length]).unwrap());
        let (mut sums, device, scale) = (rig.output::<f32>(&shape)?, &rig.device, SCALE as f32);
        // No further keys, some, or all of them.
        let further = [0, 5, length][case % 3];
        let origin = |first: i32| (further > 0).then(|| device.tensor(&[batch], &vec![first; batch])).transpose();
        let (past, first_key) = (origin(further as i32)?, origin(-(further as i32))?);
        let [queries, keys, values, given] = [&q, &k, &v, &dout].map(|array| &array.tensor);
        training_kernels::attention_forward(
            device,
            &mut out.tensor,
            &mut logs.tensor,
            queries,
            keys,
            values,
            past.as_ref(),
            scale,
        )?;
        training_kernels::begin_attention_backward(device, &mut sums.tensor, &mut deltas.tensor, given, &out.tensor)?;
        let [dk_out, dv_out] = [&mut dk.tensor, &mut dv.tensor];
        let (logs, deltas) = (&logs.tensor, &deltas.tensor);
        training_kernels::attention_backward(
            device,
            dk_out,
            dv_out,
            &mut sums.tensor,
            given,
            queries,
            keys,
            values,
            logs,
            deltas,
            first_key.as_ref(),
            scale,
        )?;
        training_kernels::end_attention_backward(device, &mut dq.tensor, &sums.tensor, scale)?;

        // Each is a sum, beside the sum of its terms' errors. The tensor cores take weights and their gradients rounded.
        let [mut outs, mut dqs, mut dks, mut dvs] = [(); 4].map(|()| vec![(0.0, 0.0); q.values.len()]);
        let add = |sums: &mut [(f64, f64)], row: usize, factor: f64, error: f64, terms: &[f64]| {
            for (sum, term) in sums[row * width..].iter_mut().zip(terms) {
                *sum = (sum.0 + factor * term, sum.1 + (1.01 * T::UNIT * factor.abs() + T::FLOOR + error) * term.abs());
            }
        };
        let rounded = Array::snapshot(&out.tensor)?;
        for query in 0..batch * heads * length {
            let first = query - query % length;
            let seen = first..=(query + further).min(first + length - 1);
            let power = |key| (SCALE * dot(q.row(query), k.row(key)).0).exp();
            let (total, delta) = (seen.clone().map(power).sum::<f64>(), dot(dout.row(query), rounded.row(query)));
            for key in seen {
                let (weight, dweight) = (power(key) / total, dot(dout.row(query), v.row(key)));
                let dscore = SCALE * weight * (dweight.0 - delta.0);
                let error = SCALE * weight * 32.0 * UNIT * (dweight.1 + delta.1);
                add(&mut outs, query, weight, 0.0, v.row(key));
                add(&mut dvs, key, weight, 0.0, dout.row(query));
                add(&mut dqs, query, dscore, error, k.row(key));
                add(&mut dks, key, dscore, error, q.row(query));
            }
        }
        for (result, expected) in [(out, outs), (dv, dvs), (dk, dks), (dq, dqs)] {
            result.close_to(|i| expected[i])?;
        }
    }
    Ok(())
}

pub fn norms<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for case in 0..2 * CASES {
        let (shape @ [rows, width], centres) =
            (rig.case([[150, 128], [70, 1024], [5, 4096], [3, 16_384]][case % 4]), case % 3 > 0);
        let (x, dy) = (rig.uniform::<T>(&shape, -1.0..=3.0)?, rig.uniform::<T>(&shape, -1.0..=1.0)?);
        let (gain, bias) = (rig.uniform::<f32>(&[width], -2.0..=2.0)?, rig.uniform::<f32>(&[width], -1.0..=1.0)?);
        let (mut y, mut dx) = (rig.output::<T>(&shape)?, rig.output::<T>(&shape)?);
        let (mut means, mut scales) = (rig.output::<f32>(&[rows])?, rig.output::<f32>(&[rows])?);
        let (mut dgain, mut dbias) = (rig.whole::<f32>(&[width], -1..=1)?, rig.whole::<f32>(&[width], -1..=1)?);
        let (device, given, input, gains) = (&rig.device, &dy.tensor, &x.tensor, &gain.tensor);
        let (m, s, shifts) = (&mut means.tensor, &mut scales.tensor, centres.then_some(&bias.tensor));
        training_kernels::norm_forward(device, &mut y.tensor, m, s, input, gains, shifts, centres, 0.25)?;
        training_kernels::norm_backward(device, &mut dx.tensor, given, input, m, s, gains, centres)?;
        training_kernels::norm_parameter_gradients(device, &mut dgain.tensor, &mut dbias.tensor, given, input, m, s)?;

        let by_row = |term: &dyn Fn(usize) -> f64| {
            Vec::from_iter((0..rows).map(|row| (row * width..).take(width).map(term).sum::<f64>() / width as f64))
        };
        let mean = by_row(&|i| if centres { x.values[i] } else { 0.0 });
        let square = by_row(&|i| (x.values[i] - mean[i / width]).powi(2));
        let scale = |i: usize| (square[i / width] + 0.25).sqrt().recip();
        let (normal, dnormal) =
            (|i: usize| (x.values[i] - mean[i / width]) * scale(i), |i: usize| dy.values[i] * gain.values[i % width]);
        let (shift, slope) = (by_row(&|i| if centres { dnormal(i) } else { 0.0 }), by_row(&|i| dnormal(i) * normal(i)));
        // No value on the way is above 8, and each sum has terms of about 1.
        let error = 16.0 * sum_error(width);
        y.close_to(|i| {
            (normal(i) * gain.values[i % width] + if centres { bias.values[i % width] } else { 0.0 }, error)
        })?;
        dx.close_to(|i| ((dnormal(i) - shift[i / width] - normal(i) * slope[i / width]) * scale(i), error))?;
        let column = |c: usize| (0..rows).map(move |row| row * width + c);
        dgain.close_to(|c| {
            (dgain.values[c] + column(c).map(|i| dy.values[i] * normal(i)).sum::<f64>(), rows as f64 * error)
        })?;
        dbias.close_to(|c| {
            (dbias.values[c] + column(c).map(|i| dy.values[i]).sum::<f64>(), rows as f64 * sum_error(rows))
        })?;
    }
    Ok(())
}

/// A target of -1 is ignored.
pub fn cross_entropy<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let shape @ [rows, classes] = rig.case([24, 9000]);
        let (logits, targets) = (rig.uniform::<T>(&shape, -6.0..=6.0)?, rig.indices(&[rows], classes)?);
        let (dloss, mut dlogits) = (rig.uniform::<f32>(&[rows], -2.0..=2.0)?, rig.output::<T>(&shape)?);
        let (mut loss, mut logs, device) = (rig.output::<f32>(&[rows])?, rig.output::<f32>(&[rows])?, &rig.device);
        let (x, chosen) = (&logits.tensor, &targets.tensor);
        training_kernels::cross_entropy_forward(device, &mut loss.tensor, &mut logs.tensor, x, chosen, -1)?;
        training_kernels::cross_entropy_backward(
            device,
            &mut dlogits.tensor,
            &dloss.tensor,
            x,
            &logs.tensor,
            chosen,
            -1,
        )?;

        let totals = Vec::from_iter((0..rows).map(|row| logits.row(row).iter().map(|x| x.exp()).sum::<f64>().ln()));
        let (target, error) = (|row: usize| place(targets.values[row], classes), sum_error(classes) + 64.0 * UNIT);
        let unless_ignored = |row: usize, expected| if targets.values[row] == -1.0 { (0.0, 0.0) } else { expected };
        loss.close_to(|row| {
            unless_ignored(row, (target(row).map_or(f64::NAN, |it| totals[row] - logits.row(row)[it]), error))
        })?;
        dlogits.close_to(|i| {
            let (row, weight) = (i / classes, (logits.values[i] - totals[i / classes]).exp());
            let hit = f64::from(u8::from(target(row) == Some(i % classes)));
            unless_ignored(row, ((weight - hit) * dloss.values[row], 2.0 * error * (weight + hit)))
        })?;
    }
    Ok(())
}
