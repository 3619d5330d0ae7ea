"""Read a TOML value as the shape that the model gives it."""

from __future__ import annotations

import json
import shlex
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import MISSING
from typing import Any

from wheelgraph.manifest.document import Decimal
from wheelgraph.manifest.faults import Fault, nearest, quoted, suggest, toml_key
from wheelgraph.manifest.model import PythonTag
from wheelgraph.manifest.rules import checked
from wheelgraph.manifest.shapes import (
    SHORTHANDS,
    Choice,
    Count,
    Flag,
    ListOf,
    Record,
    Shape,
    TableOf,
    TextOrList,
    settings,
)
from wheelgraph.manifest.texts import KINDS, TextKind, python_fix

MAX_COUNT = 1_000_000


def read_value(shape: Shape, value: Any) -> Any:
    match shape:
        case TextKind():
            return read_text(shape, value)
        case ListOf(item):
            return _read_list(item, value)
        case Record(cls):
            return _read_record(cls, value)
        case TableOf(key, item):
            return _read_mapping(key, item, value)
        case TextOrList(text):
            return _read_list(text, value) if isinstance(value, list) else read_text(text, value)
        case Choice(values):
            return _read_choice(values, value)
        case Flag():
            return _read_flag(value)
        case Count():
            return _read_count(value)


def read_fields(cls: type, table: Any, also: Collection[str] = ()) -> dict[str, Any]:
    """The fields that a table sets. The keys in `also` are the caller's to read."""
    known = settings(cls)
    fields = {}
    for key, value in expect_table(table).items():
        if key in also:
            continue
        if key not in known:
            raise unknown_key(key, [*known, *also])
        try:
            fields[known[key].field] = read_value(known[key].shape, value)
        except Fault as fault:
            raise fault.under(key) from None
    return fields


def require_keys(cls: type, table: Mapping[str, Any]) -> None:
    for key, setting in settings(cls).items():
        if setting.default is MISSING and key not in table:
            raise Fault("is missing", f"add {key}. {setting.doc}", key)


def unknown_key(key: str, known: Collection[str]) -> Fault:
    return Fault("unknown key", suggest(key, known), key)


def expect_table(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    fix = "write { KEY = VALUE }, or a header in single brackets"
    raise Fault(f"must be a table, not {_describe(value)}", fix)


def names_in(table: Any, kind: TextKind) -> dict[str, str]:
    """Each key of a table, by its normal form."""
    spelled: dict[str, str] = {}
    for key in expect_table(table):
        try:
            name = read_text(kind, key)
        except Fault as fault:
            raise fault.under(key) from None
        if name in spelled:
            raise Fault(
                f"is the same name as {toml_key(spelled[name])}: both mean {toml_key(name)}",
                "keep one of the two, or merge them",
                key,
            )
        spelled[name] = key
    return spelled


def read_text(kind: TextKind, value: Any) -> str:
    if not isinstance(value, str):
        if isinstance(value, list | dict):
            fix = f"write one {kind.label} in quotes, with no brackets"
        elif kind is KINDS[PythonTag]:
            fix = python_fix(_typed(value))
        else:
            fix = f"put it in quotes: {quoted(_typed(value))}"
        raise Fault(f"must be text, not {_describe(value)}", fix)
    if "\0" in value:
        raise Fault("holds a NUL character", "remove it")
    return kind.normalise(value)


def _read_list(item: Shape, value: Any) -> tuple[Any, ...]:
    if not isinstance(value, list):
        raise Fault(f"must be a list, not {_describe(value)}", _list_fix(item, value))
    items = []
    for position, entry in enumerate(value):
        try:
            items.append(read_value(item, entry))
        except Fault as fault:
            raise fault.under(position) from None
    return tuple(items)


def _list_fix(item: Shape, value: Any) -> str:
    if isinstance(value, dict) or isinstance(item, Record):
        return "write [{ KEY = VALUE }], or a header in double brackets"
    words = [_typed(value)]
    if item is KINDS[str] and quoted(words[0]) == json.dumps(words[0], ensure_ascii=False):
        with suppress(ValueError):
            words = shlex.split(words[0])
    return f"write [{', '.join(map(quoted, words))}]"


def _read_mapping(key: TextKind, item: Shape, table: Any) -> dict[str, Any]:
    entries = {}
    for name, spelled in sorted(names_in(table, key).items()):
        try:
            entries[name] = read_value(item, table[spelled])
        except Fault as fault:
            raise fault.under(spelled) from None
    return entries


def _read_record(cls: type, value: Any) -> Any:
    if isinstance(value, dict):
        fields = read_fields(cls, value)
        require_keys(cls, value)
        return checked(cls(**fields))
    shorthands = SHORTHANDS.get(cls, {})
    plain = value.lower() if isinstance(value, str) else value
    if isinstance(plain, bool | str) and plain in shorthands:
        return shorthands[plain]
    forms = [*map(json.dumps, shorthands), f"a table with keys from {', '.join(settings(cls))}"]
    raise Fault(f"cannot be {_describe(value)}", f"write {' or '.join(forms)}")


def _read_choice(values: tuple[str, ...], value: Any) -> str:
    if isinstance(value, str) and value.lower() in values:
        return value.lower()
    match = nearest(value, values) if isinstance(value, str) else None
    guess = f"did you mean {quoted(match)}? " if match else ""
    raise Fault(
        f"cannot be {_describe(value)}", f"{guess}choose from {', '.join(map(quoted, values))}"
    )


def _read_flag(value: Any) -> bool:
    if isinstance(value, bool):
        return value
    raise Fault(f"cannot be {_describe(value)}", "write true or false, with no quotes")


def _read_count(value: Any) -> int:
    if type(value) is int and 1 <= value <= MAX_COUNT:
        return value
    raise Fault(
        f"cannot be {_describe(value)}",
        f"write a whole number from 1 to {MAX_COUNT}, with no quotes or unit",
    )


def _typed(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    # Python refuses to print the longest numbers that TOML can spell in hexadecimal.
    return "..." if isinstance(value, int) and value.bit_length() > 256 else str(value)


def _describe(value: Any) -> str:
    if isinstance(value, str):
        return f"the text {quoted(value)}"
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "a table"
    number = isinstance(value, int | Decimal) and not isinstance(value, bool)
    return f"the number {_typed(value)[:80]}" if number else _typed(value)
