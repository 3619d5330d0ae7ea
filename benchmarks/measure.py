"""Time commands, counting the CPU time of all that they start."""

from __future__ import annotations

import contextlib
import ctypes
import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} s wall, {self.cpu:.2f} s CPU, {self.megabytes:.0f} MB"


def median(costs: Sequence[Cost]) -> Cost:
    """The middle run by CPU time."""
    return sorted(costs, key=lambda cost: cost.cpu)[len(costs) // 2]


def measure(
    command: Sequence[str | Path],
    folder: Path,
    env: Mapping[str, str] | None = None,
    kill_after: float | None = None,
) -> Cost:
    # A sandbox's first process outlives bubblewrap. Adopt it, or its CPU time is lost.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    output = folder / "output.log"
    started = time.perf_counter()
    with output.open("wb") as file:
        process = subprocess.Popen(
            command, cwd=folder, env={**os.environ, **(env or {})}, stdout=file, stderr=file
        )
    if kill_after:
        time.sleep(kill_after)
        process.kill()
        process.wait()
    usages, status = [], 0
    with contextlib.suppress(ChildProcessError):
        while True:
            pid, ended, usage = os.wait4(-1, 0)
            usages.append(usage)
            if pid == process.pid:
                status = process.returncode = os.waitstatus_to_exitcode(ended)
    if status or (kill_after and process.returncode >= 0):
        raise SystemExit(f"{command} did not go as planned:\n{output.read_text()[-3000:]}")
    return Cost(
        time.perf_counter() - started,
        sum(usage.ru_utime + usage.ru_stime for usage in usages),
        max((usage.ru_maxrss for usage in usages), default=0) / 1024,
    )
