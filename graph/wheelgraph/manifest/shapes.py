"""The model's type hints, compiled once for the reader, the schema, the reference and keys."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from wheelgraph.manifest.model import Feeds, Prebuilt, Root
from wheelgraph.manifest.texts import KINDS, TextKind


@dataclass(frozen=True)
class Flag:
    pass


@dataclass(frozen=True)
class Count:
    """A whole number from 1."""


@dataclass(frozen=True)
class Choice:
    values: tuple[str, ...]


@dataclass(frozen=True)
class ListOf:
    item: Shape


@dataclass(frozen=True)
class TextOrList:
    text: TextKind


@dataclass(frozen=True)
class TableOf:
    key: TextKind
    value: Shape


@dataclass(frozen=True)
class Record:
    cls: type


Shape = TextKind | Flag | Count | Choice | ListOf | TextOrList | TableOf | Record

# Plain values that may stand for a table.
SHORTHANDS: dict[type, dict[bool | str, object]] = {
    Root: {"host": Root()},
    Prebuilt: {True: Prebuilt(), False: None},
}


@dataclass(frozen=True)
class Setting:
    """One key of a table, and the field that holds it."""

    key: str
    field: str
    shape: Shape
    default: Any
    doc: str
    feeds: Feeds

    @property
    def required(self) -> bool:
        return self.default is MISSING

    @property
    def plain_default(self) -> object:
        """The default as TOML data, or None if there is nothing worth showing."""
        if isinstance(self.default, tuple):
            return list(self.default) or None
        return self.default if isinstance(self.default, str | int) else None


@cache
def settings(cls: type) -> Mapping[str, Setting]:
    """A model class's settings by key, in the order of its fields."""
    hints = get_type_hints(cls)
    found = (
        Setting(
            key=field.name.replace("_", "-"),
            field=field.name,
            shape=_shape(hints[field.name]),
            default=field.default if field.default_factory is MISSING else field.default_factory(),
            doc=field.metadata["doc"],
            feeds=field.metadata["feeds"],
        )
        for field in dataclasses.fields(cls)
        if "doc" in field.metadata
    )
    return {setting.key: setting for setting in found}


def record_in(shape: Shape) -> type | None:
    """The model class of a table, or of the tables in a list or mapping."""
    match shape:
        case Record(cls):
            return cls
        case ListOf(inner) | TableOf(_, inner):
            return record_in(inner)
    return None


def records(*classes: type) -> Iterator[type]:
    """The classes, each followed by those within it."""
    for cls in classes:
        yield cls
        inner = (record_in(setting.shape) for setting in settings(cls).values())
        yield from records(*filter(None, inner))


def _shape(hint: Any) -> Shape:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        options = [option for option in arguments if option is not NoneType]
        return _shape(options[0]) if len(options) == 1 else TextOrList(KINDS[options[0]])
    if origin is Literal:
        return Choice(arguments)
    if origin is tuple:
        return ListOf(_shape(arguments[0]))
    if origin is Mapping:
        return TableOf(KINDS[arguments[0]], _shape(arguments[1]))
    if hint is bool:
        return Flag()
    if hint is int:
        return Count()
    return KINDS[hint] if hint in KINDS else Record(hint)
