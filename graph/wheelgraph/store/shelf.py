"""Records and their files in one place."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from wheelgraph.store import layout
from wheelgraph.store.places import Place
from wheelgraph.store.result import Artifact, DamagedError, Result, decode, encode


class Shelf:
    """Files are written before the record that names them, so a reader never sees half a result."""

    def __init__(self, place: Place) -> None:
        self.place = place

    def __str__(self) -> str:
        return str(self.place)

    @cached_property
    def is_marked(self) -> bool:
        """Whether the store says what format it has. A newer format is refused here."""
        return layout.check_format(self._read(layout.FORMAT_FILE), str(self))

    def _read(self, name: str) -> bytes | None:
        try:
            return self.place.read(name)
        except FileNotFoundError:
            return None

    def record(self, name: str) -> Result | None:
        _ = self.is_marked
        content = self._read(name)
        if content is None:
            return None
        result = decode(content)
        if name not in [*_names(result), layout.latest_name(result.target, result.session)]:
            raise DamagedError("its record belongs to another key")
        return result

    def mark(self) -> None:
        if not self.is_marked:
            self.place.write(layout.FORMAT_FILE, layout.FORMAT_CONTENT)
            self.is_marked = True

    def write_record(self, result: Result) -> None:
        self.mark()
        content = encode(result)
        for name in _names(result):
            self.place.write(name, content)

    def send(self, result: Result, locate: Callable[[Artifact], Path]) -> None:
        """Write a whole result. Files go up even if they seem present, which heals bad ones."""
        self.mark()
        for artifact in result.files:
            self.place.upload(locate(artifact), layout.file_name(artifact))
        self.write_record(result)

    def holds_files(self, result: Result) -> bool:
        """Go by size alone, which needs no download."""
        try:
            return all(self.place.size(layout.file_name(it)) == it.size for it in result.files)
        except FileNotFoundError:
            return False


def _names(result: Result) -> list[str]:
    by_inputs = [layout.resolved_name(result.resolved_key)] if result.resolved_key else []
    return [*by_inputs, layout.result_name(result.key)]
