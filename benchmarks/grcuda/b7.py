"""HITS: two crossing chains, with host writes in the loop."""

import inputs
import numpy as np
from harness import IN, INT, OUT, REPETITIONS, array, fill, kernel, report, size

n = size(100)
rows, columns = inputs.edges(n)
host = inputs.csr(n, rows, columns, np.ones(3 * n)) + inputs.csr(n, columns, rows, np.ones(3 * n))
matrices = [array(f"int[{part.size}]") for part in host]
a1, a2, h1, h2, a_sum, h_sum = (array(f"float[{k}]") for k in (n, n, n, n, 1, 1))
a_row, h_row = array("int[1]"), array("int[1]")
spmv = kernel("spmv", "spmv_int", OUT, OUT, IN, IN, IN, IN, INT)((n + 31) // 32, 32, 4 * 32)
total = kernel("reduce", "sum", OUT, IN, INT)(16, 32)
divide = kernel("b7", "divide", OUT, IN, IN, INT)(16, 32)

for repetition in range(REPETITIONS):
    for part, values in zip(matrices, host, strict=True):
        fill(part, values)
    for i in range(n):
        a1[i] = a2[i] = h1[i] = h2[i] = 1.0
    for _ in range(5):
        spmv(a2, a_row, *matrices[3:], h1, n)
        spmv(h2, h_row, *matrices[:3], a1, n)
        total(a_sum, a2, n)
        total(h_sum, h2, n)
        divide(a1, a2, a_sum, n)
        divide(h1, h2, h_sum, n)
        a_sum[0] = h_sum[0] = a_row[0] = h_row[0] = 0.0
    report(repetition, authorities=a1, hubs=h1)
