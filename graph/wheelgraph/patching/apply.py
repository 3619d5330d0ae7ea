"""Apply a patch to a folder, wholly or not at all.

`git apply` is not used for text: inside another repository it can skip files and succeed, and it
trusts the line numbers of a diff with no context without looking at its blob id.
"""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import Literal

from wheelgraph.archives import resolve_within
from wheelgraph.errors import WheelgraphError
from wheelgraph.files import remove
from wheelgraph.patching.content import REFRESH, changed
from wheelgraph.patching.diff import FileDiff, read_patch

_GITLINK = 0o160000
_PLAIN = 0o100644


@dataclass(frozen=True)
class _File:
    content: bytes  # of a link, its target
    mode: int


def apply_patch(patch: Path, tree: Path) -> None:
    diffs = read_patch(patch).diffs
    try:
        draft = _drafted(diffs, tree)
    except WheelgraphError as error:
        if _is_merged(diffs, tree):
            names = ", ".join(dict.fromkeys(_Draft(tree).names(diff)[1] for diff in diffs))
            raise WheelgraphError(
                f"{patch} does not apply: its change is already in {names}", "delete the patch"
            ) from None
        raise WheelgraphError(f"{patch} does not apply: {error.problem}", error.fix) from None
    draft.write()


def patch_state(patch: Path, tree: Path) -> Literal["applies", "merged", "conflicts"]:
    """What applying would do. `merged` means that undoing the patch would succeed."""
    diffs = read_patch(patch).diffs
    try:
        _drafted(diffs, tree)
    except WheelgraphError:
        return "merged" if _is_merged(diffs, tree) else "conflicts"
    return "applies"


def apply_what_fits(patch: Path, tree: Path) -> list[str]:
    """Apply each hunk that can be, and say why the others cannot."""
    draft, problems = _Draft(tree), []
    for diff in read_patch(patch).diffs:
        whole = diff.lacks_context or diff.moves or len(diff.hunks) < 2
        for part in [diff] if whole else [replace(diff, hunks=[it]) for it in diff.hunks]:
            try:
                draft.add(part, reverse=False)
            except WheelgraphError as error:
                problems.append(error.problem)
    draft.write()
    return problems


def _is_merged(diffs: list[FileDiff], tree: Path) -> bool:
    try:
        _drafted(diffs[::-1], tree, reverse=True)
    except WheelgraphError:
        return False
    return True


def _drafted(diffs: list[FileDiff], tree: Path, *, reverse: bool = False) -> _Draft:
    draft = _Draft(tree)
    for _, commit in groupby(diffs, lambda diff: diff.commit):
        draft.begin_commit()
        for diff in commit:
            draft.add(diff, reverse)
    if not draft.changes():
        raise WheelgraphError("it changes nothing", "delete the patch")
    return draft


