//! Runs a kernel, a warp at a time.
//!
//! A warp is a set of groups of lanes, each at its own instruction; `interpret` runs the one that
//! is deepest in calls and earliest in the code, and groups that meet become one. A `block` gives
//! its warps turns and keeps its barriers. The `grid` decides which blocks are resident, and on
//! which host threads. Nothing waits by blocking the host: a loop that polls gives up its turn.
//!
//! A lane that faults stops, so no made-up value ever flows on. Other threads continue only as long
//! as they cannot have depended on it, which lets one run count a fault and find independent ones.

mod access;
mod atomic;
mod barrier;
mod block;
mod bulk;
mod call;
mod collective;
mod copy;
mod flag;
mod flight;
mod glance;
mod grid;
mod interpret;
mod log;
mod malloc;
mod mbarrier;
mod meeting;
mod poison;
mod printf;
mod progress;
mod race;
mod reached;
mod scatter;
mod space;
mod starvation;
mod target;
mod trace;
mod undo;
mod warp;
mod watch;
mod waves;
mod worker;

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

pub(crate) use self::progress::Progress;
use self::scatter::Scatter;
use crate::check::{GlobalShadow, Layout};
use crate::lower::{Constant, Program};
use crate::memory::{Extent, Heap, Verb};
use crate::module::demangle;
use crate::simd::Row;
use crate::{
    BlockOrder, Checks, Config, Error, Finding, Kernel, Kind, Launch, MemoryKind, Result, Status,
};

/// What a launch that was not refused leaves behind.
pub(crate) struct Outcome {
    pub printed: Vec<u8>,
    /// What stopped it.
    pub fault: Option<Error>,
    /// What did not, such as races.
    pub findings: Vec<Finding>,
    /// If asked for: every byte of global memory that it touched, in order of their starts.
    pub footprint: Vec<Touch>,
}

/// Bytes that one of a kernel's operations touched.
#[derive(Debug, Clone)]
pub(crate) struct Touch {
    pub bytes: Range<u64>,
    pub verb: Verb,
    /// Whether it is atomic or volatile.
    pub strong: bool,
    /// For [`Kernel::locate`].
    pub op: usize,
}

/// What the host wants to know of a launch.
pub(crate) struct Wanted<'a> {
    pub footprint: bool,
    pub progress: &'a Progress<'a>,
}

/// Memory that one launch leaves for the next.
#[derive(Default)]
pub(crate) struct Spare(Option<Box<GlobalShadow>>);

/// All that stays the same during one launch.
struct Run<'a> {
    kernel: &'a Kernel,
    program: &'a Program,
    launch: &'a Launch,
    heap: &'a Heap,
    /// One row for each of the program's constants.
    constants: Vec<Row>,
    /// The arguments, laid out as the program's window of parameters wants them.
    parameters: space::Storage,
    number: u32,
    seed: u64,
    /// `None` if blocks start in ascending order.
    scatter: Option<Scatter>,
    /// `None` if only bounds are checked.
    layout: Option<Layout>,
    progress: &'a Progress<'a>,
}

impl Run<'_> {
    fn shared_name(&self, extent: &Extent) -> String {
        match self.kernel.module.0.ptx.variables.get(extent.variable) {
            Some(variable) if self.program.dynamic == Some(*extent) => {
                format!("dynamic shared `{}`", demangle(&variable.name))
            }
            Some(variable) => format!("shared `{}`", demangle(&variable.name)),
            None => "the shared memory that the driver reserves".to_owned(),
        }
    }
}

/// Bytes in the workspace through which a cooperative launch's blocks synchronise.
const WORKSPACE_BYTES: u64 = 8;

pub(crate) fn run(
    kernel: &Kernel,
    launch: &Launch,
    arguments: &[u8],
    heap: &mut Heap,
    spare: &mut Spare,
    config: &Config,
    wanted: &Wanted<'_>,
) -> Result<Outcome> {
    static LAUNCHES: AtomicU32 = AtomicU32::new(1);
    let program = kernel.program()?;
    let too_large = || {
        let finding = Finding::new(
            Kind::Unsupported,
            "the virtual GPU cannot check a grid this large for races",
        );
        Error::found(
            Status::NotSupported,
            finding.with_help("launch fewer blocks, or check only bounds"),
        )
    };
    let layout = (config.checks == Checks::All)
        .then(|| {
            Layout::new(launch.threads(), launch.blocks(), program.ops.len()).ok_or_else(too_large)
        })
        .transpose()?;
    let workspace = if launch.cooperative {
        heap.allocate(MemoryKind::Device, WORKSPACE_BYTES, None)?
    } else {
        0
    };
    heap.initialized.written(workspace, WORKSPACE_BYTES);
    let number = LAUNCHES.fetch_add(1, Ordering::Relaxed);
    let word = |constant: &Constant| match *constant {
        Constant::Word(word) => word,
        Constant::Argument(offset) => u32::from_le_bytes(
            [0, 1, 2, 3].map(|byte| arguments.get(offset as usize + byte).copied().unwrap_or(0)),
        ),
        Constant::BlockExtent(axis) => launch.block[axis],
        Constant::GridExtent(axis) => launch.grid[axis],
        Constant::DynamicSharedBytes => launch.shared_bytes,
        Constant::TotalSharedBytes => {
            (kernel.attributes().static_shared_bytes + launch.shared_bytes).next_multiple_of(128)
        }
        Constant::LaunchNumber => number,
        Constant::Workspace(word) => (workspace >> (32 * word)) as u32,
        Constant::Shared(..) => 0,
    };
    let constants = program.constants.iter().map(|constant| Row::splat(word(constant))).collect();
    let parameters =
        space::Storage::padded(kernel.parameters().iter().map(|range| &arguments[range.clone()]));
    let run = Run {
        kernel,
        program,
        launch,
        heap,
        constants,
        parameters,
        number,
        seed: config.seed,
        // The order makes no difference to blocks that cannot see each other.
        scatter: (config.block_order == BlockOrder::Any && program.communicates)
            .then(|| Scatter::new(launch.blocks(), config.seed)),
        layout,
        progress: wanted.progress,
    };
    let shadow = layout.map(|_| spare.0.take().unwrap_or_default());
    let (mut log, shadow) = grid::run(&run, config.threads, shadow);
    let (mut footprint, mut global_races) = (Vec::new(), Vec::new());
    if let (Some(mut shadow), Some(layout)) = (shadow, &layout) {
        global_races = std::mem::take(&mut shadow.races.found);
        shadow.shortage.take().into_iter().for_each(|error| log.run_out(error));
        footprint = if wanted.footprint { shadow.footprint(layout, program) } else { footprint };
        shadow.clear();
        spare.0 = Some(shadow);
    }
    let outcome = Outcome { footprint, ..log.finish(&run, &global_races) };
    heap.free(workspace);
    Ok(outcome)
}
