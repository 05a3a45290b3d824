"""Black-Scholes: independent launches."""

import inputs
from harness import IN, INT, OUT, REPETITIONS, array, fill, kernel, report, size

n = size(100)
spots, prices = ([array(f"double[{n}]") for _ in range(inputs.OPTIONS)] for _ in range(2))
price = kernel("b5", "black_scholes", OUT, IN, INT, *["double"] * 4)(16, 32)

for repetition in range(REPETITIONS):
    for x, values in zip(spots, 59.5 + inputs.uniform(0, inputs.OPTIONS, n), strict=True):
        fill(x, values)
    for x, y in zip(spots, prices, strict=True):
        price(y, x, n, 0.08, 0.3, 1, 60)
    report(repetition, prices=prices)
