"""Image sharpening: three branches over 2-D arrays."""

import inputs
from harness import IN, INT, OUT, REPETITIONS, array, fill, kernel, report, size

n = size(40)
image, small, large, soft, m1, m2, sharp, mixed, out = (array(f"float[{n}][{n}]") for _ in range(9))
low, high = array("float[1]"), array("float[1]")
filters = [(array(f"float[{d}][{d}]"), inputs.gaussian(d, s)) for d, s in [(3, 1), (5, 10), (3, 5)]]
for target, values in [(image, inputs.uniform(0, n, n)), *filters]:
    for i, row in enumerate(values):
        fill(target[i], row)
blocks = 8
grid = (blocks / 2, blocks / 2)
blur = kernel("b8", "blur", OUT, IN, INT, IN, INT)
sobel = kernel("b8", "sobel", OUT, IN, INT)(grid, (8, 8))
maximum, minimum = (kernel("b8", k, OUT, IN, INT)(blocks, 32) for k in ("maximum", "minimum"))
stretch = kernel("b8", "stretch", OUT, IN, IN, INT)(blocks, 32)
unsharp = kernel("b8", "unsharp", OUT, OUT, IN, "float", INT)(blocks, 32)
blend = kernel("b8", "blend", OUT, IN, IN, IN, INT)(blocks, 32)
clear = kernel("b8", "clear", OUT, INT)(blocks, 32)

for repetition in range(REPETITIONS):
    low[0] = high[0] = 0
    clear(out, 0)
    clear(out, 0)
    for blurred, (weights, _) in zip((small, large, soft), filters, strict=True):
        blur(grid, (8, 8), 4 * len(weights) ** 2)(blurred, image, n, weights, len(weights))
    sobel(m1, small, n)
    sobel(m2, large, n)
    maximum(high, m2, n * n)
    minimum(low, m2, n * n)
    stretch(m2, low, high, n * n)
    unsharp(sharp, image, soft, 0.5, n * n)
    blend(mixed, sharp, large, m2, n * n)
    blend(out, mixed, small, m1, n * n)
    report(repetition, image=out)
