"""Views and copies in other shapes."""

from hypothesis import strategies as st

from numpy_cases import arrays, call, case


@case("transpose")
def permuted(draw, _):
    x = draw(arrays("int32 float64"))
    return call(x, draw(st.none() | st.permutations(range(x.ndim))))
