"""y = 2 x + y."""

from harness import IN, INT, OUT, REPETITIONS, array, kernel, report, size

n = size(1000)
x, y = array(f"float[{n}]"), array(f"float[{n}]")
saxpy = kernel("saxpy", "saxpy", OUT, IN, "float", INT)

for repetition in range(REPETITIONS):
    for i in range(n):
        x[i], y[i] = i, 1
    saxpy(8, 128)(y, x, 2, n)
    report(repetition, y=y)
