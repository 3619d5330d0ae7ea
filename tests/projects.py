"""Small real projects for end-to-end tests. They need no index, and build in a moment."""

import json
import platform
import shutil
import sys
import textwrap
from pathlib import Path

import tomlkit

from commands import nox, wheelgraph

PYTHON = f"cp{sys.version_info.major}{sys.version_info.minor}"
HOST = {"platform": f"manylinux_2_41_{platform.machine()}", "pythons": [PYTHON], "root": "host"}
RISCV = {"platform": "manylinux_2_39_riscv64", "pythons": ["cp313"], "root": {"debian": "trixie"}}
BACKEND = Path(__file__).parent / "fixtures" / "tiny_backend.py"


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def write_source(folder, name, *, version="1.0", files=None, dependencies=(), **options):
    """A source tree for tiny_backend.py, whose docstring lists `options`."""
    module = name.replace("-", "_")
    write_files(folder, files or {f"{module}.py": f"VALUE = {name!r}\n"})
    shutil.copy(BACKEND, folder)
    system = {"requires": options.pop("requires", []), "build-backend": "tiny_backend"}
    document = {
        "build-system": {**system, "backend-path": ["."]},
        "project": {"name": name, "version": version, "dependencies": list(dependencies)},
        "tool": {"tiny": options},
    }
    (folder / "pyproject.toml").write_text(tomlkit.dumps(document))
    return folder


class Project:
    """A folder with a two-line noxfile and one target, `here`."""

    def __init__(self, folder, target=HOST, env=None):
        self.folder = Path(folder)
        self.env = {"CI": None, **(env or {})}
        self.manifest = {"format": 1, "target": {"here": dict(target)}, "package": {}}
        self.python = target["pythons"][0]
        self.write({"noxfile.py": "import wheelgraph\nwheelgraph.register()\n"})
        self.save()

    def write(self, files):
        write_files(self.folder, files)

    def save(self):
        (self.folder / "packages.toml").write_text(tomlkit.dumps(self.manifest))

    def declare(self, name, **keys):
        """Add keys to a recipe, with underscores for hyphens."""
        recipe = self.manifest["package"].setdefault(name, {"version": "1.0"})
        recipe.update({key.replace("_", "-"): value for key, value in keys.items()})
        self.save()

    def add(self, name, source=None, *, script=None, **keys):
        """A package in src/NAME. `source` holds write_source's options; `script` is its smoke."""
        write_source(self.folder / "src" / name, name, **(source or {}))
        if script:
            self.write({f"smoke/{name}.py": script})
        self.declare(name, source={"path": f"src/{name}"}, **keys)

    def nox(self, *args, env=None):
        return nox(*args, cwd=self.folder, env={**self.env, **(env or {})})

    def wheelgraph(self, *args, env=None):
        return wheelgraph(*args, cwd=self.folder, env={**self.env, **(env or {})})

    def passes(self, *args, env=None):
        """Run Nox, and return the nodes that were not cached."""
        done = self.nox(*args, env=env)
        assert done.returncode == 0, done.stdout + done.stderr
        return made(done)

    def fails(self, *args, env=None):
        """Run Nox, and return what it said."""
        done = self.nox(*args, env=env)
        said = done.stdout + done.stderr
        assert done.returncode == 1, said
        assert "raised exception" not in said, said
        return said

    def cached(self):
        plan = json.loads(self.wheelgraph("plan", "--json").stdout)
        return {row["session"] for row in plan if row["cached"]}

    def log(self, session):
        return (self.folder / ".wheelgraph/here/logs" / f"{session}.log").read_text()

    @property
    def wheels(self):
        return sorted((self.folder / "wheelhouse/here").glob("*.whl"))


def made(done):
    lines = (done.stdout + done.stderr).splitlines()
    return {line[1:].partition("]")[0] for line in lines if "] done in " in line}
