"""A Debian suite as a root, made of just the packages that a node needs."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path

from wheelgraph.distros.base import (
    WHOLE,
    Contents,
    Distribution,
    Needs,
    RootContext,
    Tree,
    check_libc,
)
from wheelgraph.distros.debian.tools import is_only_programs, root_packages
from wheelgraph.distros.debian.trees import debian_for, suite_of
from wheelgraph.distros.dpkg import SystemPackage
from wheelgraph.distros.interpreters import Interpreter, command_name
from wheelgraph.distros.sysroot.choose import sysroot_pins
from wheelgraph.distros.sysroot.layout import Sysroot
from wheelgraph.errors import InputError
from wheelgraph.fs import digest_of
from wheelgraph.manifest.model import Target
from wheelgraph.manifest.pins import Pin
from wheelgraph.platforms import GLIBC, Architecture
from wheelgraph.sandbox.mounts import SYSTEM_PATH

# Debian packages leave out their dependencies on these, and manylinux promises the libraries.
_BASE = ("base-files", "bash", "coreutils", "dash", "libc-bin", "libstdc++6", "libatomic1")
_PYTHON = re.compile(r"/p/python3[^/]*/")  # the folders of the interpreter's source packages
# The suites that are older than Debian's port to an architecture.
_BEFORE_PORT = {
    "riscv64": ("buster", "bullseye", "bookworm"),
    "loongarch64": ("buster", "bullseye", "bookworm", "trixie"),
}


class DebianRoot(Distribution):
    installs_packages = has_debians_names = takes_host_tools = has_empty_usr_local = True

    def __init__(self, context: RootContext) -> None:
        super().__init__(context)
        self._debian = debian_for(context, context.arch)
        self._locked = {pin.name: pin for pin in context.locked if pin.kind == "root"}

    def __str__(self) -> str:
        return f"Debian {self._debian.lists.suite}"

    @classmethod
    def check(cls, target: Target, host: Architecture | None) -> None:
        super().check(target, host)
        if (suite := suite_of(target)) in _BEFORE_PORT.get(target.arch, ()):
            problem = f"target.{target.name}.root: Debian {suite} has no port to {target.arch}"
            raise InputError(problem, "choose a later suite")
        check_libc(target, GLIBC)

    def interpreter(self, tag: str) -> Interpreter | None:
        name, context = command_name(tag), self.context
        with ThreadPoolExecutor(1) as pool:
            if context.emulated and not context.locked:
                # Fetch the host's lists alongside the root's. An error comes up again on use.
                pool.submit(lambda: debian_for(context, context.host).lists.offers("qemu-user"))
            offered = name in self._locked if self._locked else self._debian.lists.offers(name)
        return Interpreter(tag, f"/usr/bin/{name}", package=name) if offered else None

    def choose_package(self, candidates: Sequence[str]) -> str | None:
        """The lock's choice stands, so that a locked build needs no lists."""
        locked = next((name for name in candidates if name in self._locked), None)
        return locked or next(filter(self._debian.lists.offers, candidates), None)

    def resolve(self, python: Interpreter, needs: Needs) -> Sequence[Pin]:
        packages = self._resolve_packages(python, needs)
        return [*packages, *sysroot_pins(self.context, packages)]

    def _resolve_packages(self, python: Interpreter, needs: Needs) -> Sequence[Pin]:
        required, extras = root_packages(self.context, needs)
        suffixes = ("", "-dev") if "python-headers" in needs.tools else ("",)
        own = [python.package + suffix for suffix in suffixes] if python.package else []
        names = {*_BASE, *required, *own}
        # The files alone cannot show that a package has been dropped from the recipe.
        request = Pin("root", "requested", "system-packages", digest_of(sorted(names)))
        # A locked step starts with all that its scripts are going to ask for.
        if self._locked.get(request.name) == request and self._locked.keys() >= {*needs.asked}:
            return [*self._locked.values()]
        extras.update(needs.asked)
        if not python.package:
            extras |= self._brought_by_python(suffixes)
        return [request, *self._debian.lists.resolve(names | extras, "root")]

    def _brought_by_python(self, suffixes: Sequence[str]) -> set[str]:
        """Debian's Python brings libraries and data along, and any other must find those too."""
        lists = self._debian.lists
        # Not `python3` itself, whose own needs Debian's interpreters do not share.
        default = (pin.name for pin in lists.resolve(["python3"], "root"))
        own = next(name for name in default if re.fullmatch(r"python3\.\d+", name))
        needed = lists.resolve([own + suffix for suffix in suffixes], "root")
        return {pin.name for pin in needed if not _PYTHON.search(pin.file)}

    def prefetching(
        self, entries: Sequence[Pin], contents: Contents
    ) -> AbstractContextManager[None]:
        return self._debian.unpacking(_packages(entries), contents)

    def materialise(
        self, entries: Sequence[Pin], byte_compiler: Sequence[str], contents: Contents = WHOLE
    ) -> Tree:
        sysroot = Sysroot.among(entries, self.context)
        tree = self._debian.materialise(_packages(entries), byte_compiler, sysroot, contents)
        return Tree(tree, {"PATH": SYSTEM_PATH})

    def owners(
        self, entries: Sequence[Pin], tree: Path, files: Collection[str]
    ) -> dict[str, SystemPackage]:
        found: dict[str, SystemPackage] = {}
        for pin in (pin for pin in _packages(entries) if not is_only_programs(pin.name)):
            if own := self._debian.files_of(pin, files):
                found |= dict.fromkeys(own, self._debian.describe(pin))
        sysroot = Sysroot.among(entries, self.context)
        return found | sysroot.owners(files) if sysroot else found


def _packages(entries: Sequence[Pin]) -> list[Pin]:
    return [pin for pin in entries if pin.kind == "root" and pin.name != "requested"]
