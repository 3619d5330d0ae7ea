"""A short summary of the graph's state, for the page of a CI run."""

from __future__ import annotations

from collections.abc import Mapping
from html import escape

from wheelgraph.project import Project
from wheelgraph.report.logs import excerpt, plain
from wheelgraph.report.state import WORST_FIRST, Standing, by_package, cell, duration, tally
from wheelgraph.store.journal import log_path

# GitHub shows a step's summary only up to 1 MiB.
MAX_PACKAGES = 300
MAX_FAILURES = 20
LOG_BYTES = 4000


def summary(project: Project, nodes: Mapping[str, Standing]) -> str:
    plan, pythons = project.plan, project.target.pythons
    counts = ", ".join(f"{count} {status}" for status, count in tally(nodes.values()).items())
    lines = [f"## Wheels for {project.target.name}", "", f"Nodes: {counts or 'none'}.", ""]
    lines += [f"| Package | {' | '.join(pythons)} |", "|---" * (len(pythons) + 1) + "|"]
    worst = by_package(nodes.values())
    # What was not run goes last: in a large graph, that is all that a change did not reach.
    order = sorted(worst, key=lambda it: (worst[it] == "not run", WORST_FIRST.index(worst[it])))
    for package in order[:MAX_PACKAGES]:
        cells = (
            "<br>".join(_node(nodes[session]) for session in cell(plan, package, python))
            or "ruled out"
            for python in pythons
        )
        lines.append(f"| {package} | {' | '.join(cells)} |")
    if len(order) > MAX_PACKAGES:
        lines += ["", f"The report has {len(order) - MAX_PACKAGES} more packages."]
    failures = [each for each in nodes.values() if each.status in ("failed", "unfinished")]
    for each in failures[:MAX_FAILURES]:
        session = each.node.session
        error = plain(each.last.error[:LOG_BYTES]) if each.last else ""
        log = excerpt(log_path(project.state, session), LOG_BYTES)
        lines += ["", f"### {session}: {each.status}"]
        lines += [f"\n<pre>{escape(text)}</pre>" for text in (error, log) if text]
    return "\n".join(lines) + "\n"


def _node(standing: Standing) -> str:
    status = f"**{standing.status}**" if standing.status == "failed" else standing.status
    time = "" if standing.seconds is None else f" ({duration(standing.seconds)})"
    return f"{standing.node.step} {status}{time}"
