"""Check all the nodes that a run would make, before any of them compiles."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from wheelgraph.errors import UnreachableError, WheelgraphError
from wheelgraph.findings import Finding
from wheelgraph.plan.interpreters import supported_tags
from wheelgraph.plan.nodes import Node
from wheelgraph.root.machine import GIGABYTE
from wheelgraph.steps import smoke
from wheelgraph.steps.environment import resolve_for
from wheelgraph.steps.job import Job, Run
from wheelgraph.steps.log import Log
from wheelgraph.steps.runner import current_result
from wheelgraph.steps.workbench import Workbench
from wheelgraph.store import journal


def preflight(run: Run, nodes: Sequence[Node]) -> list[Finding]:
    """Every problem found, each once. Nodes that have a result are not checked."""
    pending = [node for node in nodes if not current_result(run, node)]
    if not pending:
        return []
    journal.prepare(run.project.state)
    log = Log("preflight", journal.log_path(run.project.state, "preflight"))
    checks = _Checks()
    with log.capturing(), ExitStack() as jobs:
        log.note(f"checking {len(pending)} of {len(nodes)} nodes")
        benches = []
        # In the order of their names, so that two runs cannot wait for each other's folders.
        for node in sorted(pending, key=lambda node: node.session):
            job = jobs.enter_context(run.job(node, log, "-preflight"))
            if node.step == "build":
                benches += checks.build(job)
            elif node.step == "fetch":
                checks.fetch(job)
            else:
                checks.smoke(job)
        # Making a root takes a while, and cannot be of use until the network's faults are mended.
        if not checks.unreachable:
            for bench in benches:
                checks.root(bench)
    return checks.findings()


class _Checks:
    def __init__(self) -> None:
        self.unreachable = False
        self._found: dict[Finding, list[str]] = {}

    def findings(self) -> list[Finding]:
        return [
            replace(finding, subject=", ".join(dict.fromkeys(sessions)))
            for finding, sessions in self._found.items()
        ]

    def _passes(self, job: Job, kind: str, check: Callable[[], object]) -> bool:
        try:
            check()
        except WheelgraphError as error:
            self.unreachable |= isinstance(error, UnreachableError)
            finding = Finding("error", kind, "", error.problem, error.fix)
            self._found.setdefault(finding, []).append(job.node.session)
            return False
        return True

    def _each(self, job: Job, kind: str, checks: Iterable[Callable[[], object]]) -> None:
        """Listing the checks may fail too, as when a patch cannot be downloaded."""
        self._passes(job, kind, lambda: [self._passes(job, kind, check) for check in checks])

    def build(self, job: Job) -> list[Workbench]:
        """Return the bench if its root can be checked."""
        bench = Workbench(job)
        self._passes(job, "disk", partial(_check_disk, job))
        has_python = self._passes(job, "interpreter", lambda: bench.python)
        if not self._passes(job, "source", bench.check_out):
            return []
        if has_python or not any(patch.compiler for patch in job.recipe.patches):
            self._each(job, "patch", bench.edits(None))
        self._each(job, "source", bench.source_checks())
        if not has_python:
            return []
        resolve = partial(resolve_for, job, bench.roots.target, bench.python.tag, built=False)
        self._passes(job, "requirement", lambda: resolve(bench.requirements()))
        return [bench]

    def root(self, bench: Workbench) -> None:
        if self._passes(bench.job, "root", lambda: bench.sandbox):
            self._each(bench.job, "toolchain", bench.root_checks())

    def fetch(self, job: Job) -> None:
        recipe = job.recipe
        assert recipe.prebuilt
        if recipe.prebuilt.system or job.locked_wheel(f"{recipe.name}=={recipe.version}"):
            return
        tags = supported_tags(job.run.project.target, job.node.build_pythons[0])
        wheel = partial(job.run.index.wheel, recipe.name, f"=={recipe.version}", tags)
        self._passes(job, "index", partial(wheel, recipe.prebuilt.index))

    def smoke(self, job: Job) -> None:
        python, target = job.node.build_pythons[0], job.run.project.target
        self._passes(job, "interpreter", lambda: job.roots().interpreter([python]))
        resolve = partial(resolve_for, job, target, python, built=False)
        self._passes(job, "requirement", lambda: resolve(smoke.requirements(job)))


def _check_disk(job: Job) -> None:
    needed = job.recipe.disk or job.run.project.target.disk
    free = shutil.disk_usage(job.work).free / GIGABYTE
    if free < needed:
        raise WheelgraphError(
            f"package.{job.recipe.name} needs {needed} GB of disk, "
            f"and {job.run.cache} has {free:.0f} GB free",
            "run `wheelgraph cache prune`, or point WHEELGRAPH_CACHE to a larger disk",
        )
