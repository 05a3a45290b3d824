"""polykern's own kernel for matrix products. Small whole numbers make every sum exact."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from timing import repeat_until

import polykern as pk

FLOATS = ["float16", "bfloat16", "float32", "float64"]


@pytest.fixture(scope="module")
def cu():
    with pk.Context(matmul="kernel", check="strict") as context:
        yield context


@pytest.fixture(scope="module", params=["kernel", "library"])
def either(request):
    with pk.Context(matmul=request.param, check="strict") as context:
        yield context


def counted(cu, name, work):
    before = cu.stats()[name]
    work()
    cu.synchronize()
    return cu.stats()[name] - before


def whole(*shape):
    return np.random.default_rng(shape).integers(-2, 3, shape).astype("float64")


def stored(cu, a, dtype, by):
    """The same matrix, stored by rows or by columns."""
    return cu.array(a, dtype) if by == "r" else cu.array(a.T.copy(), dtype).T


def assert_product(cu, x, y, a, b):
    got = x @ y
    assert got.dtype == x.dtype
    assert_array_equal(np.asarray(got), np.asarray(cu.array(a @ b).astype(x.dtype)))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("by", "rc")
def test_a_vector_and_a_matrix(cu, dtype, by):
    for k, n in [(8, 8), (768, 72), (200, 520), (4104, 16)]:
        h, w = whole(k), whole(k, n)
        x, y = cu.array(h, dtype), stored(cu, w, dtype, by)
        assert_product(cu, x, y, h, w)
        assert_product(cu, y.T, x, w.T, h)
        assert_product(cu, x.reshape(1, k), y, h[None], w)


@pytest.mark.parametrize(
    ("m", "k", "n", "by", "launches"),
    [
        (3, 256, 100, "rr", 1),  # a few rows
        (6, 132, 37, "rc", 1),
        (101, 64, 4, "rr", 1),  # a few columns
        (16, 512, 8, "cr", 1),  # a small result
        (16, 9001, 8, "cr", 2),
        (16, 70000, 8, "cr", 2),
        (4, 9000, 5, "rc", 2),
        (3, 20001, 3, "cr", 2),
        (70001, 8, 16, "rr", 1),  # tall times tiny
        (70001, 4, 8, "rc", 1),
        (3001, 3, 3, "rr", 1),
        (33, 35, 37, "cc", 1),
        (5, 1, 7, "rr", 1),
    ],
)
def test_shapes(cu, m, k, n, by, launches):
    a, b = whole(m, k), whole(k, n)
    x, y = stored(cu, a, "float32", by[0]), stored(cu, b, "float32", by[1])
    assert counted(cu, "launches", lambda: x @ y) == launches
    assert_product(cu, x, y, a, b)


@pytest.mark.parametrize(
    "pick",
    [
        lambda m: (m[0, 0, 0, :4, 1:17], m[1, 0, 0, 4:20, 1:9]),  # misaligned
        lambda m: (m[0, 0, 0, ::-2, ::3], m[1, 1, 1, 2:10, ::-1]),
        lambda m: (m[0, 0, 0, :, 5], m[1]),
        lambda m: (m, m[0, 0, 0]),
        lambda m: (m[:, :1, :, :4], m[:1, :, :1]),  # three dimensions that do not merge
        lambda m: (m[::-1, :, 1:, :3, :5], m[0, :, :1, :5, :7]),
        lambda m: (
            m.reshape(2, 3, 4, 2, 12, 24)[:, :1, :, :1],
            m[:1, :, :2].reshape(3, 1, 2, 24, 24),
        ),
    ],
)
def test_views_and_batches(either, pick):
    m = whole(2, 3, 4, 24, 24)
    assert_product(either, *pick(either.array(m, "float32")), *pick(m))


def test_nothing_outside_the_operands_reaches_a_sum(cu):
    m = np.full((40, 40), np.nan)
    m[4:23, 4:24] = whole(19, 20)
    x, a = cu.array(m, "float32")[4:23, 4:24], m[4:23, 4:24]
    assert_product(cu, x, x.T, a, a.T)
    assert_product(cu, x.T, x, a.T, a)


@pytest.mark.parametrize(("m", "k"), [(8, 12), (8, 9000), (70000, 4)])
def test_out(either, m, k):
    a, b = whole(m, k), whole(k, 8)
    x, y = either.array(a, "float32"), either.array(b, "float32")
    for dtype, pick in [
        ("float32", lambda v: v[1 : 8 * m + 1].reshape(m, 8)),
        ("float32", lambda v: v[: 8 * m].reshape(8, m).T),
        ("float32", lambda v: v[::2].reshape(m, 8)),
        ("float64", lambda v: v[: 8 * m].reshape(m, 8)),
    ]:
        want = np.full(16 * m, 7.0)
        got = either.array(want, dtype)
        either.matmul(x, y, out=pick(got))
        pick(want)[:] = a @ b
        assert_array_equal(np.asarray(got), want)


def test_out_may_overlap_an_operand(either):
    a = whole(64, 64)
    x = either.array(a, "float32")
    either.matmul(x, x, out=x)
    either.matmul(x[0], x, out=x[5])
    a = a @ a
    a[5] = a[0] @ a
    assert_array_equal(np.asarray(x), a)


@pytest.mark.parametrize("k", [12, 9000])
def test_operands_are_only_read_and_nothing_else_is_touched(cu, k):
    """A write to either mapped array would raise."""
    a = whole(k, 8)
    x, bystander = cu.array(a, "float32"), cu.eval("float[4]")
    assert bystander.pointer
    with x.mapped("r"), bystander.mapped("rw"):
        assert_product(cu, x.T, x, a.T, a)
    bystander.free()


def test_operands_of_two_types_are_promoted(either):
    h, w = whole(16), whole(16, 8)
    assert_product(either, either.array(h, "float32"), either.array(w, "int8"), h, w)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_16_bit_floats_are_summed_in_float32(cu, dtype):
    """In 16 bits, the small terms would be lost beside the large ones, which cancel."""
    h = np.ones(1 << 15)
    h[:8], h[-8:] = 60000, -60000
    h, w = cu.array(h, dtype), cu.array(np.ones((1 << 15, 8)), dtype)
    assert_product(cu, h, w, np.asarray(h.astype("float64")), np.ones((1 << 15, 8)))


def test_the_bits_are_the_same_in_every_run_and_on_the_cpu(cu):
    a = np.random.default_rng(1).standard_normal((20000, 8), "float32")
    with pk.Context(backend="cpu", matmul="kernel") as cpu:
        runs = [np.asarray(x.T @ x) for x in [c.array(a) for c in (cpu, cu, cu, cu)]]
    assert_allclose(runs[0], a.T.astype("float64") @ a, atol=0.01)
    for run in runs[1:]:
        assert_array_equal(run, runs[0])


def test_sizes_need_no_new_kernel_and_loops_are_replayed(cache_dir):
    with pk.Context(matmul="kernel") as cu:
        w = cu.array(np.eye(512), "float32")

        def drift():
            return [w[7, :k] @ w[:k, : 516 - k] for k in range(4, 512, 28)]

        def loop():
            h = w[7, :16]
            for _ in range(500):
                h = h @ w[:16, :16]
            assert h[7] == 1

        assert counted(cu, "compiles", drift) == 1
        repeat_until(lambda: counted(cu, "replayed", loop) > 0)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("route", ["auto", "kernel", "library"])
def test_every_route_on_random_shapes(dtype, route):
    rng = np.random.default_rng(3)
    with pk.Context(matmul=route) as cu:
        for _ in range(25):
            sizes = 2 ** rng.permutation(rng.uniform(0, [4, 7, 11]))
            m, k, n = (int(size) * int(rng.choice([1, 8, 8])) for size in sizes)
            a, b = whole(m, k), whole(k, n)
            x, y = (stored(cu, v, dtype, rng.choice(["r", "c"])) for v in (a, b))
            assert_product(cu, x, y, a, b)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("m", "k", "n", "dtype", "route"),
    [
        (1, 2048, 2048, "float16", "polykern_matmul"),
        (16, 1 << 18, 8, "float32", "polykern_matmul"),
        (1 << 18, 8, 16, "float32", "polykern_matmul"),
        (32, 32, 32, "float64", "polykern_matmul"),
        (64, 2048, 2048, "float16", "matmul"),
        (1024, 1024, 1024, "float32", "matmul"),
    ],
)
def test_the_shapes_choose_the_route(ctx, m, k, n, dtype, route):
    x, y = (ctx.array(np.ones(shape, dtype)) for shape in [(m, k), (k, n)])
    recording = ctx.record()
    x @ y
    assert f'label="{route}' in recording.stop().dag()


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_the_library_keeps_the_last_terms_of_a_split_sum(dtype):
    """Left to itself, cuBLASLt 13.1 drops them at these shapes on Hopper."""
    with pk.Context(matmul="library") as cu:
        for m, k, n in [(1, 84544, 64), (256, 14088, 56), (64, 44816, 64), (160, 11528, 32)]:
            a, b = np.zeros((m, k)), np.ones((k, n))
            a[:, -1] = 1
            assert_product(cu, stored(cu, a, dtype, "r"), stored(cu, b, dtype, "c"), a, b)
