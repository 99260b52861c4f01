//! One value of each type, for libraries to keep with a device or a stream.

use std::any::Any;
use std::sync::{Arc, Mutex};

use crate::lock;

#[derive(Default)]
pub(crate) struct Locals(Mutex<Vec<Arc<dyn Any + Send + Sync>>>);

impl Locals {
    pub fn get<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let find = |values: &[Arc<dyn Any + Send + Sync>]| {
            values.iter().find(|value| value.is::<T>())?.clone().downcast().ok()
        };
        if let Some(value) = find(&lock(&self.0)) {
            return value;
        }
        // `T::default` is the user's code, so it runs without the lock.
        let fresh = Arc::new(T::default());
        let mut values = lock(&self.0);
        find(&values).unwrap_or_else(|| {
            values.push(fresh.clone());
            fresh.clone()
        })
    }
}
