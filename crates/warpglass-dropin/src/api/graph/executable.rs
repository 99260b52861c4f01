//! Instantiating, launching and updating executable graphs.

use super::Found;
use crate::api::Stream;
use crate::boundary::{Result, entry_points};
use crate::driver::Driver;
use crate::graph::{Executable, Graph, Mismatch, Node, Outcome};
use crate::handle::Handle;
use crate::pointer::Out;

/// `CUDA_GRAPH_INSTANTIATE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct InstantiateParameters {
    flags: u64,
    upload_stream: Handle<Stream>,
    failed_node: Handle<Node>,
    result: u32,
}

fn instantiate(
    out: Out<Handle<Executable>>,
    graph: Handle<Graph>,
    flags: u64,
    held_up: &mut Handle<Node>,
) -> Result {
    let mut driver = Driver::working()?;
    out.required()?.set(driver.instantiate(graph, flags, held_up)?)
}

fn update(executable: Handle<Executable>, graph: Handle<Graph>, tell: impl Fn(Mismatch)) -> Result {
    let mut mismatch = Outcome::Failed.into();
    let outcome = Driver::working()?.update(executable, graph, &mut mismatch);
    tell(mismatch);
    outcome
}

entry_points!(
    fn cuGraphInstantiateWithFlags(out: Out<Handle<Executable>>, graph: Handle<Graph>, flags: u64) {
        instantiate(out, graph, flags, &mut { Handle::NULL })
    }

    #[also(cuGraphInstantiate)]
    fn cuGraphInstantiate_v2(out: Out<Handle<Executable>>, graph: Handle<Graph>) {
        // The remaining arguments are for the details of a failure, which the finding gives.
        cuGraphInstantiateWithFlags(out, graph, 0)
    }

    #[also(cuGraphInstantiateWithParams_ptsz)]
    fn cuGraphInstantiateWithParams(
        out: Out<Handle<Executable>>,
        graph: Handle<Graph>,
        parameters: Out<InstantiateParameters>,
    ) {
        const UPLOAD: u64 = 2;
        const INVALID_STRUCTURE: u32 = 2;
        let (given, mut failed_node) = (parameters.as_input().get()?, Handle::NULL);
        let outcome = instantiate(out, graph, given.flags & !UPLOAD, &mut failed_node);
        let result =
            if failed_node.is_null() { outcome.is_err().into() } else { INVALID_STRUCTURE };
        parameters.offer(InstantiateParameters { failed_node, result, ..given });
        outcome
    }

    fn cuGraphExecGetFlags(executable: Handle<Executable>, flags: Out<u64>) {
        flags.set(Driver::lock()?.executables.get(executable)?.flags())
    }

    fn cuGraphExecDestroy(executable: Handle<Executable>) {
        Driver::lock()?.destroy_executable(executable)
    }

    #[also(cuGraphUpload_ptsz)]
    fn cuGraphUpload(executable: Handle<Executable>, stream: Handle<Stream>) {
        let (mut driver, stream) = Driver::on(stream)?;
        driver.executables.get(executable)?;
        driver.refuse_capture(stream, "the upload of a graph cannot be captured")
    }

    #[also(cuGraphLaunch_ptsz)]
    fn cuGraphLaunch(executable: Handle<Executable>, stream: Handle<Stream>) {
        let (mut driver, stream) = Driver::on(stream)?;
        driver.launch_graph(executable, stream)
    }

    fn cuGraphExecUpdate(
        executable: Handle<Executable>,
        graph: Handle<Graph>,
        node: Found,
        outcome: Out<Outcome>,
    ) {
        update(executable, graph, |mismatch| {
            node.offer(mismatch.node);
            outcome.offer(mismatch.outcome);
        })
    }

    fn cuGraphExecUpdate_v2(
        executable: Handle<Executable>,
        graph: Handle<Graph>,
        out: Out<Mismatch>,
    ) {
        update(executable, graph, |mismatch| out.offer(mismatch))
    }

    fn cuGraphNodeSetEnabled(executable: Handle<Executable>, node: Handle<Node>, enabled: u32) {
        Driver::lock()?.enabled(executable, node).map(|switch| *switch = enabled != 0)
    }

    fn cuGraphNodeGetEnabled(
        executable: Handle<Executable>,
        node: Handle<Node>,
        enabled: Out<u32>,
    ) {
        enabled.set((*Driver::lock()?.enabled(executable, node)?).into())
    }
);
