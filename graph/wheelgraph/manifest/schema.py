"""The JSON Schema of packages.toml. Rules that span several keys are the reader's alone."""

from __future__ import annotations

from typing import Any

from wheelgraph.manifest.model import FORMAT, Recipe, Target
from wheelgraph.manifest.shapes import (
    SHORTHANDS,
    Choice,
    Count,
    Flag,
    ListOf,
    Record,
    Setting,
    Shape,
    TableOf,
    TextOrList,
    records,
    settings,
)
from wheelgraph.manifest.texts import TextKind, package_name, target_name
from wheelgraph.manifest.values import MAX_COUNT

Schema = dict[str, Any]


def json_schema() -> Schema:
    definitions = {cls.__name__: _table(cls) for cls in records(Target, Recipe)}
    definitions["Override"] = {
        "description": "Settings for one target. env, config-settings and smoke merge.",
        "type": "object",
        "properties": {
            key: {"$ref": f"#/definitions/Recipe/properties/{key}"} for key in settings(Recipe)
        },
        "additionalProperties": False,
    }
    definitions["Recipe"]["properties"]["target"] = {
        "description": "Overrides, by target.",
        **_mapping(target_name, {"$ref": "#/definitions/Override"}),
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "wheelgraph's packages.toml",
        "type": "object",
        "properties": {
            "format": {"description": "The version of this file's format.", "const": FORMAT},
            "default-target": {
                "description": "Optional with one target. WHEELGRAPH_TARGET picks another.",
                **_schema(target_name),
            },
            "target": {**_mapping(target_name, _schema(Record(Target))), "minProperties": 1},
            "package": _mapping(package_name, _schema(Record(Recipe))),
        },
        "required": ["target"],
        "additionalProperties": False,
        "definitions": definitions,
    }


def _table(cls: type) -> Schema:
    required = [key for key, setting in settings(cls).items() if setting.required]
    return {
        "description": cls.__doc__,
        "type": "object",
        "properties": {key: _property(setting) for key, setting in settings(cls).items()},
        **({"required": required} if required else {}),
        "additionalProperties": False,
    }


def _property(setting: Setting) -> Schema:
    default = {} if setting.plain_default is None else {"default": setting.plain_default}
    schema = _schema(setting.shape)
    # Draft 7, which TOML editors read, ignores whatever stands beside a $ref.
    wrapped = {"allOf": [schema]} if "$ref" in schema else schema
    return {"description": setting.doc, **wrapped, **default}


def _mapping(key: TextKind, value: Schema) -> Schema:
    return {"type": "object", "propertyNames": _schema(key), "additionalProperties": value}


def _schema(shape: Shape) -> Schema:
    match shape:
        case TextKind(pattern=pattern):
            return {"type": "string", **({"pattern": f"^({pattern})$"} if pattern else {})}
        case Flag():
            return {"type": "boolean"}
        case Count():
            return {"type": "integer", "minimum": 1, "maximum": MAX_COUNT}
        case Choice(values):
            return {"enum": list(values)}
        case ListOf(item):
            return {"type": "array", "items": _schema(item)}
        case TextOrList(text):
            return {"anyOf": [_schema(text), _schema(ListOf(text))]}
        case TableOf(key, value):
            return _mapping(key, _schema(value))
        case Record(cls):
            table = {"$ref": f"#/definitions/{cls.__name__}"}
            return {"anyOf": [{"enum": [*SHORTHANDS[cls]]}, table]} if cls in SHORTHANDS else table
