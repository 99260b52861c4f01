//! Handles are numbers that are never reused, so a stale one is an error and not a crash.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use crate::boundary::{Failure, Result, misuse};
use crate::code::{self, Code};

/// Handles look like aligned pointers, in a range that neither the host nor the device uses.
const BASE: u64 = 0x0a00_0000_0000;

/// Something that a program knows by a handle.
pub trait Object {
    /// Below 16, and different for each type, so that one type's handle is never another's.
    const TAG: u64;
    const NOUN: &str;
    /// How it comes to an end.
    const ENDED: &str = "destroyed";
    const IF_NULL: Code = code::INVALID_HANDLE;
    const IF_STALE: Code = Self::IF_NULL;
}

#[repr(transparent)]
pub struct Handle<T>(pub u64, PhantomData<fn() -> T>);

impl<T> Handle<T> {
    pub const NULL: Self = Self::new(0);

    pub const fn new(value: u64) -> Self {
        Self(value, PhantomData)
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }
}

impl<T> Default for Handle<T> {
    fn default() -> Self {
        Self::NULL
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Handle<T> {}

impl<T> std::hash::Hash for Handle<T> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

/// The live objects of one type.
pub struct Table<T> {
    live: BTreeMap<u64, T>,
    made: u64,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { live: BTreeMap::new(), made: 0 }
    }
}

impl<T: Object> Table<T> {
    /// The handle that the first [`Table::insert`] returns.
    pub const FIRST: Handle<T> = Handle::new(BASE + (T::TAG << 4));

    /// The handle that the next [`Table::insert`] will return.
    pub fn next(&self) -> Handle<T> {
        Handle::new(Self::FIRST.0 + (self.made << 8))
    }

    /// How many have ever been inserted.
    pub fn made(&self) -> u64 {
        self.made
    }

    pub fn insert(&mut self, object: T) -> Handle<T> {
        let handle = self.next();
        self.made += 1;
        self.live.insert(handle.0, object);
        handle
    }

    pub fn get(&self, handle: Handle<T>) -> Result<&T> {
        self.live.get(&handle.0).ok_or_else(|| Self::refusal(handle, self.made))
    }

    pub fn get_mut(&mut self, handle: Handle<T>) -> Result<&mut T> {
        self.live.get_mut(&handle.0).ok_or_else(|| Self::refusal(handle, self.made))
    }

    pub fn remove(&mut self, handle: Handle<T>) -> Result<T> {
        self.live.remove(&handle.0).ok_or_else(|| Self::refusal(handle, self.made))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Handle<T>, &T)> {
        self.live.iter().map(|(&handle, object)| (Handle::new(handle), object))
    }

    /// Removes and returns the objects that `doomed` picks.
    pub fn remove_all(&mut self, doomed: impl Fn(&T) -> bool) -> Vec<T> {
        let handles: Vec<_> = self.iter().filter(|(_, it)| doomed(it)).map(|(h, _)| h.0).collect();
        handles.iter().filter_map(|handle| self.live.remove(handle)).collect()
    }

    fn refusal(handle: Handle<T>, made: u64) -> Failure {
        let (noun, ended, offset) = (T::NOUN, T::ENDED, handle.0.wrapping_sub(BASE));
        if handle.is_null() {
            misuse(T::IF_NULL, format!("the {noun} is null"))
                .help("check the status of the call that was to make it")
        } else if offset & 0xff == T::TAG << 4 && offset >> 8 < made {
            misuse(T::IF_STALE, format!("this {noun} has been {ended}"))
                .help("keep it, and whatever it belongs to, until after its last use")
        } else {
            misuse(T::IF_STALE, format!("{:#x} is no {noun} handle", handle.0)).help(
                "check the order of the arguments, and that the handle is passed as a whole \
                 64-bit pointer (in ctypes, as `c_void_p`)",
            )
        }
    }
}
