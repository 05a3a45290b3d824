"""BLAS and SPARSE, held to NumPy and SciPy on whichever back end is in use."""

import ctypes.util
import importlib.util
import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import polykern as pk

TYPES = {"S": np.float32, "D": np.float64, "C": np.complex64, "Z": np.complex128}
DATA_TYPES = {"S": 0, "D": 1, "C": 4, "Z": 5}
OPERATIONS = [lambda a: a, lambda a: a.T, lambda a: a.T.conj()]
COO, CSR = 0, 1
each_type = pytest.mark.parametrize("letter", TYPES)

KERNELS = """
__global__ void ramp(float *x, int n, float first, int dawdle) {
    for (long long start = clock64(); clock64() - start < dawdle;) {}
    for (int i = threadIdx.x; i < n; i += blockDim.x) x[i] = first + i % 7;
}
__global__ void add(const float *x, float *total, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) total[i] += x[i];
}"""


@pytest.fixture(scope="module")
def cu():
    """One context for all, since a library's handles are slow to make."""
    with pk.Context(cache="off") as context:
        yield context


class Numbers:
    """Random operands of one type. They are small integers, so that every answer is exact."""

    def __init__(self, context, letter):
        self.context, self.type = context, np.dtype(TYPES[letter])
        self.random = np.random.default_rng(ord(letter))

    def new(self, *shape):
        re, im = self.random.integers(-4, 5, (2, *shape))
        return (re + 1j * im if self.type.kind == "c" else re).astype(self.type)

    def scalar(self, re, im):
        return np.array([re + 1j * im if self.type.kind == "c" else re], self.type)

    def send(self, values):
        """In Fortran order, with complex parts interleaved."""
        flat = np.ascontiguousarray(values.ravel("F"))
        return self.context.array(flat.view(flat.real.dtype))

    def check(self, array, expected, case):
        actual = np.asarray(array).view(self.type).reshape(expected.shape, order="F")
        np.testing.assert_array_equal(actual, expected, err_msg=f"in case {case}")


# ---- BLAS ----


@each_type
def test_axpy(cu, letter):
    z = Numbers(cu, letter)
    axpy = getattr(cu.BLAS, f"cublas{letter}axpy")
    for n, incx, incy in [(1, 1, 1), (1000, 1, 1), (37, 2, 3), (37, -2, 1), (5, 1, -3)]:
        x, y = z.new((n - 1) * abs(incx) + 1), z.new((n - 1) * abs(incy) + 1)
        alpha, result = z.scalar(2, -1), z.send(y)
        assert axpy(n, z.send(alpha), z.send(x), incx, result, incy) == 0
        y[::incy] += alpha * x[::incx]
        z.check(result, y, (n, incx, incy))


@each_type
def test_gemv(cu, letter):
    z = Numbers(cu, letter)
    gemv = getattr(cu.BLAS, f"cublas{letter}gemv")
    for op, (m, n, lda, incx, incy) in itertools.product(
        range(3), [(3, 5, 3, 1, 1), (40, 17, 43, 2, -3), (6, 9, 6, -1, 2)]
    ):
        stored = z.new(lda, n)
        a = OPERATIONS[op](stored[:m])
        x, y = z.new((a.shape[1] - 1) * abs(incx) + 1), z.new((len(a) - 1) * abs(incy) + 1)
        alpha, beta, result = z.scalar(2, -1), z.scalar(-3, 2), z.send(y)
        inputs = z.send(alpha), z.send(stored), lda, z.send(x), incx, z.send(beta)
        assert gemv(op, m, n, *inputs, result, incy) == 0
        y[::incy] = alpha * (a @ x[::incx]) + beta * y[::incy]
        z.check(result, y, (op, m, n))


@each_type
def test_gemm(cu, letter):
    z = Numbers(cu, letter)
    gemm = getattr(cu.BLAS, f"cublas{letter}gemm")
    for op_a, op_b, (m, n, k, gap) in itertools.product(
        range(3), range(3), [(2, 3, 4, 0), (33, 18, 21, 3)]
    ):
        a_rows, a_columns = (k, m) if op_a else (m, k)
        b_rows, b_columns = (n, k) if op_b else (k, n)
        a, b, c = z.new(a_rows + gap, a_columns), z.new(b_rows + gap, b_columns), z.new(m + gap, n)
        alpha, beta, result = z.scalar(2, -1), z.scalar(-3, 2), z.send(c)
        inputs = z.send(alpha), z.send(a), len(a), z.send(b), len(b), z.send(beta)
        assert gemm(op_a, op_b, m, n, k, *inputs, result, len(c)) == 0
        c[:m] = alpha * (OPERATIONS[op_a](a[:a_rows]) @ OPERATIONS[op_b](b[:b_rows])) + beta * c[:m]
        z.check(result, c, (op_a, op_b, m, n, k))


