//! Batches of copies and hints, what is known of managed ranges, and pools by their location.

use super::{as_in_driver, runtime_calls};
use crate::api::batch::*;
use crate::api::managed::*;
use crate::api::memory::Location;
use crate::api::pool::{cuMemGetDefaultMemPool, cuMemGetMemPool, cuMemSetMemPool};
use crate::api::{Pool, Stream};
use crate::handle::Handle;
use crate::pointer::{In, Out};

type On = Handle<Stream>;

as_in_driver!(runtime_calls:
    cudaMemcpyBatchAsync | cudaMemcpyBatchAsync_ptsz => cuMemcpyBatchAsync_v2(
        to: In<u64>, from: In<u64>, sizes: In<u64>, count: usize, attributes: In<CopyAttributes>,
        firsts: In<usize>, runs: usize, stream: On,
    );
    cudaMemcpyBatchAsync_12 | cudaMemcpyBatchAsync_12_ptsz => cuMemcpyBatchAsync(
        to: In<u64>, from: In<u64>, sizes: In<u64>, count: usize, attributes: In<CopyAttributes>,
        firsts: In<usize>, runs: usize, failed: Out<usize>, stream: On,
    );
    cudaMemcpy3DBatchAsync | cudaMemcpy3DBatchAsync_ptsz =>
        cuMemcpy3DBatchAsync_v2(count: usize, copies: In<BlockCopy>, flags: u64, stream: On);
    cudaMemcpy3DBatchAsync_12 | cudaMemcpy3DBatchAsync_12_ptsz => cuMemcpy3DBatchAsync(
        count: usize, copies: In<BlockCopy>, failed: Out<usize>, flags: u64, stream: On,
    );
    cudaMemcpyWithAttributesAsync | cudaMemcpyWithAttributesAsync_ptsz => cuMemcpyWithAttributesAsync(
        to: u64, from: u64, bytes: u64, attributes: In<CopyAttributes>, stream: On,
    );
    cudaMemcpy3DWithAttributesAsync | cudaMemcpy3DWithAttributesAsync_ptsz =>
        cuMemcpy3DWithAttributesAsync(copy: In<BlockCopy>, flags: u64, stream: On);
    cudaMemPrefetchBatchAsync | cudaMemPrefetchBatchAsync_ptsz
    | cudaMemDiscardAndPrefetchBatchAsync | cudaMemDiscardAndPrefetchBatchAsync_ptsz =>
        cuMemPrefetchBatchAsync(
            starts: In<u64>, sizes: In<u64>, count: usize, places: In<Location>, firsts: In<usize>,
            runs: usize, flags: u64, stream: On,
        );
    cudaMemDiscardBatchAsync | cudaMemDiscardBatchAsync_ptsz => cuMemDiscardBatchAsync(
        starts: In<u64>, sizes: In<u64>, count: usize, flags: u64, stream: On,
    );

    cudaMemRangeGetAttribute => cuMemRangeGetAttribute(
        out: Out<i32>, size: usize, attribute: u32, address: u64, bytes: u64,
    );
    cudaMemRangeGetAttributes => cuMemRangeGetAttributes(
        outs: In<Out<i32>>, sizes: In<usize>, attributes: In<u32>, count: usize, address: u64,
        bytes: u64,
    );

    cudaMemGetDefaultMemPool =>
        cuMemGetDefaultMemPool(out: Out<Handle<Pool>>, location: In<Location>, kind: u32);
    cudaMemGetMemPool => cuMemGetMemPool(out: Out<Handle<Pool>>, location: In<Location>, kind: u32);
    cudaMemSetMemPool => cuMemSetMemPool(location: In<Location>, kind: u32, pool: Handle<Pool>);
);
