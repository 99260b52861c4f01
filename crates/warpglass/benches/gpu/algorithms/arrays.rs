//! The inputs of a workload, and comparing its outputs with the peer's.

use warpglass::{Buffer, DeviceType, LaunchConfig, Result, Slice, SliceMut, Source, Stream};

use super::workloads::{Formula, Workload};
use crate::peers::Addresses;

const KERNELS: &str = r"
using u8 = unsigned char; using u16 = unsigned short; using u32 = unsigned; using u64 = unsigned long long;

__device__ u64 hash(u64 x) {
    x = (x + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

// A permutation of 0 to n, which is a power of two.
__device__ u64 shuffle(u64 x, u64 n) {
    for (int round = 0; round < 3; round++) x = (x * 0x9e3779b1 + 1) % n, x ^= x >> (__ffsll(n) / 2);
    return x;
}

__global__ void make(void* x, u64 n, u64 total) {
    const u64 i = blockIdx.x * 256ull + threadIdx.x;
    if (i < n) ((TYPE*)x)[i] = FORMULA;
}

__global__ void differ(const u8* x, const u8* y, u64 words, u32* found) {
    const u64 i = blockIdx.x * 256ull + threadIdx.x;
    if (i < words && ((u64*)x)[i] != ((u64*)y)[i]) *found = 1;
}";

/// Memory for elements of any type.
pub struct Bytes(Buffer<u8>);

impl Bytes {
    pub fn read<T: DeviceType>(&self, len: usize) -> Result<Slice<'_, T>> {
        self.0.slice(..len * size_of::<T>())?.cast()
    }

    pub fn write<T: DeviceType>(&mut self, len: usize) -> Result<SliceMut<'_, T>> {
        self.0.slice_mut(..len * size_of::<T>())?.cast()
    }

    fn address(&self) -> u64 {
        // SAFETY: the peers run while this side is idle, and wait for their work before they return.
        unsafe { self.0.as_slice().device_ptr() }.address()
    }
}

/// As in `peers.cu`. Each contestant has its own.
pub struct Arrays {
    pub a: Bytes,
    pub b: Bytes,
    pub x: Bytes,
    pub y: Bytes,
    pub count: Bytes,
    pub n: usize,
    pub m: usize,
}

fn source(Formula(ty, _, formula): Formula) -> Source {
    Source::new(KERNELS).define("TYPE", ty).define("FORMULA", formula)
}

impl Arrays {
    pub fn new(stream: &Stream, workload: &Workload, n: usize) -> Result<Self> {
        let zeros = |bytes: usize| stream.zeros(bytes.max(4096)).map(Bytes);
        let make = |formula: Formula, len: usize| {
            let make = stream.device().compile(source(formula))?.kernel("make")?;
            let mut bytes = zeros(len * formula.1)?;
            // SAFETY: there is room for `len` elements.
            unsafe {
                stream.launch(&make, LaunchConfig::linear(len, 256), (&mut bytes.0, len, n))
            }?;
            stream.synchronize().map(|()| bytes)
        };
        let (m, output) = ((workload.m)(n), n * workload.a.1.max(4));
        let (x, y, count) = (zeros(output)?, zeros(output)?, zeros(8)?);
        Ok(Self { a: make(workload.a, n)?, b: make(workload.b, m)?, x, y, count, n, m })
    }

    pub fn addresses(&self) -> Addresses {
        let arrays = [&self.a, &self.b, &self.x, &self.y, &self.count].map(Bytes::address);
        Addresses { arrays, lengths: [self.n as _, self.m as _] }
    }

    pub fn clear_outputs(&mut self, stream: &Stream) -> Result<()> {
        [&mut self.x, &mut self.y, &mut self.count]
            .into_iter()
            .try_for_each(|it| stream.fill(&mut it.0, 0))
    }

    /// Whether the outputs have the same bits, or for a sum of fractions nearly the same value.
    pub fn agrees(&self, peer: &Self, stream: &Stream, workload: &Workload) -> Result<bool> {
        if workload.peer == "sum" {
            let (ours, theirs) = (self.x.read::<f32>(1)?, peer.x.read::<f32>(1)?);
            return Ok((stream.download(ours)?[0] / stream.download(theirs)?[0] - 1.).abs() < 1e-5);
        }
        if workload.peer == "arg max" {
            // The rest is padding.
            return Ok(stream.download(self.x.read::<u32>(3)?)?
                == stream.download(peer.x.read::<u32>(3)?)?);
        }
        let differ = stream.device().compile(source(workload.a))?.kernel("differ")?;
        let mut found = stream.zeros::<u32>(1)?;
        for (ours, theirs) in [(&self.x, &peer.x), (&self.y, &peer.y), (&self.count, &peer.count)] {
            let words = ours.0.len() / 8;
            // SAFETY: both have that many words.
            unsafe {
                stream.launch(
                    &differ,
                    LaunchConfig::linear(words, 256),
                    (&ours.0, &theirs.0, words, &mut found),
                )
            }?;
        }
        Ok(stream.download(&found)? == [0])
    }
}
