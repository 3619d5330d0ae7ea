"""Writing recipes for a package and for whatever it needs that lacks a wheel."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from wheelgraph.errors import InputError
from wheelgraph.manifest.edit import ManifestEditor
from wheelgraph.manifest.model import Name, Target
from wheelgraph.plan.interpreters import oldest_first
from wheelgraph.port.catalogue import Catalogue, Interpreter, SourceFacts
from wheelgraph.port.closure import Closure, no_source_error
from wheelgraph.port.edges import Reach, edge_text
from wheelgraph.port.infer import infer_abi, infer_env, infer_system_packages
from wheelgraph.port.limits import BUILD, RUN, requirement_lists
from wheelgraph.port.validate import edited_project
from wheelgraph.project import Project


def add_recipes(
    wanted: Sequence[Requirement], project: Project, editor: ManifestEditor
) -> list[str]:
    """Make the edits in `editor`, and return a line about each."""
    closure = Closure(project.manifest, project.target, Catalogue(project.directory))
    asked = [_check_request(requirement, project, editor) for requirement in wanted]
    closure.grow(wanted)
    for name in closure.planned:
        _refuse_disabled(name, project, editor)
    enabled = {
        target.name: [name for name in closure.planned if _is_wanted(name, target, closure, asked)]
        for target in project.manifest.targets.values()
    }
    report = []
    for name in closure.planned:
        settings = _recipe(name, closure, enabled)
        editor.add_package(name, settings)
        reason = f", for {closure.reasons[name]}" if name in closure.reasons else ""
        report.append(f"{name} {settings['version']}: new recipe{reason}")
    for name in sorted(editor.names if closure.planned else asked):
        if name not in closure.planned:
            report += _complete_edges(name, closure, enabled, editor, every=name in asked)
    edited_project(project, editor)
    return report


def _check_request(requirement: Requirement, project: Project, editor: ManifestEditor) -> str:
    name = canonicalize_name(requirement.name)
    if requirement.url or requirement.marker:
        raise InputError(
            f"{name} is given with a URL or a marker",
            f"write {name} or {name}==VERSION; a recipe's `source` says where else it comes from",
        )
    _refuse_disabled(name, project, editor)
    recipe = project.manifest.recipes[project.target.name].get(Name(name))
    if recipe and not requirement.specifier.contains(recipe.version, prereleases=True):
        raise InputError(
            f"packages.toml already declares {name} {recipe.version}",
            f"run `wheelgraph bump '{name}{requirement.specifier}'`",
        )
    return name


def _refuse_disabled(name: str, project: Project, editor: ManifestEditor) -> None:
    if name in editor.names and name not in project.manifest.recipes[project.target.name]:
        raise InputError(
            f"{name} is needed, and packages.toml disables it for {project.target.name}",
            f"remove `enabled = false` from [package.{name}]",
        )


def _is_wanted(name: str, target: Target, closure: Closure, asked: Collection[str]) -> bool:
    """Another target goes without a new recipe that it cannot use, or has no need of."""
    if target.name == closure.target.name:
        return True
    usable = closure.interpreters(name, target)
    version = closure.planned[name].version
    return bool(usable) and (
        name in asked or not closure.catalogue.has_wheels(name, version, usable)
    )


def _recipe(name: str, closure: Closure, enabled: Mapping[str, list[str]]) -> dict[str, Any]:
    catalogue, release = closure.catalogue, closure.planned[name]
    facts = closure.source(name)
    catalogue.index.warn_if_yanked(release.sdist or release.files[0])
    targets = {target: names for target, names in enabled.items() if name in names}
    reach = closure.reach(name, targets)
    working = _working_interpreters(name, reach, closure, targets)
    everywhere = [
        on for target in targets for on in catalogue.interpreters(closure.manifest.targets[target])
    ]
    lists = {BUILD: _undeclared_imports(facts), RUN: {}}
    for (keys, dependency), needed in sorted(reach.edges.items()):
        if needed := {on: limit for on, limit in needed.items() if on in working}:
            has_it = [on for on in working if _declares(dependency, on, closure, enabled)]
            lists[keys][dependency] = edge_text(dependency, needed, has_it)
    only = closure.target.index_for.get(Name(name))
    settings: dict[str, Any] = {
        "version": str(release.version) if facts else release.version.public,
        "prebuilt": facts is None and ({"index": only} if only else True),
        "build-requires": list(lists[BUILD].values()),
        "requires": list(lists[RUN].values()),
        "pythons": len(working) < len(everywhere) and oldest_first(on.python for on in working),
        "target": {target: {"enabled": False} for target in enabled if target not in targets},
    }
    if facts:
        _add_build_settings(name, facts, closure, targets, settings)
    return {key: value for key, value in settings.items() if value}


def _declares(
    name: str, on: Interpreter, closure: Closure, enabled: Mapping[str, list[str]]
) -> bool:
    return name in enabled[on.target.name] or name in closure.manifest.recipes[on.target.name]


def _undeclared_imports(facts: SourceFacts | None) -> dict[str, str]:
    return {r.name: str(r) for r in facts.declared.undeclared_imports} if facts else {}


def _add_build_settings(
    name: str,
    facts: SourceFacts,
    closure: Closure,
    targets: Collection[str],
    settings: dict[str, Any],
) -> None:
    catalogue, release = closure.catalogue, closure.planned[name]
    if catalogue.has_wheels(name, release.version, closure.interpreters(name, closure.target)):
        catalogue.note(f"{name} {release.version} already has wheels for {closure.target.name}")
    abi = infer_abi(release.files, facts.signs)
    settings["abi"] = abi != "cpython" and abi
    if not facts.signs.compiles or (abi == "py3" and any(f.is_pure for f in release.files)):
        return
    packages = infer_system_packages(facts.signs, catalogue.bundled(release))
    debian = [target for target in targets if closure.manifest.targets[target].root.debian]
    if len(debian) == len(targets):
        settings["system-packages"] = packages
    elif packages:
        settings["target"].update({target: {"system-packages": packages} for target in debian})
        catalogue.note(f"a root that is not Debian's must itself have {', '.join(packages)}")
    settings["env"] = infer_env(facts.signs)


def _working_interpreters(
    name: str, reach: Reach, closure: Closure, targets: Collection[str]
) -> list[Interpreter]:
    """Where the package's environments can be made. It is an error if the target has none."""
    failures = {**dict(_sourceless(name, reach)), **reach.failures}
    own = closure.interpreters(name, closure.target)
    if not own:
        raise InputError(
            f"{name} {closure.planned[name].version} supports none of the target's interpreters",
            "choose another version, or add to the target's `pythons`",
        )
    if all(on in failures for on in own):
        error = failures[own[-1]]
        raise InputError(f"cannot add {name}: {error.problem}", error.fix)
    for on, error in failures.items():
        verdict = "leaves out" if on in own else f"will fail for {on.target.name} on"
        closure.catalogue.note(f"{name} {verdict} {on.python}: {error.problem}")
    failed = {on.python for on in own if on in failures}
    return [
        on
        for target in targets
        for on in closure.interpreters(name, closure.manifest.targets[target])
        if on.python not in failed
    ]


