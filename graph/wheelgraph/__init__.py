"""Build, audit and smoke-test a graph of wheels from one TOML file."""

from __future__ import annotations

import os

__all__ = ["register"]


def register(directory: str | os.PathLike[str] | None = None) -> None:
    """Register the graph's Nox sessions. Call it from a noxfile.

    `directory` holds packages.toml, and defaults to the noxfile's own folder.
    """
    # Imported late so that the command line does not pay for loading Nox.
    from wheelgraph.plan.speed import collector_paused

    with collector_paused():
        from wheelgraph.sessions import register_sessions

        register_sessions(directory)
