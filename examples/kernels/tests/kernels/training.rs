//! Attention's gradients, returns, updates in place, and the kernels with no schedule.

use test_rig::{Array, Number, dot};
use tile_dsl::bf16;
use tile_runtime::Result;

use crate::rig::{CASES, Rig, UNIT};

const SCALE: f64 = 0.25;

pub fn attention_backward(rig: &mut Rig) -> Result<()> {
    for case in 0..CASES {
        let longest = [2, 2, 330, if case % 2 == 0 { 64 } else { 128 }];
        let shape @ [batch, heads, length, width] = if case < 2 { longest } else { rig.case(longest) };
        let mut noise = || rig.uniform::<bf16>(&shape, -1.0..=1.0);
        let (q, k, v, dout) = (noise()?, noise()?, noise()?, noise()?);
        let [mut out, mut dq, mut dk, mut dv] = [(); 4].map(|()| rig.output::<bf16>(&shape).unwrap());
        let [mut logs, mut deltas] = [(); 2].map(|()| rig.output::<f32>(&[batch, heads, length]).unwrap());
        let (mut sums, device, scale) = (rig.output::<f32>(&shape)?, &rig.device, SCALE as f32);
        let [queries, keys, values, given] = [&q, &k, &v, &dout].map(|array| &array.tensor);
        example_kernels::attention_forward(device, &mut out.tensor, &mut logs.tensor, queries, keys, values, scale)?;
        example_kernels::begin_attention_backward(device, &mut sums.tensor, &mut deltas.tensor, given, &out.tensor)?;
        let [dk_out, dv_out] = [&mut dk.tensor, &mut dv.tensor];
        let (logs, deltas) = (&logs.tensor, &deltas.tensor);
        example_kernels::attention_backward(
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
            scale,
        )?;
        example_kernels::end_attention_backward(device, &mut dq.tensor, &sums.tensor, scale)?;

        // Each is a sum, beside the sum of its terms' errors. The tensor cores take weights and their gradients rounded.
        let [mut outs, mut dqs, mut dks, mut dvs] = [(); 4].map(|()| vec![(0.0, 0.0); q.values.len()]);
        let add = |sums: &mut [(f64, f64)], row: usize, factor: f64, error: f64, terms: &[f64]| {
            for (sum, term) in sums[row * width..].iter_mut().zip(terms) {
                *sum = (sum.0 + factor * term, sum.1 + (1.01 * bf16::UNIT * factor.abs() + error) * term.abs());
            }
        };
        let rounded = Array::snapshot(&out.tensor)?;
        for query in 0..batch * heads * length {
            let seen = query - query % length..=query;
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

pub fn discounted_return(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let shape @ [_, steps] = rig.case([6, 3000]);
        let (rewards, mut returns) = (rig.uniform::<f32>(&shape, 0.0..=1.0)?, rig.output(&shape)?);
        let discount = 1.0 - 1.0 / 64.0;
        example_kernels::discounted_return(&rig.device, &mut returns.tensor, &rewards.tensor, discount as f32)?;
        let mut sums = rewards.values.clone();
        (1..sums.len()).rev().filter(|i| i % steps > 0).for_each(|i| sums[i - 1] += discount * sums[i]);
        // A term is rounded twice at each step that it travels, and has faded after some hundreds.
        returns.close_to(|i| (sums[i], 256.0 * UNIT * sums[i]))?;
    }
    Ok(())
}

pub fn updates_in_place(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let shape = rig.case([5000]);
        let mut p = rig.whole::<f32>(&shape, -99..=99)?;
        example_kernels::decay(&rig.device, &mut p.tensor, 0.75)?;
        p.equals(|i| 0.75 * p.values[i])?;

        let [mut p, mut m, mut v, gradient] = [(); 4].map(|()| rig.uniform::<f32>(&shape, 0.5..=1.0).unwrap());
        example_kernels::adamw(&rig.device, &mut p.tensor, &mut m.tensor, &mut v.tensor, &gradient.tensor, 0.125, 0.5)?;
        let mean = |i: usize| 0.9 * m.values[i] + 0.1 * gradient.values[i];
        let square = |i: usize| 0.999 * v.values[i] + 0.001 * gradient.values[i].powi(2);
        m.close_to(|i| (mean(i), 4.0 * UNIT))?;
        v.close_to(|i| (square(i), 4.0 * UNIT))?;
        p.close_to(|i| (0.5 * p.values[i] - 0.125 * mean(i) / square(i).sqrt(), 8.0 * UNIT))?;
    }
    Ok(())
}

pub fn unscheduled_rows(rig: &mut Rig) -> Result<()> {
    for longest in (7..=14).map(|power| 1 << power) {
        for is_full in [true, false] {
            let shape @ [_, columns] =
                if is_full { rig.aligned_case([20]).map(|rows| [rows, longest])[0] } else { rig.case([20, longest]) };
            let (x, mut y) = (rig.uniform::<bf16>(&shape, -4.0..=4.0)?, rig.output(&shape)?);
            tuning::plain_softmax(&rig.device, &mut y.tensor, &x.tensor)?;
            let totals = Vec::from_iter(x.values.chunks(columns).map(|row| row.iter().map(|x| x.exp()).sum::<f64>()));
            y.close_to(|i| {
                (x.values[i].exp() / totals[i / columns], 256.0 * UNIT * x.values[i].exp() / totals[i / columns])
            })?;

            tuning::plain_gelu(&rig.device, &mut y.tensor, &x.tensor)?;
            let gelu = |x: f64| 0.5 * x * (1.0 + (0.797_884_560_8 * (x + 0.044_715 * x.powi(3))).tanh());
            y.close_to(|i| (gelu(x.values[i]), x.values[i].abs() / 2048.0))?;
        }
    }
    Ok(())
}
