"""Conjugate gradient: the host computes between launches."""

import inputs
import numpy as np
from harness import IN, INT, OUT, REPETITIONS, array, fill, kernel, report, size, upload

n = size(100)
offsets, columns, values = inputs.csr(n, *inputs.positive_definite(n))
matrix = upload("int", offsets), upload("int", columns), upload("float", values)
b, next_row = upload("float", inputs.uniform(2, n)), array("int[1]")
x, y, p, r, t1, t2 = (array(f"float[{k}]") for k in (n, n, n, n, 1, 1))
spmv = kernel("spmv", "spmv_float", OUT, OUT, IN, IN, IN, IN, INT)((n + 31) // 32, 32, 4 * 32)
dot = kernel("reduce", "dot", OUT, IN, IN, INT)(32, 32)
add_scaled = kernel("b9", "add_scaled", OUT, IN, "float", IN, INT)(32, 32)
copy = kernel("b9", "copy", OUT, IN, INT)(32, 32)

for repetition in range(REPETITIONS):
    fill(x, np.ones(n))
    t1[0] = 0.0
    spmv(y, next_row, *matrix, x, n)
    next_row[0] = 0.0
    add_scaled(r, b, -1, y, n)
    copy(p, r, n)
    dot(t1, r, r, n)
    for _ in range(4):
        spmv(y, next_row, *matrix, p, n)
        t2[0] = 0
        dot(t2, p, y, n)
        alpha, before = t1[0] / t2[0], t1[0]
        t1[0] = next_row[0] = 0.0
        add_scaled(x, x, alpha, p, n)
        add_scaled(r, r, -alpha, y, n)
        dot(t1, r, r, n)
        add_scaled(p, r, t1[0] / before, p, n)
    report(repetition, x=x)
