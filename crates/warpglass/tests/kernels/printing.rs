//! `println!` gives what Rust's does, at the next wait.

use warpglass::kernel::*;
use warpglass::{DeviceType, f16};

use crate::support::{in_child, text};
use crate::{once, stream, this_test};

/// What `body` writes to standard output between two marks, and all of its standard error.
fn output(body: impl FnOnce()) -> Option<(String, String)> {
    let output = in_child(&this_test(), &[], || {
        print!("<<<");
        body();
        print!(">>>");
    })?;
    let printed = text(&output.stdout).split_once("<<<").unwrap().1.split_once(">>>").unwrap().0;
    Some((printed.into(), text(&output.stderr).into()))
}

#[derive(Clone, Copy, Debug, DeviceType)]
#[repr(C)]
struct Particle {
    id: u8,
    place: [f64; 2],
}

#[device]
#[allow(clippy::print_literal)]
fn show<T: Scalar>(value: &T, particle: Particle, width: usize) {
    let (small, wide) = (f16::from_f32(0.1), -1i128 << 100);
    println!("{value} {small} {wide} {:e} {:?}", 1e21f64, f32::NAN);
    print!("{particle:?} {:?} {:?}", (true, Some(-3i8), None::<u8>), Scope::Block);
    println!();
    println!("{0:#06x} {0:>width$} {name:+.3} {{%s%n}} {} \"é\"\\", 255, name = 2.0f32 / 3.0);
    eprintln!("{} to {}", "this goes", 2);
}

#[test]
fn formats_are_rusts_own() {
    #[kernel]
    fn describe(particle: Particle) {
        show(&0.1f32, particle, 7);
    }

    let particle = Particle { id: 7, place: [0.1, -0.0] };
    let Some((printed, errors)) = output(|| {
        show(&0.1f32, particle, 7);
        let stream = stream();
        describe::launch(&stream, once(), particle).unwrap();
        print!("|");
        stream.synchronize().unwrap();
    }) else {
        return;
    };
    let (on_cpu, on_device) = printed.split_once('|').unwrap();
    assert_eq!((on_device, on_cpu.lines().count()), (on_cpu, 3));
    assert_eq!(errors.matches("this goes to 2\n").count(), 2);
}

#[kernel]
fn count(first: usize, fails: bool) {
    println!("{}", first + global_idx().x);
    assert!(!fails);
}

#[test]
fn every_thread_of_every_stream_is_heard_once() {
    let Some((printed, _)) = output(|| {
        let device = stream().device().clone();
        let streams = [(); 3].map(|()| device.new_stream().unwrap());
        for round in 0..6 {
            count::launch(&streams[round % 3], LaunchConfig::new(5, 100), 500 * round, false)
                .unwrap();
            if round == 3 {
                streams[1].synchronize().unwrap();
            }
        }
        device.synchronize().unwrap();
    }) else {
        return;
    };
    let mut numbers: Vec<usize> = printed.lines().map(|line| line.parse().unwrap()).collect();
    numbers.sort_unstable();
    assert_eq!(numbers, (0..3000).collect::<Vec<_>>());
}

#[test]
fn too_much_is_cut_short_with_a_notice() {
    let Some((printed, errors)) = output(|| {
        let stream = stream();
        count::launch(&stream, LaunchConfig::new(1100, 256), 0, false).unwrap();
        stream.synchronize().unwrap();
        count::launch(&stream, once(), 999_999_999, false).unwrap();
        stream.synchronize().unwrap();
    }) else {
        return;
    };
    assert_eq!(
        (printed.lines().count(), printed.lines().last()),
        ((1 << 18) + 1, Some("999999999"))
    );
    assert_eq!(errors.matches("the rest is left out").count(), 1);
}

#[test]
fn a_virtual_gpu_prints_even_if_nothing_waits() {
    let printed = output(|| {
        count::launch(&warpglass::Device::new_virtual().unwrap().stream(), once(), 7, false)
            .unwrap();
    });
    printed.inspect(|(printed, _)| assert_eq!(printed, "7\n"));
}

#[test]
fn what_came_before_a_panic_is_not_lost() {
    let printed = output(|| {
        let stream = stream();
        count::launch(&stream, once(), 42, true).unwrap();
        stream.synchronize().unwrap_err();
    });
    printed.inspect(|(printed, _)| assert_eq!(printed, "42\n"));
}
