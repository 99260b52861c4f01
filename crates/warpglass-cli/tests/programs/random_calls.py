"""Makes seeded random driver calls. Pointers for results are valid; all else may be nonsense."""

import ctypes as c
import random

from driver import cuda

PTX = b".version 8.0 .target sm_90 .address_size 64 .global .u32 k0; .entry k() { ret; }"
NOTHING = c.CFUNCTYPE(None, c.c_void_p)(lambda _: None)
SIZES = [0, 1, 4, 64, 4096, 1 << 40, (1 << 63) + 4, (1 << 64) - 1]

# A capital letter is a result of that type; its small letter is an earlier result.
# `n` is a size, `f` a small number, `_` a result that is dropped, `q` the address of an `o`.
CALLS = """
cuCtxCreate_v2 C00  cuCtxDestroy_v2 c  cuCtxSetCurrent c  cuCtxPushCurrent_v2 c  cuCtxSynchronize -
cuDevicePrimaryCtxRetain C0  cuDevicePrimaryCtxRelease_v2 0  cuCtxSetLimit fn
cuStreamCreate Sf  cuStreamDestroy_v2 s  cuStreamSynchronize s  cuStreamQuery s
cuStreamWaitEvent se0  cuLaunchHostFunc sh0  cuEventCreate Ef  cuEventDestroy_v2 e  cuEventRecord es
cuEventQuery e  cuEventElapsedTime _ee  cuMemAlloc_v2 An  cuMemAllocPitch_v2 A_nn4  cuMemFree_v2 a
cuMemAllocAsync Ans  cuMemFreeAsync as  cuMemAllocManaged An1  cuMemHostAlloc Anf  cuMemFreeHost a
cuMemcpyDtoDAsync_v2 aans  cuMemsetD32Async a0ns  cuMemsetD2D16Async an0nns  cuMemAdvise anf0
cuPointerGetAttribute _fa  cuDeviceGetDefaultMemPool P0  cuMemPoolTrimTo pn
cuMemAllocFromPoolAsync Anps  cuModuleLoadData Mx  cuModuleUnload m  cuModuleGetFunction Umk
cuLibraryLoadData Lx000000  cuLibraryGetKernel Ulk  cuLibraryGetModule Ml  cuLibraryUnload l
cuFuncSetAttribute ufn  cuLaunchKernel uf11f11ns00  cuOccupancyMaxPotentialBlockSize __u0nn
cuOccupancyAvailableDynamicSMemPerBlock _ufn  cuStreamBeginCapture_v2 sf  cuStreamEndCapture sG
cuGraphInstantiateWithFlags Ig0  cuGraphLaunch is  cuGraphDestroy g  cuGraphExecDestroy i
cuGraphCreate G0  cuGraphClone Gg  cuGraphAddEmptyNode Og00  cuGraphAddChildGraphNode Og00g
cuGraphAddEventRecordNode Og00e  cuGraphAddMemFreeNode Og00a  cuGraphChildGraphNodeGetGraph oG
cuGraphDestroyNode o  cuGraphAddDependencies gqq1
cuGraphExecUpdate ig__  cuUserObjectCreate R0h11
cuGraphRetainUserObject grff  cuUserObjectRelease rf  cuStreamBeginCaptureToGraph sg000f
""".split()  # noqa: SIM905


def argument(letter, made, results):
    if letter.isdigit():
        return c.c_uint64(int(letter))
    if letter.isupper() or letter == "_":
        results.append((letter.lower(), c.c_uint64()))
        return c.byref(results[-1][1])
    if letter in "xkh":
        return {"x": PTX, "k": b"k", "h": NOTHING}[letter]
    if letter == "q":
        return c.byref(argument("o", made, results))
    if letter in "nf-":
        return c.c_uint64(random.choice(SIZES if letter == "n" else [0, 0, 1, 1, 2, 8, 9, 17]))
    kind = letter if random.random() < 0.95 else random.choice("cseampulgior")
    return c.c_uint64(random.choice([0, *made.get(kind, [])[-4:]]))


def main():
    random.seed(1)
    cuda.cuInit(0)
    made, succeeded = {}, set()
    calls = list(zip(CALLS[::2], CALLS[1::2], strict=True))
    for _ in range(30000):
        name, letters = random.choice(calls)
        results = []
        code = getattr(cuda, name)(*[argument(letter, made, results) for letter in letters])
        assert code != 999, name
        if code == 0:
            succeeded.add(name)
            for kind, cell in results:
                made.setdefault(kind, []).append(cell.value)
    assert succeeded == set(CALLS[::2]), set(CALLS[::2]) - succeeded
    print("survived")


main()
