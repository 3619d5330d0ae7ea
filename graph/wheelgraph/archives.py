"""Unpack archives that nobody has vouched for.

`tarfile`'s own filters are missing from early Python 3.11, so entries are written here.
"""

from __future__ import annotations

import logging
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, cast

from wheelgraph.archive_entries import Entry, Parts, RefusedError, read_entries, split_path
from wheelgraph.files import PARTIAL_PREFIX, remove

log = logging.getLogger("wheelgraph")

_MAX_HOPS = 40  # as in Linux


def unpack(archive: Path, destination: Path, *, strip_top: bool = True) -> None:
    """Unpack a tar or zip file over `destination`, which gains nothing if the archive is refused.

    With `strip_top`, a folder that holds everything else is left out of the paths.
    """
    destination.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=PARTIAL_PREFIX, dir=destination))
    try:
        writer = TreeWriter(staging)
        with read_entries(archive) as entries:
            for entry in entries:
                if entry.kind == "special":
                    log.warning("%s: left out the device or pipe %s", archive.name, entry.name)
                else:
                    writer.add(entry)
        top = _single_folder(staging) if strip_top else staging
        _drop_outward_links(archive, staging, top)
        _merge(top, destination)
    finally:
        remove(staging)


def resolve_within(root: Path, parts: Sequence[str], *, as_root: bool = False) -> Parts | None:
    """Follow the links in a path below `root`; None if it leaves `root` on the way, or loops.

    With `as_root`, `/` and `..` stop at `root`, as they would after chroot.
    """
    done: list[str] = []
    todo, hops = list(reversed(parts)), 0
    while todo:
        part = todo.pop()
        if part == "/" or (part == ".." and not done):
            if not as_root:
                return None
            done.clear()
        elif part == "..":
            done.pop()
        elif (path := root.joinpath(*done, part)).is_symlink():
            if (hops := hops + 1) > _MAX_HOPS:
                return None
            todo.extend("/" if it == "//" else it for it in reversed(path.readlink().parts))
        else:
            done.append(part)
    return tuple(done)


def links_in(folder: Path) -> Iterator[Path]:
    """Every symbolic link below `folder`, found without following any."""
    with os.scandir(folder) as scan:
        entries = list(scan)
    for entry in entries:
        if entry.is_symlink():
            yield Path(entry.path)
        elif entry.is_dir():
            yield from links_in(Path(entry.path))


class TreeWriter:
    """Writes entries below `root`, never through a link that leaves it.

    Modes become 755 or 644, whatever the umask, so the owner can always read and delete the tree.
    """

    def __init__(self, root: Path, *, as_root: bool = False) -> None:
        self._root, self._as_root = root, as_root
        self._folders: dict[Parts, Path] = {}

    def add(self, entry: Entry) -> Path:
        """Write one entry over whatever has its name, and return where it went."""
        if entry.parts[:1] == ("/",) and not self._as_root:
            raise RefusedError(f"the path {entry.name!r} is absolute")
        if entry.parts in ((), ("/",)):
            return self._root
        path = self.folder(entry.parts[:-1]) / entry.parts[-1]
        if entry.kind == "hardlink":
            self._hard_link(entry, path)
            return path
        if os.path.lexists(path):
            if entry.kind == "folder" and _is_folder(path):
                return path
            self.remove(path)
        if entry.kind == "folder":
            _make_folder(path)
        elif entry.kind == "symlink":
            path.symlink_to(entry.link)
        elif entry.kind == "file":
            _write_file(entry, path)
        return path

    def folder(self, parts: Parts) -> Path:
        """The real folder that `parts` names, made if need be."""
        if (path := self._folders.get(parts)) is None:
            resolved = resolve_within(self._root, parts, as_root=self._as_root)
            if resolved is None:
                raise RefusedError(f"it writes through {'/'.join(parts)!r}, an outward link")
            path = self._root
            for part in resolved:
                path /= part
                if not path.is_dir():
                    _make_folder(path)
            self._folders[parts] = path
        return path

    def remove(self, path: Path) -> None:
        if path.is_symlink() or path.is_dir():
            self._folders.clear()
        remove(path)

    def _hard_link(self, entry: Entry, path: Path) -> None:
        parts = split_path(entry.link)
        parent = resolve_within(self._root, parts[:-1], as_root=self._as_root)
        source = None if parent is None else self._root.joinpath(*parent, *parts[-1:])
        if source is None or not (source.is_symlink() or source.is_file()):
            raise RefusedError(
                f"the hard link {entry.name!r} names {entry.link!r}, which it does not hold"
            )
        if source != path:
            self.remove(path)
            os.link(source, path, follow_symlinks=False)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _make_folder(path: Path) -> None:
    path.mkdir()
    path.chmod(0o755)


def _write_file(entry: Entry, path: Path) -> None:
    with cast("IO[bytes]", entry.open()) as content, path.open("xb") as file:
        shutil.copyfileobj(content, file)
        file.flush()
        os.fchmod(file.fileno(), 0o755 if entry.mode & 0o111 else 0o644)
        os.utime(file.fileno(), (entry.mtime, entry.mtime))


def _single_folder(staging: Path) -> Path:
    # Archives made on macOS carry metadata beside the top folder.
    found = [it for it in staging.iterdir() if not it.name.startswith(("._", "__MACOSX"))]
    return found[0] if len(found) == 1 and _is_folder(found[0]) else staging


def _drop_outward_links(archive: Path, staging: Path, top: Path) -> None:
    outward = [
        link
        for link in sorted(links_in(top))
        if resolve_within(top, link.relative_to(top).parts) is None
    ]
    for link in outward:
        log.warning(
            "%s: left out the link %s -> %s, which does not lead to a place inside the source",
            archive.name,
            link.relative_to(staging),
            link.readlink(),
        )
        link.unlink()


def _merge(source: Path, destination: Path) -> None:
    for path in list(source.iterdir()):
        target = destination / path.name
        if _is_folder(path) and _is_folder(target):
            _merge(path, target)
        else:
            remove(target)
            path.rename(target)
