"""matplotlib, SciPy and scikit-learn on polykern's arrays, held to their results on NumPy's."""

import numpy as np
import pytest

import polykern as pk

# SciPy reads its switch when it is imported, so the computations need a process of their own.
COMPARE = """
import numpy as np, polykern as pk
random = np.random.default_rng(0)
X = random.normal(size=(60, 4))
y = X @ [1, 2, 3, 4] + random.normal(size=60)
data = {"X": X, "y": y, "labels": (y > 0).astype(int)}
for source in SOURCES:
    expected = eval(source, globals(), data)
    actual = eval(source, globals(), {name: pk.array(a) for name, a in data.items()})
    assert isinstance(actual, pk.Array), source
    np.testing.assert_allclose(actual, expected, rtol=1e-7, atol=1e-10, err_msg=source)
print(len(SOURCES))
"""


def assert_as_with_numpy(run_python, imports, sources):
    program = f"{imports}\nSOURCES = {sources!r}\n{COMPARE}"
    result = run_python("-c", program, env={"SCIPY_ARRAY_API": "1"}, timeout=300)
    assert (result.returncode, result.stdout) == (0, f"{len(sources)}\n"), result.stderr


def test_scipy_computes_with_our_arrays(run_python):
    pytest.importorskip("scipy", "1.17")
    sources = [
        "special.softmax(X, axis=1)",
        "stats.ttest_ind(X[:, 0], X[:, 1]).pvalue",
        "stats.rankdata(y)",
        "signal.fftconvolve(y, y[:9])",
        "cluster.vq.whiten(X)",
    ]
    assert_as_with_numpy(run_python, "from scipy import cluster, signal, special, stats", sources)


def test_scikit_learn_fits_our_arrays(run_python):
    pytest.importorskip("sklearn", "1.8")
    imports = """
from sklearn import decomposition, discriminant_analysis, linear_model, preprocessing, set_config
set_config(array_api_dispatch=True)
"""
    sources = [
        "decomposition.PCA(2, svd_solver='full').fit_transform(X)",
        "linear_model.Ridge(solver='svd').fit(X, y).predict(X)",
        "discriminant_analysis.LinearDiscriminantAnalysis().fit(X, labels).predict_proba(X)",
        "preprocessing.StandardScaler().fit_transform(X)",
    ]
    assert_as_with_numpy(run_python, imports, sources)


@pytest.mark.parametrize(
    "source",
    [
        "ax.plot(x); ax.plot(x, m.T, lw=x.max()); ax.axhline(x.mean()); ax.set_xlim(0, x.sum())",
        "ax.scatter(x, m[1], c=m[2], s=x * 50); ax.plot(x.max(), x.min(), 'o')",
        "ax.figure.colorbar(ax.imshow(m, vmax=m.max(), extent=(0, x.max(), 0, 1)))",
        "ax.hist(m, bins=x); ax.bar(x, m[0], x.min()); ax.text(x.min(), 1, f'{x.sum():.1f}')",
        "ax.contourf(x, x, m, levels=x); ax.quiver(x, x, m, m.T); ax.fill_between(x, x, 1, x > 1)",
        "ax.pcolormesh(m); ax.errorbar(x, x, m[0]); ax.boxplot(m); ax.set_yticks(x)",
    ],
)
def test_matplotlib_draws_the_same_picture(source):
    backend = pytest.importorskip("matplotlib.backends.backend_agg")
    from matplotlib.figure import Figure

    def picture(xp):
        canvas = backend.FigureCanvasAgg(Figure((3, 2), dpi=50))
        x = xp.array([0.5, 1, 2, 4])
        exec(source, {"ax": canvas.figure.subplots(), "x": x, "m": x[:, None] * x[::-1] / 4})
        canvas.draw()
        return np.asarray(canvas.buffer_rgba())

    assert np.array_equal(picture(pk), picture(np))
