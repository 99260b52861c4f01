//! Random shapes, strides and operations agree with `ndarray`. Small whole numbers keep floats exact.

use ndarray::{ArrayD, ArrayViewD, Axis, Ix2, IxDyn, Zip};
use proptest::prelude::*;
use warpglass::array::{Array, Element, Keep, s};
use warpglass::{Result, f16};

use crate::cases::{Dice, cases, shapes};

#[track_caller]
fn agree<T: Element>(ours: Result<Array<T>>, theirs: ArrayD<T>) {
    assert_eq!(ours.unwrap().to_ndarray().unwrap(), theirs);
}

/// `fold` gets the elements of each output in row-major order.
fn along<T: Copy, U>(x: &ArrayD<T>, axes: &[usize], fold: impl Fn(Vec<T>) -> U) -> ArrayD<U> {
    let kept: Vec<_> = (0..x.ndim()).filter(|axis| !axes.contains(axis)).collect();
    let shape: Vec<_> = kept.iter().map(|&axis| x.shape()[axis]).collect();
    let moved = x.view().permuted_axes([&kept[..], axes].concat());
    ArrayD::from_shape_fn(shape, |at: IxDyn| {
        let part = (0..kept.len())
            .fold(moved.clone(), |part, axis| part.index_axis_move(Axis(0), at[axis]));
        fold(part.iter().copied().collect())
    })
}

