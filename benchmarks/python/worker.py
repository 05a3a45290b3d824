"""The Python contenders of `polykern bench`.

A plan's steps become the straight-line function that a user of each library would write, so no
interpreting of the plan is timed. suite/run_python.c is the other end.
"""

import functools
import importlib
import json
import mmap
import os
import signal
import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from optional_imports import Message, Unavailable, require, versions

CHANNEL_FD, ARRAYS_FD = 0, 3
CHUNK = 1 << 20
Dimensions = tuple[int, ...]

np: Any = None  # Imported with the first request, so that its absence can be reported.
threads = ThreadPoolExecutor(len(os.sched_getaffinity(0)))


def in_chunks(count: int, job: Callable[[slice], Any]) -> list[Any]:
    """Large arrays are filled and checked on several threads, outside the clock."""
    parts = [slice(start, min(start + CHUNK, count)) for start in range(0, count, CHUNK)]
    return list(map(job, parts) if len(parts) < 2 else threads.map(job, parts))


def copy(target: Any, source: Any) -> None:
    in_chunks(len(target), lambda part: np.copyto(target[part], source[part]))


def poison(target: Any) -> None:
    in_chunks(len(target), lambda part: target[part].view(np.uint8).fill(0xFE))


# ---- The libraries ----


class Library:
    """A library's statement for each kind of step. `names` holds the statements' globals."""

    upload = download = zero = read = wait = variable = ""

    def __init__(self, request: Message) -> None:
        self.names: dict[str, Any] = {}

    def array(self, dtype: str, count: int) -> Any:
        return np.zeros(count, dtype)

    def host_array(self, dtype: str, count: int) -> Any:
        return np.empty(count, dtype)

    def scalar(self, dtype: str, value: float) -> Any:
        return np.dtype(dtype).type(value)

    def launch(self, kernel: str, grid: Dimensions, block: Dimensions, shared: int) -> str:
        """A statement with {} for the arguments."""
        raise NotImplementedError

    def close(self) -> Message:
        self.names.clear()
        return {}

    def name(self, value: Any) -> str:
        name = f"value{len(self.names)}"
        self.names[name] = value
        return name

    def function(self, *statements: str) -> Any:
        exec("\n    ".join(["def function():", *statements]), self.names)
        return self.names["function"]


class Polykern(Library):
    upload, download = "{array}.copyFrom({host})", "{array}.copyTo({host})"
    zero, read = "{array}[0] = 0", "{variable} = {array}[0]"
    wait, variable = "context.synchronize()", "{}"

    def __init__(self, request: Message) -> None:
        self.context = require("polykern").Context(**request["options"])
        self.module = self.context.buildmodule(request["source"])
        self.names = {"context": self.context}

    def array(self, dtype: str, count: int) -> Any:
        return self.context.DeviceArray(dtype, count)

    def scalar(self, dtype: str, value: float) -> Any:
        return value

    def launch(self, kernel: str, grid: Dimensions, block: Dimensions, shared: int) -> str:
        """As users write it, the kernel is configured again in every launch."""
        extents = [sizes if max(sizes[1:], default=1) > 1 else sizes[0] for sizes in (grid, block)]
        configuration = (*extents, shared) if shared else tuple(extents)
        return f"{self.name(self.module.kernel(kernel))}{configuration}({{}})"

    def close(self) -> Message:
        counters = self.context.stats()
        self.context.close()
        return {**super().close(), "counters": counters}


class CuPy(Library):
    upload, download = "{array}.set({host})", "{array}.get(out={host})"
    zero, read = "{array}.fill(0)", "{variable} = {array}[0].item()"
    wait, variable = "stream.synchronize()", "float32({})"

    def __init__(self, request: Message) -> None:
        self.cupy = require("cupy")
        self.module = self.cupy.RawModule(code=request["source"])
        self.names = {"stream": self.cupy.cuda.get_current_stream(), "float32": np.float32}

    def array(self, dtype: str, count: int) -> Any:
        return self.cupy.zeros(count, dtype)

    def launch(self, kernel: str, grid: Dimensions, block: Dimensions, shared: int) -> str:
        function = self.name(self.module.get_function(kernel))
        return f"{function}({grid}, {block}, ({{}},){f', shared_mem={shared}' if shared else ''})"

    def close(self) -> Message:
        self.names.clear()
        self.cupy.get_default_memory_pool().free_all_blocks()
        return {}


class CuPyPinned(CuPy):
    """Runs only the large copies, to show the most that the link to the GPU allows."""

    def host_array(self, dtype: str, count: int) -> Any:
        return require("cupyx").empty_pinned(count, dtype)