class _Draft:
    """The tree as it would be, held in memory until every diff is known to fit."""

    def __init__(self, tree: Path) -> None:
        self._tree = tree
        self._files: dict[str, _File | None] = {}
        self._at_commit: dict[str, _File | None] = {}

    def begin_commit(self) -> None:
        self._at_commit = dict(self._files)

    def add(self, diff: FileDiff, reverse: bool) -> None:
        old, new = self.names(diff)
        if _GITLINK in (diff.old_mode, diff.new_mode):
            raise WheelgraphError(
                f"it moves the submodule {new} to another commit",
                "patch the submodule's files, or pin the other commit in `extra-sources`",
            )
        creates, deletes, old_mode, mode = diff.creates, diff.deletes, diff.old_mode, diff.new_mode
        if reverse:
            old, new, old_mode, mode = new, old, mode, old_mode
            creates, deletes = deletes, creates or diff.copies
        link = stat.S_ISLNK(old_mode) or creates or deletes or diff.moves
        old, new = self._locate(old, follow=not link), self._locate(new, follow=not link)
        before = self._before(diff, old, creates, reverse)
        if (creates or (old != new and not deletes)) and self._current(new) is not None:
            raise WheelgraphError(f"it creates {new}, which exists", REFRESH)
        after = replace(before, content=changed(diff, old, before.content, reverse=reverse))
        if deletes and after.content and not diff.copies:
            raise WheelgraphError(f"it deletes {old}, which holds other lines", REFRESH)
        if mode and mode != old_mode:
            after = replace(after, mode=mode)
        if deletes or (old != new and not diff.copies):
            self._files[old] = None
        if not deletes:
            self._check_link(new, after)
            self._files[new] = after

    def names(self, diff: FileDiff) -> tuple[str, str]:
        """The paths in the tree, before and after. The first folder is dropped, as by `-p1`."""
        old, new = diff.old_name, diff.new_name
        if diff.moves:
            return old, new
        stripped = [name.partition("/")[2] or name for name in (new, old)]
        if new.startswith("/") and old.startswith("/"):
            choices = [new]
        elif old.startswith("a/") or new.startswith("b/"):
            choices = stripped
        elif PurePosixPath(old).parts[:1] != PurePosixPath(new).parts[:1]:
            choices = [*stripped, new, old]
        else:
            choices = [new, old, *stripped]  # as from `diff -u src/x.c.orig src/x.c`
        if diff.creates:
            found = (it for it in choices if (self._tree / it).parent.is_dir())
        else:
            found = (it for it in choices if it in self._files or os.path.lexists(self._tree / it))
        name = next(found, choices[0])
        return name, name

    def _locate(self, name: str, *, follow: bool) -> str:
        parts = PurePosixPath(name).parts
        usable = parts and "\0" not in name and name[0] != "/" and not {"..", ".git"} & {*parts}
        through, rest = (parts, ()) if follow else (parts[:-1], parts[-1:])
        resolved = resolve_within(self._tree, through) if usable else None
        if resolved is None:
            raise WheelgraphError(
                f"the path {name!r} is outside the source",
                "write paths relative to the source's top folder, as a/PATH and b/PATH",
            )
        return "/".join((*resolved, *rest))

    def _before(self, diff: FileDiff, name: str, creates: bool, reverse: bool) -> _File:
        if creates:
            return _File(b"", _PLAIN)
        if diff.copies and not reverse:  # git copies the file as the commit found it
            file = self._at_commit[name] if name in self._at_commit else self._on_disk(name)
        else:
            file = self._current(name)
        if file is not None:
            return file
        if diff.hunks and not diff.old_blob and not any(it.side(b"-") for it in diff.hunks):
            raise WheelgraphError(
                f"{name} is not in the source", "to create a file, start with `--- /dev/null`"
            )
        raise WheelgraphError(
            f"{name} is not in the source",
            "if it belongs to a submodule, use a source that includes it; if a stage fetches it, "
            f"set the patch's `after`; otherwise {REFRESH}",
        )

    def _check_link(self, name: str, file: _File) -> None:
        if stat.S_ISLNK(file.mode):
            target = PurePosixPath(name).parent / os.fsdecode(file.content)
            if target.is_absolute() or resolve_within(self._tree, target.parts) is None:
                raise WheelgraphError(f"it links {name} to a place outside the source", REFRESH)

    def _current(self, name: str) -> _File | None:
        return self._files[name] if name in self._files else self._on_disk(name)

    def _on_disk(self, name: str) -> _File | None:
        path = self._tree / name
        if path.is_symlink():
            return _File(os.fsencode(path.readlink()), stat.S_IFLNK)
        if not path.is_file():
            return None
        return _File(path.read_bytes(), 0o100755 if path.stat().st_mode & 0o100 else _PLAIN)

    def changes(self) -> dict[str, _File | None]:
        changes = {name: it for name, it in self._files.items() if it != self._on_disk(name)}
        for name in (name for name, file in changes.items() if file is not None):
            self._check_room(name)
        return changes

    def _check_room(self, name: str) -> None:
        for parent in map(str, PurePosixPath(name).parents[:-1]):
            if self._current(parent) is not None:
                raise WheelgraphError(f"it writes {name}, but {parent} is not a folder", REFRESH)
        path = self._tree / name
        if path.is_dir() and not path.is_symlink():
            inside = (str(it.relative_to(self._tree)) for it in path.rglob("*"))
            if any(self._current(it) for it in inside):
                raise WheelgraphError(f"it creates {name}, which is a folder", REFRESH)

    def write(self) -> None:
        # Deletions go first, since a file may take the place of a folder.
        for name, file in sorted(self.changes().items(), key=lambda item: item[1] is not None):
            path = self._tree / name
            remove(path)  # and so never write through a hard link
            if file is None:
                with suppress(OSError):
                    for parent in PurePosixPath(name).parents[:-1]:
                        (self._tree / parent).rmdir()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if stat.S_ISLNK(file.mode):
                path.symlink_to(os.fsdecode(file.content))
            else:
                path.write_bytes(file.content)
                path.chmod(0o755 if file.mode & 0o100 else 0o644)
