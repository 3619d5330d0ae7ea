"""Which of a log's errors the build died of, and which diagnosis may speak for it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from wheelgraph.edits import Edit
from wheelgraph.explain.signatures import RANKS

# These go on after an error, and what they say next may follow from it.
_GO_ON = ("the C or C++ compiler", "the assembler", "rustc", "Cython", "CMake", "Meson")
_SWALLOWED = "The build went on after this error, and made a wheel with no native code."


@dataclass(frozen=True)
class Diagnosis:
    id: str
    line: int  # counted from 1
    cause: str
    remedy: str
    edits: tuple[Edit, ...] = ()  # the remedy, if it is a plain change to the recipe


@dataclass(frozen=True)
class Error:
    line: int
    text: str
    tool: str = ""  # what raised it, if that shows
    step: str = ""  # the heading of the step that it is in
    is_relayed: bool = False  # it only says that something else failed
    ends_step: bool = False
    is_handled: bool = False  # an exception that was caught, before another was raised
    diagnosis: Diagnosis | None = None
    rank: str = ""  # the diagnosis's


@dataclass(frozen=True)
class Explanation:
    first_error: Error | None = None
    diagnosis: Diagnosis | None = None


@dataclass
class Course:
    """Builds print many errors that do not stop them, so each waits to see what follows."""

    pending: list[Error] = field(default_factory=list)
    complaints: list[Error] = field(default_factory=list)  # more work followed them
    survived: list[Error] = field(default_factory=list)
    fatal: list[Error] = field(default_factory=list)  # no later success forgives them

    def has_failed(self) -> bool:
        return any(it.is_relayed or it.ends_step for it in self.pending)

    def forgive(self) -> None:
        self.survived += self.pending + self.complaints
        self.pending, self.complaints = [], []

    def die(self) -> None:
        self.fatal += self._counted()
        self.pending, self.complaints = [], []

    def recall_survived(self) -> None:
        """The wheel has no native code, so an error that the build survived counts after all."""
        for error in self.survived:
            found = error.diagnosis
            found = found and replace(found, cause=f"{found.cause} {_SWALLOWED}")
            self.pending.append(replace(error, diagnosis=found, ends_step=False))
        self.survived = []

    def recall_extension(self, module: str) -> None:
        """The module is missing, so an error in its own build counts after all."""
        own = [it for it in self.survived if it.step == f"building '{module}' extension"]
        self.survived = [it for it in self.survived if it not in own]
        self.fatal += own

    def conclude(self) -> Explanation:
        errors = self.fatal + self._counted() or self.complaints
        if root := next((it for it in errors if it.rank == "root"), None):
            return Explanation(root, root.diagnosis)
        if (first := next((it for it in errors if not it.is_relayed), None)) is None:
            return Explanation(errors[0] if errors else None)
        witnesses: list[Error] = []
        for error in errors[errors.index(first) :]:
            may_follow = error is not first and first.tool.startswith(_GO_ON)
            if error.diagnosis and (not may_follow or error.rank == "symptom"):
                # Of several ways that a script tried, the last is the one that it relied on.
                witnesses = [*(it for it in witnesses if not it.is_handled), error]
            if error.ends_step:  # What a script says after this is a consequence.
                break
        best = min(witnesses, key=lambda it: RANKS.index(it.rank), default=first)
        return Explanation(first, best.diagnosis)

    def _counted(self) -> list[Error]:
        """Python's traceback can overtake its buffered output, which then looks like more work."""
        exceptions = [it for it in self.complaints if it.tool.startswith("Python")]
        has_error = any(not it.is_relayed for it in self.fatal + self.pending)
        return self.pending if has_error else exceptions + self.pending
