"""Read a log once, and find the error that the build died of, with its cause if that is known."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path

from wheelgraph.explain.advice import diagnose
from wheelgraph.explain.course import Course, Error, Explanation
from wheelgraph.explain.facts import Facts, FailedNode
from wheelgraph.explain.log import Block, Line, read_blocks
from wheelgraph.explain.lookup import DebianFiles
from wheelgraph.explain.noise import is_harmless, is_passed_over, is_quiet
from wheelgraph.explain.origin import error_at
from wheelgraph.explain.patterns import Pattern, Prefilter, plain_quotes, without_digits
from wheelgraph.explain.signatures import DATA, Signature, load_signatures

_KEPT_OF_REPEATS = 20
_KEPT_ERRORS = 100
# The groups of data/milestones.toml that mark no error.
_STARTS = frozenset({"command", "smoke", "build", "extension", "tests", "installed"})
_MOVES = _STARTS | {"success", "progress"}
_RELAYS = frozenset({"failure", "stop", "fatal", "end"})


def explain(
    log: Path,
    project_directory: Path | None = None,
    debian: DebianFiles | None = None,
    node: FailedNode | None = None,
) -> Explanation:
    scanner = _Scanner(load_signatures(project_directory), Facts(debian or DebianFiles(), node))
    for block in read_blocks(log):
        scanner.read(block)
    return scanner.course.conclude()


@dataclass(frozen=True)
class _Rule:
    pattern: Pattern
    signature: Signature | None = None
    milestone: str = ""


_Matches = list[tuple[_Rule, re.Match[str]]]


@cache
def _milestones() -> list[_Rule]:
    groups = tomllib.loads((DATA / "milestones.toml").read_text("utf-8"))
    return [_Rule(Pattern(it), milestone=name) for name, group in groups.items() for it in group]


class _Scanner:
    def __init__(self, signatures: list[Signature], facts: Facts) -> None:
        self._rules = [_Rule(it, each) for each in signatures for it in each.patterns]
        self._rules += _milestones()
        self._by_clue: dict[bytes, list[int]] = {}
        for index, rule in enumerate(self._rules):
            for clue in rule.pattern.clues:
                self._by_clue.setdefault(clue, []).append(index)
        self._prefilter = Prefilter(self._by_clue)
        self._facts = facts
        self._number = 1
        self._read_to = 0  # the last line of a wrapped message that has its diagnosis
        self._has_ended = False
        self.course = Course()

    def read(self, block: Block) -> None:
        lower = block.data.lower()
        clues = self._prefilter.present(lower)
        counted = block.start
        for at in _places(block, lower, clues):
            self._number += block.data.count(b"\n", counted, at)
            counted = at
            text = lower[slice(*block.span(at))]
            if self._number > self._read_to:
                self._read_line(block, at, self._rules_for(it for it in clues if it in text))
        self._number += block.data.count(b"\n", counted, block.end)

    def _rules_for(self, clues: Iterable[bytes]) -> list[_Rule]:
        indexes = {index for clue in clues for index in self._by_clue[clue]}
        return [self._rules[index] for index in sorted(indexes)]

    def _read_line(self, block: Block, at: int, rules: list[_Rule]) -> None:
        course, line = self.course, block.line(at)
        matched = _matches(rules, line.text)
        marks = {rule.milestone for rule, _ in matched}
        for module in (it["module"] for rule, it in matched if rule.milestone == "unimportable"):
            if not is_harmless(block, at, line):
                course.recall_extension(module)
        if marks & _MOVES:
            self._move_on(marks, line.text)
        elif line.text.startswith("CMake Error"):
            self._read_cmake_error(block, at, line)
        elif marks & {"fatal", "end", "pure"}:
            if "pure" in marks and course.survived:
                self._facts.states.add("swallowed")
                course.recall_survived()
            self._record(course.pending, block, at, matched)
            course.die()
            self._has_ended |= "end" in marks
        elif matched and not is_quiet(line.text):
            if self._is_full(course.pending, matched):
                return
            is_final = "stop" in marks or _has_root(matched)
            if is_harmless(block, at, line):
                self._record(course.survived, block, at, matched)
            elif not is_final and is_passed_over(block, at, line):
                self._record(course.complaints, block, at, matched)
            else:
                self._record(course.pending, block, at, matched)

    def _move_on(self, marks: set[str], text: str) -> None:
        course, states = self.course, self._facts.states
        if "installed" in marks:
            self._facts.learn_installed(text)
        if marks & {"smoke", "build"}:
            states.clear()
        if marks & {"success", "command"} or ("progress" in marks and not course.has_failed()):
            course.forgive()
            del course.survived[:-_KEPT_ERRORS]
            states.discard("tests")
        if "command" in marks and not self._has_ended:
            course.fatal = []
        if marks & {"command", "extension"} - states:  # The build got past those.
            course.survived = []
        states |= marks & {"smoke", "build", "extension", "tests"}

    def _is_full(self, errors: list[Error], matched: _Matches) -> bool:
        """After so many errors, only a first root cause can change the answer."""
        is_news = _has_root(matched) and all(it.rank != "root" for it in errors)
        return len(errors) + len(self.course.fatal) > _KEPT_ERRORS and not is_news

    def _record(self, errors: list[Error], block: Block, at: int, matched: _Matches) -> None:
        if self._is_full(errors, matched):
            return
        marks = {rule.milestone for rule, _ in matched}
        error = error_at(block, at, self._number, is_relayed=bool(marks & _RELAYS))
        error = replace(error, ends_step=bool(marks & _RELAYS - {"failure"}))
        error = self._diagnosed(error, block, at, matched)
        if error.diagnosis or marks & {"error", *_RELAYS}:
            errors.append(error)

    def _diagnosed(self, error: Error, block: Block, at: int, matched: _Matches) -> Error:
        for rule, match in matched:
            if (signature := rule.signature) and (
                found := diagnose(signature, match, block, at, self._facts)
            ):
                found = replace(found, line=self._number)
                return replace(error, diagnosis=found, rank=signature.rank, is_relayed=False)
        return error

    def _read_cmake_error(self, block: Block, at: int, header: Line) -> None:
        """CMake wraps a message at any word, so match it as one line."""
        if self._is_full(self.course.pending, []):
            return
        parts = [header.text]
        flush = 2 if header.text.endswith("NOTFOUND.") else 0  # Only this one is not indented.
        for line in islice(block.after(at), 40):
            if line.text and line.indent <= header.indent and len(parts) > flush:
                break
            parts.append(" ".join(line.text.split()))
        parts = [f"{part} " if part else "" for part in parts]
        message = "".join(parts).rstrip()
        lower = plain_quotes(message).encode().lower()
        matched = _matches(self._rules_for(it for it in self._by_clue if it in lower), message)
        error = error_at(block, at, self._number, text=message)
        self.course.pending.append(self._diagnosed(error, block, at, matched))
        self._read_to = self._number + len(parts) - 1


def _matches(rules: list[_Rule], text: str) -> _Matches:
    text = plain_quotes(text)
    return [(rule, match) for rule in rules if (match := rule.pattern.regex.search(text))]


def _has_root(matched: _Matches) -> bool:
    return any(rule.signature and rule.signature.rank == "root" for rule, _ in matched)


def _places(block: Block, lower: bytes, clues: set[bytes]) -> list[int]:
    """One position in each line of the block that holds a clue, in order."""
    lines: dict[tuple[int, int], int] = {}
    for clue in clues:
        at = lower.find(clue, block.start)
        while 0 <= at < block.end:
            span = block.span(at)
            lines.setdefault(span, at)
            at = lower.find(clue, max(span[1] - len(clue) + 1, at + 1))
    # In a flood of lines that differ only in their numbers, the first and last few tell all.
    alike: dict[bytes, list[int]] = {}
    for (begin, stop), at in sorted(lines.items()):
        alike.setdefault(without_digits(lower[begin:stop]), []).append(at)
    ends = (it[:_KEPT_OF_REPEATS] + it[-_KEPT_OF_REPEATS:] for it in alike.values())
    return sorted({at for places in ends for at in places})
