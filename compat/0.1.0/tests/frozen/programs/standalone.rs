//! Launches the kernel on the GPU if there is one, and else on the CPU. With the argument `kernels` it lists the
//! compiled variants, and with `ptx NAME` it prints one.

use std::{env, error::Error};

use compat_0_1_0::standalone::rms_norm;
use tile_runtime::{Device, variants};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match &arguments[..] {
        [] => launch()?,
        [command] if command == "kernels" => variants().iter().for_each(|variant| println!("{variant}")),
        [command, name] if command == "ptx" => {
            let variant = variants().into_iter().find(|variant| variant.name() == *name);
            let ptx = variant.and_then(|variant| variant.ptx());
            print!("{}", ptx.ok_or("no GPU variant has that name; `kernels` lists them")?);
        }
        _ => return Err("expected no argument, `kernels` or `ptx NAME`".into()),
    }
    Ok(())
}

fn launch() -> tile_runtime::Result<()> {
    let device = Device::cuda(0).or_else(|reason| {
        eprintln!("using the CPU: {reason}");
        Device::cpu()
    })?;
    let x = device.tensor(&[2, 4], &[3.0, -3.0, 3.0, -3.0, 0.0, 0.0, 8.0, 0.0])?;
    let mut y = device.zeros(&[2, 4])?;
    rms_norm(&device, &mut y, &x, 1e-6)?;
    println!("{device}: {:.2?}", y.to_vec()?);
    Ok(())
}