class CudaCore(Library):
    """Runs only the launch benchmarks. Arrays are raw addresses, which it passes fastest."""

    upload = "check(to_device({array}, {host}.ctypes.data, {host}.nbytes, stream.handle))"
    download = "check(to_host({host}.ctypes.data, {array}, {host}.nbytes, stream.handle))"
    download += "; stream.sync()"
    wait = "stream.sync()"

    def __init__(self, request: Message) -> None:
        self.core = require("cuda.core")
        if not hasattr(self.core, "launch"):
            self.core = require("cuda.core.experimental")
        self.driver = require("cuda.bindings.driver")
        device = self.core.Device()
        device.set_current()
        major, minor = device.compute_capability
        options = self.core.ProgramOptions(arch=f"sm_{major}{minor}")
        self.code = self.core.Program(request["source"], "c++", options).compile("cubin")
        self.addresses: list[int] = []
        self.names = {
            "stream": device.create_stream(),
            "launch": self.core.launch,
            "check": self.check,
            "to_device": self.driver.cuMemcpyHtoDAsync,
            "to_host": self.driver.cuMemcpyDtoHAsync,
        }

    def check(self, result: tuple[Any, ...]) -> Any:
        if result[0] != self.driver.CUresult.CUDA_SUCCESS:
            raise RuntimeError(f"the driver gave {result[0]!r}")
        return result[-1]

    def array(self, dtype: str, count: int) -> Any:
        address = self.check(self.driver.cuMemAlloc(count * np.dtype(dtype).itemsize))
        self.addresses.append(int(address))
        return int(address)

    def launch(self, kernel: str, grid: Dimensions, block: Dimensions, shared: int) -> str:
        config = self.name(self.core.LaunchConfig(grid=grid, block=block, shmem_size=shared))
        return f"launch(stream, {config}, {self.name(self.code.get_kernel(kernel))}, {{}})"

    def close(self) -> Message:
        for address in self.addresses:
            self.driver.cuMemFree(address)
        return super().close()


LIBRARIES = {
    "polykern-python": Polykern,
    "cupy": CuPy,
    "cupy-pinned": CuPyPinned,
    "cuda-core": CudaCore,
    "numpy": Library,
}

# ---- The benchmarks. Each sets up, and returns a function that times one run ----

Run = Callable[[Message], float]


