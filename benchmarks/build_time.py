"""Times `buildkernel`, cold and from the disk cache, against a bare call of NVRTC.

Run `python benchmarks/build_time.py`. On the CPU back end a build also translates the PTX and runs
libtcc. That time has a column of its own, and is subtracted from the others.
"""

import argparse
import ctypes
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polykern as pk

CPU_ARCHITECTURE = "compute_80"
KERNELS = Path(__file__).parent / "kernels"
BLOCK_SUM = """
#include <cub/block/block_reduce.cuh>
__global__ void block_sum(const float *x, float *sums) {
    using Reduce = cub::BlockReduce<float, 128>;
    __shared__ Reduce::TempStorage storage;
    float sum = Reduce(storage).Sum(x[blockIdx.x * 128 + threadIdx.x]);
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}
"""
SOURCES = {"saxpy": (KERNELS / "saxpy.cu").read_text(), "block_sum": BLOCK_SUM}


def milliseconds(setup: dict[str, str], work: Callable[[], object]) -> float:
    clock = time.process_time if setup["clock"] == "processor" else time.perf_counter
    start = clock()
    work()
    return (clock() - start) * 1e3


def loaded_nvrtc() -> str | None:
    for line in Path("/proc/self/maps").read_text().splitlines():
        if "/libnvrtc.so" in line:
            return line[line.index("/") :]
    return None


def gpu_architecture() -> str:
    driver = ctypes.CDLL("libcuda.so.1")
    major, minor = ctypes.c_int(), ctypes.c_int()
    if driver.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), 0):
        raise RuntimeError("cannot read the GPU's architecture")
    return f"sm_{major.value}{minor.value}"


def compile_bare(library: str, architecture: str, source: str) -> None:
    """Loads NVRTC, if it is not loaded yet, and makes the code that polykern asks it for."""
    nvrtc = ctypes.CDLL(library)
    for builtins in Path(library).parent.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    root = Path(library).parents[1]
    folders = ["include", "include/cccl", "../cuda_runtime/include", "../cuda_cccl/include"]
    options = [f"-arch={architecture}", *(f"-I{root / f}" for f in folders if (root / f).is_dir())]
    words = (ctypes.c_char_p * len(options))(*map(os.fsencode, options))
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"k.cu", 0, None, None)
    if nvrtc.nvrtcCompileProgram(program, len(options), words):
        raise RuntimeError("NVRTC refused the source")
    kind = "CUBIN" if architecture.startswith("sm") else "PTX"
    nvrtc[f"nvrtcGet{kind}Size"](program, ctypes.byref(size))
    nvrtc[f"nvrtcGet{kind}"](program, ctypes.create_string_buffer(size.value))
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def measure(setup: dict[str, str], mode: str, name: str, source: str) -> float:
    """One timing, in a context that has built nothing."""
    with pk.Context(backend=setup["backend"]) as context:
        if mode == "bare":
            return milliseconds(
                setup, lambda: compile_bare(setup["nvrtc"], setup["architecture"], source)
            )
        if mode == "libtcc":
            # A module with a variable is never shared, so the second build loads it again. Its
            # PTX is in memory by then, which leaves only the translation and libtcc to time.
            own = SOURCES[name] + "__device__ int variable;"
            context.buildmodule(own)
            return milliseconds(setup, lambda: context.buildmodule(own).kernel(name))
        build, was_loaded = context.buildkernel, loaded_nvrtc()
        taken = milliseconds(setup, lambda: build(source, name))
        if context.stats()["compiles"] != (mode == "cold"):
            raise RuntimeError(f"a {mode} build was not {mode}")
        if mode == "hit" and loaded_nvrtc() != was_loaded:
            raise RuntimeError("a hit loaded NVRTC")
        return taken


def measure_in_new_process(*arguments: Any) -> float:
    command = [sys.executable, __file__, "--measure", json.dumps(arguments)]
    return float(subprocess.check_output(command))


def report(setup: dict[str, str], name: str, is_fresh: bool, rounds: int) -> None:
    run = measure_in_new_process if is_fresh else measure
    modes = ["bare", "cold", "hit"] + (["libtcc"] if setup["backend"] == "cpu" else [])
    samples: dict[str, list[float]] = {mode: [] for mode in modes}
    for _ in range(rounds):
        source = f"{SOURCES[name]}// {time.time_ns()}\n"
        for mode in modes:
            samples[mode].append(run(setup, mode, name, source))
    median = {"libtcc": 0.0} | {mode: statistics.median(samples[mode]) for mode in modes}
    cold, hit = median["cold"] - median["libtcc"], median["hit"] - median["libtcc"]
    print(
        f"{name:10} {'fresh' if is_fresh else 'warm':8} {median['bare']:8.2f} {cold:8.2f} "
        f"{cold / median['bare']:6.2f} {hit:6.2f} {median['libtcc']:7.2f}",
        flush=True,
    )


def find_setup() -> dict[str, str]:
    with pk.Context(cache="off") as context:
        context.buildkernel(SOURCES["saxpy"], "saxpy")
        architecture = CPU_ARCHITECTURE if context.backend == "cpu" else gpu_architecture()
        return {
            "backend": context.backend,
            "architecture": architecture,
            "nvrtc": loaded_nvrtc() or "",
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="timings behind each median")
    parser.add_argument(
        "--clock",
        choices=["wall", "processor"],
        default="wall",
        help="use processor time on a busy machine",
    )
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(measure(*json.loads(arguments.measure)))
        return
    with tempfile.TemporaryDirectory() as folder:
        # NVRTC uses the driver's cache if there is one, and then no build would be cold.
        os.environ.update(POLYKERN_CACHE="on", POLYKERN_CACHE_DIR=folder, CUDA_CACHE_DISABLE="1")
        setup = find_setup() | {"clock": arguments.clock}
        print(", ".join(setup.values()))
        print("Medians in ms.")
        print("kernel     process     NVRTC     cold  ratio    hit +libtcc")
        for name in SOURCES:
            for is_fresh in (True, False):
                report(setup, name, is_fresh, arguments.rounds)


if __name__ == "__main__":
    main()
