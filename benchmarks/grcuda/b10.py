"""A convolutional network with two towers. The size must be a multiple of 20."""

import inputs
from harness import IN, INT, OUT, REPETITIONS, array, fill, kernel, report, size, upload

n = size(60)
if n % 20:
    raise SystemExit("the size must be a multiple of 20")
length = 16 * (n // 20) ** 2
towers = [inputs.tower(n, t) for t in range(2)]
first, second = ([upload("float", tower[k]) for tower in towers] for k in (1, 2))
images, maps, pooled, tops = (
    [array(f"float[{k}]") for _ in towers]
    for k in (n * n, 8 * (n // 2) ** 2, 8 * (n // 10) ** 2, length)
)
features, score = array(f"float[{2 * length}]"), array("float[1]")
dense = upload("float", inputs.dense(2 * length))
blocks = 8
convolve = kernel("b10", "convolve", OUT, IN, IN, INT, INT, INT)
convolve_first, convolve_second = (convolve([blocks / 2] * 2, (8, 8), 36 * k) for k in (8, 8 * 16))
pool = kernel("b10", "pool", OUT, IN, INT, INT)([blocks / 4] * 3, (4.0, 4.0, 4.0))
concatenate = kernel("b10", "concatenate", OUT, IN, IN, INT)(blocks, 32)
dot = kernel("reduce", "dot", OUT, IN, IN, INT)(blocks, 32)

for repetition in range(REPETITIONS):
    score[0] = 0
    for t in range(2):
        fill(images[t], towers[t][0])
    for t in range(2):
        convolve_first(maps[t], images[t], first[t], n, 1, 8)
    for t in range(2):
        pool(pooled[t], maps[t], n // 2, 8)
    for t in range(2):
        convolve_second(tops[t], pooled[t], second[t], n // 10, 8, 16)
    concatenate(features, *tops, length)
    dot(score, features, dense, 2 * length)
    report(repetition, score=score, features=features)
