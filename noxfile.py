"""The sessions of packages.toml, and this project's own."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import nox

import wheelgraph

wheelgraph.register()

EXAMPLES = sorted(path.name for path in Path("examples").glob("*/"))
# What the tests run, and the Debian or Ubuntu package for each.
PROGRAMS = {
    "ccache": "ccache",
    "cmake": "cmake",
    "gpg": "gpg",
    "gpg-agent": "gpg-agent",
    "openssl": "openssl",
    "g++": "g++",
    "make": "make",
    "skopeo": "skopeo",
    "riscv64-linux-gnu-g++": "g++-riscv64-linux-gnu",
}


@nox.session(default=False, reuse_venv=True)
def lint(session: nox.Session) -> None:
    """Run ruff on all code, and strict mypy on the source."""
    session.install("--editable", ".[dev]")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")


@nox.session(default=False, reuse_venv=True)
def tests(session: nox.Session) -> None:
    """Install what the tests need, and run them. Arguments after -- go to pytest."""
    missing = [package for program, package in PROGRAMS.items() if not shutil.which(program)]
    if not Path(sysconfig.get_config_var("INCLUDEPY"), "Python.h").exists():
        missing.append(f"python{sysconfig.get_python_version()}-dev")
    if missing:
        apt = [*([] if os.geteuid() == 0 else ["sudo"]), "apt-get"]
        session.run(*apt, "update", external=True)
        session.run(*apt, "install", "--yes", *missing, external=True)
    session.install("--editable", ".[dev]")
    session.run("python", "scripts/test-tools")
    # The tests start wheelgraph thousands of times, and each would compile its source again.
    env = {"PYTHONDONTWRITEBYTECODE": None}
    session.run("pytest", "--numprocesses=logical", "--dist=worksteal", *session.posargs, env=env)


@nox.session(default=False, venv_backend="none")
@nox.parametrize("name", EXAMPLES, ids=EXAMPLES)
def example(session: nox.Session, name: str) -> None:
    """Build one project in examples/. These are real builds, and the longest takes over an hour."""
    session.chdir(Path("examples", name))
    script = ["run.py"] if Path("run.py").exists() else ["-m", "nox"]
    session.run(sys.executable, *script, *session.posargs)


@nox.session(default=False, venv_backend="none")
def scoreboard(session: nox.Session) -> None:
    """Port 40 packages with `add` and `nox` alone. It takes hours, and can be resumed."""
    session.run(sys.executable, "-m", "benchmarks.scoreboard", *session.posargs)


@nox.session(default=False, venv_backend="none")
def bench(session: nox.Session) -> None:
    """Measure the ratios named after --. With none, list them."""
    session.run(sys.executable, "-m", "benchmarks", *session.posargs)
