"""Views that are passed to CuPy's raw kernels. Each marked launch has a kernel of its own."""

import cupy as cp

module = cp.RawModule(
    code="""
#define I threadIdx.x
#define AT(row, column) x[(int)(row) * (int)down + (int)(column) * (int)across]
#define KERNEL(name) extern "C" __global__ void name(int* x, long down, long across, int* y)
KERNEL(dense_read) { y[I] = x[I]; }
KERNEL(dense_write) { x[I] = 1; }
KERNEL(dense_add) { atomicAdd(x + I, 1); }
KERNEL(dense_in_graph) { y[I] = x[I]; }
KERNEL(reversed_read) { y[I] = x[I]; }
KERNEL(slice_write) { x[I] = 1; }
KERNEL(whole_too) { y[I + 12] = x[I]; }
KERNEL(strided) { y[blockIdx.x * blockDim.x + I] = AT(blockIdx.x, I)++; }
KERNEL(one_more) { AT(blockIdx.x, I) = 0; }
KERNEL(stencil) { y[blockIdx.x * blockDim.x + I] = AT(blockIdx.x, I - 1) + AT(blockIdx.x, I + 1); }
"""
)
kernel = module.get_function
grid = cp.arange(24, dtype="i").reshape(4, 6)
out = cp.zeros(24, "i")


def arguments(view, other=out):
    return view, view.strides[0] // 4, view.strides[-1] // 4, other


for view in grid[:, :2], grid[::2, 1::2], grid[::-1, ::-2], grid.T, grid.T[1:3], grid[1:, 2:3]:
    before = view.get()
    kernel("strided")(view.shape[:1], view.shape[1:], arguments(view))
    assert (out[: view.size].get() == before.ravel()).all() and (view.get() == before + 1).all()
kernel("dense_read")((1,), (8,), arguments(cp.ascontiguousarray(grid[:, :2])))
kernel("dense_read")((1,), (24,), arguments(grid.T))
kernel("whole_too")((1,), (8,), arguments(grid[:, :2], grid))
kernel("whole_too")((1,), (8,), arguments(grid[:, :2], grid.data))
kernel("stencil")((1,), (4,), arguments(grid[1, 1:-1]))
kernel("dense_write")((1,), (6,), arguments(grid[1]))
kernel("dense_write")((1,), (6,), arguments(grid[1, :1]))

kernel("dense_read")((1,), (8,), arguments(grid[:, :2]))  # error
kernel("reversed_read")((1,), (6,), arguments(grid[1, ::-1]))  # error
kernel("slice_write")((1,), (7,), arguments(grid[1]))  # warning
kernel("dense_write")((1,), (4,), arguments(grid[:, 0]))  # error
kernel("dense_add")((1,), (12,), arguments(grid.ravel()[::2]))  # error
kernel("one_more")((4,), (3,), arguments(grid[:, :2]))  # error
kernel("stencil")((2,), (4,), arguments(grid[1:-1, 1:-1]))  # warning
with cp.cuda.Stream() as stream:
    stream.begin_capture()
    kernel("dense_in_graph")((1,), (8,), arguments(grid[:, :2]))  # error
    graph = stream.end_capture()
    graph.launch()
    stream.synchronize()
