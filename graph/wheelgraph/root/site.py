"""A target's root, made ready for one node: its tree, its interpreter and a sandbox."""

from __future__ import annotations

import functools
import logging
import os
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelgraph.errors import InputError, UnreachableError, WheelgraphError
from wheelgraph.index.downloads import Downloads
from wheelgraph.manifest.model import Target
from wheelgraph.manifest.pins import Pin, PinKind
from wheelgraph.root import interpreters
from wheelgraph.root.debian import Debian, DebianTree, installed_owner
from wheelgraph.root.image import Image, unpack_image
from wheelgraph.root.interpreters import Interpreter
from wheelgraph.root.machine import Architecture, architecture, host_architecture
from wheelgraph.root.postinst import tree_python
from wheelgraph.root.sandbox import WORK, Sandbox, sandbox_problem

logger = logging.getLogger("wheelgraph")

HOST_TOOLS = "/run/host"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# Debian packages leave out their dependencies on these, and manylinux promises the libraries.
_BASE = ("base-files", "bash", "coreutils", "dash", "libc-bin", "libstdc++6", "libatomic1")
QEMU_SUITE = "trixie"
_HOST_FOLDERS = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "etc", "opt", "nix")
_NETWORK_FILES = ("etc/resolv.conf", "etc/hosts", "etc/ssl/certs/ca-certificates.crt")
_REPLACED = {"proc", "sys", "dev", "tmp", "run", WORK[1:], interpreters.ARCHIVE_PREFIX[1:]}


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
            tool_tree = source.tree(["qemu-user", "python3", *tools], "tool", self._pins("tool"))
        pins = [*(tool_tree.pins if tool_tree else ()), *filter(None, [python.pin])]
        env = {"PATH": SYSTEM_PATH}
        if root.debian:
            names = [*_BASE, *packages, *filter(None, [python.debian_package])]
            compiler = tree_python(tool_tree.path, host) if tool_tree else ()
            source = self._debian(root.debian, self.arch)
            debian = source.tree(names, "root", self._pins("root"), compiler)
            tree = debian.path
            pins += debian.pins
        elif root.image:
            tree = self._image.tree
            env |= self._image.env
            pins.append(Pin("root", "image", "manifest", self._image.digest))
        else:
            tree = Path("/")
            env["PATH"] = os.pathsep.join(_host_path())
        sandbox = self._sandbox(work, tree, tool_tree, python).setting(env)
        return Site(
            *(self.target, self.arch, self.emulated, tree, debian, tool_tree, python, sandbox),
            tuple(pins),
        )

    def _sandbox(
        self, work: Path, tree: Path, tools: DebianTree | None, python: Interpreter
    ) -> Sandbox:
        for name in ("home", "tmp"):
            (work / name).mkdir(parents=True, exist_ok=True)
        if problem := sandbox_problem():
            _warn_uncontained(problem)
            sandbox = Sandbox(work, None, {"TMPDIR": str(work / "tmp")})
        else:
            mounts = ["--proc", "/proc", "--dev", "/dev", "--ro-bind-try", "/sys", "/sys"]
            mounts += ["--bind", str(work), WORK, "--bind", str(work / "tmp"), "/tmp"]
            mounts += _tree_mounts(tree)
            if self.target.root.is_host:
                mounts += self._host_mounts()
            if python.prefix and python.mount_point not in ("/", "/usr"):
                mounts += ["--ro-bind", str(python.prefix), python.mount_point]
            emulator = None
            if tools:
                mounts += ["--ro-bind", str(tools.path), HOST_TOOLS]
            if tools and self.emulated:
                emulator = (self.arch.name, str(tools.path / f"usr/bin/qemu-{self.arch.name}"))
            online = tuple(_network_mounts(tree))
            sandbox = Sandbox(work, tuple(mounts), network_mounts=online, emulator=emulator)
        home = sandbox.inside(work / "home")
        return sandbox.setting({"HOME": home, "USER": "builder", "LANG": "C.UTF-8", "TZ": "UTC"})

    def _host_mounts(self) -> Iterator[str]:
        """Hide private folders that lie within the system's, and show the programs on PATH."""
        for private in (Path.home(), self._directory, self._cache):
            if private.is_dir() and len(private.parts) > 2 and private.parts[1] in _HOST_FOLDERS:
                yield from ("--tmpfs", str(private))
        for folder in _host_path():
            if Path(folder).parts[1] not in _HOST_FOLDERS:
                yield from ("--ro-bind", folder, folder)

    def _interpreter_at_hand(self, tag: str) -> Interpreter | None:
        root, name = self.target.root, interpreters.command_name(tag)
        locked = self._locked_interpreter(tag)
        if pinned := self.target.interpreters.get(tag):  # type: ignore[call-overload]
            url = pinned.url or (self._directory / pinned.path).as_uri()
            digest = pinned.sha256 or (locked.digest if locked else None)
            return interpreters.from_archive(tag, self._downloads.fetch(url, digest), self._cache)
        if root.image:
            return interpreters.in_image(tag, self._image.tree)
        if root.debian is None:
            return interpreters.on_host(tag)
        if self._pins("root"):
            offered = any(pin.name == name for pin in self._pins("root"))
        else:
            offered = self._debian(root.debian, self.arch).catalogue.offers(name)
        return Interpreter(tag, f"/usr/bin/{name}", debian_package=name) if offered else None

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


def _tree_mounts(tree: Path) -> Iterator[str]:
    is_host = tree == Path("/")
    for name in _HOST_FOLDERS if is_host else sorted(path.name for path in tree.iterdir()):
        path = tree / name
        if name in _REPLACED:
            continue
        if path.is_symlink():
            yield from ("--symlink", str(path.readlink()), f"/{name}")
        elif path.exists():
            yield from ("--ro-bind", str(path), f"/{name}")


def _network_mounts(tree: Path) -> Iterator[str]:
    for file in _NETWORK_FILES:
        # On a host, resolv.conf is often a link into /run, which the sandbox lacks.
        if (place := (tree / file).resolve()).is_file() and place.is_relative_to(tree.resolve()):
            yield from ("--ro-bind-try", f"/{file}", f"/{place.relative_to(tree.resolve())}")


def _host_path() -> list[str]:
    """The user's PATH, less what cannot work without the home folder or would expose it."""
    own = Path(sys.prefix, "bin") if sys.prefix != sys.base_prefix else None
    folders = [Path(folder) for folder in dict.fromkeys(os.get_exec_path())]
    return [
        str(folder)
        for folder in folders
        if folder.is_absolute() and folder.name in ("bin", "sbin") and folder != own
        if os.path.isdir(folder)  # noqa: PTH112 (Path.is_dir raises on another user's folder)
    ] or SYSTEM_PATH.split(":")


@functools.cache
def _warn_uncontained(problem: str) -> None:
    logger.warning(
        "builds run with no sandbox and can reach your files and the network, because %s. "
        "Run `wheelgraph doctor`",
        problem,
    )
