//! Getting a formula's kernel, compiled once for each device, and launching it.

use smallvec::SmallVec;
use warpglass_kernel::cache;
use warpglass_kernel::template::{Scratch, ScratchSize};
use warpglass_runtime::__private::Reaching;

use super::formula::{Formula, Input};
use super::key::{Job, Key, Split};
use super::source;
use super::space::{Access, Space};
use crate::algo::Call;
use crate::{Alarm, Arg, DevicePtr, Error, ErrorKind, Kernel, LaunchConfig, Result};

/// The words of `operands.cuh`'s `Settings`.
pub const SETTINGS: usize = 4;
/// The sizes of a kernel's constants, in words. A launch copies them all, and CUDA 12.0 allows 4 KiB.
const SIZES: [usize; 3] = [24, 96, 500];

pub struct Launch<'a, 'b> {
    pub job: Job,
    pub formula: &'a Formula,
    pub space: &'a Space<'b>,
    pub accesses: SmallVec<[Access; 4]>,
    pub split: Split,
    /// How many steps the kernel counts along each axis.
    pub counts: SmallVec<[usize; 4]>,
    pub settings: [u64; SETTINGS],
    pub config: LaunchConfig,
    pub needs: Option<ScratchSize>,
}

/// A launch, but for the formula's values and the operands' addresses.
pub struct Prepared {
    job: Job,
    kernel: Kernel,
    words: Words,
    /// The word of the first operand's address, and the distance to the next one's.
    starts: (usize, usize),
    config: LaunchConfig,
    needs: Option<ScratchSize>,
}

type Words = SmallVec<[u64; SIZES[0]]>;

/// A divisor below 2^31, and above it the multiplier that `divide` in `operands.cuh` uses in its place.
fn with_multiplier(divisor: usize) -> u64 {
    let divisor = divisor.max(1) as u64;
    (((divisor.next_power_of_two() - divisor) << 32) / divisor + 1) << 32 | divisor
}

impl Launch<'_, '_> {
    pub fn prepare(self, call: &Call<'_>) -> Result<Prepared> {
        let Self { formula, space, .. } = self;
        let is_wide = space.reach() >= call.tuning.wide_from;
        let mut words = Words::from_slice(&formula.values);
        words.extend(self.settings);
        words.extend(self.counts.iter().enumerate().map(|(axis, &count)| {
            // Nothing is divided by the first.
            if is_wide || axis == 0 { count as u64 } else { with_multiplier(count) }
        }));
        let starts = (words.len(), 1 + space.axes.len());
        for index in 0..space.operands.len() {
            words.push(0);
            words.extend(space.axes.iter().map(|axis| axis.strides[index] as u64));
        }
        let size = SIZES.into_iter().find(|&size| size >= words.len());
        let size = size.ok_or_else(|| too_many_words(words.len()))?;
        words.resize(size, 0);

        let operands = space.operands.iter().zip(self.accesses);
        let key = Key {
            job: self.job,
            steps: formula.steps.clone(),
            operands: operands
                .map(|(it, along)| (it.dtype(), along, it.storage().is_some()))
                .collect(),
            values: formula.values.len(),
            words: size,
            rank: space.axes.len(),
            is_wide,
            split: self.split,
        };
        let device = call.stream.device();
        let kernel = cache::get_or_load(device, &key, || source::program(&key).load(device))?;
        let Self { job, config, needs, .. } = self;
        Ok(Prepared { job, kernel, words, starts, config, needs })
    }
}

impl Prepared {
    /// `operands` are the formula's inputs, any position, and the output.
    ///
    /// # Safety
    /// They must lie as those of its space did, which the settings, the counts and the grid must just
    /// cover. The output must be new or claimed, and the scratch enough.
    pub unsafe fn run(
        &self,
        call: &mut Call<'_>,
        formula: &Formula,
        operands: &[&Input],
        result_slot: DevicePtr<u64>,
    ) -> Result<()> {
        let (stream, mut words) = (call.stream, Words::from_slice(&self.words));
        words[..formula.values.len()].copy_from_slice(&formula.values);
        for (index, operand) in operands.iter().enumerate() {
            words[self.starts.0 + index * self.starts.1] = operand.start();
        }
        let launch = |scratch: Option<Scratch<'_>>, alarm: Option<&Alarm>| {
            let alarm = alarm.as_ref().map_or(&DevicePtr::<u64>::NULL as &dyn Arg, |it| it);
            let (status, stamp) = scratch.map_or((None, 0), |it| (it.words, it.stamp));
            let args: [&dyn Arg; 5] = [constants(&words), alarm, &status, &stamp, &result_slot];
            let args = if let Job::Reduce(..) = self.job { &args } else { &args[..4] };
            let (inputs, output) = operands.split_at(operands.len() - 1);
            let (inputs, mut read) =
                (inputs.iter().filter_map(|it| it.storage()), SmallVec::<[_; 4]>::new());
            inputs.chain(formula.tables.iter().map(|it| &**it)).for_each(|it| read.push(&it.bytes));
            // SAFETY: a layout stays within its storage, a lookup checks its index, and the caller
            // vouches for the rest.
            unsafe {
                let written = output[0].storage().map(|storage| storage.bytes_mut());
                stream.launch(&self.kernel, self.config, Reaching { args, read: &read, written })
            }
        };
        match (self.needs, formula.can_raise_alarm()) {
            (None, false) => launch(None, None),
            (Some(needs), false) => call.with_scratch(needs, |scratch| launch(Some(scratch), None)),
            (needs, true) => call
                .with_alarm(needs.unwrap_or(ScratchSize::ALARM), |scratch, alarm| {
                    launch(Some(scratch), Some(alarm))
                }),
        }
    }
}

/// `words` has one of the [`SIZES`].
fn constants(words: &[u64]) -> &dyn Arg {
    fn first<const N: usize>(words: &[u64]) -> Option<&dyn Arg> {
        words.first_chunk::<N>().map(|words| words as &dyn Arg)
    }
    let longer = first::<{ SIZES[2] }>(words).or(first::<{ SIZES[1] }>(words));
    longer.or(first::<{ SIZES[0] }>(words)).unwrap_or(&[0u64; SIZES[0]])
}

/// How many kernels arrays have needed on a device.
pub fn count(device: &crate::Device) -> usize {
    cache::len::<Key>(device)
}

fn too_many_words(words: usize) -> Error {
    let (bytes, most) = (8 * words, 8 * SIZES[2]);
    let cause = format!(
        "an expression's strides and captured values take {bytes} bytes, but {most} is the most"
    );
    Error::new(ErrorKind::Unsupported, cause).with_help("`eval` a part of it first")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(20_000))]

        #[test]
        fn a_multiplier_divides_exactly(bits in 1..1u32 << 31, shift in 0..31u32, any in 0..1u32 << 31) {
            let divisor = (bits >> shift).max(1);
            let multiplier = with_multiplier(divisor as usize) >> 32;
            for number in [any, any / divisor * divisor, (any / divisor * divisor).max(1) - 1] {
                let high = ((u64::from(number) * multiplier) >> 32) as u32;
                let quotient = (high + number) >> (32 - (divisor - 1).leading_zeros());
                prop_assert_eq!(quotient, number / divisor);
            }
        }
    }
}
