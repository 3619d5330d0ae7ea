"""Read the diffs in a patch file: git format-patch, git diff or diff -u."""

from __future__ import annotations

import codecs
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from wheelgraph.errors import InputError

REMAKE = "make it again with `git diff`, `git format-patch` or `diff -u`"

_HUNK = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_INDEX = re.compile(rb"index ([0-9a-fA-F]+)\.\.([0-9a-fA-F]+)(?: ([0-7]+))?\s*$")
_EXTENDED = re.compile(
    rb"(old mode|new mode|deleted file mode|new file mode|(?:rename|copy) (?:from|to)"
    rb"|(?:dis)?similarity index) (.*?)\r?$"
)
_QUOTED = rb'"(?:[^"\\]|\\.)*"'
_EPOCH = re.compile(rb"\t(?:1970-01-01|1969-12-31) \d\d:[0-5]\d:00(?:\.0+)? [-+]\d{4}")
_MAIL = re.compile(rb"From [0-9a-f]{40,64} ")


@dataclass
class Hunk:
    old_start: int
    new_start: int
    lines: list[bytes]  # each with its marker, and its line ending if it has one

    def side(self, marker: bytes) -> list[bytes]:
        """The text before the change for `-`, and after it for `+`."""
        return [line[1:] for line in self.lines if line[:1] in (b" ", marker)]

    @property
    def has_context(self) -> bool:
        return any(line.startswith(b" ") for line in self.lines)


@dataclass
class FileDiff:
    """One file's change. Names are as written, with any `a/` and `b/`."""

    old_name: str = ""
    new_name: str = ""
    creates: bool = False
    deletes: bool = False
    moves: bool = False  # a rename or copy, whose names carry no prefix
    copies: bool = False
    old_blob: str = ""  # empty if unknown
    new_blob: str = ""
    old_mode: int = 0
    new_mode: int = 0
    hunks: list[Hunk] = field(default_factory=list)
    binary: bytes = b""
    commit: int = 0  # which message of a mailbox holds it

    @property
    def lacks_context(self) -> bool:
        changes = not (self.creates or self.deletes)
        return changes and any(not hunk.has_context for hunk in self.hunks)


@dataclass(frozen=True)
class PatchFile:
    header: bytes  # everything before the first diff
    body: bytes
    diffs: list[FileDiff]


def split_lines(content: bytes) -> list[bytes]:
    """Split after each LF only: a lone CR is content."""
    return re.findall(rb"[^\n]*\n|[^\n]+", content)


