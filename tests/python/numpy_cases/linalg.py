"""Products and linear algebra."""

import numpy as np
from hypothesis import strategies as st

from numpy_cases import arrays, call, case, small_shapes

INEXACT = "float64 complex64"
SIDES = st.integers(0, 4)
STACKS = st.sampled_from([(), (), (2,), (3, 1), (0,)])


def adjoint(x):
    return x.conj().swapaxes(-1, -2)


def matrices(draw, m=None, n=None, types=INEXACT, stack=None):
    m, n = (draw(SIDES) if size is None else size for size in (m, n))
    return draw(arrays(types, (*(draw(STACKS) if stack is None else stack), m, n)))


def regular(draw, m=None, n=None, **options):
    """Well-conditioned matrices, whose rows must be exchanged."""
    x = matrices(draw, m, n, **options)
    x += 60 * np.eye(*x.shape[-2:], dtype=x.dtype)[::-1]
    return x


# ---- Products ----


@case("outer kron")
def any_two(draw, _):
    return call(draw(arrays("int32 float64")), draw(arrays()))


@case("dot inner")
def contracted(draw, name):
    a, b = draw(small_shapes()), list(draw(small_shapes()))
    if a and b:
        b[-2 if name == "dot" and len(b) > 1 else -1] = a[-1]
    return call(draw(arrays(shape=a)), draw(arrays(shape=tuple(b))))


@case("vdot")
def same_size(draw, _):
    a = draw(arrays(INEXACT))
    return call(a, draw(arrays(a.dtype.name, a.shape[::-1])))


@case("vecdot linalg.vecdot cross linalg.cross")
def vectors(draw, _):
    types, axis = draw(st.sampled_from(["int32", "complex64"])), draw(st.sampled_from([-1, -2]))
    a, b = draw(arrays(types, (draw(SIDES), 3, 3))), draw(arrays(types, (3, 3)))
    return call(a, b, axis=axis)


@case("linalg.outer linalg.matmul")
def two_vectors(draw, _):
    shape = (draw(SIDES),)
    return call(draw(arrays("bool int8", shape)), draw(arrays("bool", shape)))


@case("tensordot linalg.tensordot")
def summed_axes(draw, _):
    a, b = draw(small_shapes()), list(draw(small_shapes()))
    count = axes = draw(st.integers(0, min(len(a), len(b))))
    pairs = range(len(a) - count, len(a)), range(count)
    if draw(st.booleans()):
        axes = pairs = [draw(st.permutations(range(len(x))))[:count] for x in (a, b)]
    for i, j in zip(*pairs, strict=True):
        b[j] = a[i]
    return call(draw(arrays(shape=a)), draw(arrays(shape=tuple(b))), axes=axes)


@case("einsum")
def subscripts(draw, _):
    sizes = {letter: draw(st.sampled_from([2, 3, 2, 1, 0])) for letter in "ijkB"}
    terms = draw(st.lists(st.text("ijkB", max_size=3), min_size=1, max_size=4))
    stacks = [draw(st.sampled_from([None, None, (), (2,), (3, 1)])) for _ in terms]
    operands = [
        draw(arrays("float64", (*(stack or ()), *(sizes[letter] for letter in term))))
        for term, stack in zip(terms, stacks, strict=True)
    ]
    text = ",".join("..." * (s is not None) + term for term, s in zip(terms, stacks, strict=True))
    if draw(st.booleans()):
        letters = draw(st.permutations(sorted(set("".join(terms)))))
        text += " -> " + "".join(letters[: draw(st.integers(0, 4))]) + "..."
    return call(text, *operands)


@case("trace linalg.trace linalg.diagonal")
def diagonals(draw, _):
    return call(matrices(draw, types="int8 float64"), offset=draw(st.integers(-3, 3)))


@case("linalg.multi_dot")
def chain(draw, _):
    sizes = draw(st.lists(st.integers(1, 4), min_size=3, max_size=6))
    shapes = list(zip(sizes, sizes[1:], strict=False))
    if draw(st.booleans()):
        shapes[0], shapes[-1] = shapes[0][1:], shapes[-1][:1]
    return call([draw(arrays(shape=shape)) for shape in shapes])


@case("linalg.matrix_power", tolerance=50)
def powers(draw, _):
    n = draw(SIDES)
    return call(regular(draw, n, n, types="int64 float64"), draw(st.integers(-3, 7)))


# ---- Norms ----


@case("linalg.vector_norm", tolerance=20)
def vector_orders(draw, _):
    x = draw(arrays(INEXACT, small_shapes(min_dims=2, min_side=1)))
    order = draw(st.sampled_from([2, 1, 0, 3, -1.5, np.inf, -np.inf]))
    axis = draw(st.sampled_from([None, 0, -1, (1, 0)]))
    return call(x, ord=order, axis=axis, keepdims=draw(st.booleans()))


