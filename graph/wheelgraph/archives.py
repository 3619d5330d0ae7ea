"""Unpack archives that nobody has vouched for.

`tarfile`'s own filters are missing from early Python 3.11, so entries are written here.
"""

from __future__ import annotations

import bz2
import gzip
import logging
import lzma
import os
import shutil
import stat
import sys
import tarfile
import tempfile
import zipfile
import zlib
from calendar import timegm
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal, cast

from wheelgraph.errors import InputError
from wheelgraph.files import PARTIAL_PREFIX, remove

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

log = logging.getLogger("wheelgraph")

# An archive may expand to FREE_BYTES plus MAX_RATIO times its size. Source code reaches about 20.
FREE_BYTES = 512 << 20
MAX_RATIO = 200
MAX_ENTRIES = 1_000_000
MAX_DEPTH = 200
_ENTRY_COST = 4096  # even an empty entry takes room
_MAX_HEADER = 16 << 20
_MAX_LINK = 4096
_MAX_HOPS = 40
_CHUNK = 1 << 20

_DECOMPRESSORS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x5d\0\0": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_DAMAGE = (
    EOFError,
    OverflowError,
    RuntimeError,  # zipfile: encrypted, or an unknown method
    ValueError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
)

Parts = tuple[str, ...]
Kind = Literal["file", "folder", "symlink", "hardlink", "special"]


class _RefusedError(Exception):
    """The archive is readable, but unpacking it would do harm."""


@dataclass(frozen=True)
class Entry:
    parts: Parts
    kind: Kind
    mode: int
    mtime: float
    link: str
    open: Callable[[], IO[bytes] | None]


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
                    log.warning("%s: left out the device or pipe %s", archive.name, _show(entry))
                else:
                    writer.add(entry)
        top = _single_folder(staging) if strip_top else staging
        _drop_outward_links(archive, staging, top, writer.links)
        _merge(top, destination)
    finally:
        remove(staging)


@contextmanager
def read_entries(archive: Path) -> Iterator[Iterator[Entry]]:
    """Yield the entries in order, and turn damage met inside the block into an InputError."""
    try:
        with archive.open("rb") as file:
            magic = file.read(8)
    except OSError as error:
        raise InputError(f"cannot read {archive}: {error.strerror}", "check the path") from None
    budget = _Budget(FREE_BYTES + MAX_RATIO * archive.stat().st_size)
    opener = next((it for start, it in _DECOMPRESSORS.items() if magic.startswith(start)), None)
    try:
        if magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            with zipfile.ZipFile(archive) as zipped:
                yield _zip_entries(zipped, budget)
        else:
            with opener(archive) if opener else archive.open("rb") as stream:
                yield _tar_entries(_Stream(stream, budget.limit), budget)
    except _RefusedError as error:
        raise InputError(
            f"refused to unpack {archive}: {error}",
            "check where the archive came from; if you trust it, repack it without that fault",
        ) from None
    except (*_DAMAGE, OSError) as error:
        # gzip and bz2 report damage as an OSError with no errno; a full disk has one.
        if isinstance(error, OSError) and error.errno is not None:
            raise InputError(f"cannot unpack {archive}: {error}") from None
        reason = "it holds a web page" if magic.lstrip().startswith(b"<") else error
        raise InputError(
            f"{archive} is damaged, or is not a tar or zip archive: {reason}",
            "download or make it again, and check that its address names the archive itself",
        ) from None


class _Budget:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._bytes = self._entries = 0

    def spend(self, size: int) -> None:
        self._bytes += max(size, _ENTRY_COST)
        self._entries += 1
        if self._entries > MAX_ENTRIES:
            raise _RefusedError(f"it has more than {MAX_ENTRIES:,} entries")
        if self._bytes > self.limit:
            raise _too_large()


def _too_large() -> _RefusedError:
    return _RefusedError(
        f"it expands to more than {FREE_BYTES >> 20} MiB plus {MAX_RATIO} times its size"
    )


class _Stream:
    """What tarfile reads from: forward only, bounded, and it remembers the last read."""

    def __init__(self, stream: IO[bytes], limit: int) -> None:
        self._stream, self._limit, self._position = stream, limit, 0
        self.last = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _MAX_HEADER:
            raise _RefusedError(f"it has a header of {size:,} bytes")
        self.last = self._stream.read(size)
        self._position += len(self.last)
        if self._position > self._limit:
            raise _too_large()
        return self.last

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True

    def seek(self, position: int) -> None:
        if position < self._position:
            raise tarfile.ReadError("an entry has a negative size")
        while self._position < position and self.read(min(position - self._position, _CHUNK)):
            pass


