"""Gather passed wheels, where their smokes ran on different machines."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path

from wheelgraph.plan.nodes import session_name
from wheelgraph.project import Project
from wheelgraph.store import journal
from wheelgraph.store.local import Store

logger = logging.getLogger("wheelgraph")


def passed_wheels(project: Project, store: Store) -> Iterator[Path]:
    """The wheels whose very bytes passed a smoke that this cache knows of, and failed none."""
    plan = project.plan
    not_passed = {
        attempt.key
        for attempt in journal.attempts(project.state).values()
        if attempt.status in ("failed", "running")
    }
    for node in plan.nodes.values():
        if node.step == "smoke":
            continue
        keys = [plan.key(session_name(node.package, python, "smoke")) for python in node.serves]
        smokes = [smoke for key in keys if store.has(key) and (smoke := store.get(key))]
        if not smokes or not_passed.intersection(keys):
            continue
        built = store.get(plan.key(node.session))
        if built and any(smoke.consumed(built) for smoke in smokes):
            yield from map(store.path, built.files)
        else:
            logger.warning("the wheel of %s that was tested is in no store", node.session)
