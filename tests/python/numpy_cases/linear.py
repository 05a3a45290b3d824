"""Linear layers."""

import numpy as np
from hypothesis import strategies as st

from . import arrays, call, case, small_shapes


def linear(name, x, weight, bias=0):
    return (x.astype(np.float64) @ weight.T + bias).astype(x.dtype)


@case("nn.linear", reference=linear, tolerance=4)
def layers(draw, name):
    dtype = draw(st.sampled_from(["float32", "float64"]))
    rows, terms = draw(st.integers(0, 20)), draw(st.sampled_from([0, 3, 8]))
    x = draw(arrays(dtype, (*draw(small_shapes(max_dims=2)), terms)))
    bias = {"bias": draw(arrays(dtype, (rows,)))} if draw(st.booleans()) else {}
    return call(x, draw(arrays(dtype, (rows, terms))), **bias)
