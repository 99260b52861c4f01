//! `y += a * x` with cudarc: `saxpy correct|faulty`.

use std::error::Error;

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};

const COUNT: i32 = 1000;

fn saxpy(last: i32) -> Result<Vec<f32>, Box<dyn Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.new_stream()?;
    let options = CompileOptions { name: Some("src/saxpy.cu".into()), ..Default::default() };
    let module = context.load_module(compile_ptx_with_opts(include_str!("saxpy.cu"), options)?)?;
    let kernel = module.load_function("saxpy")?;

    let x = stream.clone_htod(&Vec::from_iter((0..COUNT).map(|i| i as f32)))?; // allocated
    let mut y = stream.clone_htod(&vec![1.0f32; COUNT as usize])?;
    let mut launch = stream.launch_builder(&kernel);
    launch.arg(&2.0f32).arg(&x).arg(&mut y).arg(&last);
    // SAFETY: the arguments are the kernel's. `last` is out of range only on the virtual GPU.
    unsafe { launch.launch(LaunchConfig::for_num_elems(COUNT as u32)) }?;
    Ok(stream.clone_dtoh(&y)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let is_faulty = std::env::args().nth(1).is_some_and(|mode| mode == "faulty");
    let y = saxpy(if is_faulty { COUNT } else { COUNT - 1 })?;
    println!("{} {} {}", y[0], y[1], y[999]);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn correct() {
        assert_eq!(saxpy(COUNT - 1).unwrap()[999], 1999.0);
    }

    /// Nothing but the finding can fail it.
    #[test]
    fn faulty() {
        let _ = saxpy(COUNT);
    }
}
