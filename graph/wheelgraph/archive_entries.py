"""Read the entries of a tar or zip file, within limits on how far it may expand."""

from __future__ import annotations

import bz2
import gzip
import lzma
import os
import stat
import sys
import tarfile
import zipfile
import zlib
from calendar import timegm
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal, cast

from wheelgraph.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


# An archive may expand to FREE_BYTES plus MAX_RATIO times its size. Source code reaches about 20.
FREE_BYTES = 512 << 20
MAX_RATIO = 200
MAX_ENTRIES = 1_000_000
MAX_DEPTH = 200
_ENTRY_COST = 4096  # even an empty entry takes room
_MAX_HEADER = 16 << 20
_MAX_LINK = 4096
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


class RefusedError(Exception):
    """The archive is readable, but unpacking it would do harm."""


@dataclass(frozen=True)
class Entry:
    parts: Parts
    kind: Kind
    mode: int
    mtime: float
    link: str
    open: Callable[[], IO[bytes] | None]

    @property
    def name(self) -> str:
        return "/".join(self.parts).replace("//", "/")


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
    except RefusedError as error:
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
            raise RefusedError(f"it has more than {MAX_ENTRIES:,} entries")
        if self._bytes > self.limit:
            raise _too_large()


def _too_large() -> RefusedError:
    return RefusedError(
        f"it expands to more than {FREE_BYTES >> 20} MiB plus {MAX_RATIO} times its size"
    )


class _Stream:
    """What tarfile reads from: forward only, bounded, and it remembers the last read."""

    def __init__(self, stream: IO[bytes], limit: int) -> None:
        self._stream, self._limit, self._position = stream, limit, 0
        self.last = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _MAX_HEADER:
            raise RefusedError(f"it has a header of {size:,} bytes")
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
            parts, content = split_path(member.name), partial(tar.extractfile, member)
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
        yield Entry(split_path(name), kind, mode, mtime, link, partial(zipped.open, member))


def split_path(name: str) -> Parts:
    parts = tuple(part for part in name.split("/") if part not in ("", "."))
    if ".." in parts:
        raise RefusedError(f"the path {name!r} leads out of the folder")
    if len(parts) > MAX_DEPTH:
        raise RefusedError(f"a path is more than {MAX_DEPTH} folders deep")
    return ("/", *parts) if name.startswith("/") else parts
