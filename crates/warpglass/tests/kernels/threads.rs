//! What threads do together.

#![allow(clippy::needless_range_loop)]

use warpglass::DeviceType;
use warpglass::kernel::*;

use crate::{once, stream};

#[test]
fn indices_have_three_dimensions() {
    #[device]
    fn flat(at: Index3, extent: Index3) -> usize {
        (at.z * extent.y + at.y) * extent.x + at.x
    }

    #[kernel]
    fn places(out: &mut [[usize; 4]]) {
        let (thread, block) = (flat(thread_idx(), block_dim()), flat(block_idx(), grid_dim()));
        out[flat(global_idx(), global_dim())] =
            [thread, block, lane_idx(), warp_idx() * warp_size()];
    }

    let stream = stream();
    let (mut out, width) =
        (stream.alloc(10 * 12 * 12).unwrap(), stream.device().info().warp_size as usize);
    places::launch(&stream, LaunchConfig::new((2, 3, 4), (5, 4, 3)), &mut out).unwrap();
    for (at, found) in stream.download(&out).unwrap().into_iter().enumerate() {
        let (x, y, z) = (at % 10, at / 10 % 12, at / 120);
        let thread = (z % 3 * 4 + y % 4) * 5 + x % 5;
        let block = (z / 3 * 3 + y / 4) * 2 + x / 5;
        assert_eq!(found, [thread, block, thread % width, thread / width * width]);
    }
}

#[test]
fn shared_arrays_have_every_shape() {
    #[device]
    fn block_sum<const N: usize>(value: u32) -> u32 {
        let partial = shared![u32; N * N];
        let me = thread_idx().y * N + thread_idx().x;
        partial[me] = value;
        let mut half = partial.len() / 2;
        while half > 0 {
            sync_threads();
            if me < half {
                partial[me] += partial[me + half];
            }
            half /= 2;
        }
        sync_threads();
        partial[0]
    }

    #[kernel(max_threads = N * N, min_blocks = 2)]
    fn transpose<const N: usize>(cells: &mut [u32]) {
        let (padded, plain) = (shared![[u32; N + 1]; N], shared![[u32; N]; N + 1]);
        let corner = shared![u32];
        let Index3 { x, y, .. } = thread_idx();
        padded[y][x] = cells[y * N + x];
        if x + y == 0 {
            *corner = (padded.len() * padded[0].len() + plain.len()) as u32;
        }
        let votes = sync_threads_count(x == y);
        plain[y][x] = padded[x][y];
        cells[y * N + x] = plain[y][x] + block_sum::<N>(plain[y][x]) + *corner + votes as u32;
    }

    let stream = stream();
    let mut cells = stream.upload(&(0..64).collect::<Vec<_>>()).unwrap();
    transpose::<8>::launch(&stream, LaunchConfig::new(1, (8, 8)), &mut cells).unwrap();
    let expected: Vec<u32> = (0..64).map(|at| at % 8 * 8 + at / 8 + 2016 + 81 + 8).collect();
    assert_eq!(stream.download(&cells).unwrap(), expected);
    assert_eq!(transpose::<8>::compile(stream.device()).unwrap().max_threads_per_block(), 64);
}

#[test]
fn dynamic_shared_slices_lie_apart_and_can_be_large() {
    #[kernel]
    fn reverse(#[shared] bytes: &mut [u8], out: &mut [f64], #[shared] doubles: &mut [f64]) {
        let (me, all) = (thread_idx().x, block_dim().x);
        for i in (me..doubles.len()).step_by(all) {
            doubles[i] = i as f64;
        }
        if me == 0 {
            bytes.fill(3);
        }
        sync_threads();
        out[me] = doubles[doubles.len() - 1 - me] + f64::from(bytes[me % bytes.len()]);
    }

    let stream = stream();
    let mut out = stream.alloc(64).unwrap();
    for len in [64, 7500] {
        reverse::launch(&stream, LaunchConfig::new(1, 64), 5, &mut out, len).unwrap();
        let expected: Vec<_> = (0..64).map(|me| (len - me + 2) as f64).collect();
        assert_eq!(stream.download(&out).unwrap(), expected);
    }
}

#[test]
fn shuffles_and_votes() {
    #[derive(Clone, Copy, DeviceType)]
    #[repr(C)]
    struct Odd {
        small: u8,
        large: f64,
    }

    #[kernel]
    fn exchange(out: &mut [[u64; 7]]) {
        let lane = lane_idx();
        let mut sum = lane as u64;
        for distance in [16, 8, 4, 2, 1] {
            sum += shuffle_xor(sum, distance);
        }
        let odd = shuffle(Odd { small: lane as u8, large: 0.5 * lane as f64 }, lane + 31);
        out[thread_idx().x] = [
            sum,
            u64::from(odd.small) + (2.0 * odd.large) as u64,
            shuffle_up(lane as u16, 3).into(),
            shuffle_down(lane as u64, 30) + shuffle_down(lane as u64, 32),
            ballot(lane.is_multiple_of(3)),
            vote_any(lane == 7) as u64 + 2 * vote_all(lane > 0) as u64,
            shuffle(lane == 2, 2).into(),
        ];
    }

    let stream = stream();
    let mut out = stream.alloc(64).unwrap();
    exchange::launch(&stream, LaunchConfig::new(1, 64), &mut out).unwrap();
    let width = u64::from(stream.device().info().warp_size);
    for (lane, found) in (0..width).cycle().zip(stream.download(&out).unwrap()) {
        let (sum, odd) = (496 + lane / 32 * 1024, 2 * ((lane + 31) % width));
        let up = if lane < 3 { lane } else { lane - 3 };
        let down = |by| if lane + by < width { lane + by } else { lane };
        let thirds = (0..width).step_by(3).map(|lane| 1 << lane).sum();
        assert_eq!(found, [sum, odd, up, down(30) + down(32), thirds, 1, 1]);
    }
}

