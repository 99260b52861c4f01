//! Runs a kernel and checks its answer, then runs a faulty twin on the virtual GPU.

use warpglass::finding::Kind;
use warpglass::{Device, LaunchConfig, Result, Source};

const N: usize = 1000;

fn main() -> Result<()> {
    let device = Device::new()?;
    println!("device: {device}");

    let y = saxpy(&device, "saxpy")?;
    assert!(y.iter().enumerate().all(|(i, &y)| y == 2.0 * i as f32 + 1.0));
    println!("saxpy: y = {:?} ... {:?}, and all {N} elements are right", &y[..4], y[N - 1]);

    println!("\nThe same kernel with a planted fault, on the virtual GPU:\n");
    let fault = saxpy(&Device::new_virtual()?, "saxpy_off_by_one").expect_err("it overruns");
    let Some(finding) = fault.findings().first() else { return Err(fault) };
    println!("{fault}");
    assert_eq!((finding.kind, finding.locations[0].line), (Kind::OutOfBounds, 10));
    Ok(())
}

fn saxpy(device: &Device, name: &str) -> Result<Vec<f32>> {
    // `Source::from_file` would read it at run time instead.
    let source = Source::new(include_str!("quickstart.cu")).name("quickstart.cu");
    let kernel = device.compile(source)?.kernel(name)?;

    let stream = device.stream();
    let x = stream.upload(&std::array::from_fn::<f32, N, _>(|i| i as f32))?;
    let mut y = stream.upload(&[1.0f32; N])?;
    // SAFETY: both buffers have N elements. The faulty kernel runs only on the virtual GPU, which
    // stops it before it touches anything else.
    unsafe {
        stream.launch(&kernel, LaunchConfig::linear(N, 256), (2.0f32, &x, &mut y, N as i32))
    }?;
    stream.download(&y)
}
