"""For tests that involve time, and must pass however busy the machine is."""

import os
import time

PATIENCE_SECONDS = 240

# A device function for a kernel's source. It reads the clock, so it needs no calibration.
PAUSE = r"""
__device__ void pause(long long ns) {
    long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start) :: "memory");
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now) :: "memory");
    while (now - start < ns);
}
"""

# For a child's script. Ctrl-C comes `after` seconds into the wait, and never before it.
INTERRUPT = """
import os, signal, sys, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)

def interrupt(wait, after=0.1):
    def press_ctrl_c():
        begun.wait()
        time.sleep(after)
        os.kill(os.getpid(), signal.SIGINT)

    sys.setswitchinterval(1000)  # The thread then runs only once the wait lets go of the GIL.
    begun = threading.Event()
    threading.Thread(target=press_ctrl_c).start()
    try:
        begun.set()
        wait()
    except KeyboardInterrupt:
        print("interrupted")
"""


def repeat_until(condition, pause=0.0):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)


def endless_source(gate):
    """A source that makes NVRTC open the pipe `gate`, and then block on a pipe with no writer."""
    never = gate.with_name("never")
    os.mkfifo(never)
    return f'#if __has_include("{gate}")\n#endif\n#include "{never}"'
