import numpy as np

from .runner import DOUBLE, SINGLE, floats, ints

FAR = 1 << 20


def _compressed(matrix):
    """The row starts, columns and values of a matrix's nonzeros."""
    rows, columns = np.nonzero(matrix)
    starts = np.searchsorted(rows, np.arange(len(matrix) + 1))
    return starts.astype(np.int32), columns.astype(np.int32), matrix[rows, columns]


def _coordinates(matrix):
    return np.ascontiguousarray(np.argwhere(matrix), np.int32)


def _graph(t, size, density):
    return (t.random.random((size, size)) < density) & ~np.eye(size, dtype=bool)


def _distances(weights):
    distances = np.where(weights, weights, FAR)
    np.fill_diagonal(distances, 0)
    for k in range(len(weights)):
        distances = np.minimum(distances, distances[:, [k]] + distances[k])
    return distances


def product_tiled(t):
    a, b = t.normal((37, 50)), t.normal((50, 29))
    c = t.launch("product_tiled<16>", ((2, 3), (16, 16)), a, b, floats(37, 29), 37, 29, 50)
    t.expect(c, a.astype(float) @ b, SINGLE)


def product_in_registers(t):
    a, b = t.normal((2, 64, 64))
    c = t.launch("product_in_registers", ((2, 2), 64), a, b, floats(64, 64), 64)
    t.expect(c, a.astype(float) @ b, SINGLE)


def product_int8(t):
    a, b = t.integers(-128, 128, (2, 20, 44), np.int8)
    t.expect(t.launch("product_int8", (20, 20), a, b, ints(20, 20), 11), a.astype(int) @ b.T)


def transpose(t):
    x = t.normal((45, 70))
    t.expect(t.launch("transpose", ((3, 2), (32, 8)), x, floats(70, 45), 45, 70), x.T)


def cholesky(t):
    x = t.normal((3, 12, 12), np.float64)
    x = x @ x.transpose(0, 2, 1) + 12 * np.eye(12)
    t.expect(t.launch("cholesky", (3, (12, 12)), x), np.linalg.cholesky(x), DOUBLE)


def tridiagonal(t):
    equations = t.normal((100, 4))
    below, diagonal, above, right = equations.T
    diagonal += 9
    below[0] = above[-1] = 0
    matrix = np.diag(below[1:], -1) + np.diag(diagonal) + np.diag(above[:-1], 1)
    x = t.launch("tridiagonal", (1, 100, 1600), equations, floats(100))
    t.expect(x, np.linalg.solve(matrix.astype(float), right), SINGLE)


def _spmv(t, name, shape):
    matrix, x = (
        t.normal((101, 101)) * _graph(t, 101, np.linspace(0, 0.5, 101)[:, None]),
        t.normal(101),
    )
    y = t.launch(name, shape, 101, *_compressed(matrix), x, floats(101))
    t.expect(y, matrix.astype(float) @ x, SINGLE)


def spmv_row_a_thread(t):
    _spmv(t, "spmv_row_a_thread", (2, 64))


def spmv_row_a_group(t):
    _spmv(t, "spmv_row_a_group", (7, 128))


def spmm_coordinates(t):
    a, b = t.normal((40, 40), np.float64) * _graph(t, 40, 0.2), t.normal((40, 12), np.float64)
    at = _coordinates(a)
    c = t.launch("spmm_coordinates", (3, (12, 5)), len(at), at, a[a != 0], b, np.zeros((40, 12)))
    t.expect(c, a @ b, DOUBLE)


def search_frontier(t):
    graph = _graph(t, 128, 0.025)
    source = graph.sum(1).argmax()
    starts, edges, _ = _compressed(graph)
    depths, frontier, size, depth = ints(128) - 1, ints(128), 1, 0
    depths[source], frontier[0] = 0, source
    while size:
        depth += 1
        depths, frontier, (size,) = t.launch(
            "search_frontier",
            (2, 64),
            starts,
            edges,
            depths,
            frontier,
            size,
            ints(128),
            ints(1),
            depth,
        )
    distances = _distances(graph)[source]
    t.expect(depths, np.where(distances < FAR, distances, -1))


def shortest_paths(t):
    weights = t.integers(1, 99, (70, 70)) * _graph(t, 70, 0.06)
    out = t.launch("shortest_paths", (5, 70, 280), *_compressed(weights), ints(5, 70))
    t.expect(out, _distances(weights)[:5])


def join_components(t):
    graph = _graph(t, 128, 0.006)
    edges = _coordinates(graph)
    roots = t.launch("join_components", (4, 64), edges, len(edges), np.arange(128, dtype=np.int32))
    for _ in range(7):
        roots = roots[roots]
    t.expect(roots, (_distances(graph | graph.T) < FAR).argmax(1))


def count_triangles(t):
    graph = _graph(t, 64, 0.15)
    graph |= graph.T
    neighbours = np.packbits(graph, axis=1, bitorder="little").view(np.uint64)
    walks = np.linalg.matrix_power(graph.astype(int), 3)
    t.expect(t.launch("count_triangles", (1, 64), neighbours, ints(64)), walks.diagonal() // 2)


def edit_distance(t):
    words, other = t.integers(65, 69, (6, 32), np.int8), t.integers(65, 69, 41, np.int8)
    table = np.add.outer(np.arange(33), np.arange(42))[..., None].repeat(6, 2)
    for i, j in np.ndindex(32, 41):
        gap = np.minimum(table[i, j + 1], table[i + 1, j]) + 1
        table[i + 1, j + 1] = np.minimum(gap, table[i, j] + (words[:, i] != other[j]))
    t.expect(t.launch("edit_distance", (6, 32), words, other, 41, ints(6)), table[-1, -1])
