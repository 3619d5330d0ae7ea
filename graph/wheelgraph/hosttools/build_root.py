"""A node's root, ready to enter: a distribution's tree, an interpreter and the host's tools."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from wheelgraph.distros.base import Contents, Distribution, Needs, RootContext
from wheelgraph.distros.debian.postinst import tree_program
from wheelgraph.distros.debian.tools import is_only_programs, resolve_host_tools
from wheelgraph.distros.debian.trees import debian_for
from wheelgraph.distros.dpkg import SystemPackage
from wheelgraph.distros.host import installed_python
from wheelgraph.distros.interpreters import (
    Interpreter,
    bytecode_mounts,
    command_name,
    with_bytecode,
)
from wheelgraph.distros.pythons import standalone_for_host
from wheelgraph.distros.sysroot.layout import Sysroot
from wheelgraph.distros.table import open_distribution
from wheelgraph.errors import UnreachableError, WheelgraphError
from wheelgraph.hosttools import bets
from wheelgraph.hosttools.target_answers import with_kernel_answers
from wheelgraph.manifest.pins import Pin, on_host, tools_on
from wheelgraph.platforms import Architecture, TargetSystem
from wheelgraph.sandbox.bubblewrap import Sandbox, sandbox_problem
from wheelgraph.sandbox.mounts import HOST_TOOLS, sandbox_for


@dataclass(frozen=True)
class ResolvedRoot:
    distribution: Distribution
    python: Interpreter
    needs: Needs
    entries: Sequence[Pin]
    tools: Sequence[Pin]
    host_python: Interpreter | None  # the same release for the host, if `python` is emulated

    @property
    def context(self) -> RootContext:
        return self.distribution.context

    @property
    def host_pins(self) -> list[Pin]:
        """The inputs that run on the machine that builds."""
        host = self.context.host.name
        tools = [replace(pin, name=on_host(pin.name, host)) for pin in self.tools]
        # A Python that only compiles .pyc files is no input.
        archive = self.host_python.pin if self.host_python and self.needs.at_host_speed else None
        return [*tools, *filter(None, [archive])]


@dataclass(frozen=True)
class BuildRoot:
    resolved: ResolvedRoot
    tree: Path  # as the host sees it
    tools: Path | None  # programs for the host's architecture, mounted at HOST_TOOLS
    python: Interpreter
    host_python: Interpreter | None
    byte_compiler: Sequence[str]  # a command for the host that makes `python`'s .pyc files
    sandbox: Sandbox

    @property
    def arch(self) -> Architecture:
        return self.resolved.context.arch

    @property
    def system(self) -> TargetSystem:
        return TargetSystem.require(self.resolved.context.target.platform)

    @property
    def cache(self) -> Path:
        return self.resolved.context.downloads.cache

    @property
    def pins(self) -> list[Pin]:
        return [*self.resolved.entries, *self.resolved.host_pins, *filter(None, [self.python.pin])]

    @property
    def python_program(self) -> str:
        """The interpreter as commands call it, even where there is no sandbox to mount it."""
        python = self.python
        if self.sandbox.mounts is None and python.prefix:
            return python.executable.replace(python.mount_point, str(python.prefix), 1)
        return python.executable

    def owners(self, files: Collection[str]) -> dict[str, SystemPackage]:
        """The package of each file or link, if known. Paths are relative to the root."""
        resolved = self.resolved
        return resolved.distribution.owners(resolved.entries, self.tree, files) if files else {}

    def qemu_tree(self) -> Path:
        """A native root has no tools, unless its smoke was known to imitate a processor."""
        if self.tools:
            return self.tools
        context = self.resolved.context
        debian = debian_for(context, context.host)
        contents = Contents(emulator=context.arch.name)
        if locked := tools_on(context.locked, context.host.name):
            return debian.materialise(locked, contents=contents)
        return debian.tree(["qemu-user"], "tool", contents)


def resolve_root(context: RootContext, python: Interpreter, needs: Needs) -> ResolvedRoot:
    """Name every file that the root needs. No package is downloaded."""
    distribution = open_distribution(context)
    with ThreadPoolExecutor(1) as pool:
        tools = pool.submit(resolve_host_tools, context, python, needs)
        entries = distribution.resolve(python, needs)
    host_python = _host_python(context, python, tools.result()) if context.emulated else None
    return ResolvedRoot(distribution, python, needs, entries, tools.result(), host_python)


def _host_python(
    context: RootContext, python: Interpreter, tools: Sequence[Pin]
) -> Interpreter | None:
    name = command_name(python.tag)
    package = next((pin.file for pin in tools if pin.name == name), "")
    if package and (python.package or f"_{python.release}-" in package):
        return Interpreter(python.tag, f"{HOST_TOOLS}/usr/bin/{name}")
    return standalone_for_host(context, python)


def open_root(resolved: ResolvedRoot, work: Path) -> BuildRoot:
    context = resolved.context
    if resolved.distribution.is_isolated and (problem := sandbox_problem()):
        raise WheelgraphError(f"cannot enter a root: {problem}", "run `wheelgraph doctor`")
    try:
        return _open(resolved, work)
    except UnreachableError:
        if context.downloads.offline:
            raise
    # Mirrors drop a file once it is superseded, so old lists go out of date.
    fresh = resolve_root(replace(context, refresh=True), resolved.python, resolved.needs)
    return _open(fresh, work)


def _open(resolved: ResolvedRoot, work: Path) -> BuildRoot:
    distribution, context, host = resolved.distribution, resolved.context, resolved.context.host
    if context.keeps_archives and not context.downloads.offline:
        for arch, pins in ((context.arch, resolved.entries), (host, resolved.tools)):
            if packages := [pin for pin in pins if pin.file.endswith(".deb")]:
                debian_for(context, arch).download_all(packages)
    with distribution.prefetching(resolved.entries, contents := _contents(resolved, work)):
        tools = _tools_tree(resolved) if resolved.tools else None
        tools_python = tree_program(tools, host, "python3") if tools else ()
        tree = distribution.materialise(resolved.entries, tools_python, contents)
    compiler, cache = _byte_compiler(resolved, tools, tree.path), context.downloads.cache
    python = with_bytecode(resolved.python, compiler, cache)
    host_python = resolved.host_python and with_bytecode(resolved.host_python, compiler, cache)
    mounts = distribution.mounts(tree.path, python, work)
    mounts += bytecode_mounts(python, tree.path, compiler, cache)
    emulated = context.arch if context.emulated else None
    sandbox = sandbox_for(work, tree.path, mounts, tools, emulated).setting(tree.env)
    if emulated:
        sandbox = with_kernel_answers(sandbox, emulated)
    return BuildRoot(resolved, tree.path, tools, python, host_python, compiler, sandbox)


def _contents(resolved: ResolvedRoot, work: Path) -> Contents:
    """Do without the largest tools that the host's replace, until the build reaches for one."""
    contents = Contents(static_python=resolved.needs.static_python)
    if not resolved.needs.at_host_speed or bets.is_off(work, bets.ROOT_TOOLS):
        return contents
    own = {pin.name for pin in resolved.entries if is_only_programs(pin.name)}
    borrowed = sorted(pin for pin in resolved.tools if pin.name in own)
    return replace(contents, borrowed=borrowed, stub=bets.STUB)


def _tools_tree(resolved: ResolvedRoot) -> Path:
    context, entries = resolved.context, resolved.entries if resolved.needs.at_host_speed else ()
    sysroot = Sysroot.among(entries, context, for_tools=True)
    debian, contents = debian_for(context, context.host), Contents(emulator=context.arch.name)
    return debian.materialise(resolved.tools, sysroot=sysroot, contents=contents)


def _byte_compiler(resolved: ResolvedRoot, tools: Path | None, tree: Path) -> Sequence[str]:
    """A command for the host that makes the interpreter's .pyc files, if there is one."""
    context, python, name = resolved.context, resolved.python, command_name(resolved.python.tag)
    if resolved.host_python and resolved.host_python.prefix:
        return [f"{resolved.host_python.prefix}/bin/{name}"]
    if tools and any(pin.name == name for pin in resolved.tools):
        return tree_program(tools, context.host, name)
    if python.package and not context.emulated:
        return tree_program(tree, context.host, name)
    found = installed_python(python.tag)
    return [found.executable] if found else []
