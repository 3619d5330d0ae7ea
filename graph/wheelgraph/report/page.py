"""One HTML page that needs no other file, no network and no script."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from html import escape
from importlib import resources

from wheelgraph.manifest.model import Name
from wheelgraph.project import Project
from wheelgraph.report.drawing import draw
from wheelgraph.report.logs import excerpt, plain
from wheelgraph.report.state import (
    WORST_FIRST,
    Standing,
    by_package,
    cell,
    duration,
    last_run,
    tally,
)
from wheelgraph.store.journal import log_path

MAX_DRAWN = 120
LOG_BYTES = 200_000
ALL_LOGS_BYTES = 20_000_000

Nodes = Mapping[str, Standing]


def page(project: Project, nodes: Nodes) -> str:
    """Package and session names are safe in HTML as they are. All other text is escaped."""
    target = project.target
    title = escape(f"Wheels for {target.name}")
    style = resources.files(__package__).joinpath("page.css").read_text("utf-8")
    counts = (_chip(it, f"{count} {it}") for it, count in tally(nodes.values()).items())
    parts = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<meta http-equiv="Content-Security-Policy"',
        " content=\"default-src 'none'; style-src 'unsafe-inline'\">",
        f"<title>{title}</title><style>{style}</style></head><body>",
        f"<h1>{title} <small>{escape(target.platform)}</small></h1><p>{' '.join(counts)}</p>",
        *_grid(project, nodes),
        *_graph(project, nodes),
        *_timeline(nodes),
        *_logs(project, nodes),
        "</body></html>\n",
    ]
    return "\n".join(parts)


def _chip(status: str, text: str, session: str = "") -> str:
    link = f' href="#log:{session}"' if session else ""
    return f'<a class="chip {status.replace(" ", "-")}"{link}>{text}</a>'


def _grid(project: Project, nodes: Nodes) -> Iterator[str]:
    def chip(each: Standing) -> str:
        time = "" if each.seconds is None else f" · {duration(each.seconds)}"
        text = f"{each.node.step} {each.status}{time}"
        return _chip(each.status, text, each.node.session if each.logged else "")

    plan, pythons = project.plan, project.target.pythons
    yield '<h2>Results</h2><div class="wide"><table><tr><th>Package</th>'
    yield "".join(f"<th>{python}</th>" for python in pythons) + "</tr>"
    for package in by_package(nodes.values()):
        version = escape(plan.recipes[Name(package)].version)
        yield f'<tr id="{package}"><th scope="row">{package} <small>{version}</small></th>'
        for python in pythons:
            if sessions := cell(plan, package, python):
                yield f"<td>{'<br>'.join(chip(nodes[session]) for session in sessions)}</td>"
            else:
                reason = escape(plan.packages.why_not(Name(package), python))
                yield f'<td><small title="{reason}">ruled out</small></td>'
        yield "</tr>"
    yield "</table></div>"


def _graph(project: Project, nodes: Nodes) -> Iterator[str]:
    statuses = by_package(nodes.values())
    if not statuses:
        return
    yield '<h2>Graph</h2><p class="legend">Solid: needed to build. Dashed: needed to run or test.'
    if len(statuses) > MAX_DRAWN:
        yield f"Drawn: the {MAX_DRAWN} of {len(statuses)} packages that are furthest from passing."
        worst = sorted(statuses, key=lambda it: WORST_FIRST.index(statuses[it]))
        statuses = {package: statuses[package] for package in worst[:MAX_DRAWN]}
    yield f'</p><div class="wide">{draw(project.plan, statuses)}</div>'


def _moment(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M UTC")


def _timeline(nodes: Nodes) -> Iterator[str]:
    yield "<h2>Timeline</h2>"
    attempts = last_run(nodes.values())
    if not attempts:
        yield '<p class="legend">Nothing has run here yet.</p>'
        return
    start = attempts[0].started
    end = max(attempt.ended or attempt.started for attempt in attempts)
    percent = 100 / max(end - start, 0.001)
    yield f'<p class="legend">The last run that did work began at {_moment(start)}'
    yield f'and took {duration(end - start)}.</p><div class="wide"><table class="timeline">'
    for attempt in attempts:
        seconds = (attempt.ended or end) - attempt.started
        place = (
            f"margin-left:{(attempt.started - start) * percent:.2f}%;width:{seconds * percent:.2f}%"
        )
        outcome = ", failed" if attempt.status == "failed" else ""
        yield (
            f'<tr><th scope="row"><a href="#log:{attempt.session}">{attempt.session}</a></th>'
            f'<td class="track"><div><span class="{escape(attempt.status)}" style="{place}">'
            f"</span></div></td><td>"
            f"{duration(seconds) + outcome if attempt.ended else 'unfinished'}</td></tr>"
        )
    yield "</table></div>"


def _logs(project: Project, nodes: Nodes) -> Iterator[str]:
    logged = [(each, each.logged) for each in nodes.values() if each.logged]
    logged.sort(key=lambda pair: WORST_FIRST.index(pair[0].status))
    if logged:
        yield "<h2>Logs</h2>"
    room = ALL_LOGS_BYTES
    for each, attempt in logged:
        session = each.node.session
        status = "unfinished" if attempt.status == "running" else escape(attempt.status)
        text = excerpt(log_path(project.state, session), max(2000, min(LOG_BYTES, room // 20)))
        room -= len(text)
        note = _moment(attempt.started) + ("" if each.is_current else ", with earlier inputs")
        yield f"<details{' open' if each.status == 'failed' else ''}>"
        yield f"<summary>{session} {_chip(status, status)} <small>{note}</small></summary>"
        # A link to something inside a closed <details> opens it.
        yield f'<div id="log:{session}">'
        if attempt.error:
            yield f'<pre class="error">{escape(plain(attempt.error))}</pre>'
        yield f'<div class="log"><pre>{escape(text) or "The log is empty."}</pre></div>'
        yield "</div></details>"