def timed(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def expect(is_right: bool, what: str) -> None:
    if not is_right:
        raise ValueError(f"wrong result: {what}")


class Translator:
    """Turns a plan's steps into a function. Kernels and constants are made once, ahead."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.launch = functools.cache(library.launch)
        self.constant = functools.cache(lambda *given: library.name(library.scalar(*given)))

    def argument(self, kind: str, value: float) -> str:
        if kind == "array":
            return f"array{value}"
        if kind == "variable":
            return self.library.variable.format(f"variable{value}")
        return self.constant(kind, value)

    def statement(self, kind: str, *operands: Any) -> str:
        if kind == "launch":
            kernel, grid, block, shared, arguments = operands
            call = self.launch(kernel, tuple(grid), tuple(block), shared)
            return call.format(", ".join(self.argument(*given) for given in arguments))
        if kind == "compute":
            return "variable{} = variable{} {} variable{}".format(*operands)
        index, variable = operands
        host = f"{'input' if kind == 'upload' else 'output'}{index}"
        spelling: str = getattr(self.library, kind)
        return spelling.format(array=f"array{index}", host=host, variable=f"variable{variable}")

    def function(self, steps: list[Any]) -> Any:
        used = {n for step in steps if step[0] == "compute" for n in (step[2], step[4])}
        zeros = [f"variable{number} = 0.0" for number in used]
        return self.library.function(*zeros, *(self.statement(*step) for step in steps))


def planned(library: Library, request: Message) -> Run:
    """A benchmark that has steps. Its results go to the shared file, for suite.c to check."""
    file = mmap.mmap(ARRAYS_FD, 0)
    outputs = []
    for index, array in enumerate(request["arrays"]):
        dtype, count = array["type"], array["count"]
        library.names[f"array{index}"] = library.array(dtype, count)
        if array["is_input"] or array["is_output"]:
            shared = np.frombuffer(file, dtype, count, array["offset"])
        if array["is_input"]:
            library.names[f"input{index}"] = np.empty(count, dtype)
            copy(library.names[f"input{index}"], shared)
        if array["is_output"]:
            library.names[f"output{index}"] = np.empty(count, dtype)
            outputs.append((library.names[f"output{index}"], shared))
    translator = Translator(library)
    usual, wait = translator.function(request["steps"]), library.function(library.wait)

    def run(message: Message) -> float:
        function = translator.function(message["steps"]) if message["steps"] else usual
        for output, _ in outputs:
            poison(output)
        wait()
        seconds = timed(function)
        for output, place in outputs:
            copy(place, output)
        return seconds

    return run


def element_set(library: Library, request: Message) -> Run:
    n = request["n"]
    array = library.array("float32", n)

    def store(x: Any, v: float) -> None:
        for i in range(n):
            x[i] = v

    def run(message: Message) -> float:
        value = float(array[0]) + 1
        seconds = timed(lambda: store(array, value))
        expect((np.asarray(array) == value).all(), "an element was not stored")
        return seconds

    return run


def element_get(library: Library, request: Message) -> Run:
    n = request["n"]
    array = library.array("float32", n)
    array[:] = np.arange(n, dtype="float32")

    def load(x: Any) -> None:
        for i in range(n):
            v = x[i]
        expect(v == n - 1, "the last element is wrong")

    # Keeping or summing the elements would be timed too, so a loop of its own checks them all.
    expect([float(array[i]) for i in range(n)] == list(range(n)), "an element is wrong")
    return lambda message: timed(lambda: load(array))


class LargeCopy:
    """An array of n integers on each side, and kernels that fill and check the device's."""

    def __init__(self, library: Library, n: int) -> None:
        self.host = library.host_array("uint32", n)
        in_chunks(n, lambda part: np.copyto(self.host[part], self.ramp(part, 0)))
        self.library, self.n = library, n
        library.names.update(x=library.array("uint32", n), host=self.host)

    @staticmethod
    def ramp(part: slice, first: int) -> Any:
        return np.arange(first + part.start, first + part.stop, dtype="uint32")

    def call(self, kernel: str, blocks: int, arrays: str, *integers: int) -> str:
        numbers = [self.library.name(self.library.scalar("int32", i)) for i in integers]
        call = self.library.launch(kernel, (blocks,), (256,), 0)
        return call.format(", ".join([arrays, *numbers]))

    def fill_device(self, first: int) -> None:
        self.library.function(self.call("ramp", 512, "x", first, self.n), self.library.wait)()


def copy_from(library: Library, request: Message) -> Run:
    both = LargeCopy(library, request["n"])
    library.names["count"] = library.array("uint32", 1)
    # The kernel touches no element. It only forces a library that uploads lazily to upload.
    upload = library.function(
        library.upload.format(array="x", host="host"), both.call("ramp", 1, "x", 0, 0), library.wait
    )
    count_wrong = library.function(
        both.call("count_off_ramp", 512, "count, x", both.n), "return int(count[0])"
    )

    def run(message: Message) -> float:
        both.fill_device(1)
        seconds = timed(upload)
        expect(count_wrong() == 0, "the device's array differs from the host's")
        return seconds

    return run


def copy_to(library: Library, request: Message) -> Run:
    both = LargeCopy(library, request["n"])
    download = library.function(library.download.format(array="x", host="host"))

    def run(message: Message) -> float:
        first = int(both.host[0]) + 1
        both.fill_device(first)
        seconds = timed(download)
        same = in_chunks(both.n, lambda part: (both.host[part] == both.ramp(part, first)).all())
        expect(all(same), "the host's array differs from the device's")
        return seconds

    return run


UNPLANNED = {
    "element-set": element_set,
    "element-get": element_get,
    "copy-from": copy_from,
    "copy-to": copy_to,
}

# ---- Serving ----


def serve() -> None:
    global np
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    channel = socket.socket(fileno=CHANNEL_FD)
    for line in channel.makefile():
        request = json.loads(line)
        reply: Message
        try:
            if request["do"] == "open":
                np = require("numpy")
                library = LIBRARIES[request["contender"]](request)
                run = UNPLANNED.get(request["benchmark"], planned)(library, request)
                reply = {}
            elif request["do"] == "arrays":
                require("numpy")
                reply = importlib.import_module("array_timing").serve(request)
            elif request["do"] == "models":
                require("numpy")
                reply = importlib.import_module("model_timing").serve(request)
            elif request["do"] == "model-part":
                reply = importlib.import_module("model_timing").serve_part(request)
            elif request["do"] == "run":
                reply = {"seconds": run(request)}
            else:
                reply = library.close()
                del library, run  # They hold the arrays.
        except Unavailable as error:
            reply = {"problem": str(error), "unavailable": True}
        except Exception as error:
            reply = {"problem": f"{type(error).__name__}: {error}"}
        channel.sendall(json.dumps({**reply, "versions": versions}).encode() + b"\n")
