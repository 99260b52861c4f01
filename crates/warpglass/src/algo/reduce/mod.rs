//! The host's plan for a reduction: one launch of `kernel.cu`, shaped by `tuning.rs`.

mod operator;
mod tuning;

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

pub use self::operator::{Max, Min, Operator, Sum};
use crate::{
    Buffer, DevicePtr, DeviceType, Error, ErrorKind, Kernel, LaunchConfig, PinnedBuffer, Result,
    Slice, SliceMut, Source, Stream,
};

/// Reduces `input` and returns the result, blocking until the stream has got that far.
///
/// The same elements, at the same offset in a buffer on the same kind of GPU, give the same bits on
/// every run. Empty input launches nothing. After the first call for a type and operator on a
/// stream, nothing is allocated.
///
/// ```
/// use warpglass::algo::{Max, Sum, reduce};
/// # let stream = warpglass::Device::new()?.stream();
/// let bytes = stream.upload(&[200u8, 100, 250])?;
/// assert_eq!(reduce(&stream, &bytes, Sum)?, 550u64);
/// assert_eq!(reduce(&stream, bytes.slice(..2)?, Max)?, 200u8);
/// # Ok::<(), warpglass::Error>(())
/// ```
///
/// # Errors
/// If earlier work failed, there is no compiler, or the stream is capturing a graph, where
/// [`reduce_into`] serves.
pub fn reduce<'a, T: DeviceType, Op: Operator<T>>(
    stream: &Stream,
    input: impl Into<Slice<'a, T>>,
    _operator: Op,
) -> Result<Op::Output> {
    let input = input.into();
    if stream.is_capturing() {
        let message = "`reduce` cannot return a result while its stream captures a graph";
        return Err(Error::new(ErrorKind::InvalidUse, message)
            .with_help("use `reduce_into`, which leaves the result in a buffer"));
    }
    if input.is_empty() {
        return Ok(Op::RECIPE.empty);
    }
    let workspace = stream.local::<Workspace>();
    let mut mailbox = lock(&workspace.mailbox);
    let mailbox = get_or_make(&mut mailbox, || stream.device().pinned(LETTER_WORDS))?;
    // SAFETY: the words are aligned and live, and the host touches them only atomically.
    let words = unsafe { &*mailbox.as_ptr().cast::<[AtomicU64; LETTER_WORDS]>() };
    let words = &words[..size_of::<Op::Output>().div_ceil(4)];
    words.iter().for_each(|word| word.store(0, Ordering::Release));
    // SAFETY: the mailbox stays locked and alive until the kernel has written it, or the device has
    // stopped for good.
    let address = unsafe { mailbox.as_slice().device_ptr() };
    launch::<T, Op>(stream, &workspace, input, None, address)?;
    receive(stream, words).map(Op::RECIPE.from_low_bits)
}

/// Reduces `input` into the one element of `output`, without blocking. It can be captured in a
/// graph, and gives the same bits as [`reduce`].
///
/// # Errors
/// If `output` does not have exactly one element, or there is no compiler.
pub fn reduce_into<'a, 'b, T: DeviceType, Op: Operator<T>>(
    stream: &Stream,
    input: impl Into<Slice<'a, T>>,
    _operator: Op,
    output: impl Into<SliceMut<'b, Op::Output>>,
) -> Result<()> {
    let (input, output) = (input.into(), output.into());
    if output.len() != 1 {
        let message = format!("a reduction has one result, but its output holds {}", output.len());
        return Err(Error::new(ErrorKind::InvalidUse, message)
            .with_help("pass a slice of one element, such as `buffer.slice_mut(i..=i)?`"));
    }
    if input.is_empty() {
        return stream.fill(output, Op::RECIPE.empty);
    }
    launch::<T, Op>(stream, &stream.local(), input, Some(output), DevicePtr::NULL)
}

/// Enough to send 128 bits, in the way that `platform.cuh` describes.
const LETTER_WORDS: usize = 4;

