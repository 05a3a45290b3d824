"""Builds Dask graphs whose blocks are polykern arrays.

Few of Dask's operations work on such blocks, so users never get that array. They get an ordinary
Dask array, whose tasks download the blocks. The next map_blocks uses the device blocks directly,
so Dask never runs those downloads.
"""

import dataclasses
import itertools
import math
import operator
import pickle
from collections.abc import Iterator, Sequence
from typing import Any

import dask.array as da
import numpy
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef
from dask.tokenize import tokenize

from polykern import _dask_tasks, _pickling
from polykern._core import Array, Context
from polykern._errors import ArgumentTypeError, ArgumentValueError

_BLOCKS = "_polykern_blocks"


@dataclasses.dataclass(frozen=True)
class Chunk:
    """Where one launch lies in the leading Dask array. Each field has a number for each axis."""

    index: tuple[int, ...]  # among the blocks
    start: tuple[int, ...]  # of the first element, in the whole array
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


# ---- Dask arrays, and the device blocks behind them ----


def _meta(type_name: str, ndim: int) -> Any:
    return numpy.empty((0,) * ndim, type_name)


def downloaded(blocks: da.Array) -> da.Array:
    result: da.Array = blocks.map_blocks(numpy.asarray, meta=blocks._meta)
    vars(result)[_BLOCKS] = result.name, blocks
    return result


def _device_blocks_of(array: da.Array) -> da.Array | None:
    # Assigning to elements changes a Dask array in place, and its name with it.
    name, blocks = vars(array).get(_BLOCKS, (None, None))
    return blocks if name == array.name else None


def on_device(array: da.Array) -> da.Array:
    blocks = _device_blocks_of(array)
    if blocks is None:
        name = array.dtype.name
        blocks = array.map_blocks(_dask_tasks.copy_to_device, name, meta=_meta(name, array.ndim))
    return blocks


def _chunks_of(array: da.Array) -> Iterator[Chunk]:
    axes = [
        zip(itertools.count(), itertools.accumulate(sizes, initial=0), map(int, sizes))
        for sizes in array.chunks
    ]
    for place in itertools.product(*axes):
        yield Chunk(*zip(*place, strict=True))


def is_split(arg: object) -> bool:
    return isinstance(arg, da.Array) and arg.ndim > 0


def find_leader(names: Sequence[str], args: Sequence[Any]) -> da.Array:
    """Returns the first array with the most blocks. Checks that the others' blocks match it."""
    arrays = {name: arg for name, arg in zip(names, args, strict=True) if is_split(arg)}
    if not arrays:
        raise ArgumentTypeError("map_blocks needs a Dask array among the kernel's arguments")
    first = max(arrays, key=lambda name: arrays[name].npartitions)
    leader: da.Array = arrays[first]
    for name, array in arrays.items():
        if math.isnan(array.size):
            raise ArgumentValueError(f"'{name}' has unknown chunks: call compute_chunk_sizes()")
    for name, array in arrays.items():
        if array.shape == leader.shape and array.chunks != leader.chunks:
            raise ArgumentValueError(
                f"'{name}' and '{first}' have one shape, but different chunks: rechunk one, or "
                "pass it as a NumPy array if every launch needs all of it"
            )
        counts = [[n for n in each.numblocks if n > 1] for each in (array, leader)]
        if counts[0] and counts[0] != counts[1]:
            raise ArgumentValueError(
                f"'{name}' has {array.numblocks} blocks, which do not pair up with the "
                f"{leader.numblocks} of '{first}'"
            )
    return leader


# ---- Building the graph ----


@dataclasses.dataclass
class Operand:
    """One argument, for every launch."""

    values: list[Any]  # a number or a task for each
    sample: Any  # like the first value; the client checks the launch with it
    layout: tuple[str, Any] | None = None  # the type and chunks, if it can be an output


