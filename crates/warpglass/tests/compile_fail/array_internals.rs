//! A sealed trait's methods must not hand out the types behind an array, whose layouts kernels trust.

use warpglass::array::{AnyArray, Operand};

fn view_past_the_end(array: &dyn AnyArray) {
    let view = array.untyped();
    let mut layout = view.layout.clone();
    layout.offset = 1 << 20;
    let _ = view.with(layout).copy();
}

fn node(operand: impl Operand<f32>) {
    let _ = operand.into_node();
}

fn main() {}
