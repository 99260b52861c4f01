//! A stream's attributes. They tune caches and scheduling, so they are only checked and kept.

use super::Stream;
use super::stream::nearest_priority;
use crate::boundary::{Result, entry_points, misuse, require};
use crate::code::INVALID_VALUE;
use crate::driver::Driver;
use crate::handle::Handle;
use crate::pointer::{In, Out};

// `CUstreamAttrID`.
const ACCESS_WINDOW: u32 = 1;
const WAIT_POLICY: u32 = 3;
const PRIORITY: u32 = 8;
const DOMAIN_MAP: u32 = 9;
const DOMAIN: u32 = 10;

#[derive(Clone, Copy)]
pub struct Hints {
    access_window: [u32; 7],
    wait_policy: u32,
    domain_map: [u8; 2],
    domain: u32,
}

impl Default for Hints {
    fn default() -> Self {
        Self { access_window: [0; 7], wait_policy: u32::MAX, domain_map: [0, 1], domain: 0 }
    }
}

fn with(stream: Handle<Stream>, change: impl FnOnce(&mut Stream) -> Result) -> Result {
    let (mut driver, stream) = Driver::on(stream)?;
    change(driver.streams.get_mut(stream)?)
}

entry_points!(
    #[also(cuStreamGetAttribute_ptsz)]
    fn cuStreamGetAttribute(stream: Handle<Stream>, attribute: u32, value: Out<u32>) {
        with(stream, |Stream { hints, priority, .. }| match attribute {
            ACCESS_WINDOW => value.cast().set(hints.access_window),
            WAIT_POLICY => value.set(hints.wait_policy),
            PRIORITY => value.cast().set(*priority),
            DOMAIN_MAP => value.cast().set(hints.domain_map),
            DOMAIN => value.set(hints.domain),
            _ => Err(INVALID_VALUE.into()),
        })
    }

    #[also(cuStreamSetAttribute_ptsz)]
    fn cuStreamSetAttribute(stream: Handle<Stream>, attribute: u32, value: In<u32>) {
        let within = |range: std::ops::RangeInclusive<u32>| {
            let value = value.get()?;
            require(range.contains(&value), "the attribute cannot have this value").map(|()| value)
        };
        with(stream, |Stream { hints, priority, .. }| {
            match attribute {
                ACCESS_WINDOW => hints.access_window = value.cast().get()?,
                WAIT_POLICY => hints.wait_policy = within(1..=4)?,
                PRIORITY => *priority = nearest_priority(value.cast().get()?),
                DOMAIN_MAP => hints.domain_map = value.cast().get()?,
                DOMAIN => hints.domain = within(0..=1)?,
                _ => {
                    return Err(misuse(
                        INVALID_VALUE,
                        format!("a stream has no attribute {attribute}"),
                    ));
                }
            }
            Ok(())
        })
    }

    #[also(cuStreamCopyAttributes_ptsz)]
    fn cuStreamCopyAttributes(to: Handle<Stream>, from: Handle<Stream>) {
        let copied = {
            let (driver, from) = Driver::on(from)?;
            driver.streams.get(from).map(|from| (from.hints, from.priority))?
        };
        with(to, |to| {
            (to.hints, to.priority) = copied;
            Ok(())
        })
    }
);
