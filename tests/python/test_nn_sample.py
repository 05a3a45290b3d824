"""nn.sample draws from the exact distribution, and repeats its tokens for a seed."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import polykern as pk

INF = np.inf


def normal(*shape, scale=1.0):
    return (np.random.default_rng(1).standard_normal(shape) * scale).astype("float32")


def upload(cu, values, dtype="float32"):
    """Gives the array, and its rounded values."""
    array = cu.array(np.asarray(values)).astype(dtype)
    return array, np.asarray(array.astype("float64"))


def probabilities(logits, temperature=1, top_k=None, top_p=None):
    ranked = np.argsort(-logits, kind="stable")[: top_k or None]
    weights = np.exp((logits[ranked] - logits.max()) / temperature)
    if top_p is not None:
        weights *= (np.cumsum(weights) - weights) / weights.sum() < top_p
    result = np.zeros(len(logits))
    result[ranked] = weights / weights.sum()
    return result


def assert_follows(tokens, expected):
    """A chi-square test. Unlikely tokens are pooled, in the order of their probabilities."""
    counts = np.bincount(np.asarray(tokens).ravel(), minlength=len(expected))
    assert not counts[expected == 0].any()
    order = np.argsort(-expected, kind="stable")[: np.count_nonzero(expected)]
    means = expected[order] * counts.sum()
    _, pools = np.unique((np.cumsum(means) - means) // 10, return_inverse=True)
    seen, means = np.bincount(pools, counts[order]), np.bincount(pools, means)
    if means[-1] < 5:
        seen[-2:], means[-2:] = seen[-2:].mean(), means[-2:].mean()
    assert stats.chisquare(seen, means).pvalue > 1e-4


def draws(cu, row, count, **settings):
    return cu.nn.sample(cu.broadcast_to(row, (count, len(row))), seed=5, **settings)


SETTINGS = [
    {},
    {"temperature": 0.6},
    {"top_k": 7},
    {"top_p": 0.35},
    {"temperature": 1.5, "top_k": 20, "top_p": 0.8},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_the_distribution_over_a_small_vocabulary(cu, backend, settings):
    row, values = upload(cu, np.where(np.arange(301) % 5, normal(301, scale=1.5), -INF))
    count = 2_000_000 if backend == "cuda" else 2000
    assert_follows(draws(cu, row, count, **settings), probabilities(values, **settings))


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float64"])
@pytest.mark.parametrize("size", [5000, 50_257, 128_256, 1_100_003])
def test_the_distribution_over_a_large_vocabulary(ctx, size, dtype):
    row, values = upload(ctx, normal(size, scale=3), dtype)
    for settings in [*SETTINGS, {"top_p": 0.9}, {"top_k": 3000, "temperature": 4}]:
        count = 20_000 if size < 1e6 else 2000
        assert_follows(draws(ctx, row, count, **settings), probabilities(values, **settings))


@pytest.mark.parametrize(
    ("dtype", "size", "offset"),
    [("bfloat16", 2500, 0), ("float16", 700, -30), ("float32", 700, 0), ("float64", 70, 0)],
)
def test_top_k_keeps_exactly_k_tokens(cu, dtype, size, offset):
    """At an infinite temperature all candidates are equally likely, so each of them shows."""
    row, values = upload(cu, np.round(normal(size) * 2) / 3 + offset, dtype)
    for k in (2, 13):
        tokens = draws(cu, row, 15 * k, temperature=INF, top_k=k)
        assert set(tokens.tolist()) == set(np.argsort(-values, kind="stable")[:k])


@pytest.mark.parametrize(
    ("logits", "settings", "kept"),
    [
        ([0] * 10, {"top_p": 0.3}, {0, 1, 2}),
        ([0] * 10, {"top_p": 0.31}, {0, 1, 2, 3}),
        ([0] * 10, {"top_k": 4, "top_p": 0.5}, {0, 1}),
        (np.log([0.1, 0.5, 0.1, 0.3]), {"top_p": 0.6}, {1, 3}),
        (np.log([0.1, 0.5, 0.1, 0.3]), {"top_p": 0.85}, {0, 1, 3}),
        ([0, 2, 1], {"top_p": 0}, {1}),
        ([-0.0, -1, 0.0, -0.0], {"top_k": 2}, {0, 2}),
        ([-INF, -1, -INF, -2, -INF], {"top_k": 3}, {1, 3}),
        ([-INF, 0, -INF, 9], {"temperature": INF}, {1, 3}),
        ([-3e38, -3e38, -INF, -3e38], {"top_k": 2}, {0, 1}),
        ([0, 0, 0], {"top_k": 0, "top_p": 1}, {0, 1, 2}),
        ([0, 0, 0], {"top_k": 1 << 40}, {0, 1, 2}),
        ([1, 2, 2, 1.999], {"temperature": 1e-300}, {1, 2}),
        ([0, INF, 1, INF], {"top_k": 3}, {1}),
        ([INF, 0, np.nan, np.nan], {"top_p": 0.9}, {2}),
        ([-INF] * 20, {}, {0}),
    ],
)
def test_ties_and_extremes(cu, logits, settings, kept):
    assert set(draws(cu, upload(cu, logits)[0], 150, **settings).tolist()) == kept


@pytest.mark.parametrize("size", [1, 8, 1025, 540_001])
def test_greedy_is_argmax(cu, size):
    values = np.round(normal(3, size))
    values[1, -1] = 9
    values[2, size // 2 :] = np.nan
    tokens = cu.nn.sample(upload(cu, values, "bfloat16")[0], temperature=0)
    assert tokens.dtype == np.int64
    assert_array_equal(tokens, values.argmax(-1))


def test_every_part_of_a_long_row_can_be_drawn(cu):
    values = np.full(540_001, -INF)
    values[[3, 9000, 524_291, 540_000]] = 1
    values[5000] = 0
    tokens = draws(cu, upload(cu, values)[0], 24, top_k=4)
    assert set(tokens.tolist()) == {3, 9000, 524_291, 540_000}


def test_the_layout_changes_no_token(cu):
    logits = cu.array(normal(4, 3, 203))
    for view in (logits[:, -1], logits[..., 1:], logits[::-1, :2, ::-2], logits.T):
        tokens = cu.nn.sample(view, top_p=0.9, seed=1)
        assert tokens.shape == view.shape[:-1]
        assert_array_equal(tokens, cu.nn.sample(np.asarray(view).copy(), top_p=0.9, seed=1))
    assert cu.nn.sample(logits[:0], temperature=[[0.5]]).shape == (0, 3)
    assert cu.nn.sample([1, 900, 3]).item() == 1


# ---- Seeds ----


def test_seeds_repeat_the_tokens(cu):
    logits = cu.zeros((16, 100), "float32")

    def two_steps(**settings):
        return [cu.nn.sample(logits, **settings).tolist() for _ in range(2)]

    assert two_steps(seed=3)[0] == two_steps(seed=3)[1] != two_steps(seed=4)[0]
    assert two_steps() != two_steps()
    first, second = two_steps(seed=cu.random.default_rng(3))
    assert first != second
    assert two_steps(seed=cu.random.default_rng(3)) == [first, second]
    cu.random.seed(3)
    cu.nn.sample(logits, temperature=0)  # It draws nothing.
    assert two_steps() == [first, second]
    cu.random.seed()


def test_consecutive_seeds_are_independent(cu):
    row, values = upload(cu, normal(12))
    tokens = cu.nn.sample(cu.broadcast_to(row, (2000, 12)), seed=cu.arange(2000))
    chances = probabilities(values)
    assert_follows(tokens[::2] * 12 + tokens[1::2], np.outer(chances, chances).ravel())


def test_the_seeds_of_rows_have_the_range_of_one_seed(cu):
    logits, seeds = cu.zeros((2, 1000), "float32"), [2**64 - 5, 7]
    expected = cu.nn.sample(logits, seed=np.array(seeds, "uint64"))
    assert cu.nn.sample(logits, seed=seeds).tolist() == expected.tolist()
    for bad in (-1, 1.5):
        with pytest.raises(pk.Error):
            cu.nn.sample(logits, seed=[bad, 7])


def test_one_seed_draws_afresh_if_the_likeliest_token_changes(cu):
    logits = cu.array(np.eye(200, dtype="float32") / 100)
    assert len(set(cu.nn.sample(logits, seed=[7] * 200).tolist())) > 100


@pytest.mark.parametrize(("real", "whole"), [("float32", "int32"), ("float64", "uint8")])
def test_a_row_with_its_own_settings_draws_as_it_would_alone(cu, real, whole):
    logits = cu.array(normal(12, 90))
    settings = {
        "temperature": np.resize([0, 0.5, 2], 12).astype(real),
        "top_k": np.resize([0, 3, 40, 1], 12).astype(whole),
        "top_p": np.resize([1, 0.75, 0.25, 0.5, 1], 12).astype(real),
        "seed": np.arange(12).astype(whole),
    }
    alone = [
        cu.nn.sample(logits[i], **{name: each[i].item() for name, each in settings.items()}).item()
        for i in range(12)
    ]
    for convert in (cu.array, np.ndarray.tolist, np.asarray):
        given = {name: convert(each) for name, each in settings.items()}
        assert cu.nn.sample(logits, **given).tolist() == alone


def test_settings_on_the_device_that_are_out_of_range(cu):
    logits = cu.array(np.tile(normal(50), (4, 1)))
    greedy = [int(normal(50).argmax())] * 4
    assert cu.nn.sample(logits, temperature=cu.array([-1, np.nan, -INF, 0])).tolist() == greedy
    assert cu.nn.sample(logits, top_p=cu.array([-1, 0, -INF, 0])).tolist() == greedy
    unlimited = {"top_k": cu.array([-1, 0, 50, 99]), "top_p": cu.array([1, 2, INF, np.nan])}
    assert_array_equal(cu.nn.sample(logits, seed=2, **unlimited), cu.nn.sample(logits, seed=2))


def test_it_is_one_launch_and_downloads_nothing(cu):
    logits, k = cu.array(normal(4, 2, 64)), cu.array([1, 2, 3, 4])
    temperature = cu.array([0.5]).reshape(())
    before = cu.stats()
    cu.nn.sample(logits[:, -1], temperature=temperature, top_k=k, top_p=0.9, seed=k)
    after = cu.stats()
    assert after["launches"] == before["launches"] + 1
    assert after["bytes_downloaded"] == before["bytes_downloaded"]


def test_its_threads_do_not_race():
    with pk.Context(backend="cpu", check="race") as cu:
        tokens = cu.nn.sample(cu.zeros((2, 1100), "float32"), top_k=40, top_p=0.1)
        assert max(tokens.tolist()) < 4


@pytest.mark.parametrize(
    ("logits", "settings", "message"),
    [
        (1.0, {}, "need a last axis"),
        ([[], []], {}, "at least one token"),
        ([1j], {}, "must be real, not complex128"),
        ([1], {"temperature": -1}, "'temperature' must be 0 or more"),
        ([1], {"temperature": np.nan}, "'temperature' must be 0 or more"),
        ([1], {"temperature": "hot"}, "'temperature' must be a number"),
        ([1], {"top_p": 1.5}, "'top_p' must be from 0 to 1"),
        ([1], {"top_k": -1}, "top_k"),
        ([1], {"top_k": 2.5}, "top_k"),
        ([1], {"seed": -1}, "seed"),
        ([[1], [2]], {"top_p": [0.5, 7]}, r"from 0 to 1 \(got 7\)"),
        ([[1], [2]], {"seed": [0.5, 7]}, "seed: 0.5 is not a whole number"),
        ([[1], [2]], {"seed": np.array([0.5, 7])}, "'seed' must hold integers, not float64"),
        ([[1], [2]], {"top_k": [1, 2, 3]}, r"'top_k': .* one value for each row.*\[3\]"),
    ],
)
def test_bad_arguments(cu, logits, settings, message):
    with pytest.raises(pk.Error, match=message):
        cu.nn.sample(logits, **settings)


def test_too_many_tokens(cu):
    with pytest.raises(pk.Error, match=r"2\^30 tokens"):
        cu.nn.sample(cu.broadcast_to(cu.zeros(1), (1 << 31,)))
