"""Checks access inference against what kernels do: an `in` argument must not change."""

import numpy as np

import polykern as pk


def device_bytes(context, array):
    """Read through a copy on the device: the host copy of an `in` array is never refreshed."""
    context.synchronize()
    return np.asarray(context.array(array, order=array.order)).tobytes()


class AuditedKernel:
    """A kernel that waits for each launch, and compares its arrays before and after."""

    def __init__(self, context, kernel):
        self._context, self._kernel = context, kernel
        self.changed = set()  # the names of the parameters whose array a launch changed

    def __getattr__(self, name):
        return getattr(self._kernel, name)

    def __call__(self, *shape):
        return lambda *args: self._launch(self._kernel(*shape), args)

    def _launch(self, configured, args):
        arrays = [
            (parameter, arg)
            for parameter, arg in zip(self._kernel.parameters, args, strict=False)
            if isinstance(arg, pk.Array) and parameter.access
        ]
        before = [device_bytes(self._context, array) for _, array in arrays]
        configured(*args)
        written = {id(array) for parameter, array in arrays if parameter.access != "in"}
        for (parameter, array), old in zip(arrays, before, strict=True):
            if device_bytes(self._context, array) != old:
                self.changed.add(parameter.name)
                assert id(array) in written, f"{self.name} wrote `in` parameter {parameter.name}"
