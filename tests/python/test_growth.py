"""Ten times the input costs about ten times the processor time and memory."""

import growth
import pytest
from capped import needs_plain_build

pytestmark = needs_plain_build

MOST = 25  # a cost that grows with the square gives 100
HEAD_START = 4 << 20  # the pools have this much in memory before a case begins
ENVIRONMENT = {
    "POLYKERN_BACKEND": "cpu",
    "POLYKERN_CPU_COMPILER": "libtcc",
    "POLYKERN_CACHE": "off",
    "OPENBLAS_NUM_THREADS": "1",  # NumPy's threads spin for a while after it is imported
}


@pytest.mark.parametrize("name", growth.CASES)
def test_cost_grows_as_the_input_does(run_python, name):
    def measure(size):
        result = run_python(growth.__file__, name, size, env=ENVIRONMENT)
        assert result.returncode == 0, result.stderr
        return map(float, result.stdout.split())

    size = growth.CASES[name][1]
    # Even processor time varies on a busy machine, but a bad algorithm fails every attempt.
    for _ in range(4):
        (seconds, memory), (more_seconds, more_memory) = measure(size), measure(10 * size)
        ratios = more_seconds / seconds, more_memory / (memory + HEAD_START)
        print(f"{name}: {more_seconds:.2f} s, time x{ratios[0]:.1f}, memory x{ratios[1]:.1f}")
        if max(ratios) < MOST:
            break
    assert max(ratios) < MOST
