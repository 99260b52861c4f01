//! Users' functions, and their types in C++.

use warpglass::ErrorKind::{Compile, InvalidUse, Unsupported};
use warpglass::algo::{ArgMax, Fold, Function, Max, Sum, Transform, reduce, unique};
use warpglass::{DevicePtr, DeviceType, Result, f16};

use crate::cases::{Reach, TINY_AND_WIDE, check, stream, tuned};
use crate::support::refused;
use crate::values::Affine;

#[test]
fn a_transform_sees_each_element_once() {
    let weight = unsafe { Function::<fn(Affine) -> u32>::from_cpp("return x.scale % modulus;") };
    check(Reach::Tiny, |case| {
        let (values, modulus) = (case.values::<Affine>(), 1 + case.noise.below(1000) as u32);
        let (input, weight) = (case.upload(&values)?, weight.capture("modulus", modulus)?);
        let weights = || values.iter().map(|x| x.scale % modulus);
        let sum = reduce(&case.stream, input.read(), Transform(&weight, Sum))?;
        assert_eq!(sum, weights().map(u64::from).sum::<u64>());
        let heaviest = reduce(&case.stream, input.read(), Transform(&weight, ArgMax))?;
        assert_eq!(heaviest, crate::reduce::first_best(&weights().collect::<Vec<_>>(), 0, true));
        Ok(())
    });
}

#[test]
fn captures_can_be_replaced_and_nested_functions_keep_their_own() -> Result<()> {
    let stream = stream();
    let inner = unsafe { Function::<fn(u8) -> f16>::from_cpp("return table[x] * by;") };
    let inner =
        inner.capture("by", 1u8)?.capture("table", [1f32, 2., 4.])?.capture("by", 0.5f64)?;
    let outer =
        unsafe { Function::<fn(f16) -> f64>::from_cpp("return x + by;") }.capture("by", 100)?;
    let operator = Transform(&inner, Transform(&outer, Fold(0.25, Sum)));
    assert_eq!(reduce(&stream, &stream.upload(&[2, 0])?, operator)?, 202.75);
    Ok(())
}

#[test]
fn a_fold_uses_its_start_once() -> Result<()> {
    let stream = tuned(&TINY_AND_WIDE, 0);
    let ones = stream.upload(&[1u8; 100_000])?;
    assert_eq!(reduce(&stream, &ones, Fold(7, Sum))?, (100_007 % 256) as u8);
    assert_eq!(reduce(&stream, &ones, Fold(7, Max))?, 7);
    Ok(())
}

/// Named as one of the kernels' own types is.
#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
#[repr(C)]
struct Stage<T> {
    class: T,
    class_: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
#[repr(C, packed)]
struct Packed {
    tag: u8,
    value: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
#[repr(C, align(32))]
struct Awkward {
    small: Stage<i8>,
    large: [Stage<f64>; 1],
    packed: Packed,
    next: DevicePtr<Awkward>,
}

#[test]
fn awkward_structs_have_the_same_layout_in_cpp() -> Result<()> {
    let stream = tuned(&TINY_AND_WIDE, 0);
    let awkward = |value| Awkward {
        small: Stage { class: -2, class_: 1 },
        large: [Stage { class: 0.5, class_: 3 }],
        packed: Packed { tag: 9, value },
        next: DevicePtr::NULL,
    };
    let input = stream.upload(&[10, 10, 20].map(awkward))?;
    let body = "return x.small.class__ + x.large[0].class__ * x.large[0].class_ + x.packed.value;";
    let total = unsafe { Function::<fn(Awkward) -> f64>::from_cpp(body) };
    assert_eq!(reduce(&stream, &input, Transform(&total, Sum))?, 38.5);
    let mut output = stream.zeros(2)?;
    unique(&stream, &input, &mut output, &mut 0)?;
    assert_eq!(stream.download(&output)?, [10, 20].map(awkward));
    Ok(())
}

#[test]
fn mistakes_are_named_at_the_functions_own_line() -> Result<()> {
    let stream = stream();
    let input = stream.zeros::<u32>(4)?;
    let sum =
        |function: &Function<fn(u32) -> u32>| reduce(&stream, &input, Transform(function, Sum));
    let misspelt = unsafe { Function::from_cpp("int y = x;\nreturn z;") };
    let [undefined, no_return] = match stream.device().info().kind {
        warpglass::DeviceKind::Hip => ["undeclared identifier 'z'", "does not return a value"],
        _ => ["\"z\" is undefined", "missing return"],
    };
    refused(sum(&misspelt), Compile, &[".cu:2:", undefined]);
    refused(sum(&unsafe { Function::from_cpp("x + 1;") }), Compile, &[no_return]);

    for name in ["", "x", "1st", "a; b", "é"] {
        refused(misspelt.capture(name, 1), InvalidUse, &["cannot capture"]);
    }
    refused(
        sum(&misspelt.capture("z", [0u8; 513])?),
        Unsupported,
        &["520 bytes", "512 is the most"],
    );
    let wide = stream.zeros::<[u8; 257]>(1)?;
    let outcome = unique(&stream, &wide, &mut stream.zeros(1)?, &mut 0);
    refused(outcome, Unsupported, &["1 to 256 bytes", "`[u8; 257]` has 257", "`gather`"]);
    Ok(())
}
