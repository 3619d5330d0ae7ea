"""Scratch projects whose results and compiler cache are cold, and whose downloads are warm."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from benchmarks.measure import Cost, measure
from wheelgraph.store.cache import cache_folder

NOX = [sys.executable, "-m", "nox"]
WHEELGRAPH = [sys.executable, "-m", "wheelgraph"]


def debian(arch: str) -> dict[str, Any]:
    """One suite for both sides of a ratio, so that the compiler's version is the same."""
    return {
        "platform": f"manylinux_2_41_{arch}",
        "pythons": ["cp313"],
        "root": {"debian": "trixie"},
    }


def built_wheel(workspace: Path) -> Path:
    (wheel,) = (workspace / "cache/store").rglob("*.whl")
    return wheel


class Workspace:
    def __init__(
        self, folder: Path, target: Mapping[str, Any], recipes: Mapping[str, Any], **env: str
    ) -> None:
        self.folder = folder
        self.env = {"WHEELGRAPH_CACHE": str(folder / "cache"), "WHEELGRAPH_STORE": "", **env}
        (folder / "cache").mkdir(parents=True)
        for area in ("apt", "downloads", "pages", "pythons", "roots", "unpacked"):
            (cache_folder() / area).mkdir(parents=True, exist_ok=True)
            (folder / "cache" / area).symlink_to(cache_folder() / area)
        manifest = {"format": 1, "target": {"bench": target}, "package": recipes}
        (folder / "packages.toml").write_text(tomlkit.dumps(manifest))
        (folder / "noxfile.py").write_text("import wheelgraph\nwheelgraph.register()\n")

    def wheelgraph(self, *arguments: str) -> Cost:
        return measure([*WHEELGRAPH, *arguments], self.folder, self.env)

    def nox(self, *sessions: str) -> Cost:
        return measure([*NOX, "-s", *sessions], self.folder, self.env)

    def cold(self, *sessions: str) -> Cost:
        """Build, with the root made beforehand."""
        self.wheelgraph("preflight", *sessions)
        return self.nox(*sessions)

    def kill_after(self, session: str, seconds: float) -> None:
        measure([*NOX, "-s", session], self.folder, self.env, kill_after=seconds)

    def commit_then_edit(self, old: str, new: str) -> None:
        """Leave one change to packages.toml for `--since HEAD` to find."""
        git = ["git", "-c", "user.name=bench", "-c", "user.email=", "-c", "commit.gpgsign=false"]
        for arguments in (["init"], ["add", "packages.toml"], ["commit", "--message=before"]):
            measure([*git, *arguments], self.folder)
        manifest = self.folder / "packages.toml"
        manifest.write_text(manifest.read_text().replace(old, new, 1))
