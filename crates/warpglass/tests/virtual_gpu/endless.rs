//! A kernel that never ends, in a program that does not run under the command.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use warpglass::Device;
use warpglass::kernel::*;

#[kernel]
fn spin(x: &mut [u64], step: u64) {
    x[0] = thread_idx().x as u64;
    if thread_idx().x == 0 {
        println!("started with {step}");
    }
    let mut count = 1;
    while count != 0 {
        count += step;
        x[1 + thread_idx().x] = count;
    }
}

#[test]
fn its_output_and_its_findings_come_all_the_same() {
    if std::env::var_os("IS_CHILD").is_some() {
        let stream = Device::new_virtual().unwrap().stream();
        spin::launch(&stream, LaunchConfig::new(1, 64), &mut stream.zeros(65).unwrap(), 2).unwrap();
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
    command.env("IS_CHILD", "1").env_remove("WARPGLASS_RUN").env_remove("WARPGLASS_CHECKS");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let comes = |pipe: &mut dyn Read, words| {
        BufReader::new(pipe).lines().any(|line| line.unwrap().contains(words))
    };
    let seen = [
        comes(child.stdout.as_mut().unwrap(), "started with 2"),
        comes(child.stderr.as_mut().unwrap(), "error[data-race]"),
    ];
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(seen, [true; 2]);
}
