"""Run a graph that is too large for a job each as a series of matrices, filled at run time."""

from __future__ import annotations

from collections.abc import Sequence

from wheelgraph.ci.matrix import MAX_ROWS, Row
from wheelgraph.ci.outputs import compact
from wheelgraph.ci.work import demands
from wheelgraph.plan.graph import Plan

MAX_WAVES = 150
MAX_JOBS = 900  # Each uploads an artifact, and a run can list 1,000.
MAX_CHARACTERS = 400_000  # A job's outputs may take 1 MB, counted as UTF-16.


def wave_count(plan: Plan) -> int:
    """One for each level, and one more for each that can fill up."""
    return min(MAX_WAVES, max(plan.levels().values()) + 1 + MAX_JOBS // MAX_ROWS)


def schedule(plan: Plan, work: Sequence[str], count: int) -> list[list[Row]]:
    """Put each node in the first wave that follows its needs and has room.

    `work` is in run order, so where a limit is met, all before it can still run.
    """
    waves: list[list[Row]] = [[] for _ in range(count)]
    placed: dict[str, int] = {}
    characters = 0
    for session in work[:MAX_JOBS]:
        needs = [need for need in plan.needs(session) if need in placed]
        first = max((placed[need] + 1 for need in needs), default=0)
        wave = next((n for n in range(first, count) if len(waves[n]) < MAX_ROWS), None)
        row: Row = {"session": session, "needs": "|".join(needs)}
        row |= demands(plan, session)._asdict()
        characters += len(compact(row)) + len(session)
        if wave is None or characters > MAX_CHARACTERS:
            break
        waves[wave].append(row)
        placed[session] = wave
    return waves
