"""Hand a node to its pipeline: take from the run and the plan the values that it needs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from wheelgraph.distros.base import RootContext
from wheelgraph.fs import flocked, remove, remove_large
from wheelgraph.manifest.model import Recipe
from wheelgraph.pipeline import build, fetch, smoke
from wheelgraph.pipeline.earlier import EarlierResults
from wheelgraph.pipeline.locking import NodeLock
from wheelgraph.pipeline.task import Need, Options, Outcome, Services, Task
from wheelgraph.pipeline.workspace import Workspace
from wheelgraph.plan.graph import Plan
from wheelgraph.plan.nodes import Node
from wheelgraph.plan.packages import reach
from wheelgraph.run.context import Run
from wheelgraph.run.log import Log
from wheelgraph.store.cache import in_use
from wheelgraph.store.due import NodeStates
from wheelgraph.variables import is_on

# Why a pipeline is called, if not to make the node.
Purpose = Literal["", "preflight", "lock", "verify"]


@contextmanager
def open_task(run: Run, node: Node, purpose: Purpose = "") -> Iterator[Task]:
    """A task with an empty workspace, which is kept only if the node itself fails."""
    folder = run.folder(f"{node.session}-{purpose}" if purpose else node.session)
    with in_use(run.store.cache), flocked(Path(f"{folder}.lock")):
        remove(folder)
        (folder / "build").mkdir(parents=True)
        try:
            yield _task(run, node, folder, purpose)
        except BaseException:
            if purpose:
                remove(folder)
            raise
        remove_large(folder)


def services(run: Run, log: Log) -> Services:
    return Services(run.index, run.sources, log)


def make(run: Run, task: Task, log: Log, *, use_store: bool = True) -> Outcome:
    """Run the task's pipeline to its end."""
    plan, node = run.project.plan, task.node
    if node.step == "fetch":
        return fetch.run(task, services(run, log))
    last = NodeStates(plan, run.store).alone(node.session).result
    is_smoke = node.step == "smoke"
    earlier = EarlierResults(
        run.store,
        # A build's inputs hold its version, so which version is the default does not count.
        name=node.session if is_smoke else node.session.replace(node.package, task.recipe.name, 1),
        declared=plan.inputs(node.session),
        used=run.used(node),
        machine=[str(run.machine)] if is_smoke else [],
        may_reuse=not task.options.rebuild,
        may_store=use_store,
        has_failed=bool(last and last.failure),
    )
    return (smoke.run if is_smoke else build.run)(task, services(run, log), earlier)


def _task(run: Run, node: Node, folder: Path, purpose: Purpose) -> Task:
    project, plan = run.project, run.project.plan
    recipe, locked = plan.recipes[node.package], run.lock_entries(node.session)
    builder = plan.builder(node).session
    path = recipe.source.path
    original = project.files.folder(path) if path and (project.directory / path).is_dir() else None
    return Task(
        node=node,
        recipe=recipe,
        context=RootContext(
            project.target,
            project.directory,
            run.index.downloads,
            locked,
            run.upgrade,
            keeps_archives=purpose == "lock",
        ),
        lock=NodeLock(node.session, locked, run.locked),
        workspace=Workspace(
            folder, recipe.source_folder or recipe.name, recipe.source.subdirectory, original
        ),
        options=_options(run, node, purpose),
        needs=[
            Need(plan.recipe_of(need), () if purpose == "preflight" else run.files_of(need))
            for need in plan.needs(node.session)
        ],
        libraries=_libraries(plan, node.session),
        versions=plan.versions,
        pinned_versions={it.package: plan.version_for(recipe.id, it.package) for it in recipe.pins},
        patch_files=project.patch_files(recipe),
        smoke_script=project.smoke_file(recipe),
        builder_key=plan.key(builder),
        builder_pins=run.lock_entries(builder),
    )


def _options(run: Run, node: Node, purpose: Purpose) -> Options:
    turned_off = (
        "" if is_on("WHEELGRAPH_PARITY", default=True) else "WHEELGRAPH_PARITY turns that off"
    )
    return Options(
        accelerate=is_on("WHEELGRAPH_ACCELERATE", default=True),
        ccache=is_on("WHEELGRAPH_CCACHE", default=True) and purpose != "verify",
        rebuild=bool(purpose) or node.session in run.rebuild,
        why_no_parity=f"this run is only to {purpose}" if purpose else turned_off,
        for_any_wheel=purpose == "lock",
    )


def _libraries(plan: Plan, session: str) -> list[Recipe]:
    found = reach([session], lambda it: [n for n in plan.needs(it) if plan.recipe_of(n).library])
    return [plan.recipe_of(library) for library in found if library != session]
