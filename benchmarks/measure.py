"""Time commands, counting the CPU time of all that they start."""

from __future__ import annotations

import contextlib
import ctypes
import multiprocessing
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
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


def in_turns(rounds: int, one: Callable[[], Cost], other: Callable[[], Cost]) -> tuple[Cost, Cost]:
    """Each side's median. They take turns, so that a drift in the machine's speed slows both."""
    ones, others = zip(*((one(), other()) for _ in range(rounds)), strict=True)
    return _median(ones), _median(others)


def _median(costs: Sequence[Cost]) -> Cost:
    return sorted(costs, key=lambda cost: cost.wall)[len(costs) // 2]


def measure(
    command: Sequence[str | Path],
    folder: Path,
    env: Mapping[str, str] | None = None,
    kill_after: float | None = None,
) -> Cost:
    """In a process of its own, whose only children are then the command's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(_measure, command, folder, env, kill_after).result()


def _measure(
    command: Sequence[str | Path],
    folder: Path,
    env: Mapping[str, str] | None,
    kill_after: float | None,
) -> Cost:
    # A sandbox's first process outlives bubblewrap. Adopt it, or its CPU time is lost.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    output = folder / "output.log"
    started = time.perf_counter()
    # With that variable set, each start of a program would be timed compiling its own source.
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **(env or {})}
    pid = _start(command, folder, variables, output)
    usages, status = [], None
    try:
        if kill_after:
            time.sleep(kill_after)
            os.kill(pid, signal.SIGKILL)
        with contextlib.suppress(ChildProcessError):
            while True:
                child, ended, usage = os.wait4(-1, 0)
                usages.append(usage)
                if child == pid:
                    status = os.waitstatus_to_exitcode(ended)
    finally:
        if status is None:  # Ctrl-C does not reach a shell's background job.
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    if status != (-signal.SIGKILL if kill_after else 0):
        raise SystemExit(f"{command} did not go as planned:\n{output.read_text()[-3000:]}")
    return Cost(
        time.perf_counter() - started,
        sum(usage.ru_utime + usage.ru_stime for usage in usages),
        max((usage.ru_maxrss for usage in usages), default=0) / 1024,
    )


def _start(command: Sequence[str | Path], folder: Path, env: Mapping[str, str], log: Path) -> int:
    """Through a shell that leaves at once, because a child's peak memory starts at its parent's."""
    shell: list[str | Path] = ["sh", "-c", '"$@" >"$0" 2>&1 & echo $!', log]
    return int(subprocess.check_output([*shell, *command], cwd=folder, env=env))
