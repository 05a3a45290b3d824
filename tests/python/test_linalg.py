"""What numpy_cases/linalg.py cannot draw: errors, large sizes, bad numbers, and scheduling."""

import threading
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import polykern as pk

TYPES = ["float32", "float64", "complex64", "complex128"]


def random(shape, dtype="float64"):
    real, imaginary = np.random.default_rng(1).standard_normal((2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def adjoint(x):
    return x.conj().swapaxes(-1, -2)


def positive(shape, dtype="float64"):
    x = random(shape, dtype)
    return x @ adjoint(x) / shape[-1] + np.eye(shape[-1], dtype=dtype)


def assert_close(ours, theirs):
    ours = np.asarray(ours)
    assert_allclose(ours, theirs, 0, 2000 * np.finfo(ours.dtype).eps * np.abs(theirs).max())


def on_host(results):
    return [np.asarray(result) for result in results]


# On a GPU these take the plain routines, a loop of them, and the batched ones.
@pytest.mark.parametrize("shape", [(150, 150), (2, 70, 70), (300, 5, 5)])
@pytest.mark.parametrize("dtype", TYPES)
def test_every_routine_in_every_type(cu, shape, dtype):
    a, x = positive(shape, dtype), random(shape, dtype)
    rolled = np.roll(a, 1, -2)
    assert_close(rolled @ np.asarray(cu.linalg.solve(rolled, x[..., :2])), x[..., :2])
    assert_close(cu.linalg.inv(rolled), np.linalg.inv(rolled))
    assert_close(cu.linalg.cholesky(a), np.linalg.cholesky(a))
    q, r = on_host(cu.linalg.qr(x))
    assert_close(q @ r, x)
    w, v = on_host(cu.linalg.eigh(a))
    assert_close((v * w[..., None, :]) @ adjoint(v), a)
    u, s, vh = on_host(cu.linalg.svd(x))
    assert_close((u * s[..., None, :]) @ vh, x)
    w, v = on_host(cu.linalg.eig(x))
    assert_close(v * w[..., None, :], x @ v)
    assert (q.dtype, u.dtype, s.dtype, w.dtype) == (dtype, dtype, x.real.dtype, (x * 1j).dtype)


def test_a_long_stack_takes_few_launches_and_downloads_one_status(cu, backend):
    count = 100_000 if backend == "cuda" else 2000
    a, b = positive((count, 3, 3)), random((count, 3, 1))
    for name, *args in [("solve", a, b), ("inv", a), ("cholesky", a), ("det", a)]:
        given = [cu.array(x) for x in args]
        before = cu.stats()
        ours = getattr(cu.linalg, name)(*given)
        after = cu.stats()
        assert after["launches"] - before["launches"] < 25
        assert after["bytes_downloaded"] - before["bytes_downloaded"] <= (name != "det")
        assert_close(ours, getattr(np.linalg, name)(*args))
        assert_array_equal(given[0], a)


def test_results_are_packed_by_rows_for_kernels(cu):
    a = positive((4, 4))
    la = cu.linalg
    results = [la.inv(a), la.cholesky(a), *la.qr(a), la.eigh(a)[1], *la.svd(a[:2], False)[::2]]
    for x in [*results, cu.einsum("ij,jk->ki", a, a)]:
        assert x.strides == (8 * x.shape[1], 8)


def test_types_and_field_names(cu):
    a = np.array([[2, 1], [1, 3]])
    la = cu.linalg
    assert la.inv(a).dtype == la.solve(a.astype("f4"), a.astype("i1")).dtype == "float64"
    assert la.inv(a.astype("f2")).dtype == "float32"
    assert_close(la.slogdet(a).logabsdet, np.log(5))
    assert_close(la.eigh(a).eigenvalues, np.linalg.eigvalsh(a))
    assert [x.dtype for x in la.eig(a)] == ["float64"] * 2
    assert la.eigvals([[0, 1], [-1, 0]]).tolist() == pytest.approx([1j, -1j])
    assert_close(la.svd(a).S, np.linalg.svdvals(a))
    assert_close(la.svd(a, compute_uv=False), np.linalg.svdvals(a))
    assert_array_equal(la.qr(a).R, la.qr(a, "r"))
    assert la.matrix_rank(a, tol=2) == la.matrix_rank([0, 2]) == 1
    assert cu.cross([1, 2], [3, 4]) == -2


def test_extreme_magnitudes_do_not_overflow(cu):
    assert_close(cu.linalg.det(np.diag([1e200, 1e200, 1e-200, 1e-200])), 1)
    assert cu.linalg.norm(np.full(4, 300, "float16")) == 600
    a, scales = positive((3, 4, 4)), np.array([[1e300], [1], [1e-300]])
    for function in cu.linalg.svdvals, cu.linalg.eigvalsh:
        values = np.asarray(function(a * scales[..., None])) / scales
        assert_close(np.sort(values), np.linalg.eigvalsh(a))


@pytest.mark.parametrize("n", [3, 200])
def test_a_singular_matrix_is_named_and_the_context_goes_on(cu, n):
    a = positive((4, n, n))
    a[2, 1] = a[2, :, 1] = 0
    la = cu.linalg
    for function, fault in [
        (la.inv, "is singular"),
        (lambda x: la.solve(x, np.ones(n)), "is singular"),
        (la.cholesky, "is not positive definite"),
    ]:
        with pytest.raises(pk.linalg.LinAlgError, match=f"matrix 2 of the stack {fault}"):
            function(a)
        with pytest.raises(pk.linalg.LinAlgError, match=f"the matrix {fault}"):
            function(a[2])
    assert la.det(a)[2] == 0 and on_host(la.slogdet(a[2])) == [0, -np.inf]
    assert la.cond(a, 1)[2] == la.cond(np.zeros((2, 2))) == np.inf


@pytest.mark.parametrize("shape", [(3, 3), (40, 3, 3), (100, 100)])
@pytest.mark.parametrize("rows", [slice(None), -1])
def test_nan_spreads_or_is_refused(cu, shape, rows):
    a = positive(shape)
    a[..., rows, -1] = np.nan
    la = cu.linalg
    for result in la.inv(a), la.det(a), la.solve(a, np.ones(shape[-1])):
        assert np.isnan(np.asarray(result)).all()
    assert np.isnan(np.asarray(la.qr(a).R)[..., -1, -1]).all()
    try:
        assert np.isnan(np.asarray(la.cholesky(a))[..., -1, -1]).all()
    except pk.linalg.LinAlgError as error:
        assert "is not positive definite" in str(error)
    for bad in a, np.nan_to_num(a, nan=np.inf):
        for function in la.svd, la.eigh, la.eig, la.pinv:
            with pytest.raises(pk.linalg.LinAlgError, match="holds NaN or an infinity"):
                function(bad)


def test_einsum_stores_no_outer_product(backend):
    with pk.Context(backend=backend, memory_limit=256 << 20) as small:
        x, w = random((3000, 200)), random((200, 200))
        assert_close(small.einsum("bi,bj,ij->b", x, x, w), ((x @ w) * x).sum(1))
        u = random((10_000, 1))
        assert_close(small.linalg.multi_dot([u, u.T, u]), u @ (u.T @ u))


def test_einsum_of_one_operand_is_a_view_and_takes_out(cu):
    a, out = cu.zeros((2, 2)), cu.zeros(2)
    cu.einsum("ii->i", a)[:] = 3
    cu.einsum("ij,ij->j", a, a, out=out, optimize="greedy")
    assert out.tolist() == [9, 9]
    assert cu.einsum("i->", np.array([100, 100], "int8"), dtype="int32") == 200
    assert_array_equal(cu.einsum("ij,k", np.ones((2, 2), bool), [True]), np.ones((2, 2, 1)))


@pytest.mark.parametrize("subscripts", ["ij->i", "ij->", "ii"])
def test_einsum_gives_no_view_for_a_sum_of_one_term(cu, subscripts):
    a = cu.ones((1, 1))
    cu.einsum(subscripts, a)[...] = 7
    assert a[0, 0] == 1


def test_einsum_sums_in_the_type_of_a_wider_out(cu):
    x = cu.array([100, 100], "int8")
    assert cu.einsum("i,i", x, x, out=cu.zeros((), "int64")) == 20000


def test_threads_that_evict_each_other_get_the_same_bits(backend):
    a = positive((256, 256))
    with pk.Context(backend=backend, memory_limit=24 << 20) as small:
        x = small.array(a)
        expected, found = on_host([small.linalg.inv(x), small.linalg.eigvalsh(x)]), []

        def work():
            kept = []
            for _ in range(6):
                kept.append(small.linalg.inv(x + 0))
                kept.append(small.linalg.eigvalsh(x))
                kept.append(small.ones(1 << 19) + 1)
            found.append(kept)

        threads = [threading.Thread(target=work) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert len(found) == 3 and small.stats()["bytes_evicted"] > 0
        for kept in found:
            for inverse, values in zip(kept[::3], kept[1::3], strict=True):
                assert_array_equal(inverse, expected[0])
                assert_array_equal(values, expected[1])


def test_the_cpu_names_a_routine_that_its_library_lacks(run_python, tmp_path):
    maps = Path("/proc/self/maps").read_text().split()
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libopenblas.so.0").symlink_to(next(p for p in maps if "/libm.so" in p))
    script = "import polykern as pk; pk.Context(backend='cpu').linalg.inv([[2.0]])"
    done = run_python("-c", script, env={"POLYKERN_CUDA_PATH": str(tmp_path)})
    if not done.returncode:
        pytest.skip("this NumPy loads the system's OpenBLAS itself")
    assert "inv: this OpenBLAS lacks dgetrf_" in done.stderr


def test_a_replayed_loop_on_two_devices_sees_each_update(backend):
    a, x = positive((3, 3)), random((3,))
    with pk.Context(backend=backend, devices=2) as two:
        ours, matrix = two.array(x), two.array(a)
        for _ in range(60):
            ours = two.linalg.solve(matrix, ours) / two.linalg.det(matrix) + 1
            x = np.linalg.solve(a, x) / np.linalg.det(a) + 1
        assert_close(ours, x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("linalg.inv(m)", "must be square, not 2 by 3"),
        ("linalg.det(v)", "needs a matrix or a stack of them"),
        ("linalg.solve(m @ m.T, v)", r"\[2\]\[2\] and \[3\] do not fit"),
        ("linalg.lstsq(m, v)", "do not fit"),
        ("linalg.qr(m, 'raw')", "'mode' must be one of"),
        ("linalg.norm(m, 3)", "no norm of order 3"),
        ("linalg.norm(m.reshape(1, 2, 3), 1)", "one axis or two, not 3"),
        ("linalg.norm(v, 'fro')", "'ord' must be a number"),
        ("linalg.matrix_rank(m, 1, rtol=1)", "not both"),
        ("linalg.outer(m, v)", "two vectors"),
        ("linalg.cross(m.T, m.T)", "the size 3"),
        ("linalg.multi_dot([m])", "two arrays or more"),
        ("linalg.multi_dot([m, v, m])", "array 1 has 1 dimensions"),
        ("linalg.inv(broadcast_to(v[:1], (1 << 20, 1 << 20)))", "memory|2\\^31"),
        ("vecdot(m, v[:1])", "differ along the axis"),
        ("tensordot(m, m, 1)", "differ along the axes"),
        ("tensordot(m, m, [0, 0, 0])", "the axes of both operands"),
        ("tensordot(m, m, [0, 1 << 40])", "there is no axis"),
        ("tensordot(m, v, 2)", "'axes'"),
        ("polyfit(v, m, 1)", "points and their values"),
        ("polyval(1, v)", "must be a sequence"),
        ("einsum(m, m)", "must be a string"),
        ("einsum('ij,j', m)", "for 2 operands, not 1"),
        ("einsum('i', m)", "has 2 dimensions, but 1 subscripts"),
        ("einsum('i.j', m)", "but found '.j'"),
        ("einsum('ij->i,j', m)", "but found ',j'"),
        ("einsum('ij->k', m)", "'k' is in no operand"),
        ("einsum('ij->ii', m)", "'i' is repeated"),
        ("einsum('ii', m)", "axis 1 of operand 0 has the size 3, but its subscript stands for 2"),
        ("einsum('ij,i', m, v)", "axis 0 of operand 1 has the size 3"),
        ("einsum('i,i', v, v, dtype='int64')", "float64, which an array of int64 cannot take"),
        ("einsum('i' * 65, v)", "at most 64 dimensions"),
        ("einsum(','.join('i' * 65), *[v] * 65)", "at most 64 operands"),
    ],
)
def test_bad_arguments_name_the_cause(cu, call, message):
    names = {"cu": cu, "m": cu.ones((2, 3)), "v": cu.ones(3), "broadcast_to": cu.broadcast_to}
    with pytest.raises(pk.Error, match=message):
        eval(f"cu.{call}", names)
