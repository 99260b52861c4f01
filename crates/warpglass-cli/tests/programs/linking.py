"""Programs that compile and link as they run. The argument names one."""

import ctypes as c
import subprocess
import sys
from pathlib import Path

from driver import Module, alloc, call, cuda, download, made_by, size_t, start

CUBIN, PTX, FAT_BINARY, OBJECT, ARCHIVE = range(5)
HEAD = b".version 8.0 .target sm_80 .address_size 64\n"
CALLER = (
    HEAD
    + b"""
.extern .func (.param .b32 r) answer();
.visible .entry k(.param .u64 out) {
    .reg .u64 p; .reg .u32 v; .param .b32 r;
    call (r), answer;
    ld.param.u32 v, [r]; ld.param.u64 p, [out]; st.u32 [p], v;
}"""
)


def link(*inputs):
    """The image, or else the status and the log."""
    log, state = c.create_string_buffer(500), c.c_void_p()
    values = (size_t * 2)(c.addressof(log), len(log))
    call("cuLinkCreate_v2", 2, (c.c_int * 2)(5, 6), values, c.byref(state))
    status, image, size = 0, c.c_void_p(), size_t()
    for kind, it in inputs:
        if isinstance(it, str):
            status |= cuda.cuLinkAddFile_v2(state, kind, it.encode(), 0, None, None)
        else:
            status |= cuda.cuLinkAddData_v2(state, kind, it, size_t(len(it)), b"it", 0, None, None)
    status = status or cuda.cuLinkComplete(state, c.byref(image), c.byref(size))
    result = (status, log.value.decode()) if status else c.string_at(image, size.value)
    call("cuLinkDestroy", state)
    return result


def result_of(image):
    out = alloc(4)
    Module(image).launch("k", 1, 1, out)
    return download("i", out, 1)[0]


def every_kind_of_input():
    Path("answer.cu").write_text('extern "C" __device__ int answer() { return 42; }')
    build = "nvcc -dc --keep answer.cu && ar rc all.a answer.o"
    subprocess.run(build, shell=True, check=True)
    files = {PTX: "answer.ptx", FAT_BINARY: "answer.fatbin", OBJECT: "answer.o", ARCHIVE: "all.a"}
    print([result_of(link((PTX, CALLER), each)) for each in files.items()])
    for load, image in [
        ("cuModuleLoad", b"answer.fatbin"),
        ("cuModuleLoadFatBinary", Path("answer.fatbin").read_bytes()),
    ]:
        made_by(load, c.c_void_p, image)


def failed_links():
    print(*link((PTX, CALLER)))
    print(*link((PTX, CALLER), (PTX, CALLER)))
    print(*link((CUBIN, b"\x7fELF".ljust(18, b"\0") + b"\xbe\0")))


def cubin_from_a_string():
    source = 'extern "C"\r\n__global__ void k(int* x) {\r\n  x[1] = 2; // "ünïcode" \\ and */\r\n}'
    nvrtc, program, size = c.CDLL("libnvrtc.so.13"), c.c_void_p(), size_t()
    nvrtc.nvrtcCreateProgram(c.byref(program), source.encode(), b"in memory.cu", 0, None, None)
    assert nvrtc.nvrtcCompileProgram(program, 1, (c.c_char_p * 1)(b"-arch=sm_90")) == 0
    nvrtc.nvrtcGetCUBINSize(program, c.byref(size))
    cubin = c.create_string_buffer(size.value)
    nvrtc.nvrtcGetCUBIN(program, cubin)
    Module(cubin.raw).launch("k", 1, 1, alloc(4))


start()
globals()[sys.argv[1]]()
