"""Run wheelgraph and Nox as a user would."""

import os
import subprocess
import sys


def run_module(module, *args, cwd=None, env=None, timeout=900):
    """`env` is laid over the test's environment; a value of None unsets the variable."""
    merged = {**os.environ, **(env or {})}
    return subprocess.run(
        [sys.executable, "-m", module, *map(str, args)],
        cwd=cwd,
        env={name: str(value) for name, value in merged.items() if value is not None},
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )


def wheelgraph(*args, **options):
    return run_module("wheelgraph", *args, **options)


def nox(*args, **options):
    return run_module("nox", *args, **options)
