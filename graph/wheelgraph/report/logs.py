"""Logs, cut down to what a page can hold."""

from __future__ import annotations

import os
import re
from pathlib import Path

# Colours and cursor movements, then other control characters but tab and newline.
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]")


def excerpt(path: Path, limit: int) -> str:
    """The whole log, or about `limit` bytes: a little of its start, and its end."""
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return ""
    with file:
        size = os.fstat(file.fileno()).st_size
        if size <= limit:
            return plain(file.read(size).decode(errors="replace"))
        head = file.read(limit // 8)
        file.seek(size - (limit - len(head)))
        tail = file.read(limit - len(head))
    head, tail = head.rpartition(b"\n")[0] or head, tail.partition(b"\n")[2] or tail
    gap = f"\n[{size - len(head) - len(tail):,} bytes left out]\n".encode()
    return plain((head + gap + tail).decode(errors="replace"))


def plain(text: str) -> str:
    return _TERMINAL_CODES.sub("", re.sub("\r\n?", "\n", text))
