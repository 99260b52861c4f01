//! What is remembered of streams that are never waited for.

use warpglass_vm::{Config, Gpu, Silent, StreamKind};

#[test]
fn only_their_latest_accesses_are_kept() {
    const KEPT: usize = 1 << 16;
    let gpu = Gpu::new(Config::default(), Silent);
    let streams = [(); 4].map(|()| gpu.create_stream(StreamKind::NonBlocking).unwrap());
    let start = gpu.allocate(3 * KEPT as u64).unwrap();
    let store = |byte: usize, on: usize| gpu.fill(start + byte as u64, &[1], 1, streams[on]);
    (0..3 * KEPT).try_for_each(|byte| store(byte, byte % 3)).unwrap();
    store(2 * KEPT - 1, 3).unwrap();
    assert_eq!(gpu.findings().len(), 0);
    store(2 * KEPT, 3).unwrap();
    assert_eq!(gpu.findings().len(), 1);
}
