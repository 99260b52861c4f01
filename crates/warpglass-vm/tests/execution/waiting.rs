//! Work that waits for the host, or for work on another stream.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};

use proptest::prelude::*;
use warpglass_vm::{
    Checks, Comparison, Config, Finding, Gpu, Kind, Launch, Mode, Module, Place, Status, Stream,
    StreamKind,
};

use crate::support::{Collector, HEADER};

/// `relay` sets `first`, waits for `flag`, and sets `last`; a null is skipped. Its three forms of waiting are
/// to repeat itself, to count, and to write. `rounds` passes a value between two blocks by way of the host.
fn kernels() -> String {
    let relay = |name: &str, meanwhile: &str| {
        format!(
            ".entry {name}(.param .u64 first, .param .u64 flag, .param .u64 last) {{
               .reg .u64 a, f, z; .reg .u32 v, n; .reg .pred p; .shared .u32 beat;
               ld.param.u64 a, [first]; ld.param.u64 f, [flag]; ld.param.u64 z, [last]; mov.u32 n, 0;
               setp.ne.u64 p, a, 0; @p st.volatile.global.u32 [a], 1;
               again: {meanwhile} ld.volatile.global.u32 v, [f]; setp.eq.u32 p, v, 0; @p bra again;
               setp.eq.u32 p, n, 0xffffffff; @p trap;
               setp.ne.u64 p, z, 0; @p st.volatile.global.u32 [z], v;
             }}"
        )
    };
    let rounds = ".entry rounds(.param .u64 go, .param .u64 done, .param .u64 data) {
          .reg .u64 g, d, x; .reg .u32 b, v, turn; .reg .pred p;
          ld.param.u64 g, [go]; ld.param.u64 d, [done]; ld.param.u64 x, [data];
          mov.u32 b, %ctaid.x; add.u32 turn, b, 1;
          again: ld.volatile.global.u32 v, [g]; setp.ne.u32 p, v, turn; @p bra again;
          fence.sc.sys; ld.global.u32 v, [x]; add.u32 v, v, 1; st.global.u32 [x], v; fence.sc.sys;
          st.volatile.global.u32 [d], turn;
        }";
    let counts = "add.u32 n, n, 1;";
    let writes = "add.u32 n, n, 1; st.shared.u32 [beat], n;";
    [
        HEADER.into(),
        relay("repeats", ""),
        relay("counts", counts),
        relay("writes", writes),
        rounds.into(),
    ]
    .concat()
}

struct Rig {
    gpu: Gpu,
    module: Module,
    collector: Collector,
}

impl Rig {
    /// With a timeout of 0, work is a deadlock as soon as it is stuck and waited for.
    fn new(checks: Checks, timeout: u32) -> Self {
        let (mut config, collector) = (Config::default(), Collector::default());
        (config.checks, config.deadlock_seconds) = (checks, Some(timeout));
        let gpu = Gpu::new(config, collector.clone());
        Self { module: gpu.load_module(&kernels()).unwrap(), gpu, collector }
    }

    fn stream(&self) -> Stream {
        self.gpu.create_stream(StreamKind::NonBlocking).unwrap()
    }

    fn word(&self) -> u64 {
        let address = self.gpu.allocate(4).unwrap();
        self.gpu.write(address, &[0; 4], Stream::DEFAULT).unwrap();
        address
    }

    fn pinned(&self) -> (u64, &AtomicU32) {
        let address = self.gpu.allocate_pinned(4).unwrap();
        // SAFETY: it is an aligned word, which lives as long as the device.
        let word = unsafe { AtomicU32::from_ptr(address as *mut u32) };
        word.store(0, SeqCst);
        (address, word)
    }

    fn read(&self, address: u64) -> u32 {
        let mut bytes = [0; 4];
        self.gpu.read(address, &mut bytes, Stream::DEFAULT).unwrap();
        u32::from_le_bytes(bytes)
    }

    fn launch_grid(
        &self,
        name: &str,
        [blocks, threads]: [u32; 2],
        arguments: [u64; 3],
        stream: Stream,
    ) {
        let (kernel, arguments) =
            (self.module.kernel(name).unwrap(), arguments.map(u64::to_le_bytes));
        let launch = Launch::new([blocks, 1, 1], [threads, 1, 1]);
        self.gpu.launch(&kernel, &launch, arguments.as_flattened(), stream).unwrap();
    }