#[test]
fn some_lanes_exchange_without_the_rest() {
    #[kernel]
    fn exchange(out: &mut [u64]) {
        let lane = lane_idx();
        let thirds = Lanes { mask: ballot(lane.is_multiple_of(3)) };
        let mut among = 0;
        if lane.is_multiple_of(3) {
            thirds.sync_warp();
            among = thirds.shuffle(lane as u64, 9)
                + thirds.ballot(lane < 4)
                + thirds.vote_all(lane != 1) as u64;
            assert!(active_lanes().mask >> lane & 1 == 1);
        }
        sync_warp();
        out[thread_idx().x] = among;
    }

    let stream = stream();
    let mut out = stream.alloc(64).unwrap();
    exchange::launch(&stream, LaunchConfig::new(1, 64), &mut out).unwrap();
    let lanes = (0..stream.device().info().warp_size).cycle();
    for (lane, found) in lanes.zip(stream.download(&out).unwrap()) {
        assert_eq!(found, if lane % 3 == 0 { 9 + 0b1001 + 1 } else { 0 });
    }
}

#[test]
fn atomics_of_every_type() {
    #[kernel]
    fn numbers<T: AtomicNumber>(cells: &mut [T]) {
        let me = global_idx().x.cast::<T>();
        let count = shared![T];
        if thread_idx().x == 0 {
            *count = T::ZERO;
        }
        sync_threads();
        atomic(count).scope(Scope::Block).fetch_add(T::ONE, Relaxed);
        sync_threads();
        atomic(&mut cells[0]).fetch_add(*count, Relaxed);
        atomic(&mut cells[1]).scope(Scope::System).fetch_sub(T::ONE, AcqRel);
        atomic(&mut cells[2]).fetch_min(me + 7.cast(), Relaxed);
        atomic(&mut cells[3]).fetch_max(me * 10.cast(), SeqCst);
        if atomic(&mut cells[4]).compare_and_swap(200.cast(), T::ONE, Relaxed) != T::ONE {
            let old = atomic(&mut cells[5]).swap(9.cast(), Relaxed);
            let mut own = old;
            atomic(&mut own).fetch_add(old, Relaxed);
            atomic(&mut cells[6]).store(atomic(&mut own).load(Relaxed), Release);
        }
    }

    #[kernel]
    fn bits<T: AtomicInteger>(cells: &mut [T]) {
        let bit = T::ONE << (global_idx().x as u32 % 5);
        atomic(&mut cells[0]).fetch_and(!bit, Relaxed);
        atomic(&mut cells[1]).fetch_or(bit, Relaxed);
        atomic(&mut cells[2]).fetch_xor(bit, Relaxed);
    }

    fn check<T: AtomicNumber>() {
        let stream = stream();
        let mut cells = stream.upload(&[200.cast::<T>(); 7]).unwrap();
        numbers::launch(&stream, LaunchConfig::new(3, 40), &mut cells).unwrap();
        assert_eq!(
            stream.download(&cells).unwrap(),
            [5000, 80, 7, 1190, 1, 9, 400].map(i32::cast::<T>)
        );
    }

    fn check_bits<T: AtomicInteger>() {
        check::<T>();
        let stream = stream();
        let mut cells = stream.upload(&[0b110_0101.cast::<T>(); 3]).unwrap();
        bits::launch(&stream, LaunchConfig::new(3, 5), &mut cells).unwrap();
        assert_eq!(
            stream.download(&cells).unwrap(),
            [0b110_0000, 0b111_1111, 0b111_1010].map(i32::cast::<T>)
        );
    }

    [
        check::<f32>,
        check::<f64>,
        check_bits::<i32>,
        check_bits::<u32>,
        check_bits::<i64>,
        check_bits::<usize>,
    ]
    .iter()
    .for_each(|check| check());
}

