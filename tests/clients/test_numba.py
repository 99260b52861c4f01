"""What Numba does besides compiling one kernel."""

from support import script


def test_linked_code_runs_in_each_form_and_keeps_its_lines():
    outcome = script('''
        import warnings
        import numpy as np
        from cuda.core import Program, ProgramOptions
        from numba import cuda
        warnings.simplefilter("ignore")

        source = """extern "C" __device__ int at(int* result, int i) {
            __shared__ int table[4];
            table[i] = 10 * i;
            *result = ((volatile int*)table)[i];
            return 0;
        }"""
        options = ProgramOptions(
            arch="sm_90", link_time_optimization=True, relocatable_device_code=True
        )
        compiled = Program(source, "c++", options).compile("ltoir").code
        for code in cuda.LTOIR(compiled), cuda.CUSource(source, name="at.cu"):
            at = cuda.declare_device("at", "int32(int32)", link=code)

            @cuda.jit
            def look_up(x, empty):
                x[0] = at(x[0])

            x = np.int32([3])
            look_up[1, 1](x, ((), ()))
            print(x[0])
        nothing = cuda.CUSource('extern "C" __device__ void idle(int) {}')
        idle = cuda.declare_device("idle", "void(int32)", link=nothing, abi="c")
        cuda.jit(lambda i: idle(i))[1, 1](1)
        look_up[1, 1](np.int32([4]), ((), ()))
    ''')
    assert outcome.stdout == "30\n30\n", outcome.stderr
    places = [(at["file"], at["line"]) for at in outcome.only("out-of-bounds")["locations"]]
    assert places[0] == ("at.cu", 3) and places[1][0].endswith("app.py")
    assert "table[i] = 10 * i;" in outcome.stderr and "kernel `look_up`" in outcome.stderr


def test_a_grid_synchronises_and_the_host_must_too():
    outcome = script("""
        import warnings
        from numba import cuda
        warnings.simplefilter("ignore")

        @cuda.jit
        def reverse(x):
            i = cuda.grid(1)
            other = x[-1 - i]
            cuda.cg.this_grid().sync()
            x[i] = other

        x = cuda.managed_array(128, "i4")
        x[:] = range(128)
        reverse[4, 32](x)
        cuda.synchronize()
        print(x[0], x[127])
        reverse[4, 32](x)
        x[0]
    """)
    assert outcome.stdout == "127 0\n", outcome.stderr
    assert "the host uses" in outcome.only("stream-race")["message"]