def test_scalars_may_be_numbers_and_a_zero_beta_ignores_the_old_output(cu):
    a = np.arange(6, dtype=np.float32).reshape(2, 3)
    c, y = cu.array(np.full((2, 2), np.nan, np.float32)), cu.array(np.full(2, np.nan, np.float32))
    stored = cu.array(a, order="F")
    cu.BLAS.cublasSgemm(0, 1, 2, 2, 3, 0.5, stored, 2, stored, 2, 0, c, 2)
    cu.BLAS.cublasSgemv(0, 2, 3, 2, stored, 2, cu.array(a[0]), 1, 0, y, 1)
    np.testing.assert_array_equal(c, a @ a.T / 2)
    np.testing.assert_array_equal(y, 2 * a @ a[0])


def test_empty_sizes_follow_blas(cu):
    y, nothing = cu.array([1, 2], "float"), cu.eval("float[0]")
    cu.BLAS.cublasSaxpy(0, 1, nothing, 1, y, 1)
    cu.BLAS.cublasSgemv(0, 2, 0, 1, nothing, 2, nothing, 1, 5, y, 1)
    cu.BLAS.cublasSgemm(0, 0, 2, 0, 1, 1, y, 2, nothing, 1, 5, y, 2)
    assert list(y) == [1, 2]
    cu.BLAS.cublasSgemm(0, 0, 2, 1, 0, 1, nothing, 2, nothing, 1, 5, y, 2)
    assert list(y) == [5, 10]


def test_an_input_that_is_also_the_output_is_read_first(cu):
    z = Numbers(cu, "D")
    a = z.new(70, 70)
    square = z.send(a)
    cu.BLAS.cublasDgemm(0, 0, 70, 70, 70, 1, square, 70, square, 70, 0, square, 70)
    z.check(square, a @ a, "gemm")
    x = cu.array([2, 3, 4, 5], "double")
    cu.BLAS.cublasDaxpy(3, x, x, 1, x[1:], 1)
    assert list(x) == [2, 7, 10, 13]


def test_a_complex_routine_takes_a_complex_number(cu):
    x, y = cu.array([1, 2], "float"), cu.eval("float[2]")
    cu.BLAS.cublasCaxpy(1, 3 + 1j, x, 1, y, 1)
    assert list(y) == [1, 7]
    with pytest.raises(TypeError, match="alpha: this routine is real"):
        cu.BLAS.cublasSaxpy(1, 1j, x, 1, y, 1)


def test_only_the_elements_in_use_are_moved_and_inputs_stay_valid_on_the_host(cu):
    x, y = cu.array(np.ones(2000, np.float32)), cu.eval("float[2000]")
    alpha = cu.array([2], "float")
    before = cu.stats()
    with y[1000:].mapped(), x[1000:].mapped():
        cu.BLAS.cublasSaxpy(1000, alpha, x, 1, y, 1)
    assert (np.asarray(x) == 1).all()
    after = cu.stats()
    assert after["bytes_uploaded"] - before["bytes_uploaded"] <= 4004
    assert after["bytes_downloaded"] == before["bytes_downloaded"]
    assert (y[999], y[1000]) == (2, 0)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({0: 3}, ValueError, "opA"),
        ({2: -1}, ValueError, "cublasSgemm: m"),
        ({4: 1.5}, ValueError, "cublasSgemm: k"),
        ({7: 1}, ValueError, "lda"),
        ({12: 4}, ValueError, "C: needs 6 elements, and the array has 4"),
        ({6: "float[3]"}, ValueError, "A: needs 4 elements, and the array has 3"),
        ({8: "double[4]"}, TypeError, "B: needs an array of float32, not of float64"),
        ({8: "float[8][::2]"}, ValueError, "B: needs contiguous memory"),
        ({5: "float[0]"}, ValueError, "alpha: needs 1 element"),
        ({10: None}, TypeError, "beta: needs a polykern array"),
        ({6: "x = float[4]; x.free(); x"}, pk.StateError, "A: .*freed"),
    ],
)
def test_a_bad_argument_is_named_and_nothing_is_written(cu, change, error, message):
    ones, c = cu.array([1] * 4, "float"), cu.array([7] * 4, "float")
    arguments = [0, 0, 2, 2, 2, 1, ones, 2, ones, 2, 1, c, 2]
    for index, value in change.items():
        arguments[index] = cu.eval(value) if isinstance(value, str) else value
    with pytest.raises(error, match=message):
        cu.BLAS.cublasSgemm(*arguments)
    assert list(c) == [7] * 4


