"""Kernels across Dask arrays, on one machine or a cluster. Needs `pip install polykern[dask]`.

    import polykern.dask as pkd

    client.register_plugin(pkd.GpuPerWorker())
    y = pkd.map_blocks(saxpy, lambda chunk: chunk.size, 2.0, x, y)
    y.compute()  # a NumPy array

Blocks stay on the workers' devices from one map_blocks to the next.
"""

import math
import pickle
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy

try:
    import dask.array as da
    import distributed
    from dask import base
except ImportError as error:
    raise ImportError(f"polykern.dask needs `pip install 'polykern[dask]'`: {error}") from error

from polykern import _core, _dask_tasks, _gpus
from polykern._core import Value
from polykern._dask_graph import Chunk, Step, downloaded, find_leader, is_split, on_device
from polykern._errors import ArgumentTypeError, ArgumentValueError

__all__ = ["Chunk", "GpuPerWorker", "map_blocks", "persist"]

# A smaller pickled kernel is embedded in each task, so that Dask can fuse a chain of steps.
_MAX_INLINE_BYTES = 64 * 1024

_Dimensions: TypeAlias = int | Sequence[int]


class GpuPerWorker(distributed.WorkerPlugin):
    """Gives each worker one of its machine's GPUs, by narrowing its CUDA_VISIBLE_DEVICES.

    Register it before the workers first use a GPU. It also covers those that start later.
    """

    name = "polykern-gpu-per-worker"
    idempotent = True

    def setup(self, worker: distributed.Worker) -> None:
        _gpus.claim_one()


def _output_positions(kernel: Value, args: Sequence[Any], outputs: Any) -> tuple[int, ...]:
    names = [parameter.name for parameter in kernel.parameters]
    written = [at for at, p in enumerate(kernel.parameters) if p.access == "inout"]
    written = [at for at in written if args[at] is not None]
    if outputs is None:
        outputs = written
    elif isinstance(outputs, (str, int)):
        outputs = [outputs]
    positions = tuple(names.index(each) if each in names else each for each in outputs)
    choices = ", ".join(names[at] for at in written) or "none"
    for given, at in zip(outputs, positions, strict=True):
        if at not in written:
            raise ArgumentValueError(
                f"{given!r} is no array that kernel '{kernel.name}' writes; those are: {choices}"
            )
    if not positions:
        raise ArgumentValueError(f"kernel '{kernel.name}' has no output; it writes: {choices}")
    return positions


def _covering_grid(chunk: Chunk, block: Any) -> int:
    if numpy.ndim(block) > 0:
        raise ArgumentTypeError("map_blocks needs a grid, since the block is no single number")
    return math.ceil(chunk.size / block) if block else 0


def _map_kernel(
    step: Step, kernel: Value, code: object, args: Sequence[Any], settings: Any, outputs: Any
) -> tuple[da.Array, ...]:
    parameters = kernel.parameters
    operands = [step.operand(arg, p.access) for arg, p in zip(args, parameters, strict=True)]
    shapes = [
        (_covering_grid(chunk, block) if grid is None else grid, block, shared_bytes)
        for chunk, grid, block, shared_bytes in zip(
            step.chunks, *map(step.for_each_chunk, settings), strict=True
        )
    ]
    # A grid with no blocks only checks, so a mistake shows here and not on a worker.
    kernel(*shapes[0])
    kernel(0, *shapes[0][1:])(*(operand.sample for operand in operands))
    positions = _output_positions(kernel, args, outputs)
    for at in positions:
        if operands[at].layout is None:
            raise ArgumentValueError(
                f"kernel '{kernel.name}' writes '{parameters[at].name}', which all launches "
                "share: pass a Dask array with a block for each, or leave it out of `outputs`"
            )
    rows = zip(shapes, *(operand.values for operand in operands), strict=True)
    calls = [(_dask_tasks.launch, code, shape, positions, *values) for shape, *values in rows]
    return step.finish(kernel.name, calls, [operands[at].layout for at in positions])


def _map_fused(step: Step, fused: Value, code: object, args: Sequence[Any]) -> da.Array:
    operands = [step.operand(arg, "in") for arg in args]
    sample = fused(*(operand.sample for operand in operands))
    if numpy.shape(sample) != step.chunks[0].shape or isinstance(sample.dtype, str):
        raise ArgumentValueError(
            f"{fused!r} must give an array of a NumPy type, in the shape of the leading block"
        )
    result = step.zeros(sample._type_name)
    rows = zip(result.values, *(operand.values for operand in operands), strict=True)
    return step.finish(
        "fused", [(_dask_tasks.evaluate, code, *row) for row in rows], [result.layout]
    )[0]


def map_blocks(
    kernel: Value,
    /,
    *args: Any,
    grid: _Dimensions | Callable[[Chunk], _Dimensions] | None = None,
    block: _Dimensions | Callable[[Chunk], _Dimensions] = 256,
    shared_bytes: int | Callable[[Chunk], int] = 0,
    outputs: str | int | Sequence[str | int] | None = None,
) -> Any:
    """Launches a kernel, or runs a fused expression, once for each block of its Dask arrays.

    There is an argument for each of the kernel's parameters:

    - a Dask array gives each launch its own block, in C order;
    - a NumPy or polykern array, or a Dask array of one block, goes whole to every launch;
    - a NumPy type, such as numpy.float32, is a new array of zeros, chunked like the leading
      Dask array, which is the first of those with the most blocks;
    - a function stands for a number, and is called at once with each Chunk of the leading array;
    - anything else, such as a number, goes as it is.

    grid, block and shared_bytes may be such functions too. The default grid has a thread for
    each element of the chunk.

    Returns what the kernel wrote, as a new Dask array or a tuple of them; no argument changes.
    outputs picks among those, by the parameters' names or positions.
    """
    is_known = isinstance(kernel, Value) and callable(kernel) and "parameters" in dir(kernel)
    if not is_known:
        raise ArgumentTypeError(
            f"map_blocks needs a kernel or a fused expression, not {kernel!r:.100}; "
            "a launch's shape goes in `grid` and `block`"
        )
    pickled = pickle.dumps(kernel)
    is_fused = (_core.recipe(kernel) or {})["builder"] == "fuse"
    names = kernel.parameters if is_fused else [p.name for p in kernel.parameters]
    if len(args) != len(names):
        raise ArgumentTypeError(f"{kernel!r} takes {len(names)} arguments, not {len(args)}")
    step = Step(kernel._context, find_leader(names, args))
    code = pickled if len(pickled) <= _MAX_INLINE_BYTES else step.share(pickled)
    if not is_fused:
        results = _map_kernel(step, kernel, code, args, (grid, block, shared_bytes), outputs)
        return results[0] if len(results) == 1 else results
    if (grid, block, shared_bytes, outputs) != (None, 256, 0, None):
        raise ArgumentTypeError("a fused expression chooses its own launch, and has one output")
    return _map_fused(step, kernel, code, args)


def persist(*arrays: da.Array, **options: Any) -> tuple[da.Array, ...]:
    """As dask.persist, but the blocks are kept on the workers' devices, for map_blocks."""
    for array in arrays:
        if not is_split(array):
            raise ArgumentTypeError(f"persist needs Dask arrays with an axis, not {array!r:.100}")
    return tuple(map(downloaded, base.persist(*map(on_device, arrays), **options)))
