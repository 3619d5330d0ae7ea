"""Keep Python's cycle collector out of the way while modules load or a large graph is made."""

from __future__ import annotations

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many small objects and no garbage, which would be scanned repeatedly."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if not gc.get_freeze_count():
                # This moves them to the oldest generation, or the next allocation would scan them.
                gc.freeze()
                gc.unfreeze()
            gc.enable()


@cache
def exit_quickly() -> None:
    """Spare the process its last collections, which scan every object only to free its memory."""
    atexit.register(gc.freeze)
