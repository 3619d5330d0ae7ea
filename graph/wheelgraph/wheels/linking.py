"""How the native files of an installed wheel find their libraries."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from wheelgraph.wheels.archive import installed_path
from wheelgraph.wheels.elf import Elf

LIBPYTHON = re.compile(r"libpython3(\.\d+[a-z]*)?\.so(\.\d+)*")
_ORIGIN = re.compile(r"\$(ORIGIN|\{ORIGIN\})(?=/|$)")


def is_excluded(library: str, patterns: Iterable[str]) -> bool:
    """`libfoo.so` also matches `libfoo.so.1`."""
    name = posixpath.basename(library)
    return any(fnmatchcase(name, p) or fnmatchcase(name, f"{p}.[0-9]*") for p in patterns)


def is_portable(entry: str) -> bool:
    """Whether a RUNPATH entry means the same wherever the wheel is installed."""
    return _ORIGIN.match(entry) is not None


def expand(entry: str, origin: str) -> str:
    return _ORIGIN.sub(lambda _: origin, entry, count=1)


def folder_of(member: str) -> str:
    return posixpath.dirname(installed_path(member) or member) or "."


def searched_folders(member: str, entries: Iterable[str]) -> list[str]:
    """The folders, relative to site-packages, that these RUNPATH entries of a member name."""
    return [posixpath.normpath(expand(e, folder_of(member))) for e in entries if is_portable(e)]


def entry_for(member: str, folder: str) -> str:
    """The RUNPATH entry that leads from a member to a folder of site-packages."""
    relative = posixpath.relpath(f"/{folder}", f"/{folder_of(member)}")
    return "$ORIGIN" if relative == "." else f"$ORIGIN/{relative}"


class Siblings:
    """The libraries in one wheel, by the names that NEEDED may call them."""

    def __init__(self, files: Mapping[str, Elf]) -> None:
        self._files = files
        self._by_name: dict[str, list[str]] = {}
        for member, elf in files.items():
            for name in {posixpath.basename(member), elf.soname or ""} - {""}:
                self._by_name.setdefault(name, []).append(member)

    def reached(self, member: str, library: str) -> str | None:
        """The file that the loader finds for `library` through the member's own RUNPATH."""
        if "/" in library:
            wanted = searched_folders(member, [library])
        else:
            folders = searched_folders(member, self._files[member].search_path)
            wanted = [posixpath.normpath(f"{folder}/{library}") for folder in folders]
        named = self._by_name.get(posixpath.basename(library), [])
        places = {installed_path(name) or name: name for name in named}
        return next((places[place] for place in wanted if place in places), None)

    def nearest(self, member: str, library: str) -> str | None:
        """The file that `library` means, by name or SONAME, whether or not the loader finds it."""
        base = posixpath.basename(library)
        return self.reached(member, library) or min(
            self._by_name.get(base, []),
            key=lambda name: (
                posixpath.basename(name) != base,
                -len(posixpath.commonpath([member, name])),
                name,
            ),
            default=None,
        )
