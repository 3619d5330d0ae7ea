"""What a compiler's name runs: run the compiler through ccache, in a job slot, and note it.

It starts once for each compile, so it imports little.
"""

from __future__ import annotations

import _signal as signal  # type: ignore[import-not-found]  # `signal` would double our start-up.
import os
import sys

import job_slots  # type: ignore[import-not-found]
from recording import Recorder, value  # type: ignore[import-not-found]

_HELD = "_WHEELGRAPH_SLOT"
# Such calls are short, or feed a pipe whose reader may need the slot.
_LIGHT = ("-E", "-M", "-MM", "-", "--version", "-dumpmachine", "-dumpversion", "-###", "-vV")
# Where CMake and Meson try the compiler out. The names are random, so nothing there is ever a hit.
_TRIAL_FOLDERS = ("/CMakeFiles/CMakeScratch/TryCompile-", "/meson-private/tmp")
# A link may have fewer partitions than slots, and other builds wait for the slots that it holds.
_MOST_FOR_A_LINK = 4
# A compiler wanders over a large heap, and is quicker when malloc asks for huge pages.
_HUGE_PAGES = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864"


def main(
    compiler: list[str],
    folder: str,
    lanes: str,
    slots: list[list[int]],
    ccache: dict[str, str],
    headers: list[str],
    libraries: list[str],
    record: str,
) -> None:
    """`folder` and `lanes` hold job_slots.py's locks, and steps are noted in the folder `record`.

    `ccache` holds its settings, and its path under "". `headers` and `libraries` are the root's.
    """
    command = [*compiler, *sys.argv[1:]]
    env = {name: text for name, text in os.environ.items() if not name.startswith("CCACHE_")}
    is_light = any(word in _LIGHT for word in command)
    is_nested = _HELD in env
    if not is_nested and not is_light:
        lane = job_slots.take(lanes, slots)
        held = job_slots.spare(folder, slots, _MOST_FOR_A_LINK) if _is_serial_lto(command) else []
        if len(held) > 1:
            command = [f"-flto={len(held)}" if word == "-flto" else word for word in command]
        job_slots.supervise(folder, slots, lane, [lock for locks in held for lock in locks])
        env[_HELD] = "1"
        env.setdefault("GLIBC_TUNABLES", _HUGE_PAGES)
    if "clang" in os.path.basename(compiler[0]) and value(command, "-x").endswith("-header"):
        # Otherwise it holds its files' times, and is useless in the next build's tree.
        command += ["-Xclang", "-fno-pch-timestamp"]
    step = Recorder(command, env, record)
    # Only for one source can a hit say which headers it had.
    if ccache and "-c" in command and not is_light and len(step.sources) == 1 and not _is_trial():
        from caching import compile_cached  # type: ignore[import-not-found]

        status = compile_cached(run, step, ccache, headers)
    else:
        status = run(step.command, step.env)
    step.finish(succeeded=not status, nested=is_nested, libraries=libraries)
    os._exit(status)  # An orderly exit would drop the handler of a timer that is still running.


def _is_trial() -> bool:
    folder = os.getcwd()
    return any(part in folder for part in _TRIAL_FOLDERS)


def _is_serial_lto(command: list[str]) -> bool:
    """A link by Debian's cross GCC, which compiles its partitions in turn unless given a number.

    The number changes no byte. Before GCC 10 it was written into the debug information.
    """
    name = command[0].removeprefix("/run/host/")
    if name == command[0] or "-flto" not in command or "-c" in command or "-S" in command:
        return False
    return (name[:-3] if name[-2:].isdigit() else name).endswith(("-gcc", "-g++"))


def run(argv: list[str], env: dict[str, str]) -> int:
    child = os.posix_spawn(argv[0], argv, env, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return status if status >= 0 else 128 - status
