// Linked with `registered.cu`, which has an `own` and a `twice` too.
static __device__ int own = 50;
__device__ int from_other = 5;
template <class T> __device__ __noinline__ T twice(T x) { return x + x; }
__device__ int scaled(int x) { return twice(x * own); }
