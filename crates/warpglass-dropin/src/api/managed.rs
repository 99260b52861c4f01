//! Hints on where managed memory should live. Here it has only one place, so they are just kept,
//! for the program to ask about.

use std::collections::BTreeMap;
use std::ops::Range;

use warpglass_vm::{Allocation, MemoryKind};

use super::memory::Location;
use crate::boundary::{Result, entry_points, misuse, require};
use crate::code::INVALID_VALUE;
use crate::driver::Driver;
use crate::pointer::{In, Out};

const PAGE: u64 = 4096;
/// `CU_DEVICE_CPU` and `CU_DEVICE_INVALID`.
const HOST: i32 = -1;
const NO_DEVICE: i32 = -2;

#[derive(Clone, Copy, Default)]
struct Hints {
    read_mostly: bool,
    preferred: Option<Location>,
    prefetched: Option<Location>,
    /// By the device, and by the host.
    accessed: [bool; 2],
}

/// One allocation's hints, by the first page of each run that has the same.
#[derive(Default)]
pub struct Advice(BTreeMap<u64, Hints>);

impl Advice {
    fn at(&self, page: u64) -> Hints {
        self.0.range(..=page).next_back().map(|(_, &hints)| hints).unwrap_or_default()
    }

    fn change(&mut self, pages: Range<u64>, change: impl Fn(&mut Hints)) {
        for page in [pages.start, pages.end] {
            self.0.insert(page, self.at(page));
        }
        self.0.range_mut(pages).for_each(|(_, hints)| change(hints));
    }

    /// What holds for every one of these pages.
    fn common(&self, pages: Range<u64>) -> Hints {
        self.0.range(pages.clone()).fold(self.at(pages.start), |all, (_, one)| Hints {
            read_mostly: all.read_mostly && one.read_mostly,
            preferred: all.preferred.filter(|_| all.preferred == one.preferred),
            prefetched: all.prefetched.filter(|_| all.prefetched == one.prefetched),
            accessed: [0, 1].map(|who| all.accessed[who] && one.accessed[who]),
        })
    }
}

impl Driver {
    pub fn managed(&self, address: u64, bytes: u64) -> Result<Allocation> {
        let allocation = self.gpu.allocation(address).filter(|it| it.kind == MemoryKind::Managed);
        allocation.filter(|allocation| allocation.contains(address, bytes)).ok_or_else(|| {
            misuse(INVALID_VALUE, "this range is not inside one managed allocation")
                .help("allocate it as managed memory, and check the count, which is in bytes")
        })
    }

    /// The hints of the allocation that holds a range, and the range's pages.
    pub fn managed_range(&mut self, address: u64, bytes: u64) -> Result<(&mut Advice, Range<u64>)> {
        require(bytes > 0, "the range is empty")?;
        let number = self.managed(address, bytes)?.number;
        Ok((
            self.advice.entry(number).or_default(),
            address / PAGE..(address + bytes).div_ceil(PAGE),
        ))
    }

    pub fn prefetch(&mut self, address: u64, bytes: u64, to: Location) -> Result {
        let (advice, pages) = self.managed_range(address, bytes)?;
        let to = to.settled()?;
        advice.change(pages, |hints| hints.prefetched = Some(to));
        Ok(())
    }

    /// By `CUmem_advise`, in which each odd number sets what the next unsets.
    pub fn advise(&mut self, address: u64, bytes: u64, kind: u32, location: Location) -> Result {
        require((1..=6).contains(&kind), "the advice must be from 1 to 6")?;
        let (advice, pages) = self.managed_range(address, bytes)?;
        let location = matches!(kind, 3 | 5 | 6).then(|| location.settled()).transpose()?;
        advice.change(pages, |hints| match kind {
            1 | 2 => hints.read_mostly = kind == 1,
            3 | 4 => hints.preferred = location,
            _ => hints.accessed[usize::from(device_of(location) == HOST)] = kind == 5,
        });
        Ok(())
    }
}

fn device_of(location: Option<Location>) -> i32 {
    location.map_or(NO_DEVICE, |it| if it.kind == Location::DEVICE { it.id } else { HOST })
}

/// By `CUmem_range_attribute`.
fn describe(hints: Hints, attribute: u32, out: Out<i32>, size: usize) -> Result {
    const ACCESSED_BY: u32 = 3;
    if attribute == ACCESSED_BY {
        require(size > 0 && size.is_multiple_of(4), "the result needs room for whole integers")?;
        let devices =
            [0, HOST].into_iter().zip(hints.accessed).filter_map(|(it, is)| is.then_some(it));
        return out.set_all(size / 4, devices.chain(std::iter::repeat(NO_DEVICE)));
    }
    require(size == 4, "this attribute has 4 bytes")?;
    let location = if matches!(attribute, 2 | 5 | 6) { hints.preferred } else { hints.prefetched };
    out.set(match attribute {
        1 => hints.read_mostly.into(),
        2 | 4 => device_of(location),
        5 | 7 => location.map_or(0, |it| it.kind as i32),
        6 | 8 => location.map_or(NO_DEVICE, |it| it.id),
        _ => return Err(INVALID_VALUE.into()),
    })
}

/// Programs ask this to learn whether memory is managed, so a refusal is no finding.
fn hints_of(address: u64, bytes: u64) -> Result<Hints> {
    let mut driver = Driver::working()?;
    let (advice, pages) = driver.managed_range(address, bytes).map_err(|it| it.quiet())?;
    Ok(advice.common(pages))
}

entry_points!(
    fn cuMemRangeGetAttribute(
        out: Out<i32>,
        size: usize,
        attribute: u32,
        address: u64,
        bytes: u64,
    ) {
        describe(hints_of(address, bytes)?, attribute, out, size)
    }

    fn cuMemRangeGetAttributes(
        outs: In<Out<i32>>,
        sizes: In<usize>,
        attributes: In<u32>,
        count: usize,
        address: u64,
        bytes: u64,
    ) {
        let hints = hints_of(address, bytes)?;
        require(count > 0, "no attribute is asked for")?;
        (0..count)
            .try_for_each(|it| describe(hints, attributes.nth(it)?, outs.nth(it)?, sizes.nth(it)?))
    }
);
