"""File operations that survive a kill or a second run at the same moment."""

from __future__ import annotations

import errno
import fcntl
import hashlib
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from wheelgraph.errors import InputError

PARTIAL_PREFIX = ".partial-"


def sha256_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`; what is written there becomes `path` whole or never.

    The scratch path may be made a file, or a folder if `path` does not exist yet.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex}")
    try:
        yield partial
        if partial.is_file():
            with partial.open("rb") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        remove(partial)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)
        if path.exists():
            shutil.copymode(path, partial)


def copy_atomically(source: Path, path: Path) -> None:
    with replacing(path) as partial:
        shutil.copyfile(source, partial)


def copy_like_git(source: Path, path: Path) -> None:
    """Copy a file or a link. Of its mode, keep only whether it is executable."""
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, path, follow_symlinks=False)
    if not path.is_symlink():
        path.chmod(0o755 if source.stat().st_mode & stat.S_IXUSR else 0o644)


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def inner(tree: Path, relative: str | None) -> Path:
    """A path in a tree that a source or a build wrote, whose links may not lead out of it."""
    path = tree / (relative or "")
    if not path.resolve().is_relative_to(tree.resolve()):
        raise InputError(f"{relative} is a link that leads out of the source", "name the real path")
    return path


def walk(
    top: str | Path, is_wanted: Callable[[os.DirEntry[str]], bool] | None = None
) -> Iterator[os.DirEntry[str]]:
    """All that is below `top`, each folder before its content. No link is followed."""
    folders = [str(top)]
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in filter(is_wanted, entries):
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)


def move_over(tree: Path, folder: Path) -> None:
    """Move what `tree` holds into `folder`. A link that is in the way is replaced, not followed."""
    for path in list(tree.iterdir()):
        place = folder / path.name
        if is_folder(path) and is_folder(place):
            move_over(path, place)
        else:
            remove(place)
            path.rename(place)


def remove(path: Path) -> None:
    """Delete a file or tree if it exists, even where a build left read-only folders."""
    if not is_folder(path):
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(stat.S_IRWXU)
        for folder in walk(path, lambda entry: entry.is_dir(follow_symlinks=False)):
            Path(folder).chmod(stat.S_IRWXU)
        shutil.rmtree(path)


def remove_large(tree: Path) -> None:
    """The same, many folders at a time, since a disk may take milliseconds to free each file."""
    from concurrent.futures import ThreadPoolExecutor

    levels: dict[int, list[str]] = {}
    for folder, _, _ in os.walk(tree) if is_folder(tree) else ():
        levels.setdefault(folder.count("/"), []).append(folder)
    with ThreadPoolExecutor(16) as pool:
        for depth in sorted(levels, reverse=True):
            list(pool.map(lambda it: shutil.rmtree(it, ignore_errors=True), levels[depth]))
    remove(tree)


def digest_of(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


@contextmanager
def flocked(path: Path, operation: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Hold a flock on `path`. The kernel drops it when the process dies, however it dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        fcntl.flock(file, operation)
        yield


def link_tree(source: Path, destination: Path) -> None:
    """Lay `source` over `destination`. Files are shared, so only ever replace them."""
    destination.mkdir(parents=True, exist_ok=True)
    for entry in walk(source):
        path = f"{destination}{entry.path.removeprefix(str(source))}"
        if entry.is_dir(follow_symlinks=False):
            os.makedirs(path, exist_ok=True)  # noqa: PTH103 (pathlib is slow for 50,000 files)
        else:
            link_file(entry.path, path)


def link_file(source: str, path: str) -> None:
    try:
        os.link(source, path, follow_symlinks=False)
    except FileExistsError:
        if not is_folder(Path(path)):
            Path(path).unlink()
            link_file(source, path)
    except OSError as error:
        if error.errno not in (errno.EXDEV, errno.EPERM, errno.EMLINK):
            raise
        shutil.copy2(source, path, follow_symlinks=False)


def replace_with_link(path: Path, target: str) -> None:
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def relative_link(tree: Path, link: str, target: str) -> None:
    """Make a link between two absolute paths of `tree` that also holds when seen from the host."""
    path = tree / link.lstrip("/")
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = path.parent.resolve()
    if not folder.is_relative_to(tree.resolve()):
        return
    replace_with_link(path, os.path.relpath(tree.resolve() / target.lstrip("/"), folder))


def write_file(path: Path, text: str, *, executable: bool = False) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # It may be a hard link into the cache.
    path.write_text(text)
    path.chmod(0o755 if executable else 0o644)
    return path
