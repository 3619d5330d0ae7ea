"""The units of work: each is one Nox session, one CI job and one stored result."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from wheelgraph.manifest.model import Name

Step = Literal["build", "fetch", "smoke"]


@dataclass(frozen=True)
class Node:
    session: str
    package: Name
    python: str | None  # None for a tool, and for one build that serves several interpreters
    step: Step
    serves: tuple[str, ...]  # the interpreters that its wheel must cover; none for a tool
    build_pythons: tuple[str, ...]  # the interpreters that it may run with, best first


def session_name(package: str, python: str | None, step: Step) -> str:
    return f"{package}-{python}-{step}" if python else f"{package}-{step}"
