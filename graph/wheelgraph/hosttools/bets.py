"""Running a program at host speed is a bet that it will not need the target. These are the results.

Programs in the sandbox append to two files, which wheelgraph reads after each command:
`emulated` has a line for each program that must not run at host speed, or `*` for all of them.
`lost` has a line for each program that found this out too late, so that the step must be redone.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from wheelgraph.fs import write_file
from wheelgraph.sandbox.bubblewrap import WORK, Sandbox
from wheelgraph.sources import inner

FOLDER = "host-speed"  # in the work folder
EVERY_PROGRAM = "*"
ROOT_TOOLS = "the root's own tools"
# In the place of each of those, in a root that has not been given them.
STUB = f"""\
#!/bin/sh
mkdir -p {WORK}/{FOLDER} && cd {WORK}/{FOLDER}
echo "{ROOT_TOOLS}" >>emulated
echo "${{0##*/}} needs the target, for {ROOT_TOOLS}" | tee -a lost >&2
exit 127
"""
_MOST_BYTES = 1 << 20


def folder(sandbox: Sandbox) -> str:
    """Where programs in the sandbox find the two files."""
    (sandbox.work / FOLDER).mkdir(exist_ok=True)
    return sandbox.inside(sandbox.work / FOLDER)


def is_off(work: Path, program: str) -> bool:
    return not {program, EVERY_PROGRAM}.isdisjoint(emulated(work))


def lost(work: Path) -> list[str]:
    return _lines(work, "lost")


def emulated(work: Path) -> list[str]:
    return _lines(work, "emulated")


def emulate(work: Path, programs: Iterable[str]) -> None:
    write_file(work / FOLDER / "emulated", "".join(f"{name}\n" for name in programs))


def _lines(work: Path, name: str) -> list[str]:
    if not (work / FOLDER / name).is_file():
        return []
    with inner(work, f"{FOLDER}/{name}").open(errors="replace") as file:
        return list(dict.fromkeys(file.read(_MOST_BYTES).splitlines()))