/// What a stream keeps between reductions, as `kernel.cu` describes.
#[derive(Default)]
struct Workspace {
    letters: Mutex<Option<Buffer<u64>>>,
    mailbox: Mutex<Option<PinnedBuffer<u64>>>,
}

/// A device's kernel for one type and operator.
struct Compiled<T, Op>(OnceLock<Kernel>, PhantomData<(T, Op)>);

impl<T, Op> Default for Compiled<T, Op> {
    fn default() -> Self {
        Self(OnceLock::new(), PhantomData)
    }
}

fn launch<T: DeviceType, Op: Operator<T>>(
    stream: &Stream,
    workspace: &Workspace,
    input: Slice<'_, T>,
    output: Option<SliceMut<'_, Op::Output>>,
    mailbox: DevicePtr<u64>,
) -> Result<()> {
    let device = stream.device();
    let tuning = tuning::for_device(device.info().compute_capability);
    let compiled = device.local::<Compiled<T, Op>>();
    let kernel = match compiled.0.get() {
        Some(kernel) => kernel,
        None => {
            let kernel = device.compile(source(Op::RECIPE.defines, tuning))?.kernel("reduce")?;
            compiled.0.get_or_init(|| kernel)
        }
    };

    let max_blocks = (device.info().multiprocessors * tuning.blocks_per_multiprocessor) as usize;
    let tile_bytes = (16 * tuning.threads * tuning.loads) as usize;
    let blocks = (input.len() * size_of::<T>()).div_ceil(tile_bytes).min(max_blocks);
    let mut letters = lock(&workspace.letters);
    let letters = get_or_make(&mut letters, || stream.zeros(LETTER_WORDS * max_blocks))?;

    let config = LaunchConfig::new(blocks as u32, tuning.threads);
    // SAFETY: the kernel reads `input.len()` elements, and writes a partial result for each block
    // to `letters`, and one result to `output` or else to `mailbox`.
    unsafe { stream.launch(kernel, config, (input, input.len(), letters, output, mailbox)) }
}

fn source(defines: [(&str, &str); 5], tuning: tuning::Tuning) -> Source {
    let source = Source::new(include_str!("kernel.cu"))
        .name("warpglass/algo/reduce/kernel.cu")
        .header("platform.cuh", include_str!("../platform.cuh"))
        .option("--device-int128")
        .define("THREADS", tuning.threads)
        .define("LOADS", tuning.loads);
    defines.into_iter().fold(source, |source, (name, value)| source.define(name, value))
}

/// Waits for the kernel's result. Watching the mailbox sees it some microseconds before the driver
/// knows that the kernel is done, but only the driver can tell of a fault, so it is asked as well.
fn receive(stream: &Stream, words: &[AtomicU64]) -> Result<u128> {
    const PATIENCE: Duration = Duration::from_millis(2);
    const WATCH: Duration = Duration::from_micros(20);

    let delivered = || {
        words.iter().rev().try_fold(0, |bits, word| {
            let word = word.load(Ordering::Acquire);
            (word >> 32 != 0).then_some(bits << 32 | u128::from(word as u32))
        })
    };
    let start = Instant::now();
    while !stream.is_idle()? && start.elapsed() < PATIENCE {
        let watching = Instant::now();
        while watching.elapsed() < WATCH {
            match delivered() {
                Some(bits) => return Ok(bits),
                None => std::hint::spin_loop(),
            }
        }
    }
    stream.synchronize()?;
    delivered().ok_or_else(|| {
        Error::new(ErrorKind::Driver, "a reduction finished without giving its result")
            .with_help("an earlier kernel may have written out of bounds; try the virtual GPU")
    })
}

fn get_or_make<T>(slot: &mut Option<T>, make: impl FnOnce() -> Result<T>) -> Result<&mut T> {
    Ok(match slot {
        Some(value) => value,
        None => slot.insert(make()?),
    })
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
