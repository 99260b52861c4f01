//! User objects, and the accounts of the memory that graphs allocate.

use crate::api::stream::HostFunction;
use crate::boundary::{entry_points, known_flags, misuse, require};
use crate::code::INVALID_VALUE;
use crate::driver::Driver;
use crate::graph::{Graph, Holder, UserObject};
use crate::handle::Handle;
use crate::pointer::{In, Out};

// `CUgraphMem_attribute`.
const USED: u32 = 0;
const USED_HIGH: u32 = 1;
const RESERVED: u32 = 2;
const RESERVED_HIGH: u32 = 3;

entry_points!(
    fn cuUserObjectCreate(
        out: Out<Handle<UserObject>>,
        data: usize,
        destroy: Option<HostFunction>,
        count: u32,
        flags: u32,
    ) {
        let mut driver = Driver::lock()?;
        let Some(destroy) = destroy else { return require(false, "the destructor is null") };
        require(flags == 1, "the flag must be NO_DESTRUCTOR_SYNC")?;
        out.required()?.set(driver.create_user_object(destroy, data, count)?)
    }

    fn cuUserObjectRetain(object: Handle<UserObject>, count: u32) {
        Driver::lock()?.pass_references(object, count, None, Some(Holder::Program))
    }

    fn cuUserObjectRelease(object: Handle<UserObject>, count: u32) {
        Driver::lock()?.pass_references(object, count, Some(Holder::Program), None)
    }

    fn cuGraphRetainUserObject(
        graph: Handle<Graph>,
        object: Handle<UserObject>,
        count: u32,
        flags: u32,
    ) {
        const MOVE: u32 = 1;
        let mut driver = Driver::lock()?;
        known_flags(flags, MOVE.into())?;
        let from = (flags == MOVE).then_some(Holder::Program);
        driver.pass_references(object, count, from, Some(Holder::Graph(graph)))
    }

    fn cuGraphReleaseUserObject(graph: Handle<Graph>, object: Handle<UserObject>, count: u32) {
        Driver::lock()?.pass_references(object, count, Some(Holder::Graph(graph)), None)
    }

    fn cuDeviceGetGraphMemAttribute(device: i32, attribute: u32, value: Out<u64>) {
        let pool = &Driver::for_device(device)?.graph_pool;
        value.set(match attribute {
            USED => pool.used.now,
            USED_HIGH => pool.used.high,
            RESERVED => pool.reserved.now,
            RESERVED_HIGH => pool.reserved.high,
            _ => return Err(INVALID_VALUE.into()),
        })
    }

    fn cuDeviceSetGraphMemAttribute(device: i32, attribute: u32, value: In<u64>) {
        let pool = &mut Driver::for_device(device)?.graph_pool;
        match attribute {
            USED_HIGH => pool.used.reset(value.get()?),
            RESERVED_HIGH => pool.reserved.reset(value.get()?),
            _ => Err(misuse(INVALID_VALUE, format!("attribute {attribute} cannot be set"))),
        }
    }

    fn cuDeviceGraphMemTrim(device: i32) {
        Driver::for_device(device).map(|mut driver| driver.graph_pool.settle(0))
    }
);
