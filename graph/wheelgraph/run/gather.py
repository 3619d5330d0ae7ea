"""`lock` and `fetch`: download all that nodes need, compiling only where nothing else can tell."""

from __future__ import annotations

import re
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from packaging.metadata import parse_email

from wheelgraph.errors import WheelgraphError
from wheelgraph.explain.render import describe
from wheelgraph.explain.scan import explain
from wheelgraph.findings import Finding
from wheelgraph.hosttools.build_root import ResolvedRoot
from wheelgraph.manifest.model import Recipe
from wheelgraph.manifest.pins import Pin
from wheelgraph.pipeline import build, fetch, smoke
from wheelgraph.pipeline.locking import lockable
from wheelgraph.pipeline.phases.compile import RawWheel, ready_backend, run_stages
from wheelgraph.pipeline.phases.prepare import PreparedBuild, prepare
from wheelgraph.pipeline.phases.repair_command import repair_command, run_repair_command
from wheelgraph.pipeline.phases.requirements import Requirements, build_requirements
from wheelgraph.pipeline.problems import CommandError
from wheelgraph.pipeline.redo import redo_as_needed
from wheelgraph.pipeline.task import Services, Task
from wheelgraph.plan.nodes import Node
from wheelgraph.run.context import Run
from wheelgraph.run.hosts import pins_of_other_hosts
from wheelgraph.run.log import Log
from wheelgraph.run.runner import run_node
from wheelgraph.run.tasks import open_task, services
from wheelgraph.store.cache import in_use

Entries = dict[str, tuple[Pin, ...]]
# A node's pins here, its root if it has one, and how to get its pins on another kind of machine.
_Found = tuple[Iterable[Pin], ResolvedRoot | None, Callable[[Task], Iterable[Pin]]]


def gather(
    run: Run, nodes: Sequence[Node], *, every_host: bool = False
) -> tuple[Entries, list[Finding]]:
    """Each node's lock entries. A node that fails holds up only those that need it.

    With `every_host`, they also hold the tools that machines of other architectures would use.
    """
    entries: Entries = {}
    findings = []
    with in_use(run.store.cache), tempfile.TemporaryDirectory() as scratch:
        for node in nodes:
            session = node.session
            if blocked := [need for need in run.project.plan.needs(session) if need not in entries]:
                findings.append(Finding("error", "held-up", session, f"needs {blocked[0]}"))
                continue
            log = Log(run.project, session, "-lock")
            try:
                with log.capturing():
                    entries[session] = _gather_node(run, node, log, Path(scratch), every_host)
            except WheelgraphError as error:
                fix = error.fix or f"see {log.path}"
                findings.append(Finding("error", "unresolved", session, error.problem, fix))
    return entries, findings


def _gather_node(
    run: Run, node: Node, log: Log, scratch: Path, every_host: bool
) -> tuple[Pin, ...]:
    try:
        with open_task(run, node, "lock") as task:
            pins_of = {"build": _build_pins, "fetch": _fetch_pins, "smoke": _smoke_pins}[node.step]
            pins, root, host_pins = pins_of(run, task, services(run, log), scratch)
            others = pins_of_other_hosts(task, root, host_pins) if root and every_host else ()
            return lockable([*pins, *others])
    except CommandError:
        unbuilt = [need for need in run.project.plan.needs(node.session) if need in run.stand_ins]
        if not unbuilt:
            raise
    log.note(f"its backend cannot answer without {', '.join(unbuilt)}")
    _build(run, unbuilt)
    return _gather_node(run, node, log, scratch, every_host)


def _smoke_pins(run: Run, task: Task, given: Services, scratch: Path) -> _Found:
    inputs, root = smoke.rehearse(task, given)
    pins = inputs.pins | task.lock.admit(*root.pins)
    return (
        pins,
        inputs.root,
        lambda other: smoke.resolve(other, given, inputs.source).root.host_pins,
    )


def _fetch_pins(run: Run, task: Task, given: Services, scratch: Path) -> _Found:
    def host_pins(other: Task) -> Sequence[Pin]:
        return root.host_pins if (root := fetch.resolve(other, given)) else ()

    fetched = fetch.run(task, given)
    run.stand_ins[task.node.session] = list(fetched.files)
    return fetched.pins, fetch.resolve(task, given), host_pins


def _build_pins(run: Run, task: Task, given: Services, scratch: Path) -> _Found:
    def ask() -> tuple[PreparedBuild, Requirements]:
        session = task.node.session
        prepared = prepare(task, build.resolve(task, given), given.index, given.log)
        if task.recipe.graft or not task.recipe.has_wheel:
            run.stand_ins[session] = list(filter(None, [prepared.to_graft]))
            return prepared, Requirements()
        run_stages(task.recipe, task.workspace, prepared, given.log)
        backend, asked = ready_backend(task, prepared, given.index, given.log)
        # Only by running can it say what it installs.
        if not re.fullmatch(r"(auditwheel [^;&|`(\n]*)?", script := repair_command(prepared)):
            raw = RawWheel(prepared.pins, [backend.build()])
            run_repair_command(script, task, prepared, raw, given.log)
        if run.result(session):
            pass
        elif metadata := backend.metadata():
            run.stand_ins[session] = [_metadata_wheel(task.recipe, metadata, scratch / session)]
        else:
            given.log.note("its backend gives no metadata short of a build")
            _build(run, [session])
        return prepared, asked

    def host_pins(other: Task) -> Iterable[Pin]:
        inputs = build.resolve(other, given, prepared.inputs.source)
        more = build_requirements(other, given.index, inputs.root.python.tag, asked.texts)
        return {*inputs.root.host_pins, *(more if asked.texts else inputs.requirements).pins}

    prepared, asked = redo_as_needed(ask, task.workspace, given.log)
    return prepared.pins | asked.pins, prepared.inputs.root, host_pins


def ask_identity(run: Run, node: Node) -> tuple[str, str]:
    """The name and version that a build's wheel would have, whatever its recipe says."""
    for need in run.project.plan.select([node.session])[:-1]:
        run_node(run, need)
    log = Log(run.project, node.session)
    with log.capturing(), open_task(run, node) as task:
        try:
            return redo_as_needed(lambda: _identity(task, services(run, log)), task.workspace, log)
        except CommandError as error:
            cause = describe(explain(log.path, run.project.directory))
            raise WheelgraphError(f"{error}\n{cause}\nlog: {log.path}") from error


def _identity(task: Task, given: Services) -> tuple[str, str]:
    prepared = prepare(task, build.resolve(task, given), given.index, given.log)
    run_stages(task.recipe, task.workspace, prepared, given.log)
    backend, _ = ready_backend(task, prepared, given.index, given.log)
    if metadata := backend.metadata():
        fields = parse_email(metadata.read_bytes())[0]
        return fields.get("name", ""), fields.get("version", "")
    name, version, *_ = backend.build().name.split("-")
    return name, version


def _build(run: Run, sessions: Sequence[str]) -> None:
    for node in run.project.plan.select(sessions):
        run_node(run, node)
        run.stand_ins.pop(node.session, None)


def _metadata_wheel(recipe: Recipe, metadata: Path, folder: Path) -> Path:
    stem = f"{recipe.name.replace('-', '_')}-{recipe.version}"
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(wheel := folder / f"{stem}-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{stem}.dist-info/METADATA", metadata.read_bytes())
        archive.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{stem}.dist-info/RECORD", "")
    return wheel
