"""Holding an edit to the same rules as the file, before it is written."""

from __future__ import annotations

from dataclasses import replace

from wheelgraph.errors import InputError
from wheelgraph.manifest.edit import ManifestEditor
from wheelgraph.manifest.read import parse_manifest
from wheelgraph.project import Project


def edited_project(project: Project, editor: ManifestEditor) -> Project:
    """The project as it would be. Raises InputError unless every target has a plan."""
    try:
        manifest = parse_manifest(editor.text.encode())
        for target in manifest.targets.values():
            Project(project.directory, manifest, project.lock, target).plan  # noqa: B018
    except InputError as error:
        problem = f"nothing was changed, because the result would be invalid: {error.problem}"
        raise InputError(problem, error.fix) from None
    return replace(project, manifest=manifest)
