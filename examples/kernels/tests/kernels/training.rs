//! Returns, random weights, updates in place, and the kernels with no schedule.

use test_rig::Array;
use tile_dsl::{bf16, f16};
use tile_runtime::Result;

use crate::rig::{CASES, Rig, UNIT};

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

pub fn uniform_noise(rig: &mut Rig) -> Result<()> {
    for case in 0..CASES {
        let shape = rig.case([300, 700]).map(|length| length + 100);
        let draw = |rig: &mut Rig, seed| {
            let mut y = rig.output::<f16>(&shape)?;
            example_kernels::uniform_noise(&rig.device, &mut y.tensor, seed, 3f32.sqrt())?;
            y.close_to(|_| (0.0, 3f64.sqrt()))?;
            Ok(Array::snapshot(&y.tensor)?.values)
        };
        let [x, again, other] = [draw(rig, case as i32)?, draw(rig, case as i32)?, draw(rig, case as i32 + 1)?];
        assert_eq!(x, again);
        // Beside itself, the next column, the next row and the next seed. The limit is five deviations.
        for (partner, expected) in [(&x[..], 1.0), (&x[1..], 0.0), (&x[shape[1]..], 0.0), (&other, 0.0)] {
            let moment = test_rig::dot(&x, partner).0 / partner.len() as f64;
            assert!((moment - expected).abs() < 5.0 / (partner.len() as f64).sqrt(), "{moment}, not {expected}");
        }
    }
    Ok(())
}
