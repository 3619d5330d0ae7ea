"""The licence texts of vendored code."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from wheelgraph.errors import InputError
from wheelgraph.wheels.edit import UnpackedWheel

_LICENSE = re.compile(
    r"(?!.*\.(py[ci]?|[ch](c|pp)?|rs|js|go|sh|cmake|bzl|json|tpl|in)$)"
    r"((un)?licen[cs]e|copying|copyright)([-._].*)?",
    re.IGNORECASE,
)
_VENDOR_FOLDER = re.compile(
    r"_?(third[-_]?party|3rd[-_]?party|vendor(ed)?|extern(al)?s?|deps|subprojects|contrib|bundled)",
    re.IGNORECASE,
)


def find_licenses(source: Path, patterns: Sequence[str]) -> list[Path]:
    """The files under `source` that the patterns match. Each pattern must match one."""
    found: set[Path] = set()
    unmatched = []
    for pattern in patterns:
        matches = _matches(source, pattern)
        found.update(matches)
        if not matches:
            unmatched.append(pattern)
    if unmatched:
        folders = [source / Path(pattern).parent for pattern in unmatched]
        near = [p for f in folders if f.is_dir() for p in sorted(f.iterdir()) if is_license(p.name)]
        hint = ", ".join(path.relative_to(source).as_posix() for path in near)
        raise InputError(
            f"no licence file in the source matches {', '.join(unmatched)}",
            "correct `licenses` in the recipe" + (f"; the source has {hint}" if hint else ""),
        )
    return sorted(found)


def _matches(source: Path, pattern: str) -> list[Path]:
    try:
        files = [path for path in source.glob(pattern) if path.is_file()]
    except (ValueError, IndexError, NotImplementedError) as error:
        fix = "write a path or glob relative to the source, such as third-party/*/LICENSE"
        raise InputError(f"{pattern!r} in `licenses` is not a usable pattern", fix) from error
    for path in files:
        if ".." in Path(pattern).parts or not path.resolve().is_relative_to(source.resolve()):
            problem = f"the licence file {path.relative_to(source)} leads out of the source"
            raise InputError(problem, "name a file inside it")
    return files


def add_licenses(wheel: UnpackedWheel, source: Path, patterns: Sequence[str]) -> list[str]:
    """Return the paths added, which are the same under `source` and under `licenses/`."""
    names = [path.relative_to(source).as_posix() for path in find_licenses(source, patterns)]
    for name in names:
        wheel.add_license(name, (source / name).read_bytes())
    return names


def is_license(file_name: str) -> bool:
    return _LICENSE.fullmatch(file_name) is not None


def vendored_licenses(source: Path) -> Iterator[list[Path]]:
    """The licence files of each vendored tree: a submodule, or one in a folder such as vendor/."""
    for parent, folders, files in os.walk(source):
        folder = Path(parent)
        parts = folder.relative_to(source).parts
        is_checkout = ".git" in files or ".git" in folders
        folders[:] = sorted(
            name for name in folders if not name.startswith(".") and name != "site-packages"
        )
        if parts and (is_checkout or any(map(_VENDOR_FOLDER.fullmatch, parts))):
            named = [folder / name for name in sorted(files) if is_license(name)]
            if licenses := [path for path in named if path.is_file()]:
                yield licenses
