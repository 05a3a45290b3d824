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
