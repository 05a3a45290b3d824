"""Runs the polykern command of the build under test."""

import os
import subprocess

from locations import COMMAND


def run_command(*arguments, env=(), timeout=300, **options):
    """`env` adds to this process's environment."""
    return subprocess.run(
        [COMMAND, *arguments],
        env={**os.environ, **dict(env)},
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
        check=False,
        **options,
    )


def evaluate_with_small_files(script):
    """Runs a script on the CPU back end, in a process that can write no file beyond 4 KiB."""
    limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 8; exec "$@"', "sh"]
    # ThreadSanitizer crashes sh if preloaded. A build that counts lines would cut its files short.
    env = {**os.environ, "LD_PRELOAD": "", "GCOV_PREFIX": os.devnull}
    command = [*limited, COMMAND, "eval", "--backend=cpu", script]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)
