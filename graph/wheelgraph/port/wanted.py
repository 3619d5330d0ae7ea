"""Requirements as the user gives them: as words, in a requirements file or in pyproject.toml."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.requirements import Requirement

from wheelgraph.errors import InputError
from wheelgraph.index.solver import parse_requirement

_INCLUDE = re.compile(r"(?:-r|--requirement)[\s=]*(.+)")


def read_wanted(words: Iterable[str], files: Iterable[Path], directory: Path) -> list[Requirement]:
    """A word that ends in .txt, .in or .toml names a file. Paths are relative to `directory`."""
    wanted = [requirement for path in files for requirement in _read(directory / path, ())]
    for word in words:
        if word.endswith((".txt", ".in", ".toml")) and "@" not in word:
            wanted += _read(directory / word, ())
        else:
            wanted.append(parse_requirement(word))
    return wanted


def _read(path: Path, including: tuple[Path, ...]) -> Iterator[Requirement]:
    if path.resolve() in including:
        raise InputError(f"{path} includes itself", "remove the -r line that leads back to it")
    try:
        text = path.read_text(encoding="utf-8-sig")
        lines = _dependencies(path, text) if path.suffix == ".toml" else _lines(text)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "check the path") from None
    except ValueError as error:
        raise InputError(f"cannot read {path}: {error}", "correct the file") from None
    for line in lines:
        if match := _INCLUDE.fullmatch(line):
            yield from _read(path.parent / match[1], (*including, path.resolve()))
        elif line and not line.startswith("-"):
            try:
                yield parse_requirement(line)
            except InputError as error:
                raise InputError(f"{path}: {error.problem}", error.fix) from None


def _lines(text: str) -> list[str]:
    lines = text.replace("\\\n", " ").splitlines()
    return [re.split(r"(?:^|\s)#|\s--\w", line.strip())[0].strip() for line in lines]


def _dependencies(path: Path, text: str) -> list[str]:
    project = tomllib.loads(text).get("project")
    listed = project.get("dependencies", []) if isinstance(project, dict) else None
    if not isinstance(listed, list) or "dependencies" in (project or {}).get("dynamic", ()):
        raise InputError(
            f"{path} does not list `dependencies` under [project]", "name the requirements instead"
        )
    return list(map(str, listed))
