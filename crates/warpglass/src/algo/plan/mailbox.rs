//! Getting one result, such as a sum or a count, to the device's memory or to the host.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::{Call, MAX_ELEMENT, get_or_make};
use crate::__private::lock;
use crate::algo::places::Destination;
use crate::{DeviceKind, DevicePtr, DeviceType, Error, ErrorKind, Result, SliceMut, Stream};

/// Each carries four bytes of the result, and a flag.
const WORDS: usize = MAX_ELEMENT / 4;

/// What `deliver` in `cuda/letters.cuh` takes. One of the two is null.
pub struct Delivery<'a, T> {
    pub output: Option<SliceMut<'a, T>>,
    pub mailbox: DevicePtr<u64>,
}

impl Call<'_> {
    /// Has `launch` deliver the result, unless it is `known` because there is nothing to launch.
    pub(in crate::algo) fn deliver<T: DeviceType>(
        &mut self,
        destination: Destination<'_, T>,
        known: Option<T>,
        launch: impl FnOnce(&mut Self, Delivery<'_, T>) -> Result<()>,
    ) -> Result<()> {
        let result = match destination {
            Destination::Device(output) if output.len() != 1 => {
                return Err(self.invalid(
                    format!("gives one number or value, but its output holds {}", output.len()),
                    "pass a slice of one element, such as `buffer.slice_mut(i..=i)?`",
                ));
            }
            Destination::Device(output) => {
                return match known {
                    Some(value) => self.stream.fill(output, value),
                    None => {
                        launch(self, Delivery { output: Some(output), mailbox: DevicePtr::NULL })
                    }
                };
            }
            Destination::Host(result) => result,
        };
        if self.stream.is_capturing() {
            return Err(self.invalid(
                "cannot return a result while its stream captures a graph".into(),
                match self.name {
                    "reduce" => "use `reduce_into`, which leaves the result in a buffer",
                    _ => "pass a buffer of one `usize` for the count",
                },
            ));
        }
        *result = match known {
            Some(value) => value,
            None => self.through_mailbox(launch)?,
        };
        Ok(())
    }

    /// The stream must not be capturing.
    pub fn through_mailbox<T: DeviceType>(
        &mut self,
        launch: impl FnOnce(&mut Self, Delivery<'_, T>) -> Result<()>,
    ) -> Result<T> {
        self.check_element::<T>()?;
        let (stream, kept) = (self.stream, self.kept);
        let mut mailbox = lock(&kept.mailbox);
        let mailbox = get_or_make(&mut mailbox, || stream.device().pinned(WORDS))?;
        // SAFETY: the words are aligned and live, and the host touches them only atomically.
        let words = unsafe { &*mailbox.as_ptr().cast::<[AtomicU64; WORDS]>() };
        let words = &words[..size_of::<T>().div_ceil(4)];
        words.iter().for_each(|word| word.store(0, Ordering::Release));
        // SAFETY: the mailbox stays locked and alive until the kernel has written it, or the device
        // has stopped for good.
        let address = unsafe { mailbox.as_slice().device_ptr() };
        launch(self, Delivery { output: None, mailbox: address })?;

        let is_delivered = || words.iter().all(|word| word.load(Ordering::Acquire) >> 32 != 0);
        if !watch(stream, is_delivered)? {
            let message = format!("`{}` finished without giving its result", self.name);
            return Err(Error::new(ErrorKind::Driver, message).with_help(
                "an earlier kernel may have written out of bounds; try the virtual GPU",
            ));
        }
        let mut parts = [0u32; WORDS];
        for (part, word) in parts.iter_mut().zip(words) {
            *part = word.load(Ordering::Acquire) as u32;
        }
        // SAFETY: `parts` is at least as long as a `T`, and any bits are one.
        Ok(unsafe { parts.as_ptr().cast::<T>().read_unaligned() })
    }
}

/// Waits for a kernel's result. Watching the mailbox sees it some microseconds before the driver
/// knows that the kernel is done, but only the driver can tell of a fault, so it is asked as well.
fn watch(stream: &Stream, is_delivered: impl Fn() -> bool) -> Result<bool> {
    const PATIENCE: Duration = Duration::from_millis(2);
    const WATCH: Duration = Duration::from_micros(20);

    // After an alarm the kernel may still be running, and must not write to a later call's mailbox.
    let let_it_finish = |_: &Error| drop(stream.synchronize());
    // On an AMD GPU, a result can arrive before the record of a panic that has spoilt it.
    let (start, watches) = (Instant::now(), stream.device().info().kind != DeviceKind::Hip);
    while watches && !stream.is_idle().inspect_err(let_it_finish)? && start.elapsed() < PATIENCE {
        let watching = Instant::now();
        while watching.elapsed() < WATCH {
            if is_delivered() {
                return stream.check_alarms().map(|()| true);
            }
            std::hint::spin_loop();
        }
    }
    stream.synchronize().map(|()| is_delivered())
}
