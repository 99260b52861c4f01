//! User objects: the program's own resources, destroyed when nothing refers to them any more.

use std::sync::{Arc, Weak};

use warpglass_vm::{self as vm, Gpu};

use super::Graph;
use crate::api::stream::HostFunction;
use crate::backlog::{Backlog, Work};
use crate::boundary::{Result, misuse, require};
use crate::code::{Code, INVALID_VALUE};
use crate::driver::Driver;
use crate::handle::{Handle, Object};

struct Resource {
    gpu: &'static Gpu,
    backlog: &'static Backlog,
    destroy: HostFunction,
    data: usize,
}

impl Drop for Resource {
    /// The driver may be locked now, so the destructor runs as a host function does.
    fn drop(&mut self) {
        let Self { gpu, backlog, destroy, data } = *self;
        // SAFETY: the program gave this function to be called once with this value.
        let call = Work::host(move |_| unsafe { destroy(data) });
        // It may count on the graphs that held it having finished, on whichever stream.
        let finish = Work::new(|gpu, _| gpu.synchronize().or(Ok(())));
        for work in [finish, call] {
            // This fails only if no thread can be started, and then the resource is leaked.
            let _ = backlog.submit(gpu, work, vm::Stream::DEFAULT);
        }
    }
}

pub struct UserObject {
    resource: Weak<Resource>,
    /// The program's own references, as against those of graphs.
    own: Vec<Reference>,
}

impl Object for UserObject {
    const TAG: u64 = 15;
    const NOUN: &str = "user object";
    const IF_NULL: Code = INVALID_VALUE;
}

/// Some references to one object.
#[derive(Clone)]
pub struct Reference {
    resource: Arc<Resource>,
    count: u64,
}

fn check_count(count: u32) -> Result<u64> {
    let is_valid = (1..=i32::MAX as u32).contains(&count);
    require(is_valid, "a count of references must be from 1 to INT_MAX").map(|()| count.into())
}

impl Reference {
    fn position(&self, held: &[Self]) -> Option<usize> {
        held.iter().position(|other| Arc::ptr_eq(&other.resource, &self.resource))
    }

    fn add_to(self, held: &mut Vec<Self>) {
        match self.position(held) {
            Some(index) => held[index].count += self.count,
            None => held.push(self),
        }
    }

    fn take_from(&self, held: &mut Vec<Self>) -> Result {
        let Some(index) = self.position(held).filter(|&it| held[it].count >= self.count) else {
            return Err(misuse(INVALID_VALUE, "this gives up more references than are held")
                .help("a reference that was moved to a graph is that graph's to release"));
        };
        held[index].count -= self.count;
        held.retain(|reference| reference.count > 0);
        Ok(())
    }
}

impl Driver {
    pub fn create_user_object(
        &mut self,
        destroy: HostFunction,
        data: usize,
        count: u32,
    ) -> Result<Handle<UserObject>> {
        let count = check_count(count)?;
        let resource = Arc::new(Resource { gpu: self.gpu, backlog: self.backlog, destroy, data });
        if self.user_objects.made().is_power_of_two() {
            self.user_objects.remove_all(|object| object.resource.strong_count() == 0);
        }
        let (weak, own) = (Arc::downgrade(&resource), vec![Reference { resource, count }]);
        Ok(self.user_objects.insert(UserObject { resource: weak, own }))
    }

    fn reference(&self, object: Handle<UserObject>, count: u32) -> Result<Reference> {
        let resource = self.user_objects.get(object)?.resource.upgrade().ok_or_else(|| {
            misuse(INVALID_VALUE, "this user object has been destroyed")
                .help("keep a reference to it until after its last use")
        })?;
        Ok(Reference { resource, count: check_count(count)? })
    }

    /// Takes references from one holder and gives them to another. `None` stands for nobody, so
    /// that they are made or dropped.
    pub fn pass_references(
        &mut self,
        object: Handle<UserObject>,
        count: u32,
        from: Option<Holder>,
        to: Option<Holder>,
    ) -> Result {
        let reference = self.reference(object, count)?;
        if let Some(holder) = to {
            self.held(object, holder)?;
        }
        if let Some(holder) = from {
            reference.take_from(self.held(object, holder)?)?;
        }
        to.map_or(Ok(()), |holder| self.held(object, holder).map(|held| reference.add_to(held)))
    }

    fn held(&mut self, object: Handle<UserObject>, holder: Holder) -> Result<&mut Vec<Reference>> {
        Ok(match holder {
            Holder::Program => &mut self.user_objects.get_mut(object)?.own,
            Holder::Graph(graph) => &mut self.graphs.get_mut(graph)?.references,
        })
    }
}

#[derive(Clone, Copy)]
pub enum Holder {
    Program,
    Graph(Handle<Graph>),
}
