//! Arrays in graphs: what is recorded, and what a replay must leave alone.

use warpglass::ErrorKind::InvalidUse;
use warpglass::algo::{Ascending, sort};
use warpglass::array::{Array, s};
use warpglass::{Result, Stream};

use crate::cases::stream;
use crate::support::refused;

#[test]
fn a_graph_replays_an_assignment() -> Result<()> {
    let stream = stream();
    let x = Array::from_vec(&stream, vec![1.0f32, 3.0])?;
    let graph = stream.device().capture(|inside| {
        let x = x.on(inside);
        assert!(x.sum().unwrap_err().to_string().contains("sum_axis"));
        x.assign(&x + x.sum_axis(..)?)
    })?;
    stream.replay(&graph)?;
    stream.replay(&graph)?;
    assert_eq!(x.to_vec()?, [17.0, 19.0]);
    Ok(())
}

#[test]
fn a_replay_leaves_earlier_expressions_as_they_were() -> Result<()> {
    let stream = stream();
    let (device, x) = (stream.device(), Array::from_vec(&stream, vec![0, 10])?);
    let before_capture = &x * 1;
    let inner = device.capture(|inside| x.on(inside).assign(&x + 1))?;
    let outer = device.capture(|inside| inside.replay(&inner))?;
    let before_replay = &x * 1;
    stream.replay(&inner)?;
    let between = x.slice(s![..;-1])? * 1;
    device.new_stream()?.replay(&outer)?;
    assert_eq!(
        [before_capture.to_vec()?, before_replay.to_vec()?, between.to_vec()?, x.to_vec()?],
        [[0, 10], [0, 10], [11, 1], [2, 12]]
    );
    Ok(())
}

#[test]
fn so_does_a_replay_that_reaches_the_memory_in_another_way() -> Result<()> {
    let stream = stream();
    let device = stream.device();
    let mut buffer = stream.upload(&[1, 2])?;
    let fills_buffer = device.capture(|inside| inside.fill(&mut buffer, 7))?;
    let adopted = Array::from_buffer(&stream, 2, buffer)?;

    let lent = Array::from_vec(&stream, vec![3, 4])?;
    let mut elements = lent.elements_mut()?;
    let fills_loan = device.capture(|inside| inside.fill(elements.as_slice_mut(), 7))?;
    drop(elements);

    let mut made = None;
    let evaluates =
        device.capture(|inside| (lent.on(inside) * 1).eval().map(|it| made = Some(it)))?;
    let made = made.unwrap().on(&stream);
    stream.replay(&evaluates)?;

    let earlier = [&adopted, &lent, &made].map(|array| array * 1);
    [fills_buffer, fills_loan, evaluates].iter().try_for_each(|graph| stream.replay(graph))?;
    assert_eq!(earlier.map(|it| it.to_vec().unwrap()), [[1, 2], [3, 4], [3, 4]]);
    assert_eq!([adopted, lent, made].map(|it| it.to_vec().unwrap()), [[7, 7]; 3]);
    Ok(())
}

#[test]
fn an_expression_made_in_a_capture_is_made_again_by_each_replay() -> Result<()> {
    let stream = stream();
    let [a, b, c] = [0, 1, 0].map(|value| Array::full(&stream, 1, value).unwrap());
    let (from_outside, mut escaped) = (&b * 100, None);
    let increments = stream.device().capture(|inside| b.on(inside).assign(&b + &a))?;
    let fibonacci = stream.device().capture(|inside| {
        let old = &b * 1;
        inside.replay(&increments)?;
        a.on(inside).assign(&old)?;
        escaped = Some(old);
        c.on(inside).assign(&from_outside)
    })?;
    (0..6).try_for_each(|_| stream.replay(&fibonacci))?;
    assert_eq!([a.item()?, b.item()?, c.item()?], [8, 13, 100]);
    assert_eq!(escaped.unwrap().to_vec()?, [1]);
    Ok(())
}

#[test]
fn work_that_would_miss_the_graph_is_refused_and_does_not_run() -> Result<()> {
    let stream = stream();
    let device = stream.device();
    let x = Array::from_slice(&stream, [2, 2], &[4.0f32, 3.0, 2.0, 1.0])?;
    let graph = device.capture(|inside| x.on(inside).assign(0.0))?;
    let stray = |work: &mut dyn FnMut(&Stream) -> Result<()>| {
        refused(device.capture(work), InvalidUse, &["would run once", "`.on(stream)`"]);
    };
    stray(&mut |_| x.assign(&x + 1.0));
    stray(&mut |inside| x.on(inside).assign(&x - x.sum_axis(0)?));
    stray(&mut |inside| x.on(inside).assign(x.matmul(&x)?));
    stray(&mut |_| stream.replay(&graph));
    stray(&mut |_| device.capture(|_| Ok(())).and_then(|_| x.assign(1.0)));
    assert_eq!(x.to_vec()?, [4.0, 3.0, 2.0, 1.0]);
    Ok(())
}

#[test]
fn work_on_a_stream_that_the_call_names_runs_as_usual_unless_the_graph_is_left_empty() -> Result<()>
{
    let stream = stream();
    // With a pool, the buffers get the memory that this had.
    drop(Array::from_vec(&stream, vec![0, 0])?);
    let (mut keys, mut other) = (stream.upload(&[2, 1])?, stream.zeros(2)?);
    let graph = stream.device().capture(|inside| {
        sort(&stream, &mut keys, Ascending)?;
        inside.copy(&keys, &mut other)
    })?;
    assert_eq!([stream.download(&keys)?, stream.download(&other)?], [[1, 2], [0, 0]]);
    stream.replay(&graph)?;
    assert_eq!(stream.download(&other)?, [1, 2]);

    let empty = stream.device().capture(|_| stream.fill(&mut keys, 0));
    refused(empty, InvalidUse, &["the graph is empty", "another stream"]);
    Ok(())
}

#[test]
fn a_capture_can_set_up_its_data_and_other_threads_go_on() -> Result<()> {
    let stream = stream();
    let (x, mut total) = (Array::from_vec(&stream, vec![1, 2])?, None);
    let graph = stream.device().capture(|inside| {
        std::thread::scope(|scope| scope.spawn(|| x.assign(&x * 10)).join().unwrap())?;
        let step = Array::from_vec(&stream, x.to_vec()?)?;
        let total = total.insert(Array::<i32>::zeros(&stream, 2)?);
        total.on(inside).assign(&*total + step)
    })?;
    (0..3).try_for_each(|_| stream.replay(&graph))?;
    assert_eq!(total.unwrap().to_vec()?, [30, 60]);

    let panics = || stream.device().capture(|_| std::panic::resume_unwind(Box::new(())));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(panics)).is_err());
    x.assign(0)
}

#[test]
fn a_product_copies_its_right_operand_within_the_graph() -> Result<()> {
    let stream = stream();
    let (x, y) = (Array::from_vec(&stream, vec![1, 10])?, Array::from_vec(&stream, vec![1, 2])?);
    let graph = stream.device().capture(|inside| {
        let backwards = y.slice(s![..;-1])?;
        y.on(inside).assign(x.on(inside).matmul(&backwards)? + x.on(inside).matmul(&y * 0)?)
    })?;
    (0..2).try_for_each(|_| stream.replay(&graph))?;
    assert_eq!(y.to_vec()?, [132, 132]);
    Ok(())
}
