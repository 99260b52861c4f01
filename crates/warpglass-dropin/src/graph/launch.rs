//! Launching an executable graph.

use std::collections::HashMap;

use warpglass_vm::{self as vm, Gpu, StreamKind};

use super::{Executable, Operation, Task};
use crate::api::Stream;
use crate::backlog::Work;
use crate::boundary::Result;
use crate::driver::Driver;
use crate::handle::Handle;

/// What one launch submits, in order.
enum Part {
    /// It makes the order, so it is done even after a node has failed.
    Order(Work),
    /// A node, with its branch's stream unless that is the launch's own.
    Node(Task, Option<vm::Stream>),
}

fn record(event: vm::Event) -> Work {
    Work::new(move |gpu, on| Ok(gpu.record(event, on)?))
}

fn wait(event: vm::Event) -> Work {
    Work::new(move |gpu, on| Ok(gpu.wait(on, event)?))
}

impl Executable {
    /// The tasks that will run, each with its turn.
    fn tasks(&self) -> impl Iterator<Item = Option<&Task>> {
        let steps = self.schedule.turns.iter().map(|turn| &self.frozen.steps[turn.node]);
        steps.map(|step| step.enabled.then_some(&step.task))
    }

    fn parts(&self, gpu: &Gpu) -> Result<Vec<Part>> {
        let mut parts = vec![Part::Order(wait(self.finished))];
        if self.schedule.branches <= 1 {
            parts.extend(self.tasks().flatten().map(|task| Part::Node(task.clone(), None)));
        } else {
            self.add_branches(&mut parts, gpu)?;
        }
        parts.push(Part::Order(record(self.finished)));
        Ok(parts)
    }

    fn add_branches(&self, parts: &mut Vec<Part>, gpu: &Gpu) -> Result {
        let (border, mut streams, mut events) = (gpu.create_event()?, Vec::new(), HashMap::new());
        parts.push(Part::Order(record(border)));
        for number in 1..=self.schedule.branches as u64 {
            let stream = gpu.create_stream(StreamKind::Branch { graph: self.number, number })?;
            parts.push(Part::Order(wait(border).on(stream)));
            streams.push(stream);
        }
        for (index, (turn, task)) in self.schedule.turns.iter().zip(self.tasks()).enumerate() {
            let stream = streams[turn.branch];
            parts.extend(turn.awaits.iter().map(|it| Part::Order(wait(events[it]).on(stream))));
            parts.extend(task.map(|task| Part::Node(task.clone(), Some(stream))));
            if turn.is_awaited {
                events.insert(index, gpu.create_event()?);
                parts.push(Part::Order(record(events[&index]).on(stream)));
            }
        }
        let joins = streams.iter().flat_map(|&stream| [record(border).on(stream), wait(border)]);
        parts.extend(joins.map(Part::Order));
        parts.push(Part::Order(Work::new(move |gpu, _| {
            streams.iter().try_for_each(|&stream| gpu.destroy_stream(stream))?;
            Ok(events.values().chain([&border]).try_for_each(|&event| gpu.destroy_event(event))?)
        })));
        Ok(())
    }
}

impl Driver {
    pub fn launch_graph(&mut self, handle: Handle<Executable>, stream: Handle<Stream>) -> Result {
        self.executables.get(handle)?;
        self.refuse_capture(stream, "the launch of a graph cannot be captured")?;
        self.refuse_implicit_capture(stream)?;
        let executable = self.executables.get(handle)?;
        let tasks = executable.tasks().flatten();
        let leftovers = self.graph_pool.leftovers(tasks, executable.frees_on_launch())?;
        let mut parts = executable.parts(self.gpu)?;
        parts.splice(1..1, leftovers.into_iter().map(|free| Part::Node(free, None)));
        let mut outcome = Ok(());
        for part in parts {
            match part {
                Part::Order(work) => outcome = outcome.and(self.submit(stream, work).map(drop)),
                Part::Node(task, on) => {
                    outcome = outcome.and_then(|()| self.start(task, stream, on))
                }
            }
        }
        outcome
    }

    fn start(&mut self, task: Task, stream: Handle<Stream>, branch: Option<vm::Stream>) -> Result {
        let work = match &task.operation {
            Operation::Wait(event) => Some(wait(self.events.get(*event)?.inner)),
            Operation::Record(event) => Some(record(self.events.get(*event)?.inner)),
            _ => task.work,
        };
        let Some(work) = work else { return Ok(()) };
        let ticket = self.submit(stream, branch.into_iter().fold(work, Work::on))?;
        match task.operation {
            Operation::Record(event) => self.events.get_mut(event)?.recorded(ticket),
            Operation::Allocate(memory) => self.note_graph_allocation(memory),
            Operation::Free(memory) => _ = self.forget(memory.address()),
            _ => {}
        }
        Ok(())
    }
}
