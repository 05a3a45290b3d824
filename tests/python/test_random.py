"""Random numbers: their distributions, their seeds, and both ways to ask for them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import polykern as pk

stats = pytest.importorskip("scipy.stats")

COUNT = 20000


def assert_follows(sample, law):
    """A chi-squared test, on bins that are about equally likely."""
    sample = np.asarray(sample).ravel()
    edges = np.unique(law.ppf(np.linspace(0, 1, 41)[1:-1]))
    edges = edges[law.cdf(edges) < 1]
    counts = np.bincount(np.searchsorted(edges, sample), minlength=edges.size + 1)
    expected = np.diff([0, *law.cdf(edges), 1]) * sample.size
    assert stats.chisquare(counts, expected).pvalue > 1e-4


# ---- Seeds ----


def test_uniform_numbers_are_philox(cu):
    """The words are the known answer of Random123 for a key and a counter of zeros."""
    words = [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    expected = [(word >> 8) / 2**24 for word in words]
    assert cu.random.uniform(4, seed=0, dtype="float32").tolist() == expected


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_random_numbers_have_their_distributions(cu, dtype):
    u = np.asarray(cu.random.uniform(20000, seed=1, dtype=dtype), "float64")
    assert 0 <= u.min() < u.max() < 1
    assert_allclose(np.sort(u), np.linspace(0, 1, u.size), atol=0.015)
    n = np.asarray(cu.random.normal((100, 200), seed=1, dtype=dtype, mean=3, std=2), "float64")
    z = (n.ravel() - 3) / 2
    moments = [z.mean(), z.var(), (z**4).mean() / 3, (z[1:] * z[:-1]).mean()]
    assert_allclose(moments, [0, 1, 1, 0], atol=0.06)


def test_a_seed_fixes_each_element_whatever_the_shape(cu):
    long = cu.random.normal(21, seed=2**64 - 1).tolist()
    assert cu.random.normal((2, 3), seed=2**64 - 1).reshape(-1).tolist() == long[:6]
    assert cu.random.normal(21, seed=1).tolist() != long
    assert cu.random(3).tolist() != cu.random(3).tolist()


UNSEEDED = """
import os, polykern as pk

def draw():
    with pk.Context(backend="cpu") as context:
        print(context.random(1)[0], flush=True)

draw()
for _ in range(2):
    if not os.fork():
        draw()
        os._exit(0)
    os.wait()
