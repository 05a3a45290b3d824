import numpy as np

from .runner import floats, ints


def sort_bitonic(t):
    x = t.random.permutation(512).reshape(2, 256).astype(np.float32)
    keys, values = t.launch("sort_bitonic", (2, 256), x, ints(2, 256))
    t.expect(keys, np.sort(x))
    t.expect(values, np.argsort(x))


def sort_in_warp(t):
    x = t.integers(-50, 50, (6, 32))
    t.expect(t.launch("sort_in_warp", (2, 96), x), np.sort(x))


def sort_odd_even(t):
    x = t.integers(-30000, 30000, 127, np.int16)
    t.expect(t.launch("sort_odd_even", (1, 64), x, 127), np.sort(x))


def sort_radix(t):
    x = t.integers(0, 2**16, (3, 128), np.uint16)
    t.expect(t.launch("sort_radix", (3, 128), x), np.sort(x))


def merge_path(t):
    a, b = np.sort(t.integers(0, 300, 500)), np.sort(t.integers(100, 400, 333))
    t.expect(t.launch("merge_path", (2, 64), a, 500, b, 333, ints(833)), np.sort([*a, *b]))


def sort_recursive(t):
    x = t.integers(-99, 99, (50, 10))
    t.expect(t.launch("sort_recursive", (1, 50), x), np.sort(x))


def top_five(t):
    x = t.normal((40, 60))
    t.expect(t.launch("top_five", (1, 40), x, floats(40, 5), 60), -np.sort(-x)[:, :5])


def histogram_shared(t):
    x = t.integers(0, 256, 8000, np.uint8)
    bins = t.launch("histogram_shared", (4, 96), x, np.zeros(256, np.uint32), 2000)
    t.expect(bins, np.bincount(x, minlength=256))


def histogram_matched(t):
    x = t.integers(0, 32, 1024)
    bins = t.launch("histogram_matched", (1, (32, 4)), x, ints(32), 1024)
    t.expect(bins, np.bincount(x, minlength=32))


def scatter_max(t):
    keys, values = t.integers(0, 7, 512), t.normal(512, np.float64)
    out = t.launch("scatter_max", (4, 128), keys, values, np.full(7, -np.inf))
    t.expect(out, [values[keys == key].max() for key in range(7)])


def hash_table(t):
    keys = t.integers(1, 513, 640, np.uint32)
    table = t.launch("table_insert", (5, 128), np.zeros((499, 2), np.uint32), 499, keys)
    counts = t.launch("table_count", (4, 128), table, 499, np.zeros(512, np.uint32))
    t.expect(counts, np.bincount(keys - 1, minlength=512))


def locked_accounts(t):
    accounts = t.integers(0, 5, 256)
    _, balances = t.launch("locked_accounts", (4, 64), accounts, ints(5), ints(5))
    t.expect(balances, np.bincount(accounts, np.arange(256)))


def ticket_lock_shared(t):
    x = t.integers(-999, 999, (2, 48))
    t.expect(t.launch("ticket_lock_shared", (2, 48), x, ints(2)), x.sum(1))


def producer_consumer(t):
    x = t.integers(-999, 999, (9, 32))
    t.expect(t.launch("producer_consumer", (1, 64), x, ints(9, 32), 9), 3 * x[:, ::-1])
