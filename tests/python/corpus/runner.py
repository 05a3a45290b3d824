"""What a case uses to make inputs, launch kernels and state the answer."""

import numpy as np

# An error is allowed up to this much of the largest magnitude in the answer.
EXACT, DOUBLE, SINGLE, HALF, BFLOAT16 = 0, 1e-12, 2e-5, 2e-3, 8e-3


def assert_close(actual, expected, tolerance):
    expected = np.asarray(expected)
    assert actual.shape == expected.shape
    if tolerance == EXACT:
        np.testing.assert_array_equal(actual, expected)
    else:
        limit = tolerance * float(np.abs(expected).max())
        np.testing.assert_allclose(actual, expected, rtol=0, atol=limit, equal_nan=False)


class Runner:
    """Runs one case. Every run of a case gets the same inputs."""

    def __init__(self, context, module, wrap_kernel):
        self.context, self.module, self.wrap_kernel = context, module, wrap_kernel
        self.random = np.random.default_rng(6)
        self.results = []  # each with its tolerance

    def integers(self, low, high, shape, dtype=np.int32):
        return self.random.integers(low, high, shape, dtype)

    def normal(self, shape, dtype=np.float32):
        return self.random.standard_normal(shape).astype(dtype)

    def launch(self, name, shape, *args):
        """Returns the arrays that the kernel may write, or the only one. It works on copies."""
        kernel = self.wrap_kernel(self.module.kernel(name))
        args = [self.context.array(a) if isinstance(a, np.ndarray) else a for a in args]
        kernel(*shape)(*args)
        written = [
            np.array(arg)
            for arg, parameter in zip(args, kernel.parameters, strict=True)
            if parameter.access and not parameter.type.startswith("const ")
        ]
        return written[0] if len(written) == 1 else written

    def expect(self, actual, expected, tolerance=EXACT):
        assert_close(actual, expected, tolerance)
        self.results.append((actual, tolerance))


def ints(*shape):
    return np.zeros(shape, np.int32)


def floats(*shape):
    return np.zeros(shape, np.float32)