    fn launch(&self, name: &str, arguments: [u64; 3], stream: Stream) {
        self.launch_grid(name, [1, 1], arguments, stream);
    }

    fn findings(&self) -> Vec<Finding> {
        self.collector.0.lock().unwrap().findings.clone()
    }

    /// The findings of the deadlock that a synchronisation must meet.
    fn deadlock(&self, waited: warpglass_vm::Result<()>) -> Vec<Finding> {
        let error = waited.unwrap_err();
        assert_eq!(error.status, Status::LaunchTimeout);
        assert!(error.findings.iter().all(|finding| finding.kind == Kind::Deadlock), "{error}");
        assert_eq!(self.findings().len(), error.findings.len());
        error.findings
    }
}

fn each_way(test: impl Fn(&Rig, &str)) {
    for (checks, name) in [
        (Checks::All, "repeats"),
        (Checks::All, "counts"),
        (Checks::All, "writes"),
        (Checks::Bounds, "repeats"),
    ] {
        let rig = Rig::new(checks, 600);
        test(&rig, name);
        assert_eq!(rig.findings(), [], "{name}");
    }
}

#[test]
fn a_kernel_ends_when_the_host_sets_its_flag() {
    each_way(|rig, name| {
        let ((address, flag), out, stream) = (rig.pinned(), rig.word(), rig.stream());
        rig.launch(name, [0, address, out], stream);
        assert!(!rig.gpu.query_stream(stream).unwrap());
        flag.store(7, SeqCst);
        rig.gpu.synchronize_stream(stream).unwrap();
        assert_eq!(rig.read(out), 7);
    });
}

#[test]
fn it_goes_on_while_the_host_makes_no_call() {
    each_way(|rig, name| {
        let ((go, flag), (done, answer)) = (rig.pinned(), rig.pinned());
        rig.launch(name, [0, go, done], rig.stream());
        flag.store(3, SeqCst);
        while answer.load(SeqCst) != 3 {
            std::thread::yield_now();
        }
        rig.gpu.synchronize().unwrap();
    });
}

#[test]
fn kernels_on_two_streams_wait_for_each_other() {
    each_way(|rig, name| {
        let [ping, pong, out] = [(); 3].map(|()| rig.word());
        rig.launch(name, [ping, pong, out], rig.stream());
        rig.launch(name, [0, ping, pong], rig.stream());
        rig.gpu.synchronize().unwrap();
        assert_eq!(rig.read(out), 1);
    });
}

#[test]
fn a_copy_from_another_thread_releases_a_kernel() {
    each_way(|rig, name| {
        let (flag, out, [own, other]) = (rig.word(), rig.word(), [rig.stream(), rig.stream()]);
        rig.launch(name, [0, flag, out], own);
        std::thread::scope(|scope| {
            scope.spawn(|| rig.gpu.write(flag, &5u32.to_le_bytes(), other).unwrap());
            rig.gpu.synchronize_stream(own).unwrap();
        });
        assert_eq!(rig.read(out), 5);
    });
}

#[test]
fn order_between_blocks_by_way_of_the_host_is_no_race() {
    let rig = Rig::new(Checks::All, 600);
    let ((go, turn), (done, answer), data) = (rig.pinned(), rig.pinned(), rig.word());
    rig.launch_grid("rounds", [3, 1], [go, done, data], rig.stream());
    for number in 1..=3 {
        turn.store(number, SeqCst);
        while answer.load(SeqCst) != number {
            std::thread::yield_now();
        }
    }
    rig.gpu.synchronize().unwrap();
    assert_eq!((rig.read(data), rig.findings()), (3, vec![]));
}

#[test]
fn a_flag_that_nothing_sets_is_a_deadlock() {
    for on_host in [false, true] {
        let rig = Rig::new(Checks::All, 0);
        let flag = if on_host { rig.pinned().0 } else { rig.word() };
        rig.launch("repeats", [0, flag, 0], Stream::DEFAULT);
        assert_eq!(rig.findings(), []);
        let [finding] = &rig.deadlock(rig.gpu.synchronize())[..] else { panic!() };
        assert_eq!(finding.message.contains("host's memory"), on_host);
    }
}

