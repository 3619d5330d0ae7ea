"""A node's virtual environment: unpacked on the host, and linked from the cache."""

from __future__ import annotations

import os
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import installer
from installer.destinations import SchemeDictionaryDestination
from installer.exceptions import InstallerError
from installer.sources import WheelFile

from wheelgraph.distros.bytecode import byte_compile
from wheelgraph.distros.interpreters import command_name
from wheelgraph.errors import WheelgraphError
from wheelgraph.fs import digest_of, link_file, link_tree, remove, replace_with_link, write_file
from wheelgraph.hosttools.build_root import BuildRoot
from wheelgraph.hosttools.compiled_modules import ask_ahead
from wheelgraph.kept import kept_folder
from wheelgraph.manifest.model import Recipe
from wheelgraph.pipeline.phases.requirements import Requirements
from wheelgraph.pipeline.task import Log, Need
from wheelgraph.sandbox.bubblewrap import Sandbox

_LAYOUT = "1"  # Raise it when the same wheel gives another tree.


class Placeholders(dict[str, str]):
    def expand(self, text: str) -> str:
        """Fill in the known `{placeholders}`. Any other braces are the user's text."""
        return re.sub(r"(?<![${])\{([a-z-]+)\}", lambda found: self.get(found[1], found[0]), text)


@dataclass(frozen=True)
class Environment:
    root: BuildRoot
    needs: Sequence[Need]
    byte_compiles: bool = True

    @property
    def folder(self) -> Path:
        return self.root.sandbox.work / "env"

    @property
    def python(self) -> str:
        """As commands in the root call it."""
        return self.root.sandbox.inside(self.folder / "bin/python")

    @property
    def _library(self) -> str:
        return f"lib/{command_name(self.root.python.tag)}/site-packages"

    def placeholders(self, recipe: Recipe, arch: str) -> Placeholders:
        found = Placeholders(version=recipe.version, python=self.python, arch=arch)
        found["site-packages"] = self.root.sandbox.inside(self.folder / self._library)
        return found

    def activate(self, sandbox: Sandbox) -> Sandbox:
        self.folder.mkdir(exist_ok=True)
        # Read-only, because its files are the cache's.
        sandbox = sandbox.first_on_path(self.folder / "bin").read_only(self.folder)
        settings = {"VIRTUAL_ENV": sandbox.inside(self.folder), "PYTHONUNBUFFERED": "1"}
        return sandbox.setting(settings)

    def install(self, requirements: Requirements, log: Log) -> None:
        """Make it hold exactly these wheels."""
        folder, tag, program = self.folder, self.root.python.tag, self.root.python_program
        names = ", ".join(f"{wheel.name} {wheel.version}" for wheel in requirements.wheels)
        log.note(f"environment: {tag}, {names or 'empty'}")
        remove(folder)
        (folder / self._library).mkdir(parents=True)
        trees = {it.name: self._unpacked(it.path, it.sha256) for it in requirements.wheels}
        for tree in trees.values():
            link_tree(tree, folder)
        for file in requirements.host_wheels:
            _link_machine_code(self._unpacked(file, file.parent.name), folder)
        (folder / "bin").mkdir(exist_ok=True)
        for name in ("python", "python3", command_name(tag)):
            replace_with_link(folder / "bin" / name, program)
        from_root = any(it.recipe.prebuilt and it.recipe.prebuilt.system for it in self.needs)
        home, system = Path(program).parent, str(from_root).lower()
        write_file(
            folder / "pyvenv.cfg", f"home = {home}\ninclude-system-site-packages = {system}\n"
        )
        on_host, library = self.root.resolved.context.target.host_wheels, self._library
        foreign = [tree / library for name, tree in trees.items() if name not in on_host]
        ask_ahead(self.root, self.activate(self.root.sandbox), folder / library, foreign)

    def _unpacked(self, wheel: Path, sha256: str) -> Path:
        library = self._library

        def make(folder: Path) -> None:
            with_library = dict.fromkeys(("purelib", "platlib"), library)
            scheme = {**with_library, "scripts": "bin", "data": "", "headers": "include"}
            destination = SchemeDictionaryDestination(
                {part: str(folder / path) for part, path in scheme.items()},
                interpreter=self.python,
                script_kind="posix",
                overwrite_existing=True,
            )
            try:
                with WheelFile.open(wheel) as source:
                    installer.install(source, destination, {"INSTALLER": b"wheelgraph\n"})
            except (InstallerError, ValueError, KeyError, zipfile.BadZipFile) as error:
                raise WheelgraphError(f"cannot install {wheel.name}: {error}") from error
            if self.byte_compiles and self.root.byte_compiler:
                byte_compile(self.root.byte_compiler, folder, f"{library}/**/*.py")

        name = digest_of([_LAYOUT, sha256, library, self.python, str(self.byte_compiles)])[:32]
        cache = self.root.resolved.context.downloads.cache
        return kept_folder(cache / "unpacked" / f"wheel-{name}", make)


def _link_machine_code(host_wheel: Path, folder: Path) -> None:
    """Programs replace the target's. Extensions join them, since their names hold the processor."""
    files = (f"{parent}/{name}" for parent, _, names in os.walk(host_wheel) for name in names)
    for file in (file for file in files if not file.endswith((".py", ".pyc"))):
        with open(file, "rb", buffering=0) as content:  # noqa: PTH123 (pathlib is slow)
            if content.read(4) == b"\x7fELF":
                place = folder / Path(file).relative_to(host_wheel)
                place.parent.mkdir(parents=True, exist_ok=True)
                link_file(file, str(place))
