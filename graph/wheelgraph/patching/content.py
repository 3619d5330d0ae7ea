"""Apply one file's diff to its bytes. Hunks may move, but their lines must match exactly."""

from __future__ import annotations

import hashlib
import tempfile
from dataclasses import replace
from pathlib import Path

from wheelgraph.errors import WheelgraphError
from wheelgraph.patching.diff import FileDiff, Hunk, split_lines
from wheelgraph.patching.git import git

REFRESH = "update it with `wheelgraph patches edit` and `wheelgraph patches refresh`"
MIN_BLOB_DIGITS = 4  # as short as git abbreviates


def blob_id(content: bytes) -> str:
    header = b"blob %d\0" % len(content)
    return hashlib.sha1(header + content, usedforsecurity=False).hexdigest()


def lacks_guard(diff: FileDiff) -> bool:
    """Whether the diff needs a blob id and has none.

    A diff that replaces a file from its first line may have no other lines to show.
    """
    from_top = len(diff.hunks) == 1 and diff.hunks[0].old_start <= 1
    whole = from_top and len(diff.hunks[0].side(b"-")) >= diff.hunks[0].old_start
    return diff.lacks_context and len(diff.old_blob) < MIN_BLOB_DIGITS and not whole


def guard_fix(name: str) -> str:
    return (
        f"add `index BLOB..0000000` above its `---` line, where BLOB is `git hash-object {name}` "
        "before the change; or make the patch with context lines"
    )


def changed(diff: FileDiff, name: str, content: bytes, *, reverse: bool = False) -> bytes:
    """`content` after the diff, or with `reverse` before it."""
    if diff.binary:
        return _binary(diff, name, content, reverse)
    hunks = [_reversed(hunk) for hunk in diff.hunks] if reverse else diff.hunks
    lines = split_lines(content)
    hunks = _with_endings_of(lines, hunks)
    if not diff.lacks_context:
        return _apply(hunks, name, lines, search=True)
    if not reverse:
        _verify(diff, name, content)
    result = _apply(hunks, name, lines, search=False)
    if reverse:
        _verify(diff, name, result)
    return result


def _verify(diff: FileDiff, name: str, original: bytes) -> None:
    if len(diff.hunks) == 1 and b"".join(diff.hunks[0].side(b"-")) == original:
        return  # the diff shows the whole file
    if len(diff.old_blob) < MIN_BLOB_DIGITS:
        raise WheelgraphError(
            f"its change to {name} has no context lines and no blob id", guard_fix(name)
        )
    if not (actual := blob_id(original)).startswith(diff.old_blob):
        as_lf = blob_id(original.replace(b"\r\n", b"\n")).startswith(diff.old_blob)
        raise WheelgraphError(
            f"it was written for blob {diff.old_blob} of {name}, but the file is blob {actual}"
            + (", the same text with CRLF line endings" if as_lf else ""),
            f"check the source's version and the patches before it, then {REFRESH}",
        )


def _reversed(hunk: Hunk) -> Hunk:
    swap = {b"+": b"-", b"-": b"+", b" ": b" "}
    return Hunk(hunk.new_start, hunk.old_start, [swap[it[:1]] + it[1:] for it in hunk.lines])


def _endings(lines: list[bytes]) -> set[bytes]:
    return {b"\r\n" if it.endswith(b"\r\n") else b"\n" for it in lines if it.endswith(b"\n")}


def _with_endings_of(lines: list[bytes], hunks: list[Hunk]) -> list[Hunk]:
    """Convert hunks that use one line ending for a file that uses the other throughout."""
    have, expect = _endings(lines), _endings([it for hunk in hunks for it in hunk.side(b"-")])
    if len(have) != 1 or len(expect) != 1 or have == expect:
        return hunks
    old, new = expect.pop(), have.pop()
    return [
        replace(hunk, lines=[it.replace(old, b"\n").replace(b"\n", new) for it in hunk.lines])
        for hunk in hunks
    ]


def _apply(hunks: list[Hunk], name: str, lines: list[bytes], *, search: bool) -> bytes:
    result: list[bytes] = []
    done = drift = 0
    for hunk in hunks:
        old = hunk.side(b"-")
        # With no old lines, the number is that of the line before the new ones.
        stated = max(hunk.old_start - bool(old), 0)
        if search:
            at = _find(hunk, lines, stated + drift, done)
        else:
            at = stated if stated >= done and _holds(lines, stated, old) else None
        if at is None:
            raise _mismatch(hunk, name, lines)
        result += lines[done:at] + hunk.side(b"+")
        done, drift = at + len(old), at - stated
    result += lines[done:]
    if any(not line.endswith(b"\n") for line in result[:-1]):
        raise WheelgraphError(f"it joins two lines of {name}: one has no line ending", REFRESH)
    return b"".join(result)


def _holds(lines: list[bytes], at: int, wanted: list[bytes]) -> bool:
    return 0 <= at <= len(lines) and lines[at : at + len(wanted)] == wanted


def _find(hunk: Hunk, lines: list[bytes], expected: int, lowest: int) -> int | None:
    """The match nearest to `expected`, unless the change has been made at least as near."""
    old, new = hunk.side(b"-"), hunk.side(b"+")
    at = _nearest(hunk, old, lines, expected, lowest)
    if at is None or not hunk.has_context:
        return at
    ends = at + len(old) == len(lines)
    if at == expected and (ends or hunk.lines[-1].startswith(b" ") or len(new) <= len(old)):
        return at
    made = _nearest(hunk, new, lines, expected, lowest)
    return None if made is not None and abs(made - expected) <= abs(at - expected) else at


def _nearest(
    hunk: Hunk, wanted: list[bytes], lines: list[bytes], expected: int, lowest: int
) -> int | None:
    last = len(lines) - len(wanted)
    # Missing context on one side means that the file starts or ends there.
    if not hunk.lines or not hunk.lines[0].startswith(b" "):
        places = [expected]
    elif not hunk.lines[-1].startswith(b" "):
        places = [last, expected]
    elif expected >= lowest and _holds(lines, expected, wanted):
        return expected
    else:
        places = sorted(range(lowest, last + 1), key=lambda at: abs(at - expected))
    return next((at for at in places if at >= lowest and _holds(lines, at, wanted)), None)


def _mismatch(hunk: Hunk, name: str, lines: list[bytes]) -> WheelgraphError:
    problem = f"the hunk for line {hunk.old_start} does not match {name}"
    old, whole = b"".join(hunk.side(b"-")), b"".join(lines)
    if old not in whole and old.replace(b"\r", b"") in whole.replace(b"\r", b""):
        return WheelgraphError(f"{problem}: their line endings (CRLF and LF) differ", REFRESH)
    if old not in whole and b"".join(old.split()) in b"".join(whole.split()):
        return WheelgraphError(f"{problem}: they differ only in spaces or tabs", REFRESH)
    return WheelgraphError(problem, REFRESH)


def _binary(diff: FileDiff, name: str, content: bytes, reverse: bool) -> bytes:
    old, new = diff.old_blob or blob_id(b""), diff.new_blob or blob_id(b"")
    patch = f"diff --git a/f b/f\nindex {old}..{new} 100644\n".encode() + diff.binary
    if blob_id(content) != (new if reverse else old):
        raise WheelgraphError(f"the binary file {name} is not blob {old}", REFRESH)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "f")
        file.write_bytes(content)
        git(file.parent, "apply", *(["--reverse"] if reverse else []), stdin=patch)
        return file.read_bytes()
