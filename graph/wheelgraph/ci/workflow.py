"""Write the GitHub Actions workflow for one target.

template.yml holds the fixed text in four parts: the frame, a node's steps, a guard for waves,
and the shared store's settings. The jobs come from the plan.
"""

from __future__ import annotations

import hashlib
import re
import shlex
import textwrap
from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib import resources
from pathlib import Path

from wheelgraph.ci import waves
from wheelgraph.ci.work import demands
from wheelgraph.project import Project

REQUIREMENTS = ".github/wheelgraph-requirements.txt"

# GitHub reads 500 KB, and 50,000 YAML nodes counted with each alias expanded.
MAX_JOBS = 180
MAX_EDGES = 4000
MAX_JOB_BYTES = 400_000

RUNS_IF_CHOSEN = """\
if: >-
  ${{{{ !cancelled() && !failure() && !contains(needs.*.result, 'cancelled')
  && contains(fromJSON(needs.plan.outputs.sessions), '{session}') }}}}"""

WAVE = """\
wave-{number}:
  name: ${{{{ matrix.session || 'wave-{number}' }}}}
  needs: [{needs}]
  if: ${{{{ !cancelled() && needs.plan.result == 'success' && needs.plan.outputs.wave-{number} != '[]' }}}}
  strategy:
    fail-fast: false
    matrix:
      include: ${{{{ fromJSON(needs.plan.outputs.wave-{number}) }}}}
  runs-on: ${{{{ matrix.runner }}}}
  timeout-minutes: ${{{{ matrix.timeout }}}}
  permissions: *permissions
  env:
    NODE: ${{{{ matrix.session }}}}
    NEEDS: ${{{{ matrix.needs }}}}
    DISK_GB: ${{{{ matrix.disk }}}}"""  # noqa: E501


class Workflow:
    """A job for each node where that fits in a file; otherwise a job for each wave of nodes."""

    def __init__(self, project: Project) -> None:
        self._plan = project.plan
        directory = project.directory.resolve()
        tops = (it for it in [directory, *directory.parents] if (it / ".git").exists())
        self.repository: Path = next(tops, directory)
        self._folder = directory.relative_to(self.repository).as_posix()
        exact = self._node_jobs()
        self.waves = waves.wave_count(self._plan) if exact is None else 0
        self._jobs = self._wave_jobs() if exact is None else exact

    @cached_property
    def command(self) -> str:
        """What writes this workflow. It is in the header, where it also says whose file it is."""
        folder = [] if self._folder == "." else ["-C", self._folder]
        words = ["wheelgraph", *folder, "--target", self._plan.target.name, "workflow"]
        return "".join(it if it.isprintable() and it != "$" else "?" for it in shlex.join(words))

    @cached_property
    def digest(self) -> str:
        """Of the jobs alone, so that a run notices a changed graph but allows other triggers."""
        return hashlib.sha256("\n".join(self._jobs.values()).encode()).hexdigest()[:16]

    def text(self) -> str:
        template = resources.files(__package__).joinpath("template.yml").read_text("utf-8")
        frame, steps, guard, settings = (part.strip() for part in template.split("\n---\n"))
        steps = _fill(
            steps, {"wave-guard": guard if self.waves else "", "store-settings": settings}
        )
        jobs = [
            f"{job}\n{textwrap.indent('steps: *node-steps' if number else steps, '  ')}"
            for number, job in enumerate(self._jobs.values())
        ]
        outputs = (f"{job}: ${{{{ steps.plan.outputs.{job} }}}}" for job in self._jobs)
        target = self._plan.target
        where = "" if self._folder == "." else f" in {self._folder}"
        values = {
            "command": self.command,
            "name": _literal(f"Wheels for {target.name}{where}".replace("$", "")),
            "folder": _literal(self._folder),
            "target": _literal(target.name),
            "runner": _literal(target.runner),
            "requirements": REQUIREMENTS,
            "digest": self.digest,
            "store-settings": settings,
            "wave-outputs": "\n".join(outputs) if self.waves else "",
            "node-jobs": "\n\n".join(jobs),
            "all-jobs": "\n".join(f"- {job}" for job in ["plan", *self._jobs]),
        }
        return _fill(frame, values) + "\n"

    def outputs(self, work: Sequence[str]) -> dict[str, object]:
        """What the planning job tells the others."""
        scheduled = waves.schedule(self._plan, work, self.waves) if self.waves else []
        sessions = [row["session"] for wave in scheduled for row in wave] if self.waves else work
        return {
            "has-work": bool(work),
            "sessions": sessions,
            "left-over": len(work) - len(sessions),
            **{f"wave-{number}": wave for number, wave in enumerate(scheduled, 1)},
        }

    def _node_jobs(self) -> dict[str, str] | None:
        if len(self._plan.nodes) > MAX_JOBS:
            return None
        needs = {session: self._plan.needs(session) for session in self._plan.nodes}
        jobs = {_job_id(session): self._node_job(session, needs[session]) for session in needs}
        edges, size = sum(map(len, needs.values())), sum(map(len, jobs.values()))
        return jobs if edges <= MAX_EDGES and size <= MAX_JOB_BYTES else None

    def _node_job(self, session: str, needs: Sequence[str]) -> str:
        runner, timeout, disk = demands(self._plan, session)
        lines = [
            f"name: {session}",
            f"needs: [{', '.join(['plan', *map(_job_id, needs)])}]",
            RUNS_IF_CHOSEN.format(session=session),
            f"runs-on: {_literal(runner)}",
            f"timeout-minutes: {timeout}",
            "permissions: *permissions",
            "env:",
            f"  NODE: {session}",
            f"  NEEDS: {_literal('|'.join(needs))}",
            f"  DISK_GB: {disk}",
        ]
        return f"{_job_id(session)}:\n" + textwrap.indent("\n".join(lines), "  ")

    def _wave_jobs(self) -> dict[str, str]:
        return {
            f"wave-{n}": WAVE.format(number=n, needs=f"plan, wave-{n - 1}" if n > 1 else "plan")
            for n in range(1, self.waves + 1)
        }


def _job_id(session: str) -> str:
    """An id must start with a letter or `_`, and be under 100 characters."""
    if len(session) > 90:
        session = f"{session[:70]}_{hashlib.sha256(session.encode()).hexdigest()[:16]}"
    return session if session[0].isalpha() else f"_{session}"


def _literal(text: str) -> str:
    """A YAML value that neither YAML nor GitHub reads as anything but this text."""
    if "${{" in text:
        # Quoting does not stop GitHub from evaluating `${{ }}`, but it evaluates only once.
        units = text.encode("utf-16-be").hex(" ", 2).split()
        escaped = "".join(f"\\u{unit}" for unit in units)
        return f"${{{{ fromJSON('\"{escaped}\"') }}}} # zizmor: ignore[obfuscation]"
    if re.fullmatch(r"\.|[A-Za-z][\w./|]*[-\d][\w./|-]*", text, re.ASCII):
        return text
    return '"' + re.sub(r'[^ -~]|["\\]', lambda it: f"\\U{ord(it[0]):08x}", text) + '"'


def _fill(template: str, values: Mapping[str, str]) -> str:
    """Replace each `@name@` in one pass. Alone on a line, it takes that line's indent."""

    def value(match: re.Match[str]) -> str:
        if match["inline"]:
            return values[match["inline"]]
        block = values[match["block"]]
        return block and textwrap.indent(block, match["indent"]) + "\n"

    pattern = r"^(?P<indent> *)@(?P<block>[a-z-]+)@\n|@(?P<inline>[a-z-]+)@"
    return re.sub(pattern, value, template, flags=re.MULTILINE)