def test_other_refusals(cu):
    x = cu.eval("float[8]")
    with pytest.raises(ValueError, match="incy must not be 0"):
        cu.BLAS.cublasSaxpy(2, 1, x, 1, x, 0)
    with pytest.raises(ValueError, match="x: needs memory aligned to 8 bytes"):
        cu.BLAS.cublasCaxpy(1, 1, x[1:], 1, x, 1)
    with x.mapped(), pytest.raises(pk.StateError, match="y: the array is mapped"):
        cu.BLAS.cublasSaxpy(2, 1, cu.eval("float[2]"), 1, x, 1)
    with pk.Context(backend="cpu") as other, pytest.raises(pk.StateError, match="another context"):
        cu.BLAS.cublasSaxpy(2, 1, other.eval("float[2]"), 1, x, 1)


def test_without_openblas_the_cpu_gives_the_same_answers(run_python, tmp_path):
    """The first library of that name is taken, and this one has none of the routines."""
    maps = Path("/proc/self/maps").read_text().split()
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libopenblas.so.0").symlink_to(next(p for p in maps if "/libm.so" in p))
    script = """
import polykern as pk, test_blas as t
cu = pk.Context(backend="cpu")
for letter in t.TYPES:
    t.test_axpy(cu, letter), t.test_gemv(cu, letter), t.test_gemm(cu, letter)
t.test_scalars_may_be_numbers_and_a_zero_beta_ignores_the_old_output(cu)
print(any("/libopenblas" in line for line in open("/proc/self/maps")))
"""
    done = run_python(
        "-c", script, env={"POLYKERN_CUDA_PATH": str(tmp_path)}, cwd=Path(__file__).parent
    )
    assert done.returncode == 0, done.stderr
    if done.stdout != "False\n":
        pytest.skip("this NumPy loads the system's OpenBLAS itself")


@pytest.mark.skipif(not ctypes.util.find_library("openblas"), reason="needs OpenBLAS")
def test_the_cpu_uses_openblas_where_it_is_installed():
    with pk.Context(backend="cpu") as context:
        context.eval("BLAS::cublasSaxpy(1, 1, float[1], 1, float[1], 1)")
    assert "/libopenblas" in Path("/proc/self/maps").read_text()


# ---- SPARSE ----


def spmv(z, op, matrix, alpha, x, beta, y, *, form=CSR, index=np.int32, base=0, algorithm=0):
    """x and y are arrays of polykern's."""
    data_type = next(DATA_TYPES[letter] for letter in TYPES if TYPES[letter] == z.type)
    rows = matrix.indptr if form == CSR else matrix.tocoo().row
    indices = [z.context.array((part + base).astype(index)) for part in (rows, matrix.indices)]
    index_type = 2 if index is np.int32 else 3
    a = *matrix.shape, matrix.nnz, *indices, z.send(matrix.data), index_type, base, data_type
    return z.context.SPARSE.cusparseSpMV(op, alpha, *a, x, data_type, beta, y, algorithm, form)


@each_type
@pytest.mark.parametrize("form", [COO, CSR])
def test_spmv(cu, letter, form):
    z = Numbers(cu, letter)
    first, second = (2, 3) if form == CSR else (1, 4)
    variants = [
        (50, 20, np.int32, 0, 0),
        (7, 300, np.int64, 1, first),
        (90, 90, np.int32, 1, second),
    ]
    for op, (rows, columns, index, base, algorithm) in itertools.product(range(3), variants):
        kept = z.random.random((rows, columns)) < 0.1
        kept[[0, 3, -1]] = False
        matrix = scipy.sparse.csr_array(z.new(rows, columns) * kept)
        a = OPERATIONS[op](matrix)
        x, y = z.new(a.shape[1]), z.new(a.shape[0])
        alpha, beta, result = z.scalar(2, -1), z.scalar(-3, 2), z.send(y)
        how = {"form": form, "index": index, "base": base, "algorithm": algorithm}
        assert spmv(z, op, matrix, z.send(alpha), z.send(x), z.send(beta), result, **how) == 0
        z.check(result, alpha * (a @ x) + beta * y, (op, how))


