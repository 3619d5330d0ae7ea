"""Debian trees, layered from packages that are each downloaded and unpacked once."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from email.parser import BytesHeaderParser
from pathlib import Path, PurePosixPath
from typing import TypeVar

from wheelgraph.distros.base import WHOLE, Contents, RootContext
from wheelgraph.distros.debian import members, postinst
from wheelgraph.distros.debian.package_lists import MIRROR_VARIABLE, PackageLists
from wheelgraph.distros.debian.snapshots import snapshot_url
from wheelgraph.distros.dpkg import SystemPackage
from wheelgraph.distros.sysroot.layout import Sysroot
from wheelgraph.edits import RecipeText
from wheelgraph.errors import UnreachableError
from wheelgraph.fs import digest_of, flocked, link_tree, remove
from wheelgraph.index.downloads import Downloads
from wheelgraph.index.refusals import NotFoundError
from wheelgraph.kept import kept_folder
from wheelgraph.manifest.model import Target
from wheelgraph.manifest.pins import Pin, PinKind
from wheelgraph.platforms import Architecture, host_architecture

logger = logging.getLogger("wheelgraph")
T = TypeVar("T")
_Part = tuple[Pin, members.Members | None]

DEFAULT_SUITE = "trixie"  # for a target whose root is not Debian's
_AT_ONCE = 6
_LAYOUT = "7"  # Raise it when the same packages give another tree.


def suite_of(target: Target) -> str:
    """The suite of the target's host tools, source packages and advice, if not of its root too."""
    return target.root.debian or DEFAULT_SUITE


def debian_for(context: RootContext, arch: Architecture) -> Debian:
    suite, downloads = suite_of(context.target), context.downloads
    debian = Debian(downloads.cache, downloads, suite, arch, context.locked)
    if context.refresh:
        debian.lists.refresh()
    return debian


