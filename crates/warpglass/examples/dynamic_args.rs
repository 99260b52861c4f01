//! Generates a kernel for any number of inputs, and builds its argument list at run time.

use warpglass::{Args, Buffer, Device, ErrorKind, LaunchConfig, Result};

const N: usize = 500;

/// `out = bias + w0 * x0 + w1 * x1 + ...`, where `bias` may be null.
fn source(inputs: usize) -> String {
    let parameters: String =
        (0..inputs).map(|k| format!(", float w{k}, const float* x{k}")).collect();
    let terms: String = (0..inputs).map(|k| format!(" + w{k} * x{k}[i]")).collect();
    format!(
        "__global__ void blend(float* out, int n, const float* bias{parameters}) {{
           int i = blockIdx.x * blockDim.x + threadIdx.x;
           if (i < n) out[i] = (bias ? bias[i] : 0){terms};
         }}"
    )
}

fn main() -> Result<()> {
    let device = Device::new()?;
    println!("device: {device}");
    let (stream, config) = (device.stream(), LaunchConfig::linear(N, 128));

    let column = |k: usize| (0..N).map(|i| (i * k) as f32).collect::<Vec<_>>();
    let inputs = (1..=3).map(|k| stream.upload(&column(k))).collect::<Result<Vec<_>>>()?;
    let blend = device.compile(source(inputs.len()))?.kernel("blend")?;
    println!("{}", blend.signature());

    let mut out = stream.alloc::<f32>(N)?;
    let mut args = Args::new();
    args.push(&mut out).push(N as i32).push(None::<&Buffer<f32>>);
    for (k, input) in inputs.iter().enumerate() {
        // `weight` ends with this iteration; `Args` has its own copy.
        let weight = 0.5 + k as f32;
        args.push(weight).push(input);
    }
    // SAFETY: every buffer has N elements.
    unsafe { stream.launch(&blend, config, &args) }?;

    args.push(1.0f32);
    // SAFETY: it is refused before anything runs.
    let error = unsafe { stream.launch(&blend, config, &args) }.expect_err("there is one too many");
    assert_eq!(error.kind(), ErrorKind::TypeMismatch);

    let blended = stream.download(&out)?;
    assert!(
        blended.iter().enumerate().all(|(i, &y)| y == i as f32 * (0.5 + 1.5 * 2.0 + 2.5 * 3.0))
    );
    println!("out = {:?} ..., and all {N} elements are right", &blended[..4]);
    println!("\nWith one argument too many:\n\n{error}");
    Ok(())
}
