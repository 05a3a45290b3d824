"""Fourier transforms, convolutions and windows."""

from hypothesis import assume
from hypothesis import strategies as st

from . import arrays, axes, call, case, small_shapes

NORMS = st.sampled_from([None, "backward", "ortho", "forward"])


def signals(name, shapes):
    takes_real = name.startswith(("fft.rfft", "fft.ihfft"))
    return arrays("float32 int8" if takes_real else "complex64 float64", shapes)


@case("fft.fft fft.ifft fft.rfft fft.irfft fft.hfft fft.ihfft", tolerance=16)
def one_axis(draw, name):
    x = draw(signals(name, small_shapes(1, 3, max_side=5)))
    axis = draw(axes(x.ndim))
    assume(x.shape[axis] or name not in ("fft.irfft", "fft.hfft"))  # NumPy then gives garbage
    n = draw(st.integers(1, 7) | (st.none() if x.shape[axis] > 1 else st.nothing()))
    return call(x, n, axis, draw(NORMS))


@case("fft.fftn fft.ifftn fft.rfftn fft.irfftn", tolerance=16)
def several_axes(draw, name):
    x = draw(signals(name, small_shapes(1, 5, min_side=2)))
    chosen = draw(st.permutations(range(x.ndim)))[: draw(st.integers(1, x.ndim))]
    sizes = st.tuples(*[st.sampled_from([-1, 1, 2, 3, 6]) for _ in chosen])
    return call(x, s=draw(st.none() | sizes), axes=chosen, norm=draw(NORMS))


@case("fft.fft2 fft.ifft2 fft.rfft2 fft.irfft2", tolerance=16)
def two_axes(draw, name):
    return call(draw(signals(name, small_shapes(2, 3, min_side=2))))


@case("fft.fftfreq fft.rfftfreq")
def frequencies(draw, name):
    return call(draw(st.integers(1, 9)), d=draw(st.sampled_from([1, 0.1])))


@case("fft.fftshift fft.ifftshift")
def shifted(draw, name):
    x = draw(arrays("float64", small_shapes(1, 2, max_side=5)))
    return call(x, draw(st.none() | axes(x.ndim)))


@case("convolve correlate")
def convolution(draw, name):
    types = draw(st.sampled_from(["int64", "complex64"]))
    a, v = (draw(arrays(types, small_shapes(1, 1, 1, 20))) for _ in range(2))
    mode = draw(st.sampled_from([(), ("full",), ("same",), ("valid",)]))
    return call(a, v, *mode)


@case("hanning hamming blackman", tolerance=4)
def window(draw, name):
    return call(draw(st.integers(-1, 9)))
