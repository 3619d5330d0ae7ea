"""What every toolchain is given, and what it must offer."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelgraph.distros.base import RootContext
from wheelgraph.distros.debian.postinst import tree_program
from wheelgraph.fs import write_file
from wheelgraph.hosttools.build_root import BuildRoot
from wheelgraph.manifest.model import Recipe
from wheelgraph.manifest.pins import Pin
from wheelgraph.platforms import host_architecture
from wheelgraph.sandbox.bubblewrap import Sandbox
from wheelgraph.sandbox.mounts import HOST_TOOLS
from wheelgraph.sandbox.scripts import calling

RECORD = "compiled"  # in the work folder: where the launchers note each step

Compilers = dict[Path, list[str]]  # where a launcher goes, and the real compiler that it runs


@dataclass(frozen=True)
class Setup:
    recipe: Recipe
    root: BuildRoot
    slots: Sequence[range]
    ccache: bool
    rebuild: bool  # Take nothing from a compiler cache.

    @property
    def host_tools(self) -> Path | None:
        """Their tree, if the build runs at host speed."""
        return self.root.tools if self.root.resolved.needs.at_host_speed else None

    @property
    def programs(self) -> Path:
        """A folder that is /usr/bin at host speed, and otherwise first on PATH."""
        sandbox = self.root.sandbox
        return sandbox.overlay_folder("/usr/bin") if self.host_tools else sandbox.work / "toolchain"

    def script(self, module: str, *arguments: object) -> list[str]:
        """The command that runs a module of inside/."""
        python = [f"{HOST_TOOLS}/usr/bin/python3" if self.host_tools else self.root.python_program]
        if self.root.resolved.needs.host_gcc:  # Such a root has no loader for the host's programs.
            python = tree_program(Path(HOST_TOOLS), host_architecture(), "python3")
        return [*python, "-IS", "-c", calling(self.root.sandbox, module, *arguments)]

    def compiler_cache(self, suffix: str = "") -> Path:
        """One for each package: its interpreters share it, and other packages cannot read it."""
        return self.root.cache / "ccache" / f"{self.recipe.name}-{self.root.arch.name}{suffix}"


class Toolchain:
    """The tools of one language. A subclass overrides the methods that it needs."""

    def detect(self, project: Path) -> bool:
        """Whether the build of this source folder needs the toolchain."""
        return True

    def tools(self, recipe: Recipe) -> Sequence[str]:
        """What it asks the distribution for."""
        return ()

    def vendor(
        self, recipe: Recipe, source: Path, sandbox: Sandbox, context: RootContext
    ) -> list[Pin]:
        """Download into the work folder what the tools would fetch while they build."""
        return []

    def configure(self, setup: Setup, sandbox: Sandbox) -> Sandbox:
        return sandbox


def find_program(root: BuildRoot, name: str) -> str | None:
    """A link to ccache is passed over, since it would look on PATH and find our launcher."""
    for folder in root.sandbox.env["PATH"].split(":"):
        path = root.tree / folder.lstrip("/") / name
        if path.is_file() and path.resolve().name not in {"ccache", "distcc", "sccache"} - {name}:
            return f"{folder}/{name}"
    return None


def write_launchers(
    setup: Setup, sandbox: Sandbox, compilers: Compilers, ccache: Mapping[str, str]
) -> Sandbox:
    """At each path, put a program that runs that compiler in a job slot."""
    triple, cores = setup.root.system.triple, [list(slot) for slot in setup.slots]
    sandbox, slots = sandbox.sharing(setup.root.cache / "slots", "slots")
    sandbox, lanes = sandbox.sharing(sandbox.work.with_name("lanes"), "lanes")
    headers = ["/usr/local/include", "/usr/include", f"/usr/include/{triple}"]
    libraries = [f"/usr/lib/{triple}", "/usr/lib64", "/usr/lib", "/usr/local/lib"]
    (record := sandbox.work / RECORD).mkdir(exist_ok=True)
    folders = (headers, libraries, sandbox.inside(record))
    for path, compiler in compilers.items():
        arguments = (compiler, slots, lanes, cores, ccache, *folders)
        write_script(path, setup.script("launcher", *arguments))
    return sandbox


def write_script(path: Path, argv: Collection[str]) -> None:
    write_file(path, f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n', executable=True)