@case("linalg.matrix_norm linalg.norm", tolerance=50)
def matrix_orders(draw, name):
    x = draw(arrays("int32 float64", small_shapes(min_dims=2, min_side=1)))
    order = draw(st.sampled_from(["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]))
    if name == "linalg.matrix_norm":
        return call(x, ord=order, keepdims=draw(st.booleans()))
    pairs = [(None, None), (None, 1), (1, 0), (order, (-1, 0)), (order, (0, 1))]
    return call(x, *draw(st.sampled_from(pairs)), draw(st.booleans()))


@case("linalg.cond", tolerance=50)
def conditions(draw, _):
    n = draw(st.integers(1, 4))
    x = regular(draw, n, n, types="float64", stack=draw(st.sampled_from([(), (2,)])))
    return call(x, draw(st.sampled_from([None, -2, 1, np.inf, "fro"])))


# ---- Factorisations ----


@case("linalg.inv linalg.det linalg.slogdet", tolerance=100)
def square(draw, _):
    n = draw(SIDES)
    return call(regular(draw, n, n))


@case("linalg.solve", tolerance=50)
def equations(draw, _):
    n = draw(SIDES)
    a = regular(draw, n, n, stack=draw(st.sampled_from([(), (1,), (2,), (3, 1)])))
    shape = draw(st.sampled_from([(n,), (n, 0), (n, 3), (2, n, 1), (3, 2, n, 2)]))
    return call(a, draw(arrays(a.dtype.name, shape)))


@case("linalg.cholesky", tolerance=50)
def positive_definite(draw, _):
    n, upper = draw(SIDES), draw(st.booleans())
    x = matrices(draw, n, n)
    x += 60 * np.eye(n, dtype=x.dtype) - x * np.eye(n, dtype=x.dtype)
    return call(x, upper=upper)


def unique_parts(xp, name, x, *args):
    """What a decomposition fixes, whichever signs and order its vectors get."""
    result = getattr(xp.linalg, name.removeprefix("linalg."))(x, *args)
    if not isinstance(result, tuple):
        return result
    parts = [np.asarray(part) for part in result]
    if name == "linalg.qr":
        q, r = parts
        found = q @ r, adjoint(q) @ q, abs(r)
    elif name == "linalg.eigh":
        w, v = parts
        found = w, (v * w[..., None, :]) @ adjoint(v), adjoint(v) @ v
    else:
        u, s, vh = parts
        k = s.shape[-1]
        found = s, (u[..., :k] * s[..., None, :]) @ vh[..., :k, :], adjoint(u) @ u, vh @ adjoint(vh)
    return [xp.asarray(part) for part in found]


@case("linalg.qr", run=unique_parts, tolerance=100)
def modes(draw, _):
    return call(regular(draw), draw(st.sampled_from(["reduced", "complete"])))


@case("linalg.eigh linalg.eigvalsh", run=unique_parts, tolerance=100)
def hermitian(draw, _):
    n = draw(SIDES)
    x = matrices(draw, n, n)
    x -= (x - x.real) * np.eye(n, dtype=x.dtype)
    return call(x, draw(st.sampled_from("LU")))


@case("linalg.svd linalg.svdvals", run=unique_parts, tolerance=100)
def any_matrices(draw, name):
    return call(matrices(draw), *([draw(st.booleans())] if name == "linalg.svd" else []))


def invariants(xp, name, x):
    """The sums of the first powers of the eigenvalues, and how far the vectors are from right."""
    x = x / 16
    w, v = xp.linalg.eig(x) if name == "linalg.eig" else (xp.linalg.eigvals(x), None)
    x, w = np.asarray(x), np.asarray(w, complex)
    found = [(w**power).sum(-1) for power in (1, 2, 3)]
    if v is not None:
        v = np.asarray(v, complex)
        found += [x @ v - v * w[..., None, :], np.linalg.norm(v, axis=-2)]
    return [xp.asarray(part.astype(np.result_type(x.dtype, 1j))) for part in found]


@case("linalg.eig linalg.eigvals", run=invariants, tolerance=200)
def general(draw, _):
    n = draw(SIDES)
    return call(matrices(draw, n, n))


@case("linalg.pinv linalg.matrix_rank", tolerance=100)
def deficient(draw, name):
    x = regular(draw, draw(st.integers(1, 4)), draw(st.integers(1, 4)), stack=(2,))
    x[0, -1] = x[0, 0]
    return call(x, rtol=draw(st.sampled_from([1e-4, np.array([1e-4, 2])])))


@case("linalg.lstsq", tolerance=500)
def overdetermined(draw, _):
    a = regular(draw, draw(st.integers(1, 5)), draw(st.integers(1, 4)), stack=())
    b = draw(arrays(a.dtype.name, (len(a), *draw(st.sampled_from([(), (2,)])))))
    return call(a, b, draw(st.sampled_from([None, -1, 1e-3])))


@case("polyfit", tolerance=2000)
def points(draw, _):
    y = draw(arrays(shape=draw(st.sampled_from([(6,), (6, 2)]))))
    weights = draw(st.none() | arrays(shape=(6,), low=1, high=2))
    return call(np.arange(-2, 4), y, draw(st.integers(0, 3)), w=weights)


@case("polyval")
def polynomial(draw, _):
    return call(draw(arrays("int32", (draw(SIDES),))), draw(arrays("int32 float64")))