def _sourceless(owner: str, reach: Reach) -> Iterator[tuple[Interpreter, InputError]]:
    for (on, _), solution in reach.solutions.items():
        for name, candidate in solution.chosen.items():
            if candidate.origin.status == "no-source":
                asker = next((who for who, _ in solution.asked[name] if who), owner)
                yield on, no_source_error(name, candidate.version, asker)


def _complete_edges(
    name: str,
    closure: Closure,
    enabled: Mapping[str, list[str]],
    editor: ManifestEditor,
    *,
    every: bool,
) -> list[str]:
    """Give an existing recipe its edges to the new ones, or with `every`, all that it lacks."""
    reach = closure.reach(name, enabled)
    for on, error in [*reach.failures.items(), *(_sourceless(name, reach) if every else ())]:
        closure.catalogue.note(f"{name} on {on.target.name}: {error.problem}")
    report = []
    for (keys, dependency), needed in sorted(reach.edges.items()):
        if not (every or dependency in closure.planned):
            continue
        among = [
            on
            for target in closure.manifest.targets.values()
            for on in closure.interpreters(name, target)
            if _declares(dependency, on, closure, enabled)
        ]
        text = edge_text(dependency, needed, among)
        for target in dict.fromkeys(on.target.name for on in needed):
            listed = requirement_lists(closure.manifest.recipes[target][Name(name)])[keys]
            if all(canonicalize_name(requirement.name) != dependency for requirement in listed):
                editor.append(name, target, keys, text)
                report.append(f"{name}: {'.'.join(keys)} gains {text}")
    return list(dict.fromkeys(report))
