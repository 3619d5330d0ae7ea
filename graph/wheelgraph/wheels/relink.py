"""Set NEEDED and RUNPATH so that they hold wherever the wheel is installed."""

from __future__ import annotations

import posixpath
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelgraph.errors import WheelgraphError
from wheelgraph.wheels.archive import installed_path
from wheelgraph.wheels.elf import Elf
from wheelgraph.wheels.linking import (
    LIBPYTHON,
    Siblings,
    entry_for,
    folder_of,
    is_excluded,
    is_portable,
    searched_folders,
)
from wheelgraph.wheels.platforms import Platform


def find_patchelf() -> Path:
    found = shutil.which("patchelf", path=Path(sys.executable).parent) or shutil.which("patchelf")
    if found is None:
        raise WheelgraphError("patchelf is not installed", "pip install patchelf")
    return Path(found).absolute()


def patchelf(path: Path, options: Sequence[str]) -> None:
    done = subprocess.run(
        [find_patchelf(), *options, path], capture_output=True, errors="replace", check=False
    )
    if done.returncode:
        raise WheelgraphError(f"patchelf cannot edit {path.name}: {done.stderr.strip()}")


@dataclass(frozen=True)
class Relinker:
    """The edits before and after auditwheel. `built` holds the files as the build left them."""

    built: Mapping[str, Elf]
    platform: Platform
    exclude: Sequence[str]
    runpath: Sequence[str]
    log: Callable[[str], None]

    def prepare(self) -> None:
        """Remove the paths that auditwheel would follow on the host."""
        for member, elf in self.built.items():
            for needed in elf.needed:
                if "/" in needed and not is_portable(needed):
                    # The linker records the path of a library that has no SONAME.
                    patchelf(elf.path, ["--replace-needed", needed, posixpath.basename(needed)])
            if dropped := [entry for entry in elf.search_path if not is_portable(entry)]:
                self.log(f"{member}: removed {':'.join(dropped)} from its RUNPATH")
                _set_search_path(elf.path, _portable(elf), rpath=elf.uses_rpath)

    def finish(self, files: Mapping[str, Elf]) -> None:
        siblings = Siblings(files)
        for member, elf in files.items():
            built = self.built.get(member, elf)
            # auditwheel drops the entries that lead to other wheels, so start from the build's.
            entries = list(dict.fromkeys([*_portable(built), *_portable(elf)]))
            for needed in elf.needed:
                for folder in self._link(member, elf, needed, siblings):
                    if installed_path(member) and folder not in searched_folders(member, entries):
                        entries.append(entry_for(member, folder))
            if set(entries) != set(elf.search_path):
                self.log(f"{member}: RUNPATH is {':'.join(entries)}")
                _set_search_path(elf.path, entries, rpath=built.uses_rpath)

    def _link(self, member: str, elf: Elf, needed: str, siblings: Siblings) -> list[str]:
        """Correct one NEEDED entry, and return the folders that must be searched for it."""
        if siblings.reached(member, needed) or self.platform.supplies(needed):
            return []
        if (sibling := siblings.nearest(member, needed)) and installed_path(sibling):
            # The loader searches by file name, and a wheel cannot hold the SONAME's symlink.
            if (name := posixpath.basename(sibling)) != needed:
                patchelf(elf.path, ["--replace-needed", needed, name])
            return [folder_of(sibling)]
        if is_excluded(needed, self.exclude):
            return [posixpath.normpath(folder) for folder in self.runpath]
        if LIBPYTHON.fullmatch(needed) and not elf.has_interpreter:
            self.log(f"{member}: unlinked {needed}, whose symbols the interpreter supplies")
            patchelf(elf.path, ["--remove-needed", needed])
        return []


def _portable(elf: Elf) -> list[str]:
    return [entry for entry in elf.search_path if is_portable(entry)]


def _set_search_path(path: Path, entries: Sequence[str], *, rpath: bool) -> None:
    if entries:
        patchelf(path, [*(["--force-rpath"] if rpath else []), "--set-rpath", ":".join(entries)])
    else:
        patchelf(path, ["--remove-rpath"])