#[test]
fn orderings_and_fences_publish_data() {
    #[kernel]
    fn locked(lock: &mut u32, total: &mut u64) {
        while atomic(lock).compare_and_swap(0, 1, Acquire) != 0 {}
        *total += global_idx().x as u64;
        atomic(lock).store(0, Release);
    }

    #[kernel]
    fn last_block(parts: &mut [u64], done: &mut u32, total: &mut u64) {
        parts[block_idx().x] = block_idx().x as u64;
        fence(Scope::Device);
        if atomic(done).fetch_add(1, Relaxed) as usize == grid_dim().x - 1 {
            assert_eq!(atomic(done).load(Acquire), 8);
            for part in parts {
                *total += *part;
            }
        }
    }

    let stream = stream();
    let (mut word, mut total) = (stream.zeros(1).unwrap(), stream.zeros(1).unwrap());
    locked::launch(&stream, LaunchConfig::new(3, 40), &mut word, &mut total).unwrap();
    let mut parts = stream.alloc(8).unwrap();
    last_block::launch(&stream, LaunchConfig::new(8, 1), &mut parts, &mut word, &mut total)
        .unwrap();
    assert_eq!(stream.download(&total).unwrap(), [119 * 120 / 2 + 28]);
}

#[test]
fn vectors_move_in_one_instruction() {
    #[kernel]
    fn reverse(from: &[f32], to: &mut [f32], bytes: &mut [u8]) {
        let i = thread_idx().x;
        let staged = shared![f32; 128];
        let [a, b, c, d] = load_vector(from, 4 * i);
        store_vector(staged, 4 * (31 - i), [d, c, b, a]);
        sync_threads();
        let own = [0.0, staged[4 * i], staged[4 * i + 1]];
        let [a, b] = load_vector(&own, 1);
        let [c, d] = load_vector::<f32, 2>(staged, 4 * i + 2);
        store_vector(to, 4 * i, [a, b, c, d]);
        store_vector(bytes, 6 * i, [i as u8; 6]);
    }

    let stream = stream();
    let from = stream.upload(&(0..128).map(|i| i as f32).collect::<Vec<_>>()).unwrap();
    let (mut to, mut bytes) = (stream.alloc(128).unwrap(), stream.alloc(192).unwrap());
    reverse::launch(&stream, LaunchConfig::new(1, 32), &from, &mut to, &mut bytes).unwrap();
    assert_eq!(stream.download(&to).unwrap(), (0..128).rev().map(|i| i as f32).collect::<Vec<_>>());
    assert_eq!(stream.download(&bytes).unwrap(), (0..192).map(|i| i / 6).collect::<Vec<u8>>());

    let module = stream
        .device()
        .compile(warpglass::Source::new(reverse::cuda_source().unwrap()).option("--device-int128"));
    let ptx = module.unwrap().ptx().to_owned();
    for instruction in ["ld.global.v4.", "st.shared.v4.", "st.global.v4."] {
        assert!(ptx.contains(instruction), "no {instruction} in:\n{ptx}");
    }
}

#[test]
fn constant_memory_holds_what_each_launch_was_given() {
    #[kernel]
    fn look_up(#[constant] table: &[u32; 300], at: usize, out: &mut u32) {
        *out += table[at];
    }

    let stream = stream();
    let mut out = stream.zeros(1).unwrap();
    for scale in [1, 1000] {
        look_up::launch(&stream, once(), &std::array::from_fn(|i| scale * i as u32), 299, &mut out)
            .unwrap();
    }
    assert_eq!(stream.download(&out).unwrap(), [299_299]);
}

#[test]
fn on_the_cpu_a_function_is_the_only_thread() {
    #[device]
    fn together(counter: &mut u32) -> usize {
        let tile = shared![[u32; 2]; 2];
        tile[1][1] = shuffle_down(atomic(counter).fetch_add(2, Relaxed), 1);
        sync_threads();
        tile[1][1] as usize + global_idx().x + global_dim().x
    }

    let mut counter = 5;
    assert_eq!((together(&mut counter), counter), (6, 7));
}

#[test]
fn a_loop_that_steps_by_the_block_or_the_grid_takes_each_index_once() {
    #[kernel]
    fn visit(x: &[u32], by_block: &mut [u32], by_grid: &mut [u32]) {
        for i in (thread_idx().x..x.len()).step_by(block_dim().x) {
            atomic(&mut by_block[i]).fetch_add(x[i], Relaxed);
        }
        for i in (global_idx().x..x.len()).step_by(global_dim().x) {
            by_grid[i] += x[i];
        }
        for _ in (usize::MAX - 1..usize::MAX).step_by(block_dim().x) {
            atomic(&mut by_block[0]).fetch_add(1, Relaxed);
        }
    }

    let stream = stream();
    for len in [1, 20, 21, 83, 500] {
        let x = Vec::from_iter(0..len as u32);
        let [mut by_block, mut by_grid] = [(); 2].map(|()| stream.zeros(len).unwrap());
        let (config, input) = (LaunchConfig::new(3, 20), stream.upload(&x).unwrap());
        visit::launch(&stream, config, &input, &mut by_block, &mut by_grid).unwrap();
        let thrice = Vec::from_iter(x.iter().map(|&x| if x == 0 { 60 } else { 3 * x }));
        assert_eq!(stream.download(&by_block).unwrap(), thrice);
        assert_eq!(stream.download(&by_grid).unwrap(), x);
    }
}
