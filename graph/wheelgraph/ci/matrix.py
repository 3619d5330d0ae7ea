"""Rows for a workflow of your own."""

from __future__ import annotations

from collections.abc import Container

from wheelgraph.ci.work import demands
from wheelgraph.plan.graph import Plan
from wheelgraph.plan.nodes import session_name

MAX_ROWS = 256  # GitHub's limit for one matrix

Row = dict[str, object]


def wheel_rows(plan: Plan, chosen: Container[str]) -> list[Row]:
    """A row for each package and interpreter whose build or smoke is chosen."""
    return [
        {
            "session": f"{package}-{python}",
            "package": package,
            "python": python,
            "runner": plan.recipes[package].runner or plan.target.runner,
        }
        for package in sorted(plan.recipes)
        for python in plan.pythons(package)
        if session_name(package, python, "smoke") in chosen
        or plan.provider(package, python) in chosen
    ]


def node_rows(plan: Plan, chosen: Container[str]) -> list[Row]:
    levels = plan.levels()
    return [
        {
            "session": session,
            "package": node.package,
            "python": node.python,
            "runner": demands(plan, session).runner,
            "needs": plan.needs(session),
            "level": levels[session],
            "target": plan.target.name,
        }
        for session, node in plan.nodes.items()
        if session in chosen
    ]


def shards(rows: list[Row]) -> list[list[Row]]:
    return [rows[start : start + MAX_ROWS] for start in range(0, len(rows), MAX_ROWS)]
