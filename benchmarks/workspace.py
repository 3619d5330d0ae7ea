"""Scratch projects whose results and compiler cache are cold, and whose downloads are warm."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from benchmarks.measure import Cost, measure
from wheelgraph.fs import remove, replace_with_link
from wheelgraph.kept import cache_folder

CHECKOUT = Path(__file__).parents[1]
NOX = [sys.executable, "-m", "nox"]
WHEELGRAPH = [sys.executable, "-m", "wheelgraph"]


def debian(suite: str = "trixie") -> dict[str, Any]:
    return {"platform": "manylinux_2_41_riscv64", "pythons": ["cp313"], "root": {"debian": suite}}


def built_wheel(workspace: Path) -> Path:
    (wheel,) = (workspace / "cache/store").rglob("*.whl")
    return wheel


def cold_cache(folder: Path) -> dict[str, str]:
    """Make a cache that shares only downloads and roots. Return the variables that select it."""
    folder.mkdir(parents=True, exist_ok=True)
    for area in ("apt", "downloads", "pages", "pythons", "roots", "unpacked"):
        (cache_folder() / area).mkdir(parents=True, exist_ok=True)
        replace_with_link(folder / area, str(cache_folder() / area))
    return {"WHEELGRAPH_CACHE": str(folder), "WHEELGRAPH_STORE": ""}


class Workspace:
    def __init__(
        self, folder: Path, target: Mapping[str, Any], recipes: Mapping[str, Any], **env: str
    ) -> None:
        self.folder = folder
        self.env = {**cold_cache(folder / "cache"), **env}
        manifest = {"format": 1, "target": {"bench": target}, "package": recipes}
        (folder / "packages.toml").write_text(tomlkit.dumps(manifest))
        (folder / "noxfile.py").write_text("import wheelgraph\nwheelgraph.register()\n")

    def wheelgraph(self, *arguments: str) -> Cost:
        return measure([*WHEELGRAPH, *arguments], self.folder, self.env)

    def nox(self, *arguments: str) -> Cost:
        return measure([*NOX, *arguments], self.folder, self.env)

    def cold(self, session: str) -> Cost:
        """Build, with only the downloads and the root made ready."""
        self.wheelgraph("preflight", session)  # `fetch` builds where a backend gives no metadata.
        for area in ("captures", "ccache"):
            remove(self.folder / "cache" / area)
        return self.nox("-s", session)

    def commit_then_edit(self, old: str, new: str) -> None:
        """Leave one change to packages.toml for `--since HEAD` to find."""
        git = ["git", "-c", "user.name=bench", "-c", "user.email=", "-c", "commit.gpgsign=false"]
        for arguments in (["init"], ["add", "packages.toml"], ["commit", "--message=before"]):
            measure([*git, *arguments], self.folder)
        manifest = self.folder / "packages.toml"
        manifest.write_text(manifest.read_text().replace(old, new, 1))
