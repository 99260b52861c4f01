//! A write reaches the elements that NumPy's would, or is refused.

use proptest::prelude::*;
use warpglass::ErrorKind::InvalidUse;
use warpglass::Result;
use warpglass::array::{Array, s};

use crate::cases::{Dice, cases, stream};
use crate::support::refused;

#[test]
fn a_mask_of_fewer_axes_assigns_the_rows_that_it_selects() -> Result<()> {
    let stream = stream();
    let a = Array::arange(&stream, 1, 10, 1)?.reshape([3, 3])?;
    let first = Array::from_vec(&stream, vec![true, false, false])?;
    a.assign_where(&first, 0)?;
    assert_eq!(a.to_vec()?, [0, 0, 0, 4, 5, 6, 7, 8, 9]);
    a.assign_where(a.slice(s![.., 0])?.greater(4), a.slice(s![1])?)?;
    assert_eq!(a.to_vec()?, [0, 0, 0, 4, 5, 6, 4, 5, 6]);
    a.assign_where(first.insert_axis(0)?, -1)?;
    assert_eq!(a.to_vec()?, [-1, 0, 0, -1, 5, 6, -1, 5, 6]);
    refused(
        a.slice(s![..2])?.assign_where(&first, 0),
        InvalidUse,
        &["(2, 3)", "(3,)", "insert_axis(0)"],
    );
    Ok(())
}

proptest! {
    #![proptest_config(cases(8))]

    #[test]
    fn assign_where_changes_just_what_mask_selects(shape in prop::collection::vec(2..5usize, 2..5), seed: u64) {
        let dice = &mut Dice(seed);
        let (stream, leading) = (dice.stream(), 1 + dice.below(shape.len() - 1));
        let (a, host) = dice.view(&stream, &shape, |x| x);
        let (mask, flags) = dice.view(&stream, &shape[..leading], |x| x > 0);
        a.assign_where(&mask, 1000)?;
        let part: usize = shape[leading..].iter().product();
        let flags = flags.iter().flat_map(|&flag| std::iter::repeat_n(flag, part));
        let expected = host.iter().zip(flags).map(|(&old, flag)| if flag { 1000 } else { old });
        prop_assert_eq!(a.to_vec()?, Vec::from_iter(expected));
        prop_assert!(a.mask(&mask)?.to_vec()?.iter().all(|&x| x == 1000));
    }
}

#[test]
fn a_write_straight_to_a_selection_is_refused() -> Result<()> {
    let stream = stream();
    let a = Array::from_vec(&stream, vec![1, 2, 3, 4])?;
    let indices = Array::from_vec(&stream, vec![1, 2])?;
    let selections: [(_, &dyn Fn() -> _); 3] = [
        ("`take`", &|| a.take(&indices, 0)),
        ("`take_along_axis`", &|| a.take_along_axis(&indices, 0)),
        ("`mask`", &|| a.mask(a.greater(2))),
    ];
    for (name, select) in selections {
        let phrases = &[name, "would not reach the original", ".copy()"];
        refused(select()?.assign(7), InvalidUse, phrases);
        refused(select()?.assign(select()? * 2), InvalidUse, phrases);
        refused(select()?.assign_where(true, 7), InvalidUse, phrases);
        refused(select()?.set(0, 7), InvalidUse, phrases);
        refused(select()?.slice(s![1..])?.assign(7), InvalidUse, phrases);
        refused(select()?.contiguous()?.elements_mut().map(drop), InvalidUse, phrases);
    }
    assert_eq!(a.to_vec()?, [1, 2, 3, 4]);
    Ok(())
}

#[test]
fn a_selection_that_is_kept_can_be_changed() -> Result<()> {
    let stream = stream();
    let a = Array::from_vec(&stream, vec![1, 2, 3, 4])?;
    let indices = Array::from_vec(&stream, vec![1, 0])?;
    let doubled = a.take(&indices, 0)?;
    doubled.assign(&doubled * 2)?;
    let clipped = a.mask(a.greater(2))?;
    clipped.assign_where(clipped.greater(3), 0)?;
    let copied = a.take(&indices, 0)?.copy()?;
    copied.set(0, 7)?;
    assert_eq!([doubled.to_vec()?, clipped.to_vec()?, copied.to_vec()?], [[4, 2], [3, 0], [7, 1]]);

    let reads: [&dyn Fn(&Array<i32>) -> _; 4] = [
        &|kept| kept.to_vec().map(drop),
        &|kept| kept.copy().map(drop),
        &|kept| kept.take(&indices, 0).map(drop),
        &|kept| kept.to_dlpack().map(drop),
    ];
    for read in reads {
        let kept = a.take(&indices, 0)?;
        read(&kept).and_then(|()| kept.set(1, 9))?;
        assert_eq!(kept.to_vec()?, [2, 9]);
    }
    assert_eq!(a.to_vec()?, [1, 2, 3, 4]);
    Ok(())
}

#[test]
fn a_negative_step_walks_its_range_backwards() -> Result<()> {
    let a = Array::arange(&stream(), 0, 6, 1)?;
    assert_eq!(a.slice(s![3..;-1])?.to_vec()?, [5, 4, 3]);
    assert_eq!(a.slice(s![..=3;-1])?.to_vec()?, [3, 2, 1, 0]);
    assert_eq!(a.slice(s![..3;-1])?.to_vec()?, [2, 1, 0]);
    assert_eq!(a.slice(s![4..;-1])?.to_vec()?, [5, 4]);
    Ok(())
}
