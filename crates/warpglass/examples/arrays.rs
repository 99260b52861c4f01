//! Prints an array, and then finds clusters of points by k-means with no kernel written by hand.

use warpglass::array::{Array, NewAxis, s};
use warpglass::{Device, Result};

const POINTS: usize = 3000;
const TRUTH: [f64; 6] = [-4.0, 0.0, 0.0, 5.0, 4.0, -1.0];

/// The centres, and the number of the nearest to each point.
fn k_means(points: &Array<f64>, mut centres: Array<f64>) -> Result<(Array<f64>, Array<usize>)> {
    let clusters = Array::arange(points.stream(), 0, centres.shape()[0], 1)?.insert_axis(1)?;
    let mut round = 0;
    loop {
        round += 1;
        // The differences of every point from every centre are never stored.
        let distances = (points.slice(s![.., NewAxis])? - &centres).square().sum_axis(2)?;
        let labels = distances.argmin_axis(1)?;
        let members = clusters.equal(&labels).cast::<f64>().eval()?;
        let moved = (members.matmul(points)? / members.sum_axis(1)?.insert_axis(1)?).eval()?;
        let shift = (&moved - &centres).abs().max()?;
        println!("round {round}: the centres moved by up to {shift:.4}");
        centres = moved;
        if shift == 0.0 || round == 50 {
            return Ok((centres, labels));
        }
    }
}

fn main() -> Result<()> {
    let device = Device::new()?;
    let stream = device.stream();
    println!("device: {device}");
    println!("{}", Array::linspace(&stream, 0.0f64, 7.75, 32)?);

    let truth = Array::from_slice(&stream, [3, 2], &TRUTH)?;
    let origins = (Array::arange(&stream, 0, POINTS, 1)? % 3).eval()?;
    let noise = Array::<f64>::normal(&stream, [POINTS, 2], 7)?;
    let points = (truth.take(&origins, 0)? + noise * 0.5).eval()?;

    let (centres, labels) = k_means(&points, points.slice(s![..3])?)?;
    println!("centres:\n{centres:.3}");
    let (error, right) = ((&centres - &truth).abs().max()?, labels.equal(&origins).sum()?);
    assert!(
        error < 0.1 && right == POINTS,
        "the centres are {error} off, and {right} points right"
    );
    println!("all {right} points are in their own cluster");
    Ok(())
}
