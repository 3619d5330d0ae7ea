"""A target's root, made ready for one node: its tree, its interpreter and a sandbox."""

from __future__ import annotations

import functools
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from wheelgraph.errors import InputError, UnreachableError, WheelgraphError
from wheelgraph.files import sha256_file
from wheelgraph.index.downloads import Downloads
from wheelgraph.manifest.model import InterpreterArchive, PythonTag, Target
from wheelgraph.manifest.pins import Pin, PinKind
from wheelgraph.root import interpreters
from wheelgraph.root.debian import Debian, DebianTree, installed_owner
from wheelgraph.root.image import Image, unpack_image
from wheelgraph.root.interpreters import Interpreter
from wheelgraph.root.machine import Architecture, architecture, host_architecture
from wheelgraph.root.mounts import HOST_TOOLS, SYSTEM_PATH, host_path, sandbox_for
from wheelgraph.root.postinst import tree_python
from wheelgraph.root.sandbox import Sandbox, sandbox_problem
from wheelgraph.root.trees import digest_of

# Debian packages leave out their dependencies on these, and manylinux promises the libraries.
_BASE = ("base-files", "bash", "coreutils", "dash", "libc-bin", "libstdc++6", "libatomic1")
QEMU_SUITE = "trixie"


@dataclass(frozen=True)
class Site:
    target: Target
    arch: Architecture
    emulated: bool
    tree: Path  # as the host sees it
    debian: DebianTree | None
    tools: DebianTree | None  # programs for the host's architecture, mounted at HOST_TOOLS
    python: Interpreter
    sandbox: Sandbox
    pins: tuple[Pin, ...]

    @property
    def host_python(self) -> str | None:
        """The tools' interpreter as seen in the root, if it is the same version as the root's."""
        name = f"usr/bin/{interpreters.command_name(self.python.tag)}"
        return f"{HOST_TOOLS}/{name}" if self.tools and (self.tools.path / name).exists() else None

    def owner(self, file: Path) -> tuple[str, str] | None:
        """The name and version of the system package that a file belongs to, if known."""
        if self.debian:
            pin = self.debian.owner(file)
            return (pin.name, Path(pin.file).name.split("_")[1]) if pin else None
        return installed_owner(self.tree, file)

    def byte_compiler(self) -> list[str]:
        """A command for the host that makes this interpreter's `.pyc` files, if there is one."""
        if self.tools and self.host_python:
            return tree_python(self.tools.path, host_architecture())
        if self.debian and self.python.debian_package and not self.emulated:
            return tree_python(self.debian.path, self.arch)
        found = interpreters.on_host(self.python.tag)
        return [found.executable] if found else []