def _tar_entries(stream: _Stream, budget: _Budget) -> Iterator[Entry]:
    with tarfile.TarFile(fileobj=cast("IO[bytes]", stream), encoding="utf-8") as tar:
        while member := tar.next():
            budget.spend(member.size)
            parts, content = _split(member.name), partial(tar.extractfile, member)
            yield Entry(parts, _kind(member), member.mode, member.mtime, member.linkname, content)
    # tarfile takes a damaged header for the end, and stops short of the compressor's checksum.
    if stream.last.strip(b"\0"):
        raise tarfile.ReadError("an entry's header is cut short or garbled")
    while stream.read(_CHUNK):
        pass


def _kind(member: tarfile.TarInfo) -> Kind:
    if member.isreg():
        return "file"
    if member.isdir():
        return "folder"
    if member.issym():
        return "symlink"
    return "hardlink" if member.islnk() else "special"


def _zip_entries(zipped: zipfile.ZipFile, budget: _Budget) -> Iterator[Entry]:
    for member in zipped.infolist():
        budget.spend(member.file_size)
    for member in zipped.infolist():
        # Some Windows tools separate with backslashes.
        name = member.filename.replace("\\", "/") if member.create_system == 0 else member.filename
        mode, link = member.external_attr >> 16, ""
        kind: Kind = "folder" if name.endswith("/") else "file"
        if stat.S_ISLNK(mode):
            with zipped.open(member) as file:
                kind, link = "symlink", os.fsdecode(file.read(_MAX_LINK))
        year, month, *rest = member.date_time
        mtime = timegm((year, min(max(month, 1), 12), *rest))
        yield Entry(_split(name), kind, mode, mtime, link, partial(zipped.open, member))


def _split(name: str) -> Parts:
    parts = tuple(part for part in name.split("/") if part not in ("", "."))
    if ".." in parts:
        raise _RefusedError(f"the path {name!r} leads out of the folder")
    if len(parts) > MAX_DEPTH:
        raise _RefusedError(f"a path is more than {MAX_DEPTH} folders deep")
    return ("/", *parts) if name.startswith("/") else parts


def _show(entry: Entry) -> str:
    return "/".join(entry.parts).replace("//", "/")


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


class TreeWriter:
    """Writes entries below `root`, never through a link that leaves it.

    Modes become 755 or 644, whatever the umask, so the owner can always read and delete the tree.
    """

    def __init__(self, root: Path, *, as_root: bool = False) -> None:
        self._root, self._as_root = root, as_root
        self._folders: dict[Parts, Path] = {}
        self.links: set[Path] = set()

    def add(self, entry: Entry) -> Path:
        """Write one entry over whatever has its name, and return where it went."""
        if entry.parts[:1] == ("/",) and not self._as_root:
            raise _RefusedError(f"the path {_show(entry)!r} is absolute")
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
            self.links.add(path)
        elif entry.kind == "file":
            _write_file(entry, path)
        return path

    def folder(self, parts: Parts) -> Path:
        """The real folder that `parts` names, made if need be."""
        if (path := self._folders.get(parts)) is None:
            resolved = resolve_within(self._root, parts, as_root=self._as_root)
            if resolved is None:
                raise _RefusedError(f"it writes through {'/'.join(parts)!r}, an outward link")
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
        parts = _split(entry.link)
        parent = resolve_within(self._root, parts[:-1], as_root=self._as_root)
        source = None if parent is None else self._root.joinpath(*parent, *parts[-1:])
        if source is None or not (source.is_symlink() or source.is_file()):
            raise _RefusedError(
                f"the hard link {_show(entry)!r} names {entry.link!r}, which it does not hold"
            )
        if source != path:
            self.remove(path)
            os.link(source, path, follow_symlinks=False)
            if path.is_symlink():
                self.links.add(path)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _make_folder(path: Path) -> None:
    path.mkdir()
    path.chmod(0o755)


def _write_file(entry: Entry, path: Path) -> None:
    with cast("IO[bytes]", entry.open()) as content, path.open("xb") as file:
        shutil.copyfileobj(content, file, _CHUNK)
        file.flush()
        os.fchmod(file.fileno(), 0o755 if entry.mode & 0o111 else 0o644)
        os.utime(file.fileno(), (entry.mtime, entry.mtime))


def _single_folder(staging: Path) -> Path:
    # Archives made on macOS carry metadata beside the top folder.
    found = [it for it in staging.iterdir() if not it.name.startswith(("._", "__MACOSX"))]
    return found[0] if len(found) == 1 and _is_folder(found[0]) else staging


def _drop_outward_links(archive: Path, staging: Path, top: Path, links: set[Path]) -> None:
    outward = [
        link
        for link in sorted(links)
        if link.is_symlink()
        and link.is_relative_to(top)
        and resolve_within(top, link.relative_to(top).parts) is None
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
