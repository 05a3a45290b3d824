"""Order is declared, never acquired: equal arrays look the same to whatever reads their memory."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import polykern as pk

SOURCE = """__global__ void flat(const float *m, float *out, int n) {
    for (int i = 0; i < n; i++) out[i] = m[i];
}"""
BOTH_WAYS_OUT = r'a\.copy\(\).*order="F"'
H = np.arange(6, dtype="float32").reshape(2, 3)


@pytest.fixture(scope="module")
def cu():
    with pk.Context() as context:
        yield context


@pytest.fixture(scope="module")
def seen(cu):
    """The elements in the order that a kernel reads them."""
    flat = cu.buildkernel(SOURCE, "flat")(1, 1)

    def read(a):
        out = cu.DeviceArray("float", a.size)
        flat(a, out, a.size)
        return out.tolist()

    return read


@pytest.fixture
def evaluate(cu):
    """Gives an expression's value on our arrays, and on NumPy's."""
    ours = {"xp": cu, "m": cu.array(H), "f": cu.array(H, order="F")}
    return lambda source: [
        eval(source, {"h": H, "np": np, "copy": copy, **names})
        for names in (ours, {"xp": np, "m": H, "f": H})
    ]


@pytest.mark.parametrize(
    ("source", "order"),
    [
        *((source, "C") for source in [
            "m.T * 1", "+m.T", "m.T.astype('float32')", "m.T.copy()", "copy.copy(m.T)",
            "copy.deepcopy(m.T)", "xp.array(h.T)", "xp.multiply(h.T, 1)", "m.T.T", "f.T", "f + m",
            "f + h", "f + m[0]", "f.copy()", "f.reshape(3, 2)", "m.T.reshape(2, 3)", "m[:1].T",
            "m[:1].T * m[:1]", "m.T @ f", "np.repeat(h, 2, 1)[:, ::2].T", "copy.copy(f.T.T)",
            "xp.add(f, f, out=m * 0)",
        ]),
        *((source, "F") for source in [
            "f", "f[:, 1:]", "f * 1", "+f", "f * f.sum()", "f - f.sum(axis=0)",
            "f.astype('float32')", "f[:, :1] * f[:1]", "f[:, :2] @ f", "m.T.copy(order='F')",
            "xp.add(m, m, out=f * 0)", "xp.matmul(m[:, :2], m, out=f * 0)", "copy.copy(f[::-1])",
            "xp.array(np.stack([h, h + 1]), order='F').sum(axis=0)",
            "xp.array(np.stack([h, h + 1]), order='F')[:, :, :2] @ f",
        ]),
    ],
)  # fmt: skip
def test_a_kernel_reads_in_the_declared_order(evaluate, seen, source, order):
    ours, expected = evaluate(source)
    assert seen(ours) == expected.ravel(order).tolist()


@pytest.mark.parametrize(
    "source",
    ["m.T", "h.T", "f.T.T", "np.asarray(f)", "f.reshape(2, 3, 1)", "f[:1, ::2].T.T", "m.T[:2]",
     "m.reshape(1, 2, 3).transpose(2, 0, 1)"],
)  # fmt: skip
def test_undeclared_columns_are_refused(evaluate, seen, source):
    with pytest.raises(ValueError, match=f"parameter 1 .*{BOTH_WAYS_OUT}"):
        seen(evaluate(source)[0])


def test_a_transposed_tensor_is_refused(cu, seen):
    with pytest.raises(ValueError, match=BOTH_WAYS_OUT):
        seen(cu.from_dlpack(cu.array(H).T))


def test_a_fortran_file_declares_no_order(cu, seen, tmp_path):
    np.save(tmp_path / "t.npy", H.T)
    loaded = cu.load(tmp_path / "t.npy")
    with pytest.raises(ValueError, match=BOTH_WAYS_OUT):
        seen(loaded)
    assert seen(loaded * 1) == H.T.ravel().tolist()
    loaded.free()


@pytest.mark.parametrize(
    ("source", "order"), [("m.T", "C"), ("f", "F"), ("f[:, :1]", "F"), ("m[:1].T", "C")]
)
def test_a_pickle_has_the_declared_order(evaluate, source, order):
    ours, expected = evaluate(source)
    loaded = pickle.loads(pickle.dumps(ours))
    assert (loaded.order, loaded.tolist()) == (order, expected.tolist())
    assert loaded.strides == pk.DeviceArray("float", *ours.shape, order).strides


def test_flat_copies_go_in_the_declared_order(cu):
    view, flat = cu.array(H).T, np.zeros(6, "float32")
    view.copyTo(flat)
    assert_array_equal(flat, H.T.ravel())
    vector = cu.eval("float[6]")
    vector.copyFrom(view)
    assert vector.tolist() == flat.tolist()
    view.copyFrom(range(6))
    assert view.tolist() == [[0, 1], [2, 3], [4, 5]]
    with pytest.raises(ValueError, match="transposed"):
        view.copyTo(flat, 2)


@pytest.mark.parametrize("source", ["m.T", "h.T"])
def test_host_functions_and_raw_copies_refuse_them_too(cu, evaluate, source):
    second = cu.buildfunction(
        "float second(const float *m) { return m[1]; }", "second(m: in pointer float): float"
    )
    view = evaluate(source)[0]
    with pytest.raises(ValueError, match=BOTH_WAYS_OUT):
        second(view)
    with pytest.raises(ValueError, match=BOTH_WAYS_OUT):
        cu.cudaMemcpy(cu.eval("float[6]"), view, 24)
    assert (second(view.copy()), second(cu.copy(view, order="F"))) == (3, 1)


def test_blas_refuses_a_transposed_view(cu):
    x = cu.array(H)
    with pytest.raises(ValueError, match=BOTH_WAYS_OUT):
        cu.BLAS.cublasSaxpy(6, 1, x.T, 1, x, 1)


def test_copy_takes_an_order_or_an_out(cu):
    x = cu.array(H)
    with pytest.raises(ValueError, match='"C" or "F"'):
        x.copy(order="X")
    with pytest.raises(TypeError, match="order of its own"):
        x.copy(out=x, order="F")
