"""Run git so that neither the user's settings nor an enclosing repository can affect it."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from wheelgraph.errors import WheelgraphError

_NAME, _EMAIL = "wheelgraph", "wheelgraph@example.org"
AUTHOR = f"{_NAME} <{_EMAIL}>"
_SETTINGS = {
    "core.attributesFile": os.devnull,
    "core.excludesFile": os.devnull,
    "core.hooksPath": os.devnull,
    "core.autocrlf": "false",
    "gc.auto": "0",
    "user.name": _NAME,
    "user.email": _EMAIL,
}


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {
        "GIT_ATTR_NOSYSTEM": "1",
        "GIT_CEILING_DIRECTORIES": str(folder.resolve().parent),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "LC_ALL": "C",
    }
    settings = [part for item in _SETTINGS.items() for part in ("-c", "=".join(item))]
    command = ["git", *settings, *arguments]
    try:
        done = subprocess.run(
            command, cwd=folder, env=env, input=stdin, capture_output=True, check=False
        )
    except FileNotFoundError:
        raise WheelgraphError("git is not on PATH", "install git") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise WheelgraphError(f"git {arguments[0]} failed in {folder}: {said}")
    return done.stdout