class Step:
    """One call of map_blocks."""

    def __init__(self, context: Context, leader: da.Array) -> None:
        self.context, self.leader = context, leader
        self.chunks = list(_chunks_of(leader))
        self.tasks: dict[Any, Any] = {}
        self.inputs: list[Any] = []

    def share(self, pickled: bytes) -> TaskRef:
        """Adds the bytes to the graph. They stay pickled, so the scheduler needs no GPU."""
        key = f"polykern-pickle-{tokenize(pickled)}"
        self.tasks[key] = DataNode(key, pickled)
        return TaskRef(key)

    def for_each_chunk(self, setting: Any) -> list[Any]:
        return [setting(chunk) if callable(setting) else setting for chunk in self.chunks]

    def zeros(self, type_name: str) -> Operand:
        tasks = [Task(None, _dask_tasks.zeros, type_name, chunk.shape) for chunk in self.chunks]
        sample = self.context.DeviceArray(type_name, *self.chunks[0].shape)
        return Operand(tasks, sample, (type_name, self.leader.chunks))

    def number(self, array: da.Array) -> Operand:
        self.inputs.append(array)
        task = Task(None, _dask_tasks.number, TaskRef((array.name,)))
        return Operand([task] * len(self.chunks), array.dtype.type(1))

    def split(self, array: da.Array, is_written: bool) -> Operand:
        type_name, own = array.dtype.name, list(_chunks_of(array))
        sample = self.context.DeviceArray(type_name, *own[0].shape)
        # The upload of a NumPy block is a private copy already.
        is_direct = is_written and _device_blocks_of(array) is None
        source = array if is_direct else on_device(array)
        self.inputs.append(source)
        tasks = []
        for chunk in own:
            block: Any = TaskRef((source.name, *chunk.index))
            if is_written:
                block = Task(None, _dask_tasks.copy_to_device, block, type_name)
            tasks.append(Task(None, _dask_tasks.of_shape, block, chunk.shape))
        if len(own) < len(self.chunks):
            return Operand(tasks * len(self.chunks), sample)
        return Operand(tasks, sample, (type_name, array.chunks))

    def whole(self, data: Any, is_written: bool) -> Operand:
        is_fortran = isinstance(data, numpy.ndarray) and numpy.isfortran(data)
        if not isinstance(data, Array):
            data = self.context.array(data)
        pickled = self.share(pickle.dumps(data, protocol=5))
        key = f"polykern-array-{tokenize(pickled.key)}"
        self.tasks[key] = Task(key, pickle.loads, pickled)
        value = Task(None, _pickling.copy_of, TaskRef(key)) if is_written else TaskRef(key)
        sample = self.context.DeviceArray(data._type_name, *data.shape)
        if is_fortran:  # so that a kernel refuses it, as it does outside Dask
            sample = self.context.DeviceArray(data._type_name, *data.shape[::-1]).T
        return Operand([value] * len(self.chunks), sample)

    def operand(self, arg: Any, access: str | None) -> Operand:
        if isinstance(arg, da.Array):
            return self.split(arg, access == "inout") if arg.ndim else self.number(arg)
        if access and isinstance(arg, (type, numpy.dtype)):
            return self.zeros(numpy.dtype(arg).name)
        if access and numpy.ndim(arg) > 0:
            return self.whole(arg, access == "inout")
        values = [arg] * len(self.chunks) if access == "inout" else self.for_each_chunk(arg)
        return Operand(values, values[0])

    def finish(
        self, label: str, calls: list[tuple[Any, ...]], layouts: list[Any]
    ) -> tuple[da.Array, ...]:
        """Each call is a function and its arguments, and gives a block for each layout."""
        name = f"{label}-{tokenize(calls, layouts)}"
        keys = [(name, *chunk.index) for chunk in self.chunks]
        if len(layouts) == 1:
            keys = [(name, *index) for index in numpy.ndindex(*map(len, layouts[0][1]))]
        self.tasks.update((key, Task(key, *call)) for key, call in zip(keys, calls, strict=True))
        graph = HighLevelGraph.from_collections(name, self.tasks, self.inputs)
        if len(layouts) == 1:
            return (_array_over(graph, name, *layouts[0]),)
        return tuple(_pick(graph, keys, at, *layout) for at, layout in enumerate(layouts))


def _array_over(graph: HighLevelGraph, name: str, type_name: str, chunks: Any) -> da.Array:
    return downloaded(da.Array(graph, name, chunks, meta=_meta(type_name, len(chunks))))


def _pick(graph: HighLevelGraph, keys: list[Any], at: int, type_name: str, chunks: Any) -> da.Array:
    """One of several outputs, from the tuples that the launches give."""
    launches = keys[0][0]
    name = f"output-{tokenize(launches, at)}"
    picks = [(name, *index) for index in numpy.ndindex(*map(len, chunks))]
    layer: dict[Any, Task] = {
        pick: Task(pick, operator.getitem, TaskRef(key), at)
        for pick, key in zip(picks, keys, strict=True)
    }
    whole = HighLevelGraph({**graph.layers, name: layer}, {**graph.dependencies, name: {launches}})
    return _array_over(whole, name, type_name, chunks)