#[test]
fn so_is_one_that_only_a_later_kernel_of_the_stream_sets() {
    let rig = Rig::new(Checks::All, 0);
    let (flag, stream) = (rig.word(), rig.stream());
    rig.launch("repeats", [0, flag, 0], stream);
    rig.launch("repeats", [flag, flag, 0], stream);
    assert_eq!(rig.deadlock(rig.gpu.synchronize_stream(stream)).len(), 1);
}

#[test]
fn a_deadlock_blames_only_what_the_host_waits_for() {
    for whole_device in [false, true] {
        let rig = Rig::new(Checks::All, 0);
        let ([a, b], streams) = ([rig.word(), rig.word()], [rig.stream(), rig.stream()]);
        rig.launch("repeats", [0, a, b], streams[0]);
        rig.launch("repeats", [0, b, a], streams[1]);
        let waited = if whole_device {
            rig.gpu.synchronize()
        } else {
            rig.gpu.synchronize_stream(streams[0])
        };
        let findings = rig.deadlock(waited);
        assert_eq!(findings.len(), 1 + usize::from(whole_device));
        let names_other =
            findings[0].notes.contains(&"`repeats` on stream 2 is waiting too".to_owned());
        assert_eq!(names_other, !whole_device);
    }
}

#[test]
fn a_host_that_keeps_asking_hears_of_a_deadlock() {
    let rig = Rig::new(Checks::All, 0);
    rig.launch("repeats", [0, rig.word(), 0], Stream::DEFAULT);
    let mut answers = std::iter::repeat_with(|| rig.gpu.query_stream(Stream::DEFAULT));
    rig.deadlock(answers.find(|answer| *answer != Ok(false)).unwrap().map(drop));
}

#[test]
fn a_kernel_that_fills_the_device_keeps_its_releaser_out() {
    let mut model = warpglass_vm::Model::H100;
    model.multiprocessors = 1;
    for (blocks, ends) in [(31, true), (32, false)] {
        let (mut config, collector) = (Config::default(), Collector::default());
        config.deadlock_seconds = Some(0);
        let gpu =
            warpglass_vm::System::new(&[model], config, collector.clone()).gpus().next().unwrap();
        let rig = Rig { module: gpu.load_module(&kernels()).unwrap(), gpu, collector };
        let flag = rig.word();
        rig.launch_grid("repeats", [blocks, 1], [0, flag, 0], rig.stream());
        rig.launch("repeats", [flag, flag, 0], rig.stream());
        match rig.gpu.synchronize() {
            Ok(()) => assert!(ends),
            waited => {
                assert!(!ends && rig.deadlock(waited)[0].to_string().contains("cannot start"))
            }
        }
    }
}

#[test]
fn what_still_waits_at_the_end_is_reported() {
    for (name, kind) in [("repeats", Kind::Deadlock), ("writes", Kind::Interrupted)] {
        let rig = Rig::new(Checks::All, 1);
        rig.launch(name, [0, rig.word(), 0], rig.stream());
        rig.gpu.system().close();
        assert_eq!(rig.findings().iter().map(|finding| finding.kind).collect::<Vec<_>>(), [kind]);
    }
}

#[test]
fn memory_that_is_freed_under_a_suspended_kernel_is_a_use_after_free() {
    let rig = Rig::new(Checks::All, 600);
    let (flag, stream) = (rig.word(), rig.stream());
    rig.launch("repeats", [0, flag, 0], stream);
    rig.gpu.free_async(flag, rig.stream()).unwrap();
    assert_eq!(
        rig.gpu.synchronize_stream(stream).unwrap_err().findings[0].kind,
        Kind::UseAfterFree
    );
}

#[test]
fn a_plain_free_and_a_pageable_source_last_until_the_work_has_run() {
    let rig = Rig::new(Checks::All, 600);
    let ((address, flag), [doomed, out], stream) =
        (rig.pinned(), [rig.word(), rig.word()], rig.stream());
    rig.launch("repeats", [0, address, doomed], stream);
    let mut source = 9u32;
    let from = Place::Host(&raw mut source as u64);
    // SAFETY: the source has four bytes until the call returns.
    unsafe { rig.gpu.copy(Place::Device(out), from, 4, stream, Mode::Async) }.unwrap();
    // SAFETY: it is a local.
    unsafe { (&raw mut source).write_volatile(0) };
    rig.gpu.free(doomed).unwrap();
    assert!(
        rig.gpu.fill(out, &[1], 5, stream).is_err_and(|error| error.status == Status::InvalidValue)
    );
    flag.store(1, SeqCst);
    rig.gpu.synchronize().unwrap();
    assert_eq!((rig.read(out), rig.gpu.allocation(doomed)), (9, None));
}

