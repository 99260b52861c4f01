//! Evaluates a polynomial whose coefficients are in `__constant__` memory.

use warpglass::{Device, ErrorKind, LaunchConfig, Result};

const SOURCE: &str = r"
__constant__ float arr[10];

__global__ void polynomial(float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float y = 0;
  for (float coefficient : arr) y = y * x[i] + coefficient;
  x[i] = y;
}";

fn main() -> Result<()> {
    let device = Device::new()?;
    println!("device: {device}");
    let (stream, module) = (device.stream(), device.compile(SOURCE)?);

    let coefficients = [1.0, 0.0, -2.0, 0.0, 3.0, 0.0, -4.0, 0.0, 5.0, 6.0];
    let arr = module.global::<[f32; 10]>("arr")?;
    arr.set(&stream, &coefficients)?;
    assert_eq!(arr.get(&stream)?, coefficients);

    let points = [-2.0f32, -1.0, 0.0, 0.5, 1.0, 2.0];
    let mut x = stream.upload(&points)?;
    let (config, n) = (LaunchConfig::linear(x.len(), 128), x.len() as i32);
    // SAFETY: `x` has `n` elements.
    unsafe { stream.launch(&module.kernel("polynomial")?, config, (&mut x, n)) }?;
    let values = stream.download(&x)?;
    assert_eq!(values, points.map(|x| coefficients.iter().fold(0.0, |y, c| y * x + c)));
    println!("p({points:?}) = {values:?}, as on the host");

    println!("\n`arr` is ten floats and nothing else:\n");
    for error in [module.global::<[f32; 20]>("arr").err(), module.global::<[f64; 10]>("arr").err()]
    {
        let error = error.expect("the type is wrong");
        assert_eq!(error.kind(), ErrorKind::TypeMismatch);
        println!("{error}");
    }
    Ok(())
}
