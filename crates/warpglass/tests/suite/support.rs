use std::ffi::OsStr;
use std::fmt::Debug;
use std::process::{Command, Output};

use proptest::test_runner::{Config, RngSeed};
use warpglass::{ArgList, Device, ErrorKind, Kernel, LaunchConfig, Result, Source, Stream};
use warpglass::{DeviceKind, VirtualOptions};

/// The device under test, and a stream that no other test uses.
pub fn open() -> (Device, Stream) {
    let device = Device::new().unwrap();
    let stream = device.new_stream().unwrap();
    (device, stream)
}

/// A virtual GPU with this seed and with warnings denied, unless the device under test is a real one.
#[allow(dead_code)]
pub fn strict(seed: u64) -> Device {
    let device = Device::new().unwrap();
    match device.info().kind {
        DeviceKind::Virtual => VirtualOptions::new().seed(seed).deny_warnings(true).open().unwrap(),
        _ => device,
    }
}

/// Whether it is worth giving long inputs. Under `warpglass run`, any device is the virtual GPU.
#[allow(dead_code)]
pub fn is_hardware(device: &Device) -> bool {
    device.info().kind != DeviceKind::Virtual && std::env::var_os("WARPGLASS_RUN").is_none()
}

/// The only kernel of a source.
#[track_caller]
pub fn kernel(device: &Device, source: impl Into<Source>) -> Kernel {
    let module = device.compile(source).unwrap();
    let [name] = module.kernel_names().collect::<Vec<_>>()[..] else { panic!("{module:?}") };
    module.kernel(name).unwrap()
}

/// Launches one thread.
pub fn once(stream: &Stream, kernel: &Kernel, args: impl ArgList) -> Result<()> {
    unsafe { stream.launch(kernel, LaunchConfig::new(1, 1), args) }
}

/// What a source's only kernel, given one `int*`, stores there.
#[track_caller]
pub fn answer(device: &Device, source: impl Into<Source>) -> i32 {
    let stream = device.new_stream().unwrap();
    let mut out = stream.zeros::<i32>(1).unwrap();
    once(&stream, &kernel(device, source), (&mut out,)).unwrap();
    stream.download(&out).unwrap()[0]
}

/// Asserts that there is an error of this kind, and that its text has each of these phrases.
#[track_caller]
pub fn refused<T: Debug>(result: Result<T>, kind: ErrorKind, phrases: &[&str]) {
    let error = result.expect_err("it should have been refused");
    assert_eq!(error.kind(), kind, "{error}");
    for phrase in phrases {
        assert!(error.to_string().contains(phrase), "no {phrase:?} in:\n{error}");
    }
}

/// Runs `body` in a process of its own with these variables set. `test` is the caller's full name.
/// The parent gets the child's output, and the child `None`.
#[track_caller]
pub fn in_child(test: &str, variables: &[(&str, &OsStr)], body: impl FnOnce()) -> Option<Output> {
    const MARK: &str = "WARPGLASS_TEST_CHILD";
    if std::env::var_os(MARK).is_some() {
        body();
        return None;
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args([test, "--exact", "--include-ignored", "--nocapture"])
        .env(MARK, "1")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
    assert!(output.status.success() && stdout.contains(" 1 passed"), "{stdout}\n{stderr}");
    Some(output)
}

pub fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap()
}

/// The same `cases` on every run, also where the tests are not started by Cargo.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Precedes a source that calls `pause()`, which on hardware lasts some milliseconds.
macro_rules! with_pause {
    ($source:literal) => {
        concat!(
            "__device__ void pause() {
             #ifdef __HIPCC_RTC__
                 for (int i = 0; i < 2000; i++) __builtin_amdgcn_s_sleep(127);
             #else
                 for (int i = 0; i < 20; i++) __nanosleep(500000);
             #endif
             }",
            $source
        )
    };
}
#[allow(unused_imports)]
pub(crate) use with_pause;

/// `out[i] = in[i] + amount`, after a pause, so that work which failed to wait for it would get ahead.
pub const SLOW_ADD: &str = with_pause!(
    "
__global__ void slow_add(const int* in, int* out, int amount, bool slow) {
    if (slow) pause();
    out[threadIdx.x] = *(const volatile int*)&in[threadIdx.x] + amount;
}"
);
