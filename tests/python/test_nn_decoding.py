"""The functions that a decoder calls for each token: embedding, rope and the paged cache."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from numpy_cases import nn_decoding as reference

import polykern as pk

EPSILON = {"float64": 2.0**-52, "float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}


def noise(*shape, seed=0):
    """Numbers that every floating type holds exactly."""
    return np.random.default_rng(seed).integers(-128, 128, shape).astype(np.float32) / 64


def read(x):
    return np.asarray(x.astype("float32") if x.dtype == "bfloat16" else x)


def needs_gpu(cu):
    if cu.backend != "cuda":
        pytest.skip("needs a GPU")


# ---- embedding ----


def test_embedding_reads_strided_tables_and_ids(cu):
    table, ids = noise(1100, 40), np.random.default_rng(1).integers(0, 40, (3, 9, 2))
    found = cu.nn.embedding(cu.array(ids)[:, 1::2], cu.array(table).T)
    assert_array_equal(found, table.T[ids[:, 1::2]])


def test_embedding_takes_ids_from_the_host(cu):
    table = noise(9, 4)
    for ids in 3, [], [[8, 0]], np.array([2, 1]):
        assert_array_equal(cu.nn.embedding(ids, cu.array(table)), table[np.array(ids, int)])
    assert_array_equal(cu.nn.embedding([2.0], table), table[[2]])


@pytest.mark.parametrize("options", [{"bits": 8}, {"bits": 4, "group_size": 6}])
def test_embedding_of_a_quantised_table_has_the_bits_of_dequantize(cu, options):
    table, ids = cu.nn.quantize(cu.array(noise(7, 36)).astype("bfloat16"), **options), [6, 0, 3]
    found = cu.nn.embedding(ids, table)
    assert found.dtype == "bfloat16"
    assert_array_equal(read(found), read(cu.nn.dequantize(table))[ids])


# ---- rope ----


@pytest.mark.parametrize("dtype", EPSILON)
def test_rope_is_accurate_at_far_positions(cu, dtype):
    x, positions = noise(6, 5, 96), np.array([0, 1, -7, 105_616, 131_071, 16_000_000])
    found = cu.nn.rope(cu.array(x).astype(dtype), positions, base=500_000)
    assert found.dtype == dtype
    expected = reference.rope(x.astype(float) if dtype == "float64" else x, positions, base=500_000)
    bound = {"float64": 1e-7, "float32": 1e-6}.get(dtype, EPSILON[dtype])
    assert_allclose(read(found), expected, 0, bound)


def test_rope_takes_views_and_broadcast_positions(cu):
    x, positions = noise(3, 2, 7, 4, 520), np.arange(8).reshape(2, 1, 4)
    found = cu.nn.rope(cu.array(x).transpose(1, 0, 3, 2, 4)[..., 1:6, 1:-1], positions)
    expected = reference.rope(x.transpose(1, 0, 3, 2, 4)[..., 1:6, 1:-1], positions)
    assert_allclose(found, expected, 0, 1e-6)


def test_a_token_turns_to_the_same_bits_in_a_long_prompt(cu):
    x, positions = noise(1200, 7, 64), np.arange(1200)
    found = np.asarray(cu.nn.rope(x, positions))
    assert_allclose(found, reference.rope(x, positions), 0, 1e-6)
    assert_array_equal(cu.nn.rope(x[-1:], positions[-1:]), found[-1:])


def test_rope_copies_what_it_does_not_rotate(cu):
    x = noise(2, 1, 7)
    x[0, 0, 4:] = np.inf, np.nan, -0.0
    found = np.asarray(cu.nn.rope(x, [3, 4], np.float32([1, 0.5])))
    assert found[..., 4:].tobytes() == x[..., 4:].tobytes()
    assert np.isfinite(found[..., :4]).all()


# ---- cache_write ----


def test_the_last_token_of_a_slot_stays(cu):
    tokens = 2100  # more than one launch takes
    key, value = noise(2, tokens, 1, 4)
    slots = np.random.default_rng(2).integers(-1, 600, tokens)
    cache = cu.nn.kv_cache(40, 15, 1, 4)
    cu.nn.cache_write(cache, key, value, slots)
    assert_array_equal(cache, reference.cache_write(np.zeros(cache.shape), key, value, slots))


def test_cache_write_converts_views_of_wide_tokens(cu):
    projected = noise(3, 27, 72)
    cache, given = cu.nn.kv_cache(2, 2, 9, 72, "float16"), cu.array(projected)
    cu.nn.cache_write(cache, given[:, 9:18], given[:, 18:], [3, -1, 0])
    expected = np.zeros(cache.shape)
    reference.cache_write(expected, projected[:, 9:18], projected[:, 18:], [3, -1, 0])
    assert_array_equal(cache, expected)


def test_cache_write_can_move_tokens_within_the_cache(cu):
    before = noise(300, 2, 2, 1, 4)
    cache, slots = cu.array(before), np.arange(300)[::-1]
    cu.nn.cache_write(cache, cache[:, 0, :, 0], cache[:, 1, :, 0], slots)
    assert_array_equal(cache, before[::-1])


# ---- paged_attention ----


def scatter_sequences(lengths, heads, group, size, block_size=16, width=None):
    """Random blocks for each sequence. Unused tokens are NaN, and unused entries out of range."""
    needs = [-(-length // block_size) for length in lengths]
    order = iter(np.random.default_rng(3).permutation(sum(needs) + 1))
    cache = np.full((sum(needs) + 1, 2, heads, block_size, size), np.nan, np.float32)
    table = np.resize(np.int32([-1, 2**31 - 1]), (len(lengths), width or max(needs)))
    for row, length in enumerate(lengths):
        table[row, : needs[row]] = [next(order) for _ in range(needs[row])]
        blocks, offsets = np.divmod(np.arange(length), block_size)
        cache[table[row, blocks], :, :, offsets] = noise(length, 2, heads, size, seed=length)
    return noise(len(lengths), heads * group, size), cache, table, np.array(lengths)


def attend(cu, dtype, query, cache, table, lengths, **keywords):
    query, cache = (cu.array(x).astype(dtype) for x in (query, cache))
    return read(cu.nn.paged_attention(query, cache, cu.array(table), cu.array(lengths), **keywords))


def check_attention(cu, dtype, *operands):
    expected = reference.paged_attention(*operands)
    assert_allclose(attend(cu, dtype, *operands), expected, 0, max(EPSILON[dtype], 2e-6))


@pytest.mark.parametrize(
    ("dtype", "heads", "group", "size", "block_size"),
    [
        ("bfloat16", 2, 4, 64, 16),
        ("float32", 2, 3, 64, 1),
        ("float16", 1, 11, 72, 100),
        ("bfloat16", 1, 1, 131, 7),
    ],
)
def test_attention_matches_float64(cu, dtype, heads, group, size, block_size):
    lengths = [0, 1, 33, 512, 513, 1100]
    check_attention(cu, dtype, *scatter_sequences(lengths, heads, group, size, block_size))


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize(
    ("heads", "group", "size"),
    [(8, 4, 64), (3, 1, 1), (2, 7, 128), (1, 71, 64), (32, 1, 80), (2, 8, 256), (2, 2, 250)],
)
def test_attention_over_many_shapes(cu, dtype, heads, group, size):
    needs_gpu(cu)
    lengths = [31, 0, 9000 if heads > 2 else 70_000 // size * 64, 257, 1025, 2048]
    check_attention(cu, dtype, *scatter_sequences(lengths, heads, group, size))


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_a_sequence_has_the_same_bits_in_any_batch(cu, dtype):
    group = 4 if dtype == "bfloat16" else 3
    query, cache, table, lengths = scatter_sequences([1300, 70], 1, group, 64, width=700)
    alone = [attend(cu, dtype, query[[i]], cache, table[[i], :82], lengths[[i]]) for i in (0, 1)]
    for count in 2, 40, 300:  # With so many rows, none is split among blocks.
        rows = np.arange(count) % 2
        kept = np.isin(np.arange(count), [0, 1, count - 2])
        found = attend(cu, dtype, query[rows], cache, table[rows], lengths[rows] * kept)
        assert_array_equal(found[kept], np.concatenate(alone)[rows[kept]])
        assert not found[~kept].any()


def test_a_prompt_is_a_row_for_each_token(cu):
    tokens = 3000 if cu.backend == "cuda" else 40
    _, cache, table, _ = scatter_sequences([tokens], 2, 4, 64)
    projected, lengths = noise(tokens, 12, 64), np.arange(1, tokens + 1)
    query, on_device = (cu.array(x).astype("bfloat16") for x in (projected, cache))
    tables = cu.broadcast_to(cu.array(table), (tokens, table.size))
    found = read(cu.nn.paged_attention(query[:, :8], on_device, tables, lengths))
    rows = slice(None, None, 1 + tokens // 100)
    expected = reference.paged_attention(
        projected[rows, :8], cache, np.asarray(tables)[rows], lengths[rows]
    )
    assert_allclose(found[rows], expected, 0, EPSILON["bfloat16"])


def test_an_unaligned_query_changes_no_bit(cu):
    query, cache, table, lengths = scatter_sequences([50], 2, 3, 64)
    shifted = cu.array(np.append(np.float32(0), query))[1:].reshape(query.shape)
    found = cu.nn.paged_attention(shifted, cache, table, lengths)
    assert_array_equal(found, attend(cu, "float32", query, cache, table, lengths))


@pytest.mark.parametrize(("dtype", "group"), [("bfloat16", 4), ("float32", 3)])
def test_extreme_scores(cu, dtype, group):
    query, cache, table, lengths = scatter_sequences([600, 5, 5], 1, group, 64)
    query[:] = np.abs(query) + 1
    cache[table[0, :20], 0, 0, :, 0] = -np.inf  # all of the first part
    cache[table[1, 0], 0, 0, 2, 9] = np.nan
    query[2] *= 2.0**40
    with np.errstate(invalid="ignore"):
        expected = reference.paged_attention(query, cache, table, lengths)
    assert np.isnan(expected).any((1, 2)).tolist() == [False, True, False]
    assert_allclose(attend(cu, dtype, query, cache, table, lengths), expected, 0, 4e-3)


def test_steps_replay_as_the_lengths_grow_on_the_device(cu):
    steps = 300 if cu.backend == "cuda" else 12
    query, stored, table, _ = scatter_sequences([512 + steps], 2, 4, 64, width=500)
    q, cache = (cu.array(x).astype("bfloat16") for x in (query, stored))
    tables, lengths = cu.array(table), cu.array([505])
    before, results = cu.stats(), []
    for _ in range(steps):
        lengths += 1
        results.append(cu.nn.paged_attention(q, cache, tables, lengths))
    assert cu.stats()["bytes_downloaded"] == before["bytes_downloaded"]
    for length, found in enumerate(results, 506):
        expected = reference.paged_attention(query, stored, table, [length])
        assert_allclose(read(found), expected, 0, EPSILON["bfloat16"])


def test_offsets_beyond_32_bits(cu):
    needs_gpu(cu)
    blocks = 2**32 // (2 * 8 * 16 * 64) + 2
    cache = cu.nn.kv_cache(blocks, 16, 8, 64, "bfloat16")
    key, value = cu.array(noise(2, 1, 8, 64)).astype("bfloat16")
    cu.nn.cache_write(cache, key, value, [(blocks - 1) * 16])
    assert_array_equal(read(cu.nn.paged_attention(key, cache, [[blocks - 1]], [1])), read(value))
    row = cu.nn.embedding([(blocks - 1) * 256 + 128], cache.reshape(-1, 64))
    assert_array_equal(read(row), read(value[:, 0]))
    cache.free()


# ---- Bad arguments ----

X, CACHE = np.zeros((2, 2, 4), np.float32), np.zeros((3, 2, 2, 5, 4), np.float32)


@pytest.mark.parametrize(
    ("name", "args", "error", "message"),
    [
        ("embedding", ([0, 2], X[0]), IndexError, "token id 2 is not between 0 and 1"),
        ("embedding", (np.int8([-1]), X[0]), IndexError, "token id -1 is not between 0 and 1"),
        ("embedding", (7, X[0]), IndexError, "token id 7 is not"),
        ("embedding", (X, X[0]), TypeError, "'input' must hold integers, not float32"),
        ("embedding", ([True], X[0]), TypeError, "'input' must hold integers, not bool"),
        ("embedding", ([0], X), ValueError, "'weight' must have 2 dimensions, not 3"),
        ("embedding", ([0], [[1]]), TypeError, "'weight' must hold floats, not int64"),
        ("rope", (X[0], [0]), ValueError, "it has 2 dimensions"),
        ("rope", (X, [0]), ValueError, "do not match input"),
        ("rope", (X, [[0, 1]]), ValueError, "do not match input"),
        ("rope", (X, [0.5, 1]), ValueError, "0.5 is not a whole number"),
        ("rope", (X[..., :3], [0, 1]), ValueError, "must be even, not 3"),
        ("rope", (X, [0, 1], [1.0] * 3), ValueError, "at most half a head"),
        ("kv_cache", (1, 0, 1, 1), ValueError, "'block_size'"),
        ("kv_cache", (1, 1, 1, 257), ValueError, "'size'"),
        ("kv_cache", (2**16, 2**15, 1, 1), ValueError, "fewer than 2.31 slots"),
        ("kv_cache", (1, 1, 1, 1, "float64"), TypeError, "or bfloat16, not float64"),
        ("cache_write", (CACHE, X, X, [0, 15]), IndexError, "slot 15 is not between -1 and 14"),
        ("cache_write", (CACHE, X, X, [-2, 0]), IndexError, "slot -2 is not"),
        ("cache_write", (CACHE, X, X, [0]), ValueError, "one item for each token"),
        ("cache_write", (CACHE, X, X[:, :1], [0, 1]), ValueError, r"\[tokens, heads, size\]"),
        ("cache_write", (CACHE, X, X.astype(int), [0, 1]), TypeError, "must be floats"),
        ("cache_write", (CACHE.copy(), X, X, [0, 1]), TypeError, "an array on the device"),
        ("paged_attention", (X, X, [[0]] * 2, [1, 1]), ValueError, "as kv_cache makes it"),
        ("paged_attention", (X[:, :1], CACHE, [[0]] * 2, [1, 1]), ValueError, "multiple of heads"),
        ("paged_attention", (X, CACHE, [[0]], [1, 1]), ValueError, "one row for each sequence"),
        ("paged_attention", (X, CACHE, [[0]] * 2, [1]), ValueError, "one item for each sequence"),
        ("paged_attention", (X.tolist(), CACHE, [[0]] * 2, [1, 1]), TypeError, "query is float64"),
    ],
)
def test_bad_arguments_are_refused(cu, name, args, error, message):
    args = [cu.array(x) if x is CACHE else x for x in args]
    with pytest.raises(error, match=f"^{name}: .*{message}") as caught:
        getattr(cu.nn, name)(*args)
    assert isinstance(caught.value, pk.Error)


# ---- Bad indices on the device ----

BAD_ID = "embedding was given the token id 4, which is not between 0 and 3"


def embed_bad_id(cu, columns=8):
    return cu.nn.embedding(cu.array([1, 4]), cu.ones((4, columns), "float32"))


def read_mapped(x):
    with x.mapped() as view:
        return view.copy()


@pytest.mark.parametrize(
    "use",
    [
        np.asarray,
        read_mapped,
        str,
        lambda x: x.tolist(),
        lambda x: x[0, 0],
        lambda x: list(x[1]),
        lambda x: list(reversed(x[1])),
        lambda x: list(x.flat),
        lambda x: bool(x.sum() > 0),
        lambda x: x[x > 0],
        lambda x: x.__array_namespace__().synchronize(),
    ],
)
def test_a_later_read_or_wait_raises_a_bad_id_once(cu, use):
    found = embed_bad_id(cu)
    with pytest.raises(pk.BoundsError, match=BAD_ID):
        use(found)
    cu.synchronize()
    assert_array_equal(found, [[1] * 8, [np.nan] * 8])


def test_a_large_read_raises_a_bad_id(cu):
    found = embed_bad_id(cu, columns=1 << 19)
    with pytest.raises(IndexError, match=BAD_ID):
        np.asarray(found)


def test_many_bad_launches_raise_one_error(cu):
    ids, table = cu.array([4] * 500), cu.ones((4, 8), "float32")
    results = [cu.nn.embedding(ids, table) for _ in range(200)]
    with pytest.raises(IndexError, match=BAD_ID):
        np.asarray(results[0])
    assert np.isnan(np.asarray(results[-1])).all()


def test_closing_or_the_call_itself_raises_a_bad_id(backend):
    with pytest.raises(IndexError, match=BAD_ID), pk.Context(backend=backend) as cu:
        embed_bad_id(cu)
    with pk.Context(backend=backend, execution="sync") as cu:
        with pytest.raises(IndexError, match=BAD_ID):
            embed_bad_id(cu)
        assert cu.ones(3).sum() == 3


def test_a_bad_slot_loses_no_other_token_of_a_long_write(backend):
    with pk.Context(backend=backend, execution="sync") as cu:
        cache, ones = cu.nn.kv_cache(128, 16, 1, 1), cu.ones((2048, 1, 1), "float32")
        with pytest.raises(IndexError, match="the slot -2,"):
            cu.nn.cache_write(cache, ones, ones, cu.arange(2048) - 2)
        assert cache[:, 0].sum() == 2046


def test_an_unseen_bad_id_fails_the_process(run_python):
    done = run_python(
        "-c", "import polykern as pk; pk.nn.embedding(pk.array([4]), pk.ones((4, 8), 'float32'))"
    )
    assert done.returncode == 1
    assert done.stderr.count(BAD_ID) == 1


def test_the_report_adds_no_dependency(cu):
    ids, table = cu.array([1, 2]), cu.ones((4, 8), "float32")
    cu.nn.embedding(ids, table)
    cu.synchronize()
    recording = cu.record()
    results = [cu.nn.embedding(ids, table) for _ in range(2)]
    dag = recording.stop().dag()
    assert dag.count("polykern_embedding") == len(results)
    assert "->" not in dag


@pytest.mark.parametrize("slot", [-2, 6, 2**40])
def test_a_bad_slot_is_skipped(cu, slot):
    cache, ones = cu.nn.kv_cache(2, 3, 1, 4), np.ones((2, 1, 4), np.float32)
    cu.nn.cache_write(cache, ones, ones, cu.array([slot, 4]))
    with pytest.raises(IndexError, match=f"cache_write was given the slot {slot}, .* -1 and 5"):
        cu.synchronize()
    assert_array_equal(cache, reference.cache_write(np.zeros(cache.shape), ones, ones, [-1, 4]))


@pytest.mark.parametrize(("dtype", "group"), [("bfloat16", 4), ("float32", 3)])
@pytest.mark.parametrize(
    ("entry", "value"), [(None, -1), (None, 609), (None, 2**32 + 5), (0, -1), (37, 41)]
)
def test_a_bad_length_or_block_gives_nan_for_its_sequence(cu, dtype, group, entry, value):
    query, cache, table, lengths = scatter_sequences([20, 593], 1, group, 64)
    expected = attend(cu, dtype, query, cache, table, lengths)
    if entry is None:
        lengths[1], message = value, f"the length {value}, which is not between 0 and 608"
    else:
        table[1, entry], message = value, f"the block {value}, which is not between 0 and 40"
    operands = [cu.array(x).astype(dtype) for x in (query, cache)]
    found = cu.nn.paged_attention(*operands, cu.array(table), cu.array(lengths))
    with pytest.raises(IndexError, match=f"paged_attention was given {message}"):
        read(found)
    expected[1] = np.nan
    assert_array_equal(read(found), expected)


def test_no_index_fits_an_empty_table_or_cache(cu):
    found = cu.nn.embedding(cu.array([0]), cu.ones((0, 8), "float32"))
    with pytest.raises(IndexError, match="token id 0"):
        np.asarray(found)
    query, table = cu.ones((1, 3, 64), "float32"), cu.zeros((1, 1), "int32")
    found = cu.nn.paged_attention(query, cu.nn.kv_cache(0, 16, 1, 64), table, [1])
    with pytest.raises(IndexError, match="the length 1, which is not between 0 and 0"):
        np.asarray(found)