draw()
"""


def test_unseeded_draws_differ_between_processes_contexts_and_forks(run_python):
    draws = [line for _ in range(2) for line in run_python("-c", UNSEEDED).stdout.split()]
    assert len(set(draws)) == 8


def draws(source):
    numbers = source.rand(3).tolist() + source.rand(3).tolist() + [source.normal(0, 1)]
    return numbers + source.permutation(9).tolist()


def test_seeding_a_context_repeats_its_later_draws(cu):
    def after(seed):
        cu.random.seed(seed)
        return draws(cu.random)

    first = after(1)
    assert len(set(first[:7])) == 7
    assert after(1) == first
    assert not set(first[:7]) & set(after(2))
    assert after(None) != after(None)


def test_each_generator_has_its_own_stream(cu):
    one, two = cu.random.default_rng(7), cu.random.RandomState(seed=7)
    first = draws(one)
    cu.random.rand(2)
    assert draws(two) == first != draws(one)
    one.seed(7)
    assert draws(cu.random.default_rng(one)) == first
    assert draws(cu.eval("random.default_rng(7)")) == first
    assert draws(cu.random.default_rng([7, 1])) != draws(cu.random.default_rng([1, 7]))
    assert draws(cu.random.default_rng()) != draws(cu.random.default_rng())
    assert "integers" in dir(one)
    assert "size" in repr(one.integers)
    with pytest.raises(AttributeError):
        one.unknown  # noqa: B018


def test_a_method_outlives_its_generator_but_not_its_context():
    with pk.Context(backend="cpu") as context:
        method = context.random.default_rng(1).random
        assert 0 <= method() < 1
    with pytest.raises(pk.StateError):
        method()


# ---- Arguments ----


def test_one_positional_argument_is_a_shape_and_more_are_numpys(cu):
    uniform, normal = cu.random.uniform, cu.random.normal
    for ours, numpys in [
        (uniform((2, 3), low=1, high=5, seed=3), uniform(1, 5, (2, 3), seed=3)),
        (cu.random(shape=4, low=-1, seed=3), uniform(-1, size=4, seed=3)),
        (normal(4, mean=1, std=5, seed=3), normal(loc=1, scale=5, size=4, seed=3)),
        (normal((2, 3), seed=3), cu.random.randn(2, 3, seed=3)),
        (normal(3, seed=3), cu.random.standard_normal(out=cu.zeros(3), seed=3)),
        (cu.random(5, seed=3), cu.random.random_sample(5, seed=3)),
    ]:
        assert ours.tolist() == numpys.tolist()
    assert normal(cu.zeros(3), seed=3).tolist() == normal(3, seed=3).tolist()
    assert normal(5, scale=0) == normal(5, 0) == 5
    assert abs(cu.random.default_rng(1).normal(100) - 100) < 6


def test_no_size_gives_the_first_element_as_a_number(cu):
    random = cu.random
    for function, args, kind in [
        (random.uniform, (2, 3), float),
        (random.normal, (2, 3), float),
        (random.integers, (-(2**62), 2**62 + 2**61), int),
        (random.poisson, (50,), int),
    ]:
        for seed in range(8):
            number = function(*args, seed=seed)
            assert type(number) is kind
            assert number == pytest.approx(function(*args, 1, seed=seed)[0], rel=1e-14, abs=1e-14)
    launches = cu.stats()["launches"]
    random.rand(), random.randn(), random.randint(5), random.choice([1, 2])
    assert cu.stats()["launches"] == launches


def test_parameters_broadcast(cu):
    rng = cu.random.default_rng(1)
    x = np.asarray(rng.normal([[0], [100]], cu.array([1, 2, 3]), (2000, 2, 3)))
    assert_allclose(x.mean(0), [[0] * 3, [100] * 3], atol=0.3)
    assert_allclose(x.std(0), [[1, 2, 3]] * 2, rtol=0.1)
    assert np.floor(rng.uniform([0, 5], np.array([1, 6])).tolist()).tolist() == [0, 5]
    whole = np.asarray(rng.integers([-3, 10], [0, 12], (100, 2)))
    assert [set(column) for column in whole.T] == [{-3, -2, -1}, {10, 11}]
    assert rng.binomial([0, 7, 7], [0.5, 0, 1]).tolist() == [0, 0, 7]
    assert rng.poisson(np.ones((0, 2))).shape == rng.integers(0, size=(0, 2)).shape == (0, 2)


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("normal(0, -1)", ValueError, "'scale' is below 0"),
        ("normal(3, std=-1)", ValueError, "'std' is below 0"),
        ("normal(loc=1, mean=1)", TypeError, "other names"),
        ("normal([1, 2], 1, 3)", ValueError, "broadcast"),
        ("normal([[1], [2]], 1, 3)", ValueError, "broadcast"),
        ("uniform(2, 1)", ValueError, "'high' is below 'low'"),
        ("uniform([2, 3], 1)", ValueError, "'high' is below 'low'"),
        ("integers(3, 3)", ValueError, "no integer"),
        ("integers([0, 5], [1, 5])", ValueError, "no integer"),
        ('integers(257, dtype="uint8")', ValueError, "256 is not in the range"),
        ('integers(3, dtype="float32")', TypeError, "integers, not float32"),
        ("integers(2.5)", ValueError, "whole"),
        ("poisson([1, -1])", ValueError, "'lam' is below 0"),
        ("poisson(nan)", ValueError, "'lam' must be a number"),
        ("binomial(3, 1.5)", ValueError, "'p' must be a number up to 1"),
        ("beta(0, 1)", ValueError, "'a' must be above 0"),
        ('normal("a", 1)', TypeError, "array or a number"),
        ('choice(["a", "b"], 2)', TypeError, "array or a number"),
        ("choice(0)", ValueError, "nothing to choose"),
        ("choice(2, p=[1.0])", ValueError, "one probability for each"),
        ("choice(2, p=[0.5, 0.6])", ValueError, "add up to 1.1"),
        ("choice(2, p=[1.5, -0.5])", ValueError, "a probability is below 0"),
        ("choice(2, 3, false)", ValueError, "only 2 items"),
        ("choice(2, 2, false, [1.0, 0.0])", ValueError, "only 1 item"),
        ("shuffle(3)", TypeError, "an array or a list"),
        ("multivariate_normal([0, 0], [[1]])", ValueError, "n by n"),
        ("multivariate_normal([0, 0], [[1, 2], [2, 1]])", ValueError, "semidefinite"),
        ("default_rng(-1)", ValueError, "the seed"),
    ],
)
def test_bad_input_names_its_cause(cu, source, error, message):
    with pytest.raises(error, match=message):
        cu.eval("random." + source)


# ---- Distributions ----

LAWS = [
    ("uniform", (-2, 3), stats.uniform(-2, 5)),
    ("normal", (-2, 3), stats.norm(-2, 3)),
    ("integers", (-3, 4), stats.randint(-3, 4)),
    ("exponential", (2,), stats.expon(0, 2)),
    ("laplace", (1, 2), stats.laplace(1, 2)),
    ("lognormal", (1, 0.5), stats.lognorm(0.5, 0, np.e)),
    *[("gamma", (k, 2), stats.gamma(k, 0, 2)) for k in (0.05, 1, 7.5, 1e6)],
    *[("beta", ab, stats.beta(*ab)) for ab in [(0.3, 0.5), (2, 5)]],
    ("chisquare", (3,), stats.chi2(3)),
    ("standard_t", (3,), stats.t(3)),
    *[("geometric", (p,), stats.geom(p)) for p in (1e-9, 0.3)],
    *[("poisson", (mean,), stats.poisson(mean)) for mean in (0.1, 9.9, 10, 300, 1e9)],
    *[
        ("binomial", pair, stats.binom(*pair))
        for pair in [(1, 0.3), (19, 0.5), (20, 0.5), (1000, 0.9), (10**9, 5e-9), (10**9, 0.4)]
    ],
]


@pytest.mark.parametrize(("name", "args", "law"), LAWS, ids=[f"{n}{a}" for n, a, _ in LAWS])
def test_numbers_follow_their_law(cu, name, args, law):
    x = getattr(cu.random, name)(*args, COUNT, seed=1)
    assert x.dtype == getattr(np.random.default_rng(), name)(*args, 1).dtype
    assert_follows(x, law)


@pytest.mark.gpu
def test_both_back_ends_draw_the_same_bits():
    with pk.Context(backend="cpu") as cpu, pk.Context(backend="cuda") as gpu:
        for name, args, _ in [*LAWS, ("choice", (1000,), None)]:
            x, y = (getattr(c.random, name)(*args, COUNT, seed=2) for c in (cpu, gpu))
            assert_array_equal(np.asarray(x), np.asarray(y), name)


def test_a_beta_with_tiny_shapes_is_never_nan(cu):
    assert_allclose(np.asarray(cu.random.beta(1e-4, 3e-4, COUNT, seed=1)).mean(), 0.25, atol=0.02)


def test_integers_are_unbiased_and_reach_both_ends(cu):
    rng = cu.random.default_rng(1)
    # Without rejection, one of these remainders would be twice as likely as the others.
    thirds = np.asarray(rng.integers(0, 3 * 2**62, COUNT, "uint64")) % 3
    assert_follows(thirds.astype(int), stats.randint(0, 3))
    assert_follows(
        [rng.integers(3 * 2**62, dtype="uint64") % 3 for _ in range(999)], stats.randint(0, 3)
    )
    assert set(rng.integers(-128, 127, COUNT, "int8", True).tolist()) == set(range(-128, 128))
    assert set(rng.integers(2, size=50, dtype=bool).tolist()) == {False, True}
    everything = np.asarray(rng.integers(-(2**63), 2**63, COUNT))
    assert_follows(everything / 2**63, stats.uniform(-1, 2))


def test_every_order_is_equally_likely(cu):
    rng = cu.random.default_rng(1)
    _, counts = np.unique(
        [rng.permutation(3).tolist() for _ in range(600)], axis=0, return_counts=True
    )
    assert counts.size == 6
    assert stats.chisquare(counts).pvalue > 1e-4
    long = np.asarray(rng.permutation(COUNT))
    assert_array_equal(np.sort(long), np.arange(COUNT))
    assert abs(np.corrcoef(long, np.arange(COUNT))[0, 1]) < 0.03


def test_shuffle_moves_whole_slices_in_place(cu):
    a = np.arange(60).reshape(6, 10)
    for axis in 0, 1:
        expected = a.take(cu.random.permutation(a.shape[axis], seed=1).tolist(), axis).tolist()
        for target in cu.array(a), a.copy():
            assert cu.random.shuffle(target, axis, seed=1) is None
            assert target.tolist() == expected != a.tolist()
    words = list("abcdefgh")
    cu.random.shuffle(words, seed=1)
    assert words == ["abcdefgh"[i] for i in cu.random.permutation(8, seed=1).tolist()]


def test_choice_follows_its_probabilities(cu):
    rng = cu.random.default_rng(1)
    p = np.array([0, 0.1, 0.6, 0, 0.3, 0])
    counts = np.bincount(rng.choice(6, COUNT, p=p).tolist(), minlength=6)
    assert not counts[p == 0].any()
    assert stats.chisquare(counts[p > 0], p[p > 0] * COUNT).pvalue > 1e-4
    orders = np.array([rng.choice(6, 3, False, p).tolist() for _ in range(300)])
    assert (np.sort(orders) == [1, 2, 4]).all()
    assert_allclose((orders[:, 0] == 2).mean(), 0.6, atol=0.1)


def test_choice_takes_items_of_any_population(cu):
    rng = cu.random.default_rng(1)
    rows = cu.arange(12).reshape(4, 3)
    assert sorted(rng.choice(rows, 4, replace=False).tolist()) == rows.tolist()
    assert rng.choice(rows, (5, 2), axis=1).shape == (4, 5, 2)
    assert rng.choice(rows).tolist() in rows.tolist()
    assert rng.choice(rows[1]) in (3, 4, 5)
    assert rng.choice(["left", "right"], p=[0, 1]) == "right"
    assert rng.choice(0, 0).shape == (0,)


@pytest.mark.parametrize("cov", [[[2, -1], [-1, 3]], [[1, 2], [2, 4]]])
def test_normal_vectors_have_their_covariance(cu, cov):
    x = np.asarray(cu.random.multivariate_normal([1, -5], cov, COUNT, seed=1))
    assert_allclose(x.mean(0), [1, -5], atol=0.06)
    assert_allclose(np.cov(x.T), cov, rtol=0.06)
    assert cu.random.multivariate_normal([1, -5], cov).shape == (2,)


def test_uniform_with_a_size_takes_its_bounds_in_either_order(cu):
    x = np.asarray(cu.random.uniform([3, 0], [1, 2], (1000, 2), seed=1))
    assert x.min(0).round().tolist() == [1, 0] and x.max(0).round().tolist() == [3, 2]
