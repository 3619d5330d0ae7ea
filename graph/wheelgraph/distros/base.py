"""What every distribution is given, and what it must answer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from wheelgraph.distros import dpkg
from wheelgraph.distros.dpkg import SystemPackage
from wheelgraph.distros.interpreters import Interpreter
from wheelgraph.edits import RecipeText
from wheelgraph.errors import InputError
from wheelgraph.index.downloads import Downloads
from wheelgraph.manifest.model import Target
from wheelgraph.manifest.pins import Pin
from wheelgraph.platforms import (
    ARCHITECTURES,
    GLIBC,
    Architecture,
    Libc,
    TargetSystem,
    architecture,
    host_architecture,
)
from wheelgraph.sandbox.mounts import tree_mounts


@dataclass(frozen=True)
class RootContext:
    target: Target
    directory: Path  # the project's
    downloads: Downloads
    locked: Sequence[Pin] = ()  # one node's entries in the lock
    refresh: bool = False  # Read an image's tag and Debian's lists again.
    keeps_archives: bool = False  # Download every package, even one that is unpacked or not used.
    host: Architecture = field(default_factory=host_architecture)  # `lock` also asks for others

    @property
    def arch(self) -> Architecture:
        return architecture(self.target.arch)

    @property
    def emulated(self) -> bool:
        return self.arch != self.host


@dataclass(frozen=True)
class Needs:
    """What a node asks of its root, besides an interpreter."""

    packages: Sequence[str] = ()  # as recipes name them
    tools: Sequence[str] = ()  # such as `gcc`; the distribution names their packages
    at_host_speed: bool = False  # Get the host's builds of the tools too.
    host_gcc: str = ""  # Or else get only a cross GCC, of this major version.
    qemu: bool = False  # Get it even on a native machine, to imitate another processor.
    asked: Sequence[str] = ()  # packages that the step's scripts have asked for so far
    static_python: bool = False


@dataclass(frozen=True)
class Contents:
    """How a tree differs from the usual parts of its packages."""

    emulator: str = ""  # the one architecture that its QEMU is for
    static_python: bool = False
    # The host's packages, in the place of the root's of those names. Their programs become `stub`.
    borrowed: Sequence[Pin] = ()
    stub: str = ""


WHOLE = Contents()


@dataclass(frozen=True)
class Tree:
    path: Path  # as the host sees it
    env: Mapping[str, str]


class Distribution(ABC):
    """What a root is made from. The defaults suit a ready-made tree, which is used as it is."""

    installs_packages = False  # It can be given `system-packages`.
    has_debians_names = False  # Advice may name Debian's packages.
    takes_host_tools = False  # Debian's programs for the host can replace its own.
    has_empty_usr_local = False
    is_isolated = True  # It is apart from this machine: the lock pins it, and a sandbox enters it.
    programs: ClassVar[Mapping[str, str]] = {}  # what the host needs for it, and their packages

    def __init__(self, context: RootContext) -> None:
        self.context = context

    def __str__(self) -> str:
        return "the root"

    @classmethod
    def check(cls, target: Target, host: Architecture | None) -> None:
        """Refuse a platform that the root cannot give. With no `host`, any machine may build."""
        wanted, key = TargetSystem.require(target.platform), f"target.{target.name}.platform"
        if wanted.arch not in ARCHITECTURES:
            fix = f"use one of {', '.join(ARCHITECTURES)}"
            raise InputError(f"{key}: wheelgraph cannot build for or on {wanted.arch}", fix)
        oldest = replace(wanted, floor=ARCHITECTURES[wanted.arch].oldest_glibc)
        if wanted.libc == GLIBC and wanted.floor < oldest.floor:
            problem = f"{key}: no tag for {wanted.arch} is older than {oldest}"
            raise InputError(problem, RecipeText(f'set platform = "{oldest}", or a newer one'))

    @abstractmethod
    def interpreter(self, tag: str) -> Interpreter | None:
        """The root's own interpreter, if it has one."""

    @abstractmethod
    def resolve(self, python: Interpreter, needs: Needs) -> Sequence[Pin]:
        """Name every file that the root is made of. No package is downloaded."""

    @abstractmethod
    def materialise(
        self, entries: Sequence[Pin], byte_compiler: Sequence[str], contents: Contents = WHOLE
    ) -> Tree: ...

    def owners(
        self, entries: Sequence[Pin], tree: Path, files: Collection[str]
    ) -> dict[str, SystemPackage]:
        """The package of each file or link, if known. Paths are relative to the root."""
        return dpkg.owners(tree, files)

    def prefetching(
        self, entries: Sequence[Pin], contents: Contents
    ) -> AbstractContextManager[None]:
        """Download, while the block runs, what `materialise` will need."""
        return nullcontext()

    def mounts(self, tree: Path, python: Interpreter, work: Path) -> list[str]:
        """bubblewrap's arguments that show the root and the interpreter."""
        return [*tree_mounts(tree), *python.mounts]

    def supplies(self, program: str) -> bool:
        """Whether a build that asks for this tool is sure to get it."""
        return self.installs_packages

    def own_gcc(self) -> str:
        """The major version of the GCC that a ready-made root comes with, if any."""
        return ""

    def choose_package(self, candidates: Sequence[str]) -> str | None:
        """The first of them that it can install."""
        return None


def check_libc(target: Target, libc: Libc) -> None:
    wanted = TargetSystem.require(target.platform).libc.name
    if libc.name != wanted:
        raise InputError(
            f"target.{target.name}.platform: {target.platform} is for {wanted}, "
            f"but the target's root has {libc.name}",
            RecipeText(
                f'set a {libc.family} platform, or root = {{ image = "..." }} with {wanted}'
            ),
        )