@each_type
@pytest.mark.parametrize("op", [0, 1])
def test_gemvi(cu, letter, op):
    z = Numbers(cu, letter)
    gemvi = getattr(cu.SPARSE, f"cusparse{letter}gemvi")
    for m, n, lda, nnz, base, last in [
        (8, 8, 8, 3, 0, [letter]),
        (70, 20, 73, 9, 1, [ord(letter)]),
        (11, 90, 11, 11, 0, []),
    ]:
        stored = z.new(lda, n)
        a = OPERATIONS[op](stored[:m])
        where = np.sort(z.random.choice(a.shape[1], nnz, replace=False)).astype(np.int32)
        values, y = z.new(nnz), z.new(len(a))
        alpha, beta, result = z.scalar(2, -1), z.scalar(-3, 2), z.send(y)
        x = nnz, z.send(values), cu.array(where + base)
        inputs = z.send(alpha), z.send(stored), lda, *x, z.send(beta)
        assert gemvi(op, m, n, *inputs, result, base, *last) == 0
        z.check(result, alpha * (a[:, where] @ values) + beta * y, (m, n, lda, nnz, base))


def test_with_no_entries_the_output_is_scaled(cu):
    z = Numbers(cu, "S")
    y, a = cu.array([1, 2, 3], "float"), cu.eval("float[6]")
    spmv(z, 0, scipy.sparse.csr_array((3, 2), dtype=z.type), 1, cu.eval("float[2]"), 2, y)
    assert list(y) == [2, 4, 6]
    cu.SPARSE.cusparseSgemvi(0, 3, 2, 1, a, 3, 0, a, cu.eval("int[0]"), 2, y, 0)
    assert list(y) == [4, 8, 12]


def two_by_three(context, change):
    """The arguments of SpMV, with some replaced."""
    offsets, columns, values = [0, 1, 2], [0, 2], [1.0, 1.0]
    arguments = [
        0,
        1,
        2,
        3,
        2,
        offsets,
        columns,
        values,
        2,
        0,
        0,
        [1.0] * 3,
        0,
        0,
        [7.0] * 2,
        0,
        CSR,
    ]
    arguments = [change.get(index, value) for index, value in enumerate(arguments)]
    return [
        context.array(a, "int" if isinstance(a[0], int) else "float") if isinstance(a, list) else a
        for a in arguments
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({0: 1}, "y: needs 3 elements"),
        ({5: [0, 1]}, "rowOffsets: needs 3 elements"),
        ({4: 7}, "nnz is more than"),
        ({8: 3}, "rowOffsets: needs an array of int64"),
        ({10: 2}, "valueType is 0"),
        ({12: 1}, "vecType must be the same"),
        ({15: 1}, "alg 1 is for the COO format"),
        ({16: 2}, "format"),
    ],
)
def test_spmv_checks_its_arguments(cu, change, message):
    with pytest.raises(pk.Error, match=f"cusparseSpMV: {message}"):
        cu.SPARSE.cusparseSpMV(*two_by_three(cu, change))


def test_gemvi_checks_its_arguments(cu):
    a, where = cu.eval("float[8]"), cu.eval("int[3]")
    with pytest.raises(ValueError, match='the type must be "S"'):
        cu.SPARSE.cusparseSgemvi(0, 2, 2, 1, a, 2, 1, a, where, 0, a, 0, "D")
    with pytest.raises(ValueError, match="nnz"):
        cu.SPARSE.cusparseSgemvi(0, 2, 2, 1, a, 2, 3, a, where, 0, a, 0)
    with pytest.raises(pk.UnsupportedError, match="conjugate"):
        cu.SPARSE.cusparseCgemvi(2, 2, 2, 1, a, 2, 1, a, where, 0, a, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({6: [0, 3]}, r"colIdx\[1\] is 3, and must be from 0 to 2"),
        ({9: 1}, r"colIdx\[0\] is 0, and must be from 1 to 3"),
        ({5: [0, 1, 1]}, "rowOffsets must run from"),
        ({5: [1, 0], 16: COO}, "rowIdx must be sorted"),
    ],
)
def test_the_cpu_reports_a_bad_index_and_spoils_the_output(change, message):
    with pk.Context(backend="cpu") as context:
        arguments = two_by_three(context, change)
        context.SPARSE.cusparseSpMV(*arguments)
        with pytest.raises(pk.FaultError, match=message):
            context.synchronize()
        with pytest.raises(pk.FaultError, match=message):
            list(arguments[14])


# ---- Among kernels ----


@pytest.fixture(scope="module")
def kernels(cu):
    module = cu.buildmodule(KERNELS)
    return module.kernel("ramp")(1, 32), module.kernel("add")(1, 32)


