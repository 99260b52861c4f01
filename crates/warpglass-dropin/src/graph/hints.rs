//! A kernel node's attributes. All but one tune caches and scheduling, and are only kept.

use crate::api::function::check_shared_memory_mode;
use crate::api::stream::nearest_priority;
use crate::boundary::{Result, misuse, require, unsupported};
use crate::code::INVALID_VALUE;

/// The part of `CUlaunchAttributeValue` that any attribute uses.
pub type Value = [u32; 8];

// `CUlaunchAttributeID`.
const ACCESS_WINDOW: u32 = 1;
const COOPERATIVE: u32 = 2;
const CLUSTER: u32 = 4;
const CLUSTER_POLICY: u32 = 5;
const PRIORITY: u32 = 8;
const DOMAIN_MAP: u32 = 9;
const DOMAIN: u32 = 10;
const DEVICE_UPDATABLE: u32 = 13;
const CARVEOUT: u32 = 14;
const PORTABLE_CLUSTER_MODE: u32 = 17;
const SHARED_MEMORY_MODE: u32 = 18;

#[derive(Clone, Copy)]
pub struct Hints {
    access_window: Value,
    cluster: [u32; 3],
    /// The others, by their number.
    words: [u32; 15],
}

impl Default for Hints {
    fn default() -> Self {
        let mut words = [0; 15];
        words[DOMAIN_MAP as usize] = 1 << 8;
        Self { access_window: [0; 8], cluster: [0; 3], words }
    }
}

impl Hints {
    pub fn new(cooperative: bool, priority: i32) -> Self {
        let mut hints = Self::default();
        hints.words[COOPERATIVE as usize] = cooperative.into();
        hints.words[PRIORITY as usize] = priority as u32;
        hints
    }

    pub fn is_cooperative(&self) -> bool {
        self.words[COOPERATIVE as usize] != 0
    }

    pub fn priority(&self) -> i32 {
        self.words[PRIORITY as usize] as i32
    }

    /// `None` if a node has no such attribute.
    pub fn get(&self, attribute: u32) -> Option<&[u32]> {
        match attribute {
            ACCESS_WINDOW => Some(&self.access_window),
            CLUSTER => Some(&self.cluster),
            COOPERATIVE | CLUSTER_POLICY | PRIORITY..=DOMAIN | DEVICE_UPDATABLE | CARVEOUT => {
                Some(std::slice::from_ref(&self.words[attribute as usize]))
            }
            _ => None,
        }
    }

    pub fn set(&mut self, attribute: u32, value: Value) -> Result {
        let [first, second, third, ..] = value;
        let at_most = |most| require(first <= most, "the attribute cannot have this value");
        let word = match attribute {
            ACCESS_WINDOW => {
                self.access_window = value;
                return Ok(());
            }
            CLUSTER if first.max(second).max(third) > 1 => {
                return Err(unsupported("thread block clusters"));
            }
            CLUSTER => {
                self.cluster = [first, second, third];
                return Ok(());
            }
            DEVICE_UPDATABLE if first != 0 => {
                return Err(unsupported("graph nodes that kernels update"));
            }
            PORTABLE_CLUSTER_MODE => return Ok(()),
            SHARED_MEMORY_MODE => return check_shared_memory_mode(first),
            COOPERATIVE | CLUSTER_POLICY | DEVICE_UPDATABLE => first,
            PRIORITY => nearest_priority(first as i32) as u32,
            DOMAIN_MAP => first & 0xffff,
            DOMAIN => at_most(1).map(|()| first)?,
            CARVEOUT => at_most(100).map(|()| first)?,
            _ => {
                let message = format!("a kernel node has no attribute {attribute}");
                return Err(misuse(INVALID_VALUE, message));
            }
        };
        self.words[attribute as usize] = word;
        Ok(())
    }
}
