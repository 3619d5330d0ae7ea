"""Why one package needs another, and why a package lacks an interpreter."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import networkx as nx

from wheelgraph.manifest.faults import Fault
from wheelgraph.manifest.model import Name, PythonTag
from wheelgraph.plan.graph import Plan
from wheelgraph.plan.packages import PackageGraph


@dataclass(frozen=True)
class Exclusion:
    python: str
    chain: tuple[str, ...]  # down to the package that omits it; empty if the target does
    reason: str


def paths(plan: Plan, package: Name, dependency: Name) -> Iterator[list[Name]]:
    """Each way in which a package needs another, shortest first."""
    with suppress(nx.NetworkXNoPath):
        yield from nx.shortest_simple_paths(plan.packages.digraph(), package, dependency)


def exclusions(plan: Plan, package: Name, python: str) -> list[Exclusion]:
    """All that stands between a package and an interpreter: removing one alone may not do."""
    found = []
    target, recipe = plan.target, plan.recipes[package]
    if python not in target.pythons:
        found.append(Exclusion(python, (), plan.packages.why_not(package, python)))
    if recipe.pythons is not None and python not in recipe.pythons:
        reason = f"the pythons of {package} are {', '.join(recipe.pythons)}"
        found.append(Exclusion(python, (package,), reason))
    try:
        widened = PackageGraph(
            replace(target, pythons=(*target.pythons, PythonTag(python))),
            {**plan.recipes, package: replace(recipe, pythons=None)},
        )
    except Fault:
        # Some requirement holds only for this interpreter and is not met, so no more can be said.
        widened = plan.packages
        if found:
            return found
    if python not in widened.pythons[package]:
        chain = tuple(widened.exclusion(package, python))
        found.append(Exclusion(python, chain, widened.why_not(package, python)))
    return found
