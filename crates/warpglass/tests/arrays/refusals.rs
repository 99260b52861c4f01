//! Mistakes get their cause and their cure.

use warpglass::ErrorKind::{BadData, InvalidUse, Unsupported};
use warpglass::Result;
use warpglass::array::{Array, s};

use crate::cases::stream;
use crate::support::refused;

#[test]
fn a_shape_error_names_both_shapes() -> Result<()> {
    let stream = stream();
    let (a, b) = (Array::<f32>::zeros(&stream, [2, 3])?, Array::zeros(&stream, [4, 2])?);
    let (sum, line) = (&a + &b, line!());
    refused(
        (sum * 2.0).exp().sum(),
        InvalidUse,
        &["add shapes (2, 3) and (4, 2)", &format!("refusals.rs:{line}")],
    );
    let both = &["(2, 3)", "(4, 2)"];
    refused(a.assign(&b), InvalidUse, both);
    refused(a.matmul(&b), InvalidUse, both);
    refused(a.reshape([4, 2]), InvalidUse, both);
    refused(a.broadcast([4, 2]), InvalidUse, both);
    refused(a.mask(b.is_nan()), InvalidUse, both);
    refused(Array::concatenate(&[&a, &b], 0), InvalidUse, both);
    refused(Array::stack(&[&a, &b], 0), InvalidUse, both);
    assert!((&a + &b).to_string().contains("cannot add"));
    Ok(())
}

#[test]
fn axes_indices_and_sizes_are_checked() -> Result<()> {
    let stream = stream();
    let a = Array::<i32>::zeros(&stream, [2, 3])?;
    refused(a.sum_axis(2), InvalidUse, &["no axis 2"]);
    refused(a.sum_axis([1, -1]), InvalidUse, &["twice"]);
    refused(a.slice(s![.., 4..]), InvalidUse, &["`4..`", "3 elements"]);
    refused(a.get([2, 0]), InvalidUse, &["index 2"]);
    refused(a.permute([0]), InvalidUse, &["each axis once"]);
    refused(Array::from_slice(&stream, [2, 2], &[1]), InvalidUse, &["4 elements, but 1"]);
    refused(Array::arange(&stream, 0, 5, 0), InvalidUse, &["steps of 0"]);
    refused(Array::<u8>::zeros(&stream, [1; 33]), Unsupported, &["32 axes"]);
    assert!(Array::<u8>::zeros(&stream, [usize::MAX, 2]).is_err());
    assert!(Array::arange(&stream, 0.0, 1e300, 1.0).is_err());
    refused((1 / &a).to_vec(), BadData, &["divided by zero"]);
    let taken = a.take(&Array::from_vec(&stream, vec![0, -4])?, 1);
    refused(taken.and_then(|it| it.to_vec()), BadData, &["index -4", "3 elements"]);
    assert_eq!(a.to_vec()?, [0; 6]);
    Ok(())
}

#[test]
fn a_kernel_is_not_given_a_view_that_it_would_misread() -> Result<()> {
    let stream = stream();
    let turned = Array::from_slice(&stream, [2, 3], &[0, 1, 2, 3, 4, 5])?.t();
    refused(
        turned.elements().map(drop),
        InvalidUse,
        &["misread", "(3, 2)", "(1, 3)", "contiguous"],
    );
    assert_eq!(stream.download(turned.contiguous()?.elements()?.as_slice())?, [0, 3, 1, 4, 2, 5]);

    let (top, bottom) = (turned.t().slice(s![0])?, turned.t().slice(s![1])?);
    let (_top, _bottom) = (top.elements_mut()?, bottom.elements()?);
    refused(turned.t().elements().map(drop), InvalidUse, &["overlaps"]);
    refused(bottom.assign(1), InvalidUse, &["overlaps"]);
    Ok(())
}

#[test]
fn a_write_that_would_be_lost_or_would_race_is_refused() -> Result<()> {
    let a = Array::<i32>::zeros(&stream(), [2, 3])?;
    refused(a.broadcast([4, 2, 3])?.assign(1), InvalidUse, &["repeats"]);
    refused(a.t().reshape(6)?.assign(1), InvalidUse, &["had to copy"]);
    Ok(())
}
