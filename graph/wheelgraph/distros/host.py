"""This machine as a root. wheelgraph installs nothing on it."""

from __future__ import annotations

import functools
import os
import platform
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from wheelgraph.distros import dpkg
from wheelgraph.distros.base import WHOLE, Contents, Distribution, Needs, Tree, check_libc
from wheelgraph.distros.interpreters import Interpreter, command_name, run_uv
from wheelgraph.edits import RecipeText
from wheelgraph.errors import InputError, WheelgraphError
from wheelgraph.fs import write_file
from wheelgraph.manifest.model import Target
from wheelgraph.manifest.pins import Pin
from wheelgraph.plan.interpreters import python_version
from wheelgraph.platforms import GLIBC, MUSL, Architecture
from wheelgraph.process import run
from wheelgraph.sandbox.host_view import host_mounts, host_path

_DESCRIBE = (
    "import os, sys; print(sys.implementation.name, 'cp%d%d' % sys.version_info[:2] + "
    "'t' * ('t' in sys.abiflags), sys.version.split()[0], os.path.realpath(sys._base_executable), "
    "sys.base_prefix, sep='\\n')"
)


class HostRoot(Distribution):
    has_debians_names = True
    is_isolated = False

    def __str__(self) -> str:
        return "this machine"

    @classmethod
    def check(cls, target: Target, host: Architecture | None) -> None:
        super().check(target, host)
        if host is None:
            return
        if target.arch != host.name:
            raise InputError(
                f'target.{target.name}.root is "host", '
                f"but {target.platform} is not for this {host.name} machine",
                RecipeText('set root = { debian = "trixie" }'),
            )
        check_libc(target, GLIBC if platform.libc_ver()[0] == "glibc" else MUSL)

    def interpreter(self, tag: str) -> Interpreter | None:
        return installed_python(tag)

    def resolve(self, python: Interpreter, needs: Needs) -> Sequence[Pin]:
        """Where there is dpkg, it can at least say which packages are missing."""
        fields = "--showformat=${db:Status-Status} ${Package} ${Provides}\n"
        lines = dpkg.query(Path("/"), "--show", fields) if needs.packages else []
        installed = re.split("[ ,]", " ".join(it for it in lines if it.startswith("installed")))
        if lines and (missing := sorted({*needs.packages} - {*installed})):
            raise WheelgraphError(
                "it needs system packages that this machine lacks",
                f"run `sudo apt-get install {shlex.join(missing)}`",
            )
        return ()

    def materialise(
        self, entries: Sequence[Pin], byte_compiler: Sequence[str], contents: Contents = WHOLE
    ) -> Tree:
        return Tree(Path("/"), {"PATH": host_path()})

    def mounts(self, tree: Path, python: Interpreter, work: Path) -> list[str]:
        private = (Path.home(), self.context.directory, self.context.downloads.cache)
        return [*host_mounts(private, python.mounts, write_file(work.with_name("empty"), ""))]

    def supplies(self, program: str) -> bool:
        return bool(shutil.which(program, path=host_path()))


@functools.cache
def installed_python(tag: str) -> Interpreter | None:
    for candidate in _host_candidates(tag):
        answer = run([candidate, "-I", "-S", "-c", _DESCRIBE]).stdout.splitlines()
        if answer[:2] == ["cpython", tag]:
            version, executable, prefix = answer[2:]
            return Interpreter(tag, executable, Path(prefix), prefix, version=version)
    return None


def _host_candidates(tag: str) -> Iterator[str]:
    name = command_name(tag)
    if python_version(tag) == sys.version_info[:2]:
        yield sys.executable
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for folder in os.get_exec_path():
        # pyenv's shims are slow, and refuse versions that are installed but not selected.
        if Path(folder) != pyenv / "shims" and (found := shutil.which(name, path=folder)):
            yield found
    yield from map(str, sorted(pyenv.glob(f"versions/*/bin/{name}"), reverse=True))
    request = name.removeprefix("python")
    if found := run_uv("python", "find", "--system", request).stdout.strip():
        yield found
