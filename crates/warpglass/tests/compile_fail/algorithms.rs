use warpglass::algo::{Function, Sum, inclusive_scan, reduce, select};
use warpglass::{Buffer, Stream};

fn a_scan_cannot_narrow(stream: &Stream, wide: &Buffer<u64>, narrow: &mut Buffer<u32>) {
    inclusive_scan(stream, (wide, narrow), Sum);
}

fn a_closure_runs_on_the_host(stream: &Stream, input: &Buffer<u32>, output: &mut Buffer<u32>) {
    select(stream, input, |x: u32| x > 1, output, &mut 0);
}

fn a_fold_needs_a_start(stream: &Stream, input: &Buffer<u32>, add: &Function<fn(u32, u32) -> u32>) {
    reduce(stream, input, add);
}

fn main() {}
