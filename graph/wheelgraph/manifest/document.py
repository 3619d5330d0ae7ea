"""Bytes, as an editor saved them, to TOML tables of a format that this version reads."""

from __future__ import annotations

import codecs
import tomllib
from dataclasses import dataclass
from typing import Any

from wheelgraph.manifest.faults import Fault

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


@dataclass(frozen=True)
class Decimal:
    """A TOML float as it was typed, so that the fix for `version = 1.10` keeps its zero."""

    text: str

    def __str__(self) -> str:
        return self.text


def decode(content: bytes, limit: int) -> str:
    if len(content) > limit:
        raise Fault(
            f"is larger than the limit of {limit >> 20} MiB",
            "check that this is the right file, or split the project",
        )
    encoding = _encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Fault(f"line {line} is not {encoding.upper()}", "save the file as UTF-8") from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _encoding(content: bytes) -> str:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return encoding
    # TOML starts with an ASCII character, so one zero byte there gives UTF-16 away.
    if content[:2].count(0) == 1:
        return "utf-16-le" if content[0] else "utf-16-be"
    return "utf-8"


def parse_tables(text: str, newest_format: int) -> dict[str, Any]:
    """Return the top table without its `format` key, which is checked before any other."""
    try:
        tables = tomllib.loads(text, parse_float=Decimal)
    except RecursionError:
        raise Fault("is nested too deeply", "remove the extra brackets") from None
    except ValueError as error:
        raise Fault(f"is not valid TOML: {error}", _syntax_fix(text, str(error))) from None
    stated = tables.pop("format", 1)
    if type(stated) is not int or stated < 1:
        raise Fault("must be a whole number from 1", f"write format = {newest_format}", "format")
    if stated > newest_format:
        raise Fault(
            f"the file has format {stated}, which is newer than this wheelgraph's {newest_format}",
            "upgrade wheelgraph",
            "format",
        )
    return tables


def _syntax_fix(text: str, error: str) -> str:
    number = error.rpartition("(at line ")[2].partition(",")[0]
    line = text.split("\n")[int(number) - 1] if number.isdecimal() else ""
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return "finish the merge, and remove its conflict markers"
    if line.lstrip().startswith("```"):
        return "remove the Markdown fence lines around the text"
    if any(mark in line for mark in "\u2018\u2019\u201c\u201d"):
        return 'replace the curly quotes with straight ones (")'
    if any(mark in line for mark in "\u00a0\u200b\ufeff"):
        return "retype the line, which holds an invisible character"
    if "twice" in error or "overwrite" in error:
        return "keep one of the two, or merge them"
    if "\\" in line:
        return "put text that holds a backslash in single quotes"
    return 'correct it there; text needs quotes, as in version = "1.2.3"'
