"""Hash settings by what they mean, not by how they were written.

Stored results are found by these digests, so a change here makes every user rebuild.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from packaging.utils import canonicalize_version

from wheelgraph.manifest.faults import without_credentials
from wheelgraph.manifest.model import Feeds, RequirementText
from wheelgraph.manifest.shapes import (
    Choice,
    ListOf,
    Record,
    Setting,
    Shape,
    TableOf,
    TextOrList,
    settings,
)
from wheelgraph.manifest.texts import KINDS, TextKind, parse_requirement

_to_json = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def digest(value: object) -> str:
    return digest_text(_to_json(value))


def stated(record: Any, feeds: Feeds | None = None, but: str = "") -> Iterator[tuple[Setting, Any]]:
    """The meaning of each setting that feeds a key and is not at its default.

    Leaving defaults out lets the model gain a field without changing any existing key.
    """
    cls: type = type(record)
    for setting, default in _feeding(cls, feeds, but):
        value = getattr(record, setting.field)
        if value is not setting.default and (meant := meaning(setting.shape, value)) != default:
            yield setting, meant


@cache
def _feeding(cls: type, feeds: Feeds | None, but: str) -> list[tuple[Setting, Any]]:
    return [
        (setting, setting.default if setting.required else meaning(setting.shape, setting.default))
        for setting in settings(cls).values()
        if setting.feeds != "nothing" and feeds in (None, setting.feeds) and setting.key != but
    ]


def meaning(shape: Shape, value: Any) -> Any:
    """A value as JSON data, the same for all spellings."""
    if value is None:
        return None
    if isinstance(value, str):
        if shape is KINDS[RequirementText]:
            return requirement_meaning(value, with_marker=True)
        return without_credentials(value)
    match shape:
        case Record():
            return {setting.key: meant for setting, meant in stated(value)}
        case TableOf(_, item):
            return {key: meaning(item, entry) for key, entry in value.items()}
        case ListOf(item):
            items = [meaning(item, entry) for entry in value]
            unordered = isinstance(item, Choice) or (isinstance(item, TextKind) and item.unordered)
            return sorted(set(items)) if unordered else items
        case TextOrList(text):
            return [meaning(text, entry) for entry in value]
    return value


@cache
def requirement_meaning(text: str, *, with_marker: bool) -> str:
    requirement = parse_requirement(text)
    clauses = {
        # Trailing zeros count only in `~=1.2.0`, `==1.0.*` and `===1.0`.
        clause.operator
        + canonicalize_version(clause.version, strip_trailing_zero=clause.operator != "~=")
        if clause.operator != "==="
        else str(clause)
        for clause in requirement.specifier
    }
    parts = (
        requirement.name,
        ",".join(sorted(requirement.extras)),
        ",".join(sorted(clauses)),
        without_credentials(requirement.url or ""),
        str(requirement.marker or "") if with_marker else "",
    )
    return " ".join(parts).rstrip()
