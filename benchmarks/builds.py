"""Real builds to measure: cold, after a patch, and beside another."""

from __future__ import annotations

import difflib
import re
import subprocess
import time
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.measure import Cost
from benchmarks.workspace import CHECKOUT, NOX, Workspace
from benchmarks.yardsticks import sdist
from wheelgraph.archives import unpack

TOKENIZERS = "pytorch-tokenizers"
_SHARE = re.compile(r"emulated: .*")
# Each compile holds over a gigabyte, and takes longer than any rebuild that is measured beside it.
_LONG_COMPILES = """
echo 'constexpr long f() { long n = 0; for (long i = 0; i < 1L << 24; i++) n += i % 7; return n; }
static_assert(f());' >long.cc
limits="-fconstexpr-loop-limit=99999999 -fconstexpr-ops-limit=9999999999"
for job in $(seq {jobs}); do while :; do g++ $limits -S long.cc; done & done
wait
"""
NEIGHBOUR = {
    "version": "1.0",
    "source": {"path": "neighbour"},
    "tool": {"programs": ["never"]},
    "stages": [{"name": "compile", "run": ["sh", "-c", _LONG_COMPILES]}],
}


def _recipes() -> dict[str, dict[str, Any]]:
    def read(path: str) -> dict[str, Any]:
        return tomllib.loads((CHECKOUT / path).read_text())

    cmake = {**read("packages.toml")["package"]["cmake"], "target": {}}
    tokenizers = read("examples/tokenizers/packages.toml")["package"]
    return {**read("benchmarks/recipes.toml"), **tokenizers, "cmake": cmake}


RECIPES = _recipes()


def sdist_of(name: str) -> Path:
    return sdist(name, RECIPES[name]["version"])


def emulated_share(workspace: Workspace, session: str) -> str:
    log = workspace.folder / f".wheelgraph/bench/logs/{session}.log"
    return str(_SHARE.findall(log.read_text(errors="replace"))[-1])


def after_patch(workspace: Workspace, name: str, session: str, file: str, line: str) -> Cost:
    """Build with one line added to a file of the sdist."""
    if not (source := workspace.folder.with_name(f"source-{name}")).exists():
        unpack(sdist_of(name), source)
    old = (source / file).read_text().splitlines(keepends=True)
    diff = difflib.unified_diff(old, [*old, f"{line}\n"], f"a/{file}", f"b/{file}")
    patch = workspace.folder / "patches" / name / RECIPES[name]["version"] / "0001-one-line.patch"
    patch.parent.mkdir(parents=True, exist_ok=True)
    patch.write_text("".join(diff))
    try:
        return workspace.nox("-s", session)
    finally:
        patch.unlink()


@contextmanager
def long_compiles(workspace: Workspace) -> Iterator[None]:
    """Keep the workspace's NEIGHBOUR compiling, in all the job slots."""
    (workspace.folder / "neighbour").mkdir()
    (workspace.folder / "neighbour/README").touch()
    command = ["env", *map("=".join, workspace.env.items()), *NOX, "-s", "neighbour-build"]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=workspace.folder, stdout=quiet, stderr=quiet) as build:
        try:
            time.sleep(10)
            yield
            if build.poll() is not None:
                raise SystemExit("the build beside it did not last")
        finally:
            build.kill()
