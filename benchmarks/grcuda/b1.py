"""Difference of squares: two roots and a join."""

from harness import IN, INT, OUT, REPETITIONS, array, kernel, report, size

n = size(1000)
x, y, x1, y1 = (array(f"float[{n}]") for _ in range(4))
total = array("float[1]")
square = kernel("b1", "square", OUT, IN, INT)(16, 32)
reduce = kernel("reduce", "sum_differences", OUT, IN, IN, INT)(16, 32)

for repetition in range(REPETITIONS):
    for i in range(n):
        x[i], y[i] = 1 / (i + 1), 2 / (i + 1)
    total[0] = 0
    square(x1, x, n)
    square(y1, y, n)
    reduce(total, x1, y1, n)
    report(repetition, total=total, x1=x1, y1=y1)