class Debian:
    """One suite for one architecture. Only `locked` files may come from Debian's snapshots."""

    def __init__(
        self,
        cache: Path,
        downloads: Downloads,
        suite: str,
        arch: Architecture,
        locked: Collection[Pin] = (),
    ) -> None:
        self._locked = {pin.digest for pin in locked}
        self.lists = PackageLists(cache, suite, arch, offline=downloads.offline)
        self._cache = cache
        self._downloads = downloads

    def tree(
        self, names: Collection[str], kind: PinKind = "root", contents: Contents = WHOLE
    ) -> Path:
        """A tree that holds `names`, whatever any lock says."""
        return self.with_current_lists(
            lambda: self.materialise(self.lists.resolve(names, kind), contents=contents)
        )

    def files_of(self, pin: Pin, files: Collection[str]) -> list[str]:
        """Those of the files and links that a package has. They are relative to the root."""
        top = self._unpack(pin) / "files"  # Pruning may have removed it, and left the tree.
        folders = filter(Path.is_dir, (top / it for it in {f.rpartition("/")[0] for f in files}))
        names = {f"{it}/{name}" for it in folders for name in os.listdir(it)}  # noqa: PTH208
        prefix = f"{top}/"
        found = [file for file in files if prefix + file in names]
        for part in members.static_python(pin.name):
            static = filter(members.is_static_python, files)
            found += [it for it in static if (self._unpack(pin, part) / "files" / it).exists()]
        return found

    def describe(self, pin: Pin) -> SystemPackage:
        """From its control file, since the name of its archive lacks the version's epoch."""
        control = (self._unpack(pin) / "control/control").read_bytes()
        fields = BytesHeaderParser().parsebytes(control)
        return SystemPackage(pin.name, fields["Version"], fields.get("Source", pin.name).split()[0])

    def with_current_lists(self, resolve_and_download: Callable[[], T]) -> T:
        """Mirrors drop a file once it is superseded, so try again with new lists if one is gone."""
        try:
            return resolve_and_download()
        except UnreachableError:
            if self._downloads.offline:
                raise
            self.lists.refresh()
            return resolve_and_download()

    def materialise(
        self,
        pins: Sequence[Pin],
        byte_compiler: Sequence[str] = (),
        sysroot: Sysroot | None = None,
        contents: Contents = WHOLE,
    ) -> Path:
        pins = [pin for pin in pins if not (sysroot and sysroot.replaces(pin.name))]

        def make(tree: Path) -> None:
            label = f"Debian {self.lists.suite} {self.lists.arch.debian}"
            logger.info("making a %s tree of %d packages", label, len(pins))
            postinst.make_skeleton(tree)
            parts, scripts = _parts(pins, contents), []
            with ThreadPoolExecutor(_AT_ONCE) as pool:
                unpacking = {it: pool.submit(self._unpack, *it) for it in _slowest_first(parts)}
                for package in (unpacking[part].result() for part in parts):
                    link_tree(package / "files", tree)
                    scripts.append(package / "control/postinst")
            if contents.borrowed:
                host = Debian(self._cache, self._downloads, self.lists.suite, host_architecture())
                packages = [host._unpack(pin) / "files" for pin in contents.borrowed]
                members.lay_out_borrowed(packages, contents.stub, tree)
            if sysroot:
                sysroot.lay_over(tree)
            # The standard library is nearly the same in every tree of a suite.
            kept = self._cache / "unpacked" / f"pyc-{self.lists.suite}"
            kept.mkdir(parents=True, exist_ok=True)
            os.utime(kept)  # Pruning goes by last use.
            postinst.finish(tree, scripts, self.lists.arch, byte_compiler, kept)

        folder = self._tree([*pins, *(sysroot.pins if sysroot else ())], contents)
        return kept_folder(folder, make, large=True)

    def _tree(self, pins: Sequence[Pin], contents: Contents) -> Path:
        name = digest_of([_LAYOUT, repr(contents), *sorted(pin.digest for pin in pins)])[:24]
        return self._cache / "roots" / f"debian-{name}"

    @contextmanager
    def unpacking(self, pins: Sequence[Pin], contents: Contents) -> Iterator[None]:
        """Get a tree's packages while the block runs. Errors come up again on use."""
        pool = ThreadPoolExecutor(_AT_ONCE)
        try:
            for part in () if self._tree(pins, contents).exists() else _parts(pins, contents):
                pool.submit(self._unpack, *part)
            yield
        finally:
            pool.shutdown(cancel_futures=True)

    def _unpack(self, pin: Pin, part: members.Members | None = None) -> Path:
        chosen = members.usual(pin.name) if part is None else part

        def make(folder: Path) -> None:
            with flocked(self._cache / "unpacked" / f"deb-{pin.digest}.lock"):
                is_new = not self._downloads.cached(pin.digest, PurePosixPath(pin.file).name)
                members.unpack(archive := self.download(pin), chosen, folder)
                if is_new and not members.static_python(pin.name):  # Nothing else needs it.
                    remove(archive.parent)

        folder = self._cache / "unpacked" / f"deb-{pin.digest}-{digest_of(chosen)[:8]}"
        return kept_folder(folder, make, large=True)

    def download_all(self, pins: Sequence[Pin]) -> None:
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            list(pool.map(self.download, pins))

    def download(self, pin: Pin) -> Path:
        """A file of the mirror. One that is cached needs no lists."""
        filename = PurePosixPath(pin.file).name
        if cached := self._downloads.cached(pin.digest, filename):
            return cached
        errors = []
        for url in self.lists.urls(pin):
            try:
                return self._downloads.fetch(url, pin.digest, filename)
            except UnreachableError as error:
                errors.append(error)
        problem = f"cannot download {filename}: {errors[0].problem}"
        # A file that no lock names has a successor, which new lists will show.
        if pin.digest not in self._locked or not any(isinstance(e, NotFoundError) for e in errors):
            raise UnreachableError(problem, f"check the network, or set {MIRROR_VARIABLE}")
        try:
            url = snapshot_url(self._downloads, pin.file)
            return self._downloads.fetch(url, pin.digest, filename)
        except UnreachableError as error:
            raise UnreachableError(
                f"{problem}\n  nor is it to be had from Debian's snapshots: {error.problem}",
                RecipeText(
                    "try again later, or run `wheelgraph lock --upgrade` to take its successor",
                    instead="try again later",
                ),
            ) from None


def _parts(pins: Sequence[Pin], contents: Contents) -> list[_Part]:
    parts: list[_Part] = []
    borrowed = {pin.name for pin in contents.borrowed}
    for pin in (pin for pin in pins if pin.name not in borrowed):
        is_narrowed = contents.emulator and pin.name == "qemu-user"
        parts.append((pin, members.one_emulator(contents.emulator) if is_narrowed else None))
        parts += [(pin, it) for it in members.static_python(pin.name) if contents.static_python]
    return parts


def _slowest_first(parts: Sequence[_Part]) -> list[_Part]:
    """Otherwise the other cores would wait for QEMU at the end."""
    return sorted(parts, key=lambda part: part[0].name != "qemu-user")
