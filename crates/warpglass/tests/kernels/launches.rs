//! Passing arguments, and what a launch shares with other work.

use warpglass::ErrorKind::{InvalidUse, LaunchLimit};
use warpglass::kernel::*;
use warpglass::{Device, f16};

use crate::support::refused;
use crate::{once, stream};

/// Documented, as a public one must be.
#[kernel]
pub fn add<T: Scalar>(amount: T, from: &[T], to: &mut [T]) {
    if let Some(&value) = from.get(global_idx().x) {
        to[global_idx().x] = value + amount;
    }
}

#[test]
fn slices_pinned_memory_and_empty_buffers_carry_their_lengths() {
    let stream = stream();
    let from = stream.upload(&[1.0, 2.0, 3.0].map(f16::from_f32)).unwrap();
    let mut to = stream.device().pinned(3).unwrap();
    let config = LaunchConfig::new(1, 32);
    add::launch(&stream, config, f16::ONE, from.slice(1..).unwrap(), &mut to).unwrap();
    add::launch(&stream, config, f16::MAX, &stream.alloc(0).unwrap(), &mut to).unwrap();
    assert_eq!(*to.read().unwrap(), [3.0, 4.0, 0.0].map(f16::from_f32));
}

#[test]
fn many_parameters_with_any_names_and_patterns() {
    #[kernel]
    #[rustfmt::skip]
    fn int(
        stream: &[u8], config: &[u8], a: &[u8], a_len: &[u8], e: &[u8], f: &[u8], g: &[u8], h: &[u8],
        [low, high]: [u16; 2], _: f64, mut n: usize, is_on: bool, one: &u8, out: &mut usize,
    ) {
        n += stream.len() + config.len() + a.len() + a_len.len() + e.len() + f.len() + g.len() + h.len();
        *out = n + usize::from(high - low) + is_on as usize + *one as usize;
    }

    let stream = stream();
    let (x, mut out) = (&stream.upload(&[100]).unwrap(), stream.zeros(1).unwrap());
    int::launch(&stream, once(), x, x, x, x, x, x, x, x, [5, 25], 0.0, 1000, true, x, &mut out)
        .unwrap();
    assert_eq!(stream.download(&out).unwrap(), [1129]);
}

#[test]
fn what_types_cannot_rule_out_is_refused_before_it_runs() {
    #[kernel(max_threads = 64)]
    fn bounded(#[shared] scratch: &mut [u64], out: &mut u32) {
        *out = scratch.len() as u32;
    }

    let stream = stream();
    let mut out = stream.zeros(2).unwrap();
    refused(
        bounded::launch(&stream, once(), 1, &mut out),
        InvalidUse,
        &["`out` is one element, but 2"],
    );
    let mut out = stream.zeros(1).unwrap();
    refused(
        bounded::launch(&stream, LaunchConfig::new(1, 65), 1, &mut out),
        LaunchLimit,
        &["`bounded`", "64"],
    );
    for len in [1 << 20, (1 << 29) + 1, usize::MAX / 8 + 2] {
        refused(
            bounded::launch(&stream, once(), len, &mut out),
            LaunchLimit,
            &["dynamic shared memory"],
        );
    }
    let foreign = Device::new_virtual().unwrap().stream();
    refused(bounded::launch(&foreign, once(), 1, &mut out), InvalidUse, &["belongs to the device"]);
    assert_eq!(stream.download(&out).unwrap(), [0]);
}

#[test]
fn a_first_launch_can_be_in_a_graph() {
    let stream = stream();
    let (from, mut to) = (stream.upload(&[1i16, 2]).unwrap(), stream.zeros(2).unwrap());
    let graph =
        stream.device().capture(|it| add::launch(it, LaunchConfig::new(1, 2), 5, &from, &mut to));
    stream.replay(&graph.unwrap()).unwrap();
    assert_eq!(stream.download(&to).unwrap(), [6, 7]);
}

#[test]
fn threads_and_streams_share_a_kernel() {
    let device = stream().device().clone();
    let first = device.stream().upload(&[1u64; 500]).unwrap();
    let chain = |amount: u64| {
        let [a, b] = [(); 2].map(|()| device.new_stream().unwrap());
        let (mut second, mut third) = (a.alloc(500).unwrap(), b.alloc(500).unwrap());
        add::launch(&a, LaunchConfig::linear(500, 64), amount, &first, &mut second).unwrap();
        add::launch(&b, LaunchConfig::linear(500, 64), amount, &second, &mut third).unwrap();
        assert_eq!(a.download(&third).unwrap(), [1 + 2 * amount; 500]);
    };
    std::thread::scope(|scope| (0..4).for_each(|amount| _ = scope.spawn(move || chain(amount))));
}

#[test]
fn the_source_reads_like_the_rust() {
    let source = add::<f32>::cuda_source().unwrap();
    let kernel = &source[source.find("__global__").unwrap()..];
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("add", kernel);
    });
}

#[test]
#[ignore = "needs 5 GiB on a real GPU"]
fn indices_go_past_32_bits() {
    let (stream, len) = (stream(), (1 << 32) + 1000);

    #[kernel]
    fn mark(bytes: &mut [u8]) {
        if let Some(byte) = bytes.get_mut(global_idx().x) {
            *byte = (global_idx().x >> 32) as u8 + 1;
        }
    }

    let mut bytes = stream.zeros(len).unwrap();
    mark::launch(&stream, LaunchConfig::linear(len, 1024), &mut bytes).unwrap();
    assert_eq!(stream.download(bytes.slice(len - 1001..len - 999).unwrap()).unwrap(), [1, 2]);
}
