//! One value of each type, for libraries to keep with a device or a stream.

use std::any::Any;
use std::sync::OnceLock;

/// A list that only grows, so that finding a value takes no lock.
#[derive(Default)]
pub(crate) struct Locals(OnceLock<Box<Link>>);

struct Link {
    value: Box<dyn Any + Send + Sync>,
    rest: Locals,
}

impl Locals {
    pub fn get<T: Default + Send + Sync + 'static>(&self) -> &T {
        let (mut list, mut spare) = (self, None);
        loop {
            match list.0.get() {
                Some(link) => match link.value.downcast_ref() {
                    Some(value) => return value,
                    None => list = &link.rest,
                },
                // `T::default` is the user's code, and may ask for another value. So may another thread.
                None => {
                    let link =
                        || Box::new(Link { value: Box::<T>::default(), rest: Self::default() });
                    spare = list.0.set(spare.unwrap_or_else(link)).err();
                }
            }
        }
    }
}
