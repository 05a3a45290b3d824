"""Runs code in a child process whose memory and processor time are capped."""

import os

import pytest

needs_plain_build = pytest.mark.skipif(
    "LD_PRELOAD" in os.environ, reason="a sanitizer takes memory, time and stack of its own"
)

CAPS = """
import resource
import polykern as pk
# The library's threads have large stacks, so the cap is on top of what they reserve.
pk.eval("int[1]")[0] = 1
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + ({mib} << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, ({seconds},) * 2)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
"""


def run_capped(run_python, source, *, mib=1024, seconds=10, **options):
    """Returns the output. The CPU back end runs it: the driver reserves terabytes of addresses."""
    environment = {"POLYKERN_BACKEND": "cpu", "MALLOC_ARENA_MAX": "1"}
    capped = CAPS.format(mib=mib, seconds=seconds) + source
    result = run_python("-c", capped, env=environment, **options)
    assert result.returncode == 0, result.stderr[-2000:]
    return result.stdout