fn each_line<T: Copy, U: Copy + Default>(
    x: &ArrayD<T>,
    axis: usize,
    change: impl Fn(Vec<T>) -> Vec<U>,
) -> ArrayD<U> {
    let mut result = ArrayD::default(x.shape());
    Zip::from(result.lanes_mut(Axis(axis))).and(x.lanes(Axis(axis))).for_each(|mut to, from| {
        to.assign(&ndarray::arr1(&change(from.to_vec())));
    });
    result
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn expressions_broadcast(shape in shapes(), seed: u64) {
        let dice = &mut Dice(seed);
        let (stream, of_b, of_c) = (dice.stream(), dice.narrower(&shape), dice.narrower(&shape));
        let (a, host_a) = dice.view(&stream, &shape, |x| x as f32 / 7.0);
        let (b, host_b) = dice.view(&stream, &of_b, |x| x as i8);
        let (c, host_c) = dice.view(&stream, &of_c, |x| f64::from(x) / 3.0);
        let ours = b.greater(0).if_else((&a * b.cast::<f32>() + 0.1).cast::<f64>(), 2.0 - &c);
        let theirs = Zip::from(&host_a).and_broadcast(&host_b).and_broadcast(&host_c).map_collect(|&a, &b, &c| {
            if b > 0 { f64::from(a * f32::from(b) + 0.1) } else { 2.0 - c }
        });
        agree(ours.eval(), theirs);
    }

    #[test]
    fn assignment_fills_just_the_view_even_from_itself(shape in shapes(), seed: u64) {
        let dice = &mut Dice(seed);
        let (stream, other) = (dice.stream(), dice.narrower(&shape));
        let (a, mut host) = dice.view(&stream, &shape, |x| x as i16);
        let (b, host_b) = dice.view(&stream, &other, |x| x as i16);
        if shape.last().is_some_and(|&len| len > 0) {
            let source = &host.slice_axis(Axis(shape.len() - 1), (..-1).into()) * 3;
            host.slice_axis_mut(Axis(shape.len() - 1), (1..).into()).assign(&source);
            a.slice(s![..., 1..]).unwrap().assign(a.slice(s![..., ..-1]).unwrap() * 3).unwrap();
        }
        a.assign(&a - &b).unwrap();
        agree(Ok(a), &host - &host_b);
    }

    #[test]
    fn reductions_along_any_axes(shape in shapes(), seed: u64) {
        let dice = &mut Dice(seed);
        let (stream, axes) = (dice.stream(), Vec::from_iter((0..shape.len()).filter(|_| dice.below(2) == 0)));
        let (x, host) = dice.view(&stream, &shape, |x| x as f32);
        agree(x.sum_axis(&axes), along(&host, &axes, |part| part.iter().sum()));
        if axes.iter().any(|&axis| shape[axis] == 0) {
            prop_assert!(x.argmax_axis(&axes).is_err());
            return Ok(());
        }
        let most = |part: &[f32]| part.iter().copied().fold(f32::MIN, f32::max);
        match dice.below(6) {
            0 => agree(x.max_axis(&axes), along(&host, &axes, |part| most(&part))),
            1 | 2 => agree(x.argmax_axis(&axes), along(&host, &axes, |part| {
                let most = most(&part);
                part.iter().position(|&x| x == most).unwrap()
            })),
            3 => agree(x.greater(-99.0).all_axis(&axes), along(&host, &axes, |part| part.iter().all(|&x| x > -99.0))),
            4 => agree((x.cast::<i8>() | 1).product_axis(&axes), along(&host, &axes, |part| {
                part.iter().fold(1i64, |all, &x| all.wrapping_mul(x as i64 | 1))
            })),
            _ => {
                let theirs = along(&host, &axes, |part| ndarray::arr1(&part).mapv(f64::from).var(0.0));
                let ours = x.var_axis(Keep(&axes), 0).unwrap();
                prop_assert_eq!(ours.ndim(), shape.len());
                for (ours, theirs) in ours.to_vec().unwrap().into_iter().zip(theirs) {
                    prop_assert!((f64::from(ours) - theirs).abs() <= 1e-5 * theirs, "{ours} {theirs}");
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(cases(8))]

    #[test]
    fn lines_are_summed_and_sorted(shape in shapes(), seed: u64) {
        prop_assume!(!shape.is_empty());
        let dice = &mut Dice(seed);
        let (stream, axis) = (dice.stream(), dice.below(shape.len()));
        let (x, host) = dice.view(&stream, &shape, |x| x as f32);
        let running = |line: Vec<f32>| line.iter().scan(0.0, |sum, x| { *sum += x; Some(*sum) }).collect();
        agree(x.cumsum(axis), each_line(&host, axis, running));
        let order = x.argsort(axis).unwrap();
        agree(Ok(order.view()), each_line(&host, axis, |line| {
            let mut order = Vec::from_iter(0..line.len());
            order.sort_by_key(|&at| line[at] as i32);
            order
        }));
        let sorted = each_line(&host, axis, |mut line| { line.sort_by(f32::total_cmp); line });
        agree(x.sort(axis), sorted.clone());
        agree(x.take_along_axis(&order, axis), sorted);
    }

    #[test]
    fn arrays_are_reshaped_taken_masked_and_joined(shape in shapes(), seed: u64) {
        prop_assume!(!shape.is_empty() && !shape.contains(&0));
        let dice = &mut Dice(seed);
        let (stream, axis) = (dice.stream(), dice.below(shape.len()));
        let ((x, host), len) = (dice.view(&stream, &shape, |x| x), shape[axis]);
        let flat = host.to_shape(vec![len, host.len() / len]).unwrap().into_owned();
        agree(x.reshape((len, -1)), flat);

        let picks: Vec<_> = (0..5).map(|_| dice.below(2 * len) as i32 - len as i32).collect();
        let taken = host.select(Axis(axis), &Vec::from_iter(picks.iter().map(|at| at.rem_euclid(len as i32) as usize)));
        let ours = x.take(&Array::from_vec(&stream, picks).unwrap(), axis).unwrap();
        let parts: [ArrayViewD<_>; 2] = [host.view(), taken.view()];
        agree(Array::concatenate(&[&x, &ours], axis), ndarray::concatenate(Axis(axis), &parts).unwrap());
        let positive = ndarray::Array::from_iter(host.iter().copied().filter(|&x| x > 0));
        agree(x.mask(x.greater(0)), positive.into_dyn());
    }
}

proptest! {
    #![proptest_config(cases(16))]

    #[test]
    fn matrices_multiply(m in 0..70usize, k in 0..40usize, n in 0..70usize, batch in 1..3usize, seed: u64) {
        let dice = &mut Dice(seed);
        let (stream, n) = (dice.stream(), if dice.below(4) == 0 { n % 3 } else { n });
        let (a, host_a) = dice.view(&stream, &[batch, m, k], |x| (x % 8) as f32);
        let (b, host_b) = dice.view(&stream, &[k, n], |x| (x % 8) as f32);
        let right = host_b.into_dimensionality::<Ix2>().unwrap();
        let products: Vec<_> = host_a.outer_iter().map(|a| a.into_dimensionality::<Ix2>().unwrap().dot(&right)).collect();
        let theirs = ndarray::stack(Axis(0), &Vec::from_iter(products.iter().map(|it| it.view()))).unwrap().into_dyn();
        match dice.below(6) {
            0 => agree(a.cast::<f16>().eval().unwrap().matmul(b.cast()), theirs.mapv(f16::from_f32)),
            1 => agree(a.cast::<i8>().eval().unwrap().matmul(b.cast()), theirs.mapv(|x| x as i32 as i8)),
            2 => agree(a.cast::<f64>().eval().unwrap().matmul(b.cast()), theirs.mapv(f64::from)),
            _ => agree(a.matmul(&b), theirs),
        }
    }
}
