"""Read a log once, and say what most likely went wrong."""

from __future__ import annotations

import re
import tomllib
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, islice
from pathlib import Path

from wheelgraph.explain.log import Block, Line, read_blocks
from wheelgraph.explain.noise import is_harmless, is_quiet
from wheelgraph.explain.patterns import Pattern, Sieve, plain_quotes, without_digits
from wheelgraph.explain.signatures import DATA, RANKS, Signature, load_signatures

_MAX_TEXT = 400
_FLOOD = 20
_CMAKE_ERROR = "CMake Error"


@dataclass(frozen=True)
class Diagnosis:
    id: str
    line: int  # counted from 1
    cause: str
    remedy: str


@dataclass(frozen=True)
class Explanation:
    first_error: tuple[int, str] | None
    diagnoses: list[Diagnosis]  # likeliest first


def explain(log: Path, project_directory: Path | None = None) -> Explanation:
    scanner = _Scanner(load_signatures(project_directory))
    for block in read_blocks(log):
        scanner.read(block)
    return scanner.conclude()


@dataclass
class _Evidence:
    diagnoses: dict[str, Diagnosis] = field(default_factory=dict)
    error: tuple[int, str] | None = None
    failure: tuple[int, str] | None = None  # a tool saying that something else failed

    def extend(self, later: _Evidence) -> None:
        self.diagnoses = later.diagnoses | self.diagnoses
        self.error = self.error or later.error
        self.failure = self.failure or later.failure


@dataclass(frozen=True)
class _Rule:
    pattern: Pattern
    signature: Signature | None = None
    milestone: str = ""


@cache
def _milestones() -> list[_Rule]:
    groups = tomllib.loads((DATA / "milestones.toml").read_text("utf-8"))
    return [_Rule(Pattern(it), milestone=name) for name, group in groups.items() for it in group]


