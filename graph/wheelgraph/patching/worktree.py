"""The git tree in which a package's patches are edited: the source, then a commit for each."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from wheelgraph.errors import InputError
from wheelgraph.files import write_atomically
from wheelgraph.manifest.model import Recipe
from wheelgraph.patching.diff import header_length, read_bytes, split_lines
from wheelgraph.patching.git import git
from wheelgraph.patching.message import to_text
from wheelgraph.project import Project

BASE = "upstream"  # the tag of the unpatched source
_OPERATIONS = ("rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")


@dataclass(frozen=True)
class Commit:
    id: str
    parent: str
    author: str
    date: str
    message: str
    change: str  # the blobs before and after


@dataclass
class Link:
    """A patch file and its commit, as they were when they last agreed."""

    file: str
    diff_digest: str
    directory: str | None
    commit: Commit
    incomplete: bool = False  # the commit holds only the hunks that fitted


@dataclass
class Record:
    head: str = ""
    links: list[Link] = field(default_factory=list)


def diff_digest(patch: Path) -> str:
    lines = split_lines(read_bytes(patch))
    return hashlib.sha256(b"".join(lines[header_length(lines) :])).hexdigest()


def tree_of(project: Project, recipe: Recipe) -> Worktree:
    return Worktree(project.state / "edit" / f"{recipe.name}-{recipe.version}")


@dataclass(frozen=True)
class Worktree:
    path: Path

    @property
    def _record_file(self) -> Path:
        return self.path / ".git/wheelgraph.json"

    def git(self, *arguments: str, stdin: bytes = b"") -> str:
        return to_text(git(self.path, *arguments, stdin=stdin))

    def load(self) -> Record | None:
        try:
            data = json.loads(self._record_file.read_bytes())
            links = [Link(**{**it, "commit": Commit(**it["commit"])}) for it in data["links"]]
            return Record(data["head"], links)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (KeyError, TypeError, ValueError):
            raise InputError(
                f"{self._record_file} is damaged",
                f"save any work in {self.path}, delete it, and run `wheelgraph patches edit`",
            ) from None

    def save(self, links: list[Link]) -> None:
        record = Record(self.head(), links)
        write_atomically(self._record_file, json.dumps(asdict(record)).encode())

    def head(self) -> str:
        return self.git("rev-parse", "HEAD").strip()

    def is_dirty(self) -> bool:
        return bool(self.git("status", "--porcelain", "--untracked-files=all"))

    def is_mid_operation(self) -> bool:
        return any((self.path / ".git" / name).exists() for name in _OPERATIONS)

    def commit(self, revision: str) -> Commit:
        layout = "--format=%H%x00%P%x00%an <%ae>%x00%aD%x00%B"
        found, parent, author, date, message = self.git("log", "-1", layout, revision).split("\0")
        change = self.git("diff-tree", "-r", "--no-commit-id", found)
        return Commit(found, parent, author, date, message.strip(), change)

    def commits(self) -> list[Commit]:
        """Those since the unpatched source, oldest first."""
        ids = self.git("rev-list", "--reverse", f"refs/tags/{BASE}..HEAD").split()
        commits = list(map(self.commit, ids))
        base = self.git("rev-parse", f"refs/tags/{BASE}").strip()
        if [*(commit.parent for commit in commits), self.head()] != [base, *ids]:
            raise InputError(
                f"the commits in {self.path} are not one line that starts at the tag {BASE}",
                f"straighten them with `git rebase {BASE}`",
            )
        return commits