def run_pipeline(cu, kernels, seed, rounds):
    """Slow kernels write every input, scalars included, and overwrite them in the next round."""
    ramp, add = kernels
    n, z = 48, Numbers(cu, "S")
    dawdle = 200_000 if cu.backend == "cuda" else 0
    matrix = scipy.sparse.csr_array(z.new(n, n) * (z.random.random((n, n)) < 0.2))
    alpha, a, c, x, y, w, total = (
        cu.DeviceArray("float", size) for size in (1, n * n, n * n, n, n, n, n)
    )
    expected = np.zeros(n)
    for i in range(seed, seed + rounds):
        first = i % 3 - 4
        ramp(alpha, 1, i % 2 + 1, dawdle), ramp(a, n * n, first, dawdle), ramp(x, n, -3, dawdle)
        cu.BLAS.cublasSgemm(0, 0, n, n, n, alpha, a, n, a, n, 0, c, n)
        cu.BLAS.cublasSgemv(0, n, n, 1, c, n, x, 1, 0, y, 1)
        spmv(z, 0, matrix, alpha, y, 0, w)
        cu.BLAS.cublasSaxpy(n, alpha, x, 1, w, 1)
        add(w, total, n)
        scale, vector = i % 2 + 1, np.arange(n) % 7 - 3
        dense = (first + np.arange(n * n) % 7).reshape(n, n, order="F")
        expected += scale * (matrix @ (scale * dense @ dense @ vector) + vector)
    np.testing.assert_allclose(total, expected, rtol=1e-5, atol=1e-5 * abs(expected).max())


def test_calls_run_between_the_kernels_that_they_depend_on(cu, kernels):
    run_pipeline(cu, kernels, 0, 40)


def test_threads_share_the_libraries_from_their_first_call():
    with pk.Context() as context:
        module = context.buildmodule(KERNELS)
        launches = module.kernel("ramp")(1, 32), module.kernel("add")(1, 32)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda seed: run_pipeline(context, launches, seed, 6), range(4)))


@pytest.mark.gpu
def test_long_products_on_many_streams_share_no_workspace(cu):
    """Few outputs and a long k make cuBLAS split the sums, through its workspace."""
    z, n, k = Numbers(cu, "S"), 64, 100_000
    a = z.new(n, k)
    stored, outputs = z.send(a), [cu.DeviceArray("float", n * n) for _ in range(24)]
    for i, c in enumerate(outputs):
        cu.BLAS.cublasSgemm(0, 1, n, n, k - i, 1, stored, n, stored, n, 0, c, n)
    whole = a @ a.T
    for i, c in enumerate(outputs):
        z.check(c, whole - a[:, k - i :] @ a[:, k - i :].T, i)


@pytest.mark.gpu
def test_a_call_after_a_fault_reports_the_fault(run_python):
    script = """
import time, polykern as pk
crash = pk.buildkernel("__global__ void crash(float *x) { *x = 1; __trap(); }", "crash")
x, y = pk.eval("float[4]"), pk.eval("float[4]")
pk.BLAS.cublasSaxpy(4, x, x, 1, y, 1)
crash(1, 1)(x)
time.sleep(0.3)
try:
    pk.BLAS.cublasSaxpy(4, x, x, 1, y, 1)
    pk.synchronize()
except pk.FaultError as fault:
    print(fault)
"""
    done = run_python("-c", script)
    assert done.returncode == 0 and "crash" in done.stdout, done.stdout + done.stderr


@pytest.mark.gpu
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
def test_torchs_copy_of_cublas_is_used_and_a_reset_spares_torch(run_python):
    script = """
import torch, polykern as pk
t = torch.arange(4.0, device="cuda").reshape(2, 2)
square = t @ t
a, c = pk.from_dlpack(t), pk.eval("float[2][2]")
pk.BLAS.cublasSgemm(0, 0, 2, 2, 2, 1, a, 2, a, 2, 0, c, 2)
pk.cudaDeviceReset()
assert c.tolist() == square.tolist() == (t @ t).tolist(), c
copies = {line.split()[-1] for line in open("/proc/self/maps") if "/libcublas.so" in line}
assert len(copies) == 1, copies
"""
    done = run_python("-c", script)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("call", ["ML::cumlSpDbscanFit(1, 2)", "CU::TRT.createInferRuntime()"])
def test_ml_and_trt_say_that_they_are_not_provided(cu, call):
    with pytest.raises(pk.UnsupportedError, match="not provided"):
        cu.eval(call)