class Roots:
    """Makes sites for one target. `locked` holds one node's pins from the lock.

    With `refresh`, an image's tag and Debian's lists are read again.
    """

    def __init__(
        self,
        target: Target,
        *,
        directory: Path,
        cache: Path,
        downloads: Downloads,
        locked: Sequence[Pin] = (),
        refresh: bool = False,
    ) -> None:
        self.target = target
        self.arch = architecture(target.arch)
        self.emulated = self.arch != host_architecture()
        self._directory = directory
        self._cache = cache
        self._downloads = downloads
        self._locked = locked
        self._refresh = refresh
        if target.root.is_host and self.emulated:
            raise InputError(
                f'packages.toml: target.{target.name}.root is "host", but {target.platform} '
                f"is not for this {host_architecture().name} machine",
                'set root = { debian = "trixie" }',
            )

    def interpreter(self, tags: Sequence[str]) -> Interpreter:
        """The first of `tags` that is at hand, else the first that can be downloaded."""
        for tag in tags:
            if found := self._interpreter_at_hand(tag):
                return found
        causes = []
        for tag in tags:
            locked = self._locked_interpreter(tag)
            try:
                archive = interpreters.standalone_archive(tag, self.arch, self._downloads, locked)
            except UnreachableError as error:
                causes.append(error.problem)
            else:
                return interpreters.from_archive(tag, archive, self._cache)
        names = " or ".join(f"{tag} ({interpreters.command_name(tag)})" for tag in tags)
        place = "this machine" if self.target.root.is_host else "the root"
        raise UnreachableError(
            f"no interpreter {names} for {self.target.name}: {place} has none, and {causes[0]}",
            f"pin an archive as target.{self.target.name}.interpreters.{tags[0]} = "
            '{ url = "...", sha256 = "..." }, or leave it out of `pythons`',
        )

    def site(
        self,
        work: Path,
        python: Interpreter,
        *,
        packages: Collection[str] = (),
        tools: Collection[str] = (),
    ) -> Site:
        """`packages` go in a Debian root, and `tools` in a tree for the host's architecture."""
        root, host = self.target.root, host_architecture()
        if not root.is_host and (problem := sandbox_problem()):
            raise WheelgraphError(f"cannot enter a root: {problem}", "run `wheelgraph doctor`")
        tool_tree = debian = None
        if self.emulated or tools:
            source = self._debian(root.debian or QEMU_SUITE, host)
            names, locked = {"qemu-user", "python3", *tools}, self._pins("tool")
            covered = names <= {pin.name for pin in locked}
            tool_tree = source.tree(names, "tool", locked if covered else ())
        pins = [*(tool_tree.pins if tool_tree else ()), *filter(None, [python.pin])]
        env = {"PATH": SYSTEM_PATH}
        if root.debian:
            names = {*_BASE, *packages, *filter(None, [python.debian_package])}
            # The files alone cannot show that a package has been dropped from the recipe.
            request = Pin("root", "requested", "system-packages", digest_of(sorted(names)))
            locked = [pin for pin in self._pins("root") if pin != request]
            compiler = tree_python(tool_tree.path, host) if tool_tree else ()
            source = self._debian(root.debian, self.arch)
            debian = source.tree(names, "root", locked if request in self._locked else (), compiler)
            tree = debian.path
            pins += [request, *debian.pins]
        elif root.image:
            tree = self._image.tree
            env |= self._image.env
            pins.append(Pin("root", "image", "manifest", self._image.digest))
        else:
            tree = Path("/")
            env["PATH"] = os.pathsep.join(host_path())
        sandbox = sandbox_for(
            work,
            tree,
            python,
            tools=tool_tree.path if tool_tree else None,
            emulate=self.arch if self.emulated else None,
            private=(Path.home(), self._directory, self._cache),
        ).setting(env)
        return Site(
            *(self.target, self.arch, self.emulated, tree, debian, tool_tree, python, sandbox),
            tuple(pins),
        )

    def _interpreter_at_hand(self, tag: str) -> Interpreter | None:
        root, name = self.target.root, interpreters.command_name(tag)
        if pinned := self.target.interpreters.get(PythonTag(tag)):
            return interpreters.from_archive(tag, self._pinned_archive(tag, pinned), self._cache)
        if root.image:
            return interpreters.in_image(tag, self._image.tree)
        if root.debian is None:
            return interpreters.on_host(tag)
        if self._pins("root"):
            offered = any(pin.name == name for pin in self._pins("root"))
        else:
            offered = self._debian(root.debian, self.arch).catalogue.offers(name)
        return Interpreter(tag, f"/usr/bin/{name}", debian_package=name) if offered else None

    def _pinned_archive(self, tag: str, pinned: InterpreterArchive) -> Path:
        if pinned.url is None:
            file = self._directory / str(pinned.path)
            return self._downloads.fetch(file.as_uri(), pinned.sha256 or sha256_file(file))
        locked = self._locked_interpreter(tag)
        held = locked.digest if locked and locked.file in unquote(pinned.url) else None
        return self._downloads.fetch(pinned.url, pinned.sha256 or held)

    @functools.cached_property
    def _image(self) -> Image:
        return unpack_image(
            self.target.root.image or "",
            self.arch.name,
            project_directory=self._directory,
            cache=self._cache,
            downloads=self._downloads,
            digest=next((pin.digest for pin in self._pins("root") if pin.name == "image"), None),
            refresh=self._refresh,
        )

    def _debian(self, suite: str, arch: Architecture) -> Debian:
        debian = Debian(self._cache, self._downloads, suite, arch)
        if self._refresh:
            debian.catalogue.refresh()
        return debian

    def _pins(self, kind: PinKind) -> list[Pin]:
        return [pin for pin in self._locked if pin.kind == kind]

    def _locked_interpreter(self, tag: str) -> Pin | None:
        return next((pin for pin in self._pins("interpreter") if pin.name == tag), None)