def read_bytes(path: Path) -> bytes:
    """The file's bytes, as UTF-8 if PowerShell's `>` saved it as UTF-16."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "check the path") from None
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace").encode()
    return content


def header_length(lines: list[bytes]) -> int:
    """How many lines come before the first diff."""
    return next((at for at in range(len(lines)) if _starts_diff(lines, at)), len(lines))


def read_patch(path: Path) -> PatchFile:
    lines = split_lines(read_bytes(path).removeprefix(codecs.BOM_UTF8))
    if lines and not lines[-1].endswith(b"\n"):
        lines[-1] += b"\r\n" if lines[0].endswith(b"\r\n") else b"\n"
    if len(lines) == 1 and b"\r@@ -" in lines[0]:
        raise InputError(f"{path} ends its lines with CR alone", "save it with LF line endings")
    start = header_length(lines)
    if start == len(lines):
        raise InputError(f"{path} holds no unified diff", REMAKE)
    header, body = b"".join(lines[:start]), b"".join(lines[start:])
    if lines[start].endswith(b"\r\n"):
        # No diff program ends its own lines so: the whole file was converted.
        lines = [line[:-2] + b"\n" if line.endswith(b"\r\n") else line for line in lines]
    return PatchFile(header, body, _Reader(path, lines, start).diffs())


def _starts_diff(lines: list[bytes], at: int) -> bool:
    if lines[at].startswith(b"diff --git "):
        return True
    if lines[at].startswith(b"diff -") and at + 1 < len(lines):
        at += 1
    if _INDEX.match(lines[at]):
        at += 1
    return [line[:4] for line in lines[at : at + 3]] == [b"--- ", b"+++ ", b"@@ -"]


class _Reader:
    def __init__(self, path: Path, lines: list[bytes], at: int) -> None:
        self._path, self._lines, self._at = path, lines, at

    @property
    def _line(self) -> bytes:
        return self._lines[self._at] if self._at < len(self._lines) else b""

    def _take(self) -> bytes:
        line = self._line
        self._at += 1
        return line

    def _malformed(self, problem: str, fix: str = REMAKE) -> InputError:
        return InputError(f"{self._path}:{min(self._at + 1, len(self._lines))}: {problem}", fix)

    def diffs(self) -> list[FileDiff]:
        found, commit = [], 0
        while self._line:
            if _starts_diff(self._lines, self._at):
                found.append(self._diff(commit))
            elif _HUNK.match(self._line):
                raise self._malformed("this hunk does not follow a file's name or another hunk")
            elif self._line.startswith(b"Binary files "):
                raise self._no_binary_content()
            else:
                commit += bool(_MAIL.match(self._take()))
        return found

    def _no_binary_content(self) -> InputError:
        return self._malformed(
            "a binary file's new content is missing", "make it again with `git diff --binary`"
        )

    def _diff(self, commit: int) -> FileDiff:
        diff = FileDiff(commit=commit)
        if self._line.startswith(b"diff --git "):
            diff.old_name, diff.new_name = _git_names(self._take()[11:].rstrip())
        elif self._line.startswith(b"diff "):
            self._take()
        while _read_extended(diff, self._line):
            self._take()
        if self._line.startswith(b"--- "):
            self._names(diff)
        while self._skip_to_hunk():
            diff.hunks.append(self._hunk())
        if self._line.startswith(b"GIT binary patch"):
            while self._line and not self._line.startswith((b"diff --git ", b"-- ", b"From ")):
                diff.binary += self._take()
        if self._line.startswith(b"Binary files "):
            raise self._no_binary_content()
        changes = diff.creates or diff.deletes or diff.moves or diff.old_mode != diff.new_mode
        if not (diff.hunks or diff.binary or changes):
            raise self._malformed(f"the diff of {diff.new_name} has no hunk")
        return diff

    def _names(self, diff: FileDiff) -> None:
        old = self._take()[4:]
        if not self._line.startswith(b"+++ "):
            raise self._malformed("a `+++` line should follow the `---` line")
        new = self._take()[4:]
        # `diff -N` dates a missing file at the epoch, but so may an sdist date a real one.
        hunk = self._line
        diff.creates |= _name(old) == os.devnull or bool(_EPOCH.search(old) and b" -0,0 " in hunk)
        diff.deletes |= _name(new) == os.devnull or bool(_EPOCH.search(new) and b" +0,0 " in hunk)
        if not diff.moves:
            diff.old_name = _name(new if diff.creates else old)
            diff.new_name = _name(old if diff.deletes else new)

    def _skip_to_hunk(self) -> bool:
        at = self._at
        while at < len(self._lines) and not self._lines[at].strip():
            at += 1
        if found := at < len(self._lines) and self._lines[at].startswith(b"@@"):
            self._at = at
        return found

    def _hunk(self) -> Hunk:
        if not (match := _HUNK.match(self._line)):
            raise self._malformed("a hunk should start `@@ -LINE,COUNT +LINE,COUNT @@`")
        self._take()
        old_start, old, new_start, new = (int(number or 1) for number in match.groups())
        lines: list[bytes] = []
        while old > 0 or new > 0:
            # Editors strip the space that marks an empty line of context.
            line = b" " + self._line if self._line in (b"\n", b"\r\n") else self._line
            old -= line[:1] in b" -"
            new -= line[:1] in b" +"
            if line[:1] not in (b" ", b"-", b"+") or min(old, new) < 0:
                raise self._malformed("the hunk's lines do not match the counts in its `@@` line")
            self._take()
            if self._line.startswith(b"\\"):
                line = line[:-1]
                self._take()
            lines.append(line)
        signature = self._line.rstrip() == b"--"
        more = self._line[:1] in (b"+", b"-") and not signature
        if more and not _starts_diff(self._lines, self._at):
            raise self._malformed("the hunk has more lines than its `@@` line counts")
        return Hunk(old_start, new_start, lines)


def _read_extended(diff: FileDiff, line: bytes) -> bool:
    """Take in one of git's header lines, if this is one."""
    if match := _INDEX.match(line):
        blobs = (blob.decode().lower() if blob.strip(b"0") else "" for blob in match.group(1, 2))
        diff.old_blob, diff.new_blob = blobs
        if match[3]:
            diff.old_mode = diff.new_mode = int(match[3], 8)
        return True
    if not (match := _EXTENDED.match(line)):
        return False
    name, value = match[1].decode(), match[2].strip()
    if name.endswith("mode") and re.fullmatch(rb"[0-7]+", value):
        setattr(diff, "new_mode" if name.startswith("new") else "old_mode", int(value, 8))
        diff.creates |= name == "new file mode"
        diff.deletes |= name == "deleted file mode"
    elif name.endswith(("from", "to")):
        setattr(diff, "old_name" if name.endswith("from") else "new_name", _name(value))
        diff.moves, diff.copies = True, name.startswith("copy")
    return True


def _name(text: bytes) -> str:
    if quoted := re.match(_QUOTED, text):
        text = quoted[0][1:-1].decode("unicode_escape", "replace").encode("latin-1", "replace")
    else:
        text = re.split(rb"\t| +(?=\d{4}-\d\d-\d\d \d\d:)", text)[0].rstrip()
    return os.fsdecode(text)


def _git_names(text: bytes) -> tuple[str, str]:
    if match := re.fullmatch(rb"(%b|\S+) (%b|\S+)" % (_QUOTED, _QUOTED), text):
        return _name(match[1]), _name(match[2])
    # Names with spaces are equally long, unless a later line gives them.
    middle = len(text) // 2
    return _name(text[:middle]), _name(text[middle + 1 :])
