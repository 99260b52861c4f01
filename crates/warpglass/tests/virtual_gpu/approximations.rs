//! Approximate instructions stay within the error that the PTX manual allows them.

use std::f64::consts::PI;
use std::ops::Range;

use warpglass::{Device, bf16, f16};

use crate::form::{expand, run};
use crate::operands::{CASES, mix};

fn encode(class: &str, value: f64) -> u64 {
    match class {
        "f16" => f16::from_f64(value).to_bits().into(),
        "bf16" => bf16::from_f64(value).to_bits().into(),
        "f32" => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

fn decode(class: &str, bits: u64) -> f64 {
    match class {
        "f16" => f16::from_bits(bits as u16).into(),
        "bf16" => bf16::from_bits(bits as u16).into(),
        "f32" => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// The error may be `2^tolerance` times the result, or times `floor` if that is larger.
#[track_caller]
fn check(
    line: &str,
    range: Range<f64>,
    exact: impl Fn(f64, f64) -> f64,
    tolerance: f64,
    floor: f64,
) {
    let operand = |class: &str, position: usize, case: usize| {
        let fraction = mix((position * CASES + case) as u64) as f64 / 2f64.powi(64);
        encode(class, range.start + fraction * (range.end - range.start))
    };
    let forms = expand(line);
    for (form, results) in forms.iter().zip(run(&Device::new().unwrap(), &forms, operand)) {
        let class = &form.results[0];
        for (case, result) in results.into_iter().enumerate() {
            let [a, b] = [0, 1].map(|position| decode(class, operand(class, position, case)));
            let (got, wanted) = (decode(class, result), exact(a, b));
            assert!(
                (got - wanted).abs() <= tolerance.exp2() * wanted.abs().max(floor),
                "{} of {a}, {b}: {got}, not {wanted}",
                form.text
            );
        }
    }
}

#[test]
fn single_precision() {
    check("rcp.approx(|.ftz).f32 >f32, <f32;", -100.0..100.0, |a, _| 1.0 / a, -23.0, 0.0);
    check(
        "div.(approx|full)(|.ftz).f32 >f32, <f32, <f32;",
        -100.0..100.0,
        |a, b| a / b,
        -22.0,
        0.0,
    );
    check("sqrt.approx(|.ftz).f32 >f32, <f32;", 0.0..1e6, |a, _| a.sqrt(), -23.0, 0.0);
    check("rsqrt.approx(|.ftz).f32 >f32, <f32;", 0.0..1e6, |a, _| 1.0 / a.sqrt(), -22.9, 0.0);
    check("sin.approx(|.ftz).f32 >f32, <f32;", -PI..PI, |a, _| a.sin(), -20.5, 1.0);
    check("cos.approx(|.ftz).f32 >f32, <f32;", -PI..PI, |a, _| a.cos(), -20.5, 1.0);
    check("lg2.approx(|.ftz).f32 >f32, <f32;", 0.0..1e3, |a, _| a.log2(), -22.0, 1.0);
    check("ex2.approx(|.ftz).f32 >f32, <f32;", -100.0..100.0, |a, _| a.exp2(), -22.0, 0.0);
    check("tanh.approx.f32 >f32, <f32;", -8.0..8.0, |a, _| a.tanh(), -11.0, 0.0);
}

#[test]
fn double_precision() {
    check("rcp.approx.ftz.f64 >f64, <f64;", -100.0..100.0, |a, _| 1.0 / a, -19.0, 0.0);
    check("rsqrt.approx.ftz.f64 >f64, <f64;", 0.0..1e6, |a, _| 1.0 / a.sqrt(), -19.0, 0.0);
    check("rsqrt.approx.f64 >f64, <f64;", 0.0..1e6, |a, _| 1.0 / a.sqrt(), -50.0, 0.0);
}

#[test]
fn half_precision() {
    check("ex2.approx.f16 >f16, <f16;", -10.0..10.0, |a, _| a.exp2(), -9.9, 0.0);
    check("ex2.approx.ftz.bf16 >bf16, <bf16;", -50.0..50.0, |a, _| a.exp2(), -7.0, 0.0);
    check("tanh.approx.f16 >f16, <f16;", -8.0..8.0, |a, _| a.tanh(), -10.9, 1.0);
    check("tanh.approx.bf16 >bf16, <bf16;", -8.0..8.0, |a, _| a.tanh(), -7.9, 1.0);
}
