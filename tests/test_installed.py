"""wheelgraph installed away from its checkout builds a project whose noxfile is two lines."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from snippets import native

CHECKOUT = Path(__file__).parents[1]


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_builds_for_riscv64(riscv, tmp_path, origin):
    copy = tmp_path / "copy"
    shutil.copytree(CHECKOUT / "graph", copy / "graph", ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, copy)
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--wheel", cwd=copy)
        (requirement,) = (copy / "dist").iterdir()
    else:
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "release"]):
            run("git", *arguments, cwd=copy)
        requirement = f"git+{copy.as_uri()}"
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", requirement)
    shutil.rmtree(copy)
    riscv.add("demo", native("demo"), script="import demo; assert demo.call() == 42")
    run(python, "-m", "nox", "-s", "demo-cp313", cwd=riscv.folder)
    assert riscv.wheels[0].name.endswith("_riscv64.whl")
    assert "demo-cp313-smoke" in run(tmp_path / "venv/bin/wheelgraph", "-C", riscv.folder, "plan")
