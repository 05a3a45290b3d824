"""Holds access inference to ground truth: an argument called `in` must not change."""

import numpy as np

import polykern as pk


def device_bytes(context, array):
    """Read through a copy on the device: the host copy of an `in` array is never refreshed."""
    context.synchronize()
    return np.asarray(context.array(array, order=array.order)).tobytes()


class AuditedKernel:
    def __init__(self, context, kernel):
        self._context, self._kernel = context, kernel
        self.changed = set()  # the names of the parameters whose array a launch changed

    def __getattr__(self, name):
        return getattr(self._kernel, name)

    def __repr__(self):
        return repr(self._kernel)

    def __call__(self, *shape):
        configured = self._kernel(*shape)

        def launch(*args):
            self._launch(configured, args)
            return launch

        return launch

    def _launch(self, configured, args):
        arrays = [
            (parameter, arg)
            for parameter, arg in zip(self._kernel.parameters, args, strict=False)
            if isinstance(arg, pk.Array) and parameter.access
        ]
        try:
            before = [device_bytes(self._context, array) for _, array in arrays]
        except pk.Error:  # freed or mapped: the launch must give that error itself
            configured(*args)
            return
        configured(*args)
        written = {id(array) for parameter, array in arrays if parameter.access != "in"}
        for (parameter, array), old in zip(arrays, before, strict=True):
            if device_bytes(self._context, array) != old:
                self.changed.add(parameter.name)
                assert id(array) in written, f"{self.name} wrote `in` parameter {parameter.name}"


class AuditedContext:
    """A context whose kernels check every launch, at the price of waiting for it."""

    def __init__(self, context):
        self._context = context

    def __getattr__(self, name):
        return getattr(self._context, name)

    def __dir__(self):
        return dir(self._context)

    def buildkernel(self, *args, **keywords):
        return AuditedKernel(self._context, self._context.buildkernel(*args, **keywords))

    def bindkernel(self, *args, **keywords):
        return AuditedKernel(self._context, self._context.bindkernel(*args, **keywords))
