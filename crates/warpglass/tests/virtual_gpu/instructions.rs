//! Every form in `forms.txt` must give the bits that an H100 gave, whose digests are in `h100.txt`.
//!
//! To record, run this test on the GPU with `WARPGLASS_RECORD` naming a folder. It gets a new
//! `h100.txt`, and all the results in `h100.bin`. With `WARPGLASS_RECORDING` naming such a folder, a
//! failure also shows the operands and results that differ.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use warpglass::{Device, DeviceKind};

use crate::form::{Form, expand, run};
use crate::operands::{CASES, mix, operand};

fn digest(form: &Form, results: &[u64]) -> String {
    let words = results.iter().enumerate().map(|(index, &word)| comparable(form, index, word));
    format!("{:012x}", words.fold(0, |digest, word| mix(digest ^ word)) >> 16)
}

/// Which payload an f64 operation passes on depends on how the assembler orders its operands.
fn comparable(form: &Form, index: usize, word: u64) -> u64 {
    if form.results[index / CASES] == "f64" && f64::from_bits(word).is_nan() {
        u64::MAX
    } else {
        word
    }
}

fn run_all(device: &Device) -> Vec<(Form, Vec<u64>)> {
    let lines =
        include_str!("forms.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let run_line = |forms: Vec<Form>| {
        let results = run(device, &forms, operand);
        forms.into_iter().zip(results)
    };
    lines.map(expand).flat_map(run_line).collect()
}

fn record(device: &Device, all: &[(Form, Vec<u64>)], folder: &Path) {
    assert_ne!(device.info().kind, DeviceKind::Virtual, "record on hardware");
    let lines: String = all
        .iter()
        .map(|(form, results)| format!("{} {}\n", digest(form, results), form.text))
        .collect();
    std::fs::write(folder.join("h100.txt"), format!("# {device}\n{lines}")).unwrap();
    let bytes: Vec<u8> =
        all.iter().flat_map(|(_, results)| results).flat_map(|word| word.to_le_bytes()).collect();
    std::fs::write(folder.join("h100.bin"), bytes).unwrap();
}

/// The full results of each form in a recording.
fn recording(folder: &Path) -> HashMap<String, Vec<u64>> {
    let (list, bytes) = (
        std::fs::read_to_string(folder.join("h100.txt")).unwrap(),
        std::fs::read(folder.join("h100.bin")).unwrap(),
    );
    let mut words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    let forms = list.lines().skip(1).flat_map(|line| expand(line.split_once(' ').unwrap().1));
    forms
        .map(|form| (form.text, words.by_ref().take(form.results.len() * CASES).collect()))
        .collect()
}

fn differences(form: &Form, ours: &[u64], theirs: &[u64]) -> String {
    let differing: Vec<_> = (0..ours.len())
        .filter(|&index| {
            comparable(form, index, ours[index]) != comparable(form, index, theirs[index])
        })
        .collect();
    let describe = |&index: &usize| {
        let operands: Vec<_> = form
            .operands
            .iter()
            .enumerate()
            .map(|(position, class)| operand(class, position, index % CASES))
            .collect();
        format!(
            "    case {} {operands:x?}: result {} is {:x}, not {:x}\n",
            index % CASES,
            index / CASES,
            ours[index],
            theirs[index]
        )
    };
    format!(
        "    {} differ\n{}",
        differing.len(),
        differing
            .iter()
            .step_by(differing.len().div_ceil(4).max(1))
            .map(describe)
            .collect::<String>()
    )
}

#[test]
fn every_form_gives_what_an_h100_gave() {
    let device = Device::new().unwrap();
    let all = run_all(&device);
    let folder = |name| std::env::var_os(name).map(PathBuf::from);
    if let Some(folder) = folder("WARPGLASS_RECORD") {
        record(&device, &all, &folder);
    }
    let recorded: HashMap<_, _> = include_str!("h100.txt")
        .lines()
        .skip(1)
        .filter_map(|line| line.split_once(' '))
        .map(|(digest, text)| (text, digest))
        .collect();
    let wrong: Vec<_> = all
        .iter()
        .filter(|(form, results)| {
            recorded.get(&*form.text).copied() != Some(&digest(form, results))
        })
        .collect();
    let (details, mut report) = (
        folder("WARPGLASS_RECORDING").map(|folder| recording(&folder)).unwrap_or_default(),
        String::new(),
    );
    for (form, results) in &wrong {
        writeln!(
            report,
            "{}{}",
            form.text,
            if recorded.contains_key(&*form.text) { "" } else { " (not recorded)" }
        )
        .unwrap();
        report.extend(details.get(&form.text).map(|theirs| differences(form, results, theirs)));
    }
    assert!(
        wrong.is_empty(),
        "{} of {} forms differ on {device}:\n{report}",
        wrong.len(),
        all.len()
    );
}

/// The default run covers the widest vectors that this CPU has.
#[test]
fn narrower_cpu_vectors_give_the_same() {
    for simd in ["avx2", "portable"] {
        let output = std::process::Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "instructions::every_form_gives_what_an_h100_gave"])
            .envs([("WARPGLASS_DEVICE", "virtual"), ("WARPGLASS_SIMD", simd)])
            .env_remove("WARPGLASS_RECORD")
            .output()
            .unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout);
        assert!(stdout.contains(" 1 passed"), "with {simd}:\n{stdout}");
    }
}

#[test]
fn what_the_assembler_refuses_is_refused() {
    let lines = [
        "add.s32 >b64, <s32, <s32;",
        "add.s32 >s32, <s32;",
        "add.f32 >f32, <f32, 1;",
        "{ .reg .f32 f; add.s32 f, <s32, 1; }",
        "(frobnicate.s32|add.sat.u32|add.b32|and.u32|mul.s32|add.ftz.s32|div.f32|add.rn.rn.f32) >b32, <b32, <b32;",
        "(fma.f32|mad.s32) >b32, <b32, <b32, <b32;",
        "cvt(.s32.f32|.f32.s32|.rn.f32.f32|.sat.s32.s32) >b32, <b32;",
        "ld.global.u32 >u32, [slots];",
        "st.const.u32 [g], 1;",
        "atom.local.add.u32 >u32, [l], 1;",
        "shfl.up.b32 >b32, <b32, 1, 0;",
    ];
    let device = Device::new().unwrap();
    for form in lines.into_iter().flat_map(expand) {
        let (stream, text) = (device.stream(), form.text.clone());
        let launched = device.load_ptx(&crate::form::module(&[form])).and_then(|module| {
            let mut table = stream.zeros::<u64>(8 * CASES)?;
            // SAFETY: the table has room for any of these forms.
            unsafe {
                stream.launch(
                    &module.kernel("form0")?,
                    warpglass::LaunchConfig::new(1, 32),
                    (&mut table,),
                )
            }
        });
        assert!(launched.is_err(), "{text} was accepted");
    }
}
