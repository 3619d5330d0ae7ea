import tomllib
from dataclasses import dataclass

import pytest

from index_server import IndexServer
from wheelgraph.cli import main

HEAD = """\
format = 1  # a comment
default-target = "riscv64"

[target.riscv64]
platform = "manylinux_2_39_riscv64"
pythons = ["cp312", "cp313"]
root = { debian = "trixie" }
"""


@pytest.fixture
def server(tmp_path, monkeypatch):
    with IndexServer(tmp_path / "served") as running:
        running.use(monkeypatch)
        running.wheel("setuptools", "80.0")
        yield running


@dataclass
class Outcome:
    status: int
    out: str
    err: str


class Workspace:
    """A project folder, and the command line run on it in this process."""

    def __init__(self, folder, capsys, caplog):
        self.folder, self.file = folder, folder / "packages.toml"
        self._capsys, self._caplog = capsys, caplog
        self.declare("")

    def declare(self, text):
        self.write("packages.toml", HEAD + text)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(text.encode())

    def run(self, *words, status=0):
        self._caplog.clear()
        code = main(["-C", str(self.folder), *words])
        out, err = self._capsys.readouterr()
        assert code == status, out + err
        return Outcome(code, out, err + self._caplog.text)

    def refuses(self, *words, status=2):
        """Run a command that must fail and change nothing; return its message."""
        before = self.snapshot()
        message = self.run(*words, status=status).err
        assert self.snapshot() == before
        return message

    def snapshot(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}

    @property
    def recipes(self):
        return tomllib.loads(self.file.read_text("utf-8-sig")).get("package", {})


@pytest.fixture
def project(tmp_path, capsys, caplog):
    return Workspace(tmp_path / "project", capsys, caplog)
