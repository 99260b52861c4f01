//! The shape of a launch.

/// The size of a grid or a block. It converts from a `u32`, and from a pair or a triple of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dim3 {
    /// The extent that varies fastest.
    pub x: u32,
    /// The second extent.
    pub y: u32,
    /// The third extent.
    pub z: u32,
}

impl From<u32> for Dim3 {
    fn from(x: u32) -> Self {
        Self { x, y: 1, z: 1 }
    }
}

impl From<(u32, u32)> for Dim3 {
    fn from((x, y): (u32, u32)) -> Self {
        Self { x, y, z: 1 }
    }
}

impl From<(u32, u32, u32)> for Dim3 {
    fn from((x, y, z): (u32, u32, u32)) -> Self {
        Self { x, y, z }
    }
}

/// How many threads a launch has, and what they share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct LaunchConfig {
    /// Wider than a grid can be, so that one that is too large is refused and not cut short.
    pub(super) grid: [u64; 3],
    pub(super) block: [u32; 3],
    pub(super) shared_bytes: usize,
    pub(super) cooperative: bool,
}

impl LaunchConfig {
    /// `grid` blocks of `block` threads, as in `<<<grid, block>>>`.
    #[inline]
    pub fn new(grid: impl Into<Dim3>, block: impl Into<Dim3>) -> Self {
        let (grid, block) = (grid.into(), block.into());
        Self {
            grid: [grid.x, grid.y, grid.z].map(u64::from),
            block: [block.x, block.y, block.z],
            shared_bytes: 0,
            cooperative: false,
        }
    }

    /// Enough blocks of `block` threads to give one thread to each of `items`.
    #[inline]
    pub fn linear(items: usize, block: u32) -> Self {
        Self { grid: [(items as u64).div_ceil(block.max(1).into()), 1, 1], ..Self::new(1, block) }
    }

    /// Gives each block this much dynamic (`extern __shared__`) memory. Past 48 KiB, the kernel is
    /// opted in to the larger size.
    #[inline]
    pub fn shared_bytes(self, shared_bytes: usize) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Makes all blocks resident at once, as `grid.sync()` needs. See
    /// [`Kernel::resident_blocks`](crate::Kernel::resident_blocks) for how many there can be.
    #[inline]
    pub fn cooperative(self) -> Self {
        Self { cooperative: true, ..self }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.grid[0] == 0 || self.grid[1] == 0 || self.grid[2] == 0
    }
}