class _Scanner:
    """Errors stay pending until the log shows that the build died of them, or went on."""

    def __init__(self, signatures: list[Signature]) -> None:
        self._rules = [
            _Rule(it, signature) for signature in signatures for it in signature.patterns
        ]
        self._rules += _milestones()
        self._ranks = {signature.id: RANKS.index(signature.rank) for signature in signatures}
        self._by_clue: dict[bytes, list[int]] = {}
        for index, rule in enumerate(self._rules):
            for clue in rule.pattern.clues:
                self._by_clue.setdefault(clue, []).append(index)
        self._sieve = Sieve(self._by_clue)
        self._pending, self._fatal = _Evidence(), _Evidence()
        self._number = 1
        self._explained_to = 0  # the last line of a wrapped message that has its diagnosis

    def read(self, block: Block) -> None:
        lower = block.data.lower()
        clues = self._sieve.present(lower)
        rules = self._rules_for(clues)
        forgiving = [rule.milestone in ("progress", "success") for rule in rules]
        if all(forgiving) and self._pending == _Evidence():
            clues = set()
        # Once seen, an error need not be sought again, unless this block may forgive it.
        sought = clues if any(forgiving) else set(filter(self._is_live, clues))
        counted = block.start
        for at in _places(block, lower, sought):
            self._number += block.data.count(b"\n", counted, at)
            counted = at
            text = lower[slice(*block.span(at))]
            self._read_line(block, at, self._rules_for(it for it in clues if it in text))
        self._number += block.data.count(b"\n", counted, block.end)

    def conclude(self) -> Explanation:
        self._fatal.extend(self._pending)
        found = sorted(self._fatal.diagnoses.values(), key=lambda it: (self._ranks[it.id], it.line))
        causes = [it for it in found if RANKS[self._ranks[it.id]] != "symptom"]
        return Explanation(self._fatal.error or self._fatal.failure, causes or found)

    def _rules_for(self, clues: Iterable[bytes]) -> list[_Rule]:
        indexes = {index for clue in clues for index in self._by_clue[clue]}
        return [self._rules[index] for index in sorted(indexes)]

    def _is_live(self, clue: bytes) -> bool:
        return not all(map(self._is_spent, self._rules_for([clue])))

    def _is_spent(self, rule: _Rule) -> bool:
        if rule.signature:
            return rule.signature.id in self._pending.diagnoses
        seen = {"error": self._pending.error, "failure": self._pending.failure}
        return bool(seen.get(rule.milestone))

    def _read_line(self, block: Block, at: int, rules: list[_Rule]) -> None:
        if self._number <= self._explained_to:
            return
        line = block.line(at)
        text = plain_quotes(line.text)
        matched = [(rule, match) for rule in rules if (match := rule.pattern.regex.search(text))]
        milestones = {rule.milestone for rule, _ in matched}
        if "success" in milestones or ("progress" in milestones and not self._pending.failure):
            self._pending = _Evidence()
        elif line.text.startswith(_CMAKE_ERROR):
            self._read_cmake_error(block, at, line)
        elif all(self._is_spent(rule) for rule, _ in matched) or is_quiet(line.text):
            return
        elif "fatal" in milestones or not is_harmless(block, at, line):
            self._record(block, at, line, matched)

    def _record(
        self, block: Block, at: int, line: Line, matched: list[tuple[_Rule, re.Match[str]]]
    ) -> None:
        milestones = {rule.milestone for rule, _ in matched}
        diagnosed = any(self._diagnose(block, at, *pair, self._number) for pair in matched)
        here = self._number, _shortened(line.text)
        relayed = bool(milestones & {"failure", "fatal"})
        if relayed:
            self._pending.failure = self._pending.failure or here
        if diagnosed or ("error" in milestones and not relayed):
            self._pending.error = self._pending.error or here
        if "fatal" in milestones:
            self._fatal.extend(self._pending)
            self._pending = _Evidence()

    def _diagnose(
        self, block: Block, at: int, rule: _Rule, match: re.Match[str], line: int
    ) -> bool:
        if (signature := rule.signature) is None:
            return False
        captured = match.groupdict("")
        if signature.nearby:
            above = list(islice(block.before(at), signature.within))[::-1]
            around = [*above, block.line(at), *islice(block.after(at), signature.within)]
            text = plain_quotes("\n".join(it.text for it in around))
            if not (nearby := signature.nearby.regex.search(text)):
                return False
            captured = nearby.groupdict("") | captured
        if filled := signature.fill(captured):
            diagnosis = Diagnosis(signature.id, line, *filled)
            self._pending.diagnoses.setdefault(signature.id, diagnosis)
        return bool(filled)

    def _read_cmake_error(self, block: Block, at: int, header: Line) -> None:
        """CMake wraps a message at any word, so match it as one line."""
        parts = [header.text]
        for line in islice(block.after(at), 40):
            if line.text and line.indent <= header.indent:
                break
            parts.append(" ".join(line.text.split()))
        parts = [f"{part} " if part else "" for part in parts]
        message, ends = "".join(parts).rstrip(), list(accumulate(map(len, parts)))
        self._pending.error = self._pending.error or (self._number, _shortened(message))
        self._pending.failure = self._pending.failure or self._pending.error
        text = plain_quotes(message)
        lower = text.encode().lower()
        for rule in self._rules_for(clue for clue in self._by_clue if clue in lower):
            if match := rule.pattern.regex.search(text):
                number = self._number + bisect_right(ends, match.start())
                if self._diagnose(block, at, rule, match, number):
                    self._explained_to = self._number + len(parts) - 1
                    return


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
    return sorted({at for places in alike.values() for at in places[:_FLOOD] + places[-_FLOOD:]})


def _shortened(text: str) -> str:
    if len(text) <= _MAX_TEXT:
        return text
    error = re.search(r"\S{0,100}\s?(?:fatal )?error\b", text, re.IGNORECASE)
    start = error.start() if error and error.end() > _MAX_TEXT // 2 else 0
    return (
        "..." * bool(start)
        + text[start : start + _MAX_TEXT]
        + "..." * (len(text) > start + _MAX_TEXT)
    )
