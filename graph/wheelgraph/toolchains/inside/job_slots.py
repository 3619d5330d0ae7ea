"""Share the machine's cores and memory among the compilers of all builds.

How it works
    A build has as many lanes as the machine has slots, and a compiler starts once it has a lane.
    Most calls are cache hits or a configure script's trials, and end in a moment. One that goes on
    needs a slot as well, and is stopped until it has one. But beside each slot there is room for
    one compiler that stays small, so that a link need not wait for another build's long compile.

What must stay true
    Lanes and slots are file locks, which unlike tokens come back after a kill. A compiler that only
    waits gives both up, so compilers that feed each other through pipes cannot deadlock.
"""

from __future__ import annotations

import _signal as signal  # type: ignore[import-not-found]  # `signal` would double our start-up.
import fcntl
import os
import time

_LOOK_SECONDS = 0.25
_FREE_LOOKS = 3
_IDLE_LOOKS = 20
_NICENESS = 10
_SMALL_PAGES = (384 << 20) // os.sysconf("SC_PAGE_SIZE")


def take(folder: str, slots: list[list[int]]) -> list[int]:
    """Wait for a slot, which is a list of cores, and return its locks.

    Only the head of the queue looks for one. Otherwise a build whose next compiler starts the
    moment that its last one ends would keep every other build waiting.
    """
    queue = _open(folder, "queue")
    fcntl.flock(queue, fcntl.LOCK_EX)
    while True:
        for cores in slots:
            if locks := _try_locks(folder, cores):
                os.close(queue)
                return locks
        time.sleep(0.01)


def spare(folder: str, slots: list[list[int]], most: int) -> list[list[int]]:
    """Those that are free now, unless another compiler is queueing."""
    found: list[list[int]] = []
    if queue := _try_locks(folder, ["queue"]):
        for cores in slots:
            if len(found) < most and (locks := _try_locks(folder, cores)):
                found.append(locks)
        _close(queue)
    return found


def supervise(folder: str, slots: list[list[int]], lane: list[int], held: list[int]) -> None:
    """Watch our descendants from now on. `held` are the locks of any slots that they have."""
    busy = idle = 0
    room: list[int] = []

    def settle(*, is_small: bool) -> None:
        """Take a free slot, or else the room beside one, or else wait for a slot."""
        _close(room)
        if free := spare(folder, slots, 1):
            held.extend(free[0])
        elif is_small and (beside := _room_beside(folder, slots)):
            room.extend(beside)
            return
        else:
            held.extend(_take_stopped(folder, slots))
        _give_way()

    def look(*_: object) -> None:
        nonlocal busy, idle
        threads = _descendants().values()
        is_busy = any(state in b"RD" for state, _ in threads)
        busy, idle = busy + is_busy, 0 if is_busy else idle + 1
        if busy >= _FREE_LOOKS and not held:
            settle(is_small=sum(pages for _, pages in threads) < _SMALL_PAGES)
        if idle < _IDLE_LOOKS:
            signal.setitimer(signal.ITIMER_REAL, _LOOK_SECONDS)
        else:
            _close([*lane, *held, *room])

    signal.signal(signal.SIGALRM, look)
    signal.setitimer(signal.ITIMER_REAL, _LOOK_SECONDS)


def _room_beside(folder: str, slots: list[list[int]]) -> list[int]:
    return next(filter(None, (_try_locks(folder, [f"beside-{it[0]}"]) for it in slots)), [])


def _take_stopped(folder: str, slots: list[list[int]]) -> list[int]:
    stopped: set[int] = set()
    try:
        while found := _descendants().keys() - stopped:  # One may have forked meanwhile.
            stopped |= found
            _send(signal.SIGSTOP, found)
        return take(folder, slots)
    finally:
        _send(signal.SIGCONT, stopped)


def _give_way() -> None:
    """Short steps hold up whole builds, so they get the processor before long compiles do."""
    for thread in _descendants():
        try:
            os.setpriority(os.PRIO_PROCESS, thread, os.nice(0) + _NICENESS)
        except OSError:
            continue  # It has ended, or has given way further by itself.


def _send(number: int, threads: set[int]) -> None:
    for thread in threads:
        try:
            os.kill(thread, number)
        except ProcessLookupError:
            continue


def _descendants() -> dict[int, tuple[bytes, int]]:
    """The state of each of their threads. A first thread also has its process's pages of memory."""
    children: dict[int, list[tuple[int, tuple[bytes, int]]]] = {}
    for process in filter(str.isdigit, os.listdir("/proc")):
        try:
            for thread in os.listdir(f"/proc/{process}/task"):
                with open(f"/proc/{process}/task/{thread}/stat", "rb") as file:
                    state, parent, *rest = file.read().rpartition(b")")[2].split()
                pages = int(rest[19]) if thread == process else 0
                children.setdefault(int(parent), []).append((int(thread), (state, pages)))
        except (OSError, ValueError):
            continue  # It has ended.
    found = children.pop(os.getpid(), [])
    for descendant, _ in found:
        found += children.pop(descendant, [])
    return dict(found)


def _try_locks(folder: str, names: list[int] | list[str]) -> list[int]:
    """All of them, or none."""
    locks = [_open(folder, name) for name in names]
    try:
        for lock in locks:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        _close(locks)
        return []
    return locks


def _open(folder: str, name: object) -> int:
    return os.open(f"{folder}/{name}", os.O_CREAT | os.O_WRONLY, 0o644)


def _close(descriptors: list[int]) -> None:
    while descriptors:
        os.close(descriptors.pop())
