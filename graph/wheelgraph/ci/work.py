"""Which nodes a CI run has to do, and what each asks of its runner."""

from __future__ import annotations

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

from wheelgraph.plan.graph import Plan
from wheelgraph.plan.packages import reach
from wheelgraph.store.local import Store

LOOKUPS_AT_ONCE = 16


class Demands(NamedTuple):
    runner: str
    timeout: int
    disk: int


def demands(plan: Plan, session: str) -> Demands:
    node, target = plan.nodes[session], plan.target
    recipe = plan.recipes[node.package]
    disk = target.disk if recipe.disk is None else recipe.disk
    return Demands(recipe.runner or target.runner, recipe.timeout or target.timeout, disk)


def unstored(plan: Plan, store: Store, wanted: Collection[str]) -> list[str]:
    """The wanted nodes that no store has, in run order, with what they need and no store has."""

    @cache
    def is_stored(key: str) -> bool:
        return store.has(key) or store.peek_shared(key) is not None

    def lacks(vertex: str) -> bool:
        # Other vertices only group nodes, so the search goes through them.
        return vertex not in plan.nodes or not is_stored(plan.key(vertex))

    def with_needs(sessions: Collection[str]) -> Collection[str]:
        return reach(sessions, lambda vertex: filter(lacks, plan.wiring.links[vertex]))

    if store.shared and wanted:
        first, *others = map(plan.key, wanted)
        is_stored(first)  # Alone, so that an outage is met once.
        with ThreadPoolExecutor(LOOKUPS_AT_ONCE) as pool:
            list(pool.map(is_stored, others))
    work = with_needs(list(filter(lacks, wanted)))
    # A wheel that is made again may come out different, so its old smoke does not vouch for it.
    smokes = (node for node in map(plan.nodes.__getitem__, wanted) if node.step == "smoke")
    again = [it.session for it in smokes if plan.provider(it.package, it.serves[0]) in work]
    work = with_needs([*work, *again])
    return [session for session in plan.nodes if session in work]
