//! Streams and events.

use super::{as_in_driver, runtime_calls};
use crate::api::event::*;
use crate::api::memory::cuStreamAttachMemAsync;
use crate::api::stream::*;
use crate::api::stream_hints::*;
use crate::handle::Handle;
use crate::pointer::{In, Out};

type On = Handle<Stream>;

as_in_driver!(runtime_calls:
    cudaStreamCreateWithFlags => cuStreamCreate(out: Out<On>, flags: u32);
    cudaStreamCreateWithPriority =>
        cuStreamCreateWithPriority(out: Out<On>, flags: u32, priority: i32);
    cudaStreamDestroy => cuStreamDestroy_v2(stream: On);
    cudaStreamGetFlags | cudaStreamGetFlags_ptsz => cuStreamGetFlags(stream: On, flags: Out<u32>);
    cudaStreamGetPriority | cudaStreamGetPriority_ptsz =>
        cuStreamGetPriority(stream: On, priority: Out<i32>);
    cudaStreamGetDevice | cudaStreamGetDevice_ptsz => cuStreamGetDevice(stream: On, out: Out<i32>);
    cudaStreamGetId | cudaStreamGetId_ptsz => cuStreamGetId(stream: On, id: Out<u64>);
    cudaStreamGetAttribute | cudaStreamGetAttribute_ptsz =>
        cuStreamGetAttribute(stream: On, attribute: u32, value: Out<u32>);
    cudaStreamSetAttribute | cudaStreamSetAttribute_ptsz =>
        cuStreamSetAttribute(stream: On, attribute: u32, value: In<u32>);
    cudaStreamCopyAttributes | cudaStreamCopyAttributes_ptsz =>
        cuStreamCopyAttributes(to: On, from: On);
    cudaStreamSynchronize | cudaStreamSynchronize_ptsz => cuStreamSynchronize(stream: On);
    cudaStreamQuery | cudaStreamQuery_ptsz => cuStreamQuery(stream: On);
    cudaStreamWaitEvent | cudaStreamWaitEvent_ptsz =>
        cuStreamWaitEvent(stream: On, event: Handle<Event>, flags: u32);
    cudaStreamAttachMemAsync | cudaStreamAttachMemAsync_ptsz =>
        cuStreamAttachMemAsync(stream: On, address: u64, bytes: u64, flags: u32);
    cudaStreamAddCallback | cudaStreamAddCallback_ptsz =>
        cuStreamAddCallback(stream: On, callback: Option<Callback>, data: usize, flags: u32);
    cudaLaunchHostFunc | cudaLaunchHostFunc_ptsz =>
        cuLaunchHostFunc(stream: On, function: Option<HostFunction>, data: usize);
    cudaLaunchHostFunc_v2 | cudaLaunchHostFunc_v2_ptsz =>
        cuLaunchHostFunc_v2(stream: On, function: Option<HostFunction>, data: usize, mode: u32);

    cudaEventCreateWithFlags => cuEventCreate(out: Out<Handle<Event>>, flags: u32);
    cudaEventDestroy => cuEventDestroy_v2(event: Handle<Event>);
    cudaEventRecord | cudaEventRecord_ptsz => cuEventRecord(event: Handle<Event>, stream: On);
    cudaEventRecordWithFlags | cudaEventRecordWithFlags_ptsz =>
        cuEventRecordWithFlags(event: Handle<Event>, stream: On, flags: u32);
    cudaEventQuery => cuEventQuery(event: Handle<Event>);
    cudaEventSynchronize => cuEventSynchronize(event: Handle<Event>);
);

runtime_calls!(
    fn cudaStreamCreate(out: Out<On>) {
        cuStreamCreate(out, 0)
    }

    fn cudaEventCreate(out: Out<Handle<Event>>) {
        cuEventCreate(out, 0)
    }

    fn cudaEventElapsedTime(milliseconds: Out<f32>, start: Handle<Event>, end: Handle<Event>) {
        cuEventElapsedTime_v2(milliseconds.required()?, start, end)
    }
);
