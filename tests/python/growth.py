"""`growth.py CASE SIZE` prints the processor time and the peak memory that one case takes.

A case sets itself up, yields, and then does what is measured. It needs a process of its own.
"""

import re
import sys
import time
from pathlib import Path

import polykern as pk

CASES = {}
PTX_HEAD = ".version 7.0\n.target sm_70\n.address_size 64\n"


def case(size):
    """At ten times `size`, a cost that grows with the square would outweigh all else."""

    def register(steps):
        CASES[steps.__name__] = steps, size
        return steps

    return register


def entry(name, body="", registers=1):
    return f"""
.visible .entry {name}(.param .u64 out, .param .u64 in) {{
    .reg .b32 %r; .reg .b64 %out, %in, %q<{registers}>; .reg .pred %p;
    ld.param.u64 %out, [out]; ld.param.u64 %in, [in]; ld.global.u32 %r, [%in];
    {body}
    add.s32 %r, %r, 1; st.global.u32 [%out], %r; ret;
}}"""


def ints(size=1):
    return pk.DeviceArray("int", size)


def increment(ptx=None):
    """A kernel that sets out[0] to in[0] + 1, and has run once."""
    source = (PTX_HEAD + (ptx or entry("k"))).encode()
    kernel = pk.bindkernel(source, "k(out: inout pointer sint32, in: in pointer sint32)")(1, 1)
    x = ints()
    kernel(x, x)
    assert x[0] == 1
    return kernel


@case(10_000)
def script_of_many_variables(n):
    source = "v0 = 0\n" + "".join(f"v{i + 1} = v{i} + 1\n" for i in range(n)) + f"v{n}"
    yield
    assert pk.eval(source) == n


@case(10_000)
def script_of_one_long_line(n):
    source = "a = 1; b = 2; len([" + "a < b, " * n + "])"
    yield
    assert pk.eval(source) == n


@case(500)
def ptx_of_many_kernels(n):
    parts = (
        f".global .u32 g{i}; .func f{i}() {{ ret; }}"
        + entry(f"k{i}", f"call f{i}; st.global.u32 [g{i}], %r;")
        for i in range(n)
    )
    source = "".join(parts) + entry("k")
    yield
    increment(source)


@case(500)
def ptx_of_many_branches(n):
    branches = (f"setp.eq.s32 %p, %r, 0; @%p bra L{i}; mov.b32 %r, 9; L{i}:\n" for i in range(n))
    source = entry("k", "".join(branches))
    yield
    increment(source)


@case(3000)
def ptx_of_many_constants(n):
    source = entry("k", "".join(f"setp.eq.s32 %p, %r, {i};\n" for i in range(n)))
    yield
    increment(source)


@case(1000)
def ptx_that_passes_an_address_backwards(n):
    steps = (f"L{i}: add.s64 %q{i - 1}, %q{i}, 0; bra L{i - 1};\n" for i in range(1, n + 1))
    body = f"mov.b64 %q{n}, %out; bra L{n};\n{''.join(steps)} L0: mov.b64 %out, %q0;"
    source = entry("k", body, n + 1)
    yield
    increment(source)


@case(2000)
def live_arrays(n):
    kernel = increment()
    yield
    arrays = [ints() for _ in range(n)]
    for x in arrays:
        x[0] = 1
        kernel(x, x)
    assert sum(x[0] for x in arrays) == 2 * n


@case(2000)
def live_arrays_used_by_address(n):
    copy = ints()
    yield
    for address in [ints().pointer for _ in range(n)]:
        copy.copyFrom(address, 1)


@case(1000)
def live_imports(n):
    kernel, whole = increment(), ints(64 * n)
    pk.from_dlpack(ints())  # the first imports modules
    yield
    imports = [pk.from_dlpack(whole[64 * i : 64 * i + 1]) for i in range(n)]
    for x in imports:
        kernel(x, x)
    assert whole[0] == whole[-64] == 1


@case(5000)
def slices_of_one_array(n):
    kernel, whole = increment(), ints(2 * n)
    yield
    slices = [whole[2 * i : 2 * i + 1] for i in range(n)]
    for x in slices:
        kernel(x, x)
    assert sum(x[0] for x in slices) == n


@case(3000)
def mapped_slices_of_one_array(n):
    whole = ints(n)
    with whole.mapped("r"):  # the first imports NumPy
        pass
    yield
    mappings = [whole[i : i + 1].mapped("r") for i in range(n)]
    for mapping in mappings:
        mapping.__enter__()
    for mapping in mappings:
        mapping.__exit__(None, None, None)


@case(3000)
def readers_of_one_array(n):
    kernel, shared = increment(), ints()
    yield
    outputs = [ints() for _ in range(n)]
    for x in outputs:
        kernel(x, shared)
    shared[0] = 9
    assert outputs[0][0] == outputs[-1][0] == 1


@case(20_000)
def queued_launches(n):
    kernel, x = increment(), ints()
    yield
    for _ in range(n):
        kernel(x, x)
    assert x[0] == n


def peak_memory():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10


if __name__ == "__main__":
    ints()[0] = 1
    steps = CASES[sys.argv[1]][0](int(sys.argv[2]))
    next(steps)
    memory, seconds = peak_memory(), time.process_time()
    next(steps, None)
    print(time.process_time() - seconds, peak_memory() - memory)