#[test]
fn a_stream_waits_for_a_value() {
    let rig = Rig::new(Checks::All, 0);
    let (value, out, [waiting, other]) = (rig.word(), rig.word(), [rig.stream(), rig.stream()]);
    rig.gpu.wait_for_value(value, &3u32.to_le_bytes(), Comparison::AtLeast, waiting).unwrap();
    rig.gpu.fill(out, &[1], 1, waiting).unwrap();
    rig.gpu.signal(value, &2u32.to_le_bytes(), other).unwrap();
    assert!(!rig.gpu.is_idle());
    rig.gpu.signal(value, &4u32.to_le_bytes(), other).unwrap();
    rig.gpu.synchronize().unwrap();
    assert_eq!(rig.read(out), 1);
    rig.gpu.wait_for_value(value, &3u32.to_le_bytes(), Comparison::Equal, waiting).unwrap();
    let findings = rig.deadlock(rig.gpu.synchronize());
    assert_eq!(findings[0].notes[0], "it waits for 3, and the value is 4");
}

#[test]
fn a_host_function_that_blocks_holds_back_only_its_stream() {
    let rig = Rig::new(Checks::All, 0);
    let ((release, released), [held, other], out) =
        (mpsc::channel(), [rig.stream(), rig.stream()], rig.word());
    rig.gpu.call_host(held, move |_| released.recv().unwrap()).unwrap();
    rig.gpu.fill(out, &[1], 1, other).unwrap();
    rig.gpu.synchronize_stream(other).unwrap();
    assert!(!rig.gpu.query_stream(held).unwrap());
    release.send(()).unwrap();
    rig.gpu.synchronize().unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    /// Against a model that keeps, as bits, the host functions that each point follows. Some streams are held
    /// back until all has been submitted.
    #[test]
    fn work_runs_after_all_that_it_follows(steps in prop::collection::vec((0..8u8, 0..4usize, 0..2usize), 0..48)) {
        let rig = Rig::new(Checks::All, 600);
        let (gpu, (address, gate)) = (&rig.gpu, rig.pinned());
        let blocking = || gpu.create_stream(StreamKind::Blocking).unwrap();
        let streams = [Stream::DEFAULT, blocking(), blocking(), rig.stream()];
        let events = [(); 2].map(|()| gpu.create_event().unwrap());
        let (mut before, mut at_event, mut all) = ([0u64; 4], [0u64; 2], 0);
        let (ran, missed) = (Arc::new(Mutex::new(0u64)), Arc::new(Mutex::new(0u64)));
        for (number, (action, on, event)) in steps.into_iter().enumerate() {
            if action < 6 {
                before[on] |= [before[1] | before[2], before[0], before[0], 0][on];
            }
            match action {
                0..3 => {
                    let (ran, missed, expected) = (ran.clone(), missed.clone(), before[on]);
                    let note = move |_| {
                        let mut ran = ran.lock().unwrap();
                        *missed.lock().unwrap() |= expected & !*ran;
                        *ran |= 1 << number;
                    };
                    gpu.call_host(streams[on], note).unwrap();
                    (before[on], all) = (before[on] | 1 << number, all | 1 << number);
                }
                3 => gpu.wait_for_value(address, &1u32.to_le_bytes(), Comparison::Equal, streams[on]).unwrap(),
                4 => {
                    gpu.record(events[event], streams[on]).unwrap();
                    at_event[event] = before[on];
                }
                5 => {
                    gpu.wait(streams[on], events[event]).unwrap();
                    before[on] |= at_event[event];
                }
                6 => {
                    gpu.record_all(events[event]).unwrap();
                    at_event[event] = all;
                }
                _ => {
                    gpu.wait_all(events[event]).unwrap();
                    before = before.map(|earlier| earlier | at_event[event]);
                }
            }
        }
        gate.store(1, SeqCst);
        gpu.synchronize().unwrap();
        prop_assert_eq!((*ran.lock().unwrap(), *missed.lock().unwrap()), (all, 0));
    }
}
