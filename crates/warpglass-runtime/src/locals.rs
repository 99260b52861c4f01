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

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU32;
    use std::sync::atomic::Ordering::Relaxed;
    use std::thread;

    use super::*;

    #[test]
    fn a_value_is_shared_though_making_it_asks_for_another() {
        static LOCALS: Locals = Locals(OnceLock::new());
        struct Outer(AtomicU32);
        impl Default for Outer {
            fn default() -> Self {
                Self(AtomicU32::new(*LOCALS.get::<u32>()))
            }
        }
        let count = || LOCALS.get::<Outer>().0.fetch_add(1, Relaxed);
        thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(count))));
        assert_eq!(count(), 8);
    }
}
