"""Each public method is one benchmark. It yields a label, the work and its yardstick."""

from __future__ import annotations

import difflib
import platform
import random
import sys
import tomllib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.emulated import build_and_repair
from benchmarks.measure import Cost, measure, median
from benchmarks.workspace import NOX, Workspace, built_wheel, debian
from wheelgraph.archives import unpack
from wheelgraph.index.client import Index
from wheelgraph.index.downloads import Downloads
from wheelgraph.project import Project
from wheelgraph.store.cache import cache_folder
from wheelgraph.wheels.compare import differences

Rows = Iterator[tuple[str, Cost, Cost]]

CHECKOUT = Path(__file__).parents[1]
TOKENIZERS = "pytorch-tokenizers-cp313-build"
OWN_PYTHON = f"cp{sys.version_info.major}{sys.version_info.minor}"
QUERIES = (
    ["plan", "--json"],
    ["matrix"],
    ["impact", "p0", "--json"],
    ["impact", "--since", "HEAD", "--json"],
)
SMALL = {
    "lru-dict": "1.3.0",
    "markupsafe": "3.0.2",
    "mmh3": "5.1.0",
    "simplejson": "3.20.1",
    "wrapt": "1.17.2",
}


def _sdist(name: str, version: str) -> Path:
    index = Index(Downloads(cache_folder()))
    return index.download(index.sdist(name, version))


class Benchmarks:
    def __init__(
        self, folder: Path, second_python: str, archive: Path | None, compiler: str = "gcc"
    ) -> None:
        self._folder = folder
        self._compiler = compiler
        self._second_python = second_python
        self._archive = archive
        self._tokenizers = self._recipe("examples/tokenizers", "pytorch-tokenizers")

    def _recipe(self, project: str, name: str) -> dict[str, Any]:
        recipe = tomllib.loads((CHECKOUT / project / "packages.toml").read_text())["package"][name]
        recipe.pop("target", None)
        return {name: {**recipe, "compiler": self._compiler}}

    def _workspace(self, name: str, arch: str, recipes: dict[str, Any], **env: str) -> Workspace:
        return Workspace(self._folder / name, debian(arch), recipes, **env)

    def _against_emulation(self, name: str, version: str) -> Rows:
        recipes = {name: {"version": version, "compiler": self._compiler}}
        session = f"{name}-cp313-build"
        emulated = {"WHEELGRAPH_ACCELERATE": "0", "WHEELGRAPH_CCACHE": "0"}

        def fast(turn: int) -> Cost:
            return self._workspace(f"{name}-{turn}", "riscv64", recipes).cold(session)

        # The short side is the noisy one, so it runs before, between and after the long ones.
        turns = [fast(1), fast(2)]
        slow = self._workspace(f"{name}-emulated", "riscv64", recipes, **emulated)
        unaccelerated = slow.cold(session)
        turns.append(fast(3))
        project, work = Project.load(slow.folder), self._folder / f"{name}-frontend"
        everything = build_and_repair(project, _sdist(name, version), work)
        typical = median([*turns, fast(4), fast(5)])
        yield f"{name} by build and auditwheel under QEMU, against ours", everything, typical
        yield f"{name} with acceleration off, against on", unaccelerated, typical
        wheels = (built_wheel(self._folder / f"{name}-{side}") for side in ("1", "emulated"))
        print("  the two wheels:", "; ".join(differences(*wheels)) or "identical", flush=True)

    def ujson(self) -> Rows:
        """A C extension, all emulated and with host-speed tools."""
        return self._against_emulation("ujson", "5.11.0")

    def kiwisolver(self) -> Rows:
        """A C++ extension, all emulated and with host-speed tools."""
        return self._against_emulation("kiwisolver", "1.4.8")

    @cached_property
    def _riscv_tokenizers(self) -> tuple[Workspace, Cost]:
        workspace = self._workspace("tokenizers-riscv64", "riscv64", self._tokenizers)
        return workspace, workspace.cold(TOKENIZERS)

    @cached_property
    def _native_tokenizers(self) -> tuple[Workspace, Cost]:
        target = {**debian(platform.machine()), "pythons": ["cp313", self._second_python]}
        if self._archive:
            target["interpreters"] = {self._second_python: {"url": self._archive.as_uri()}}
        workspace = Workspace(self._folder / "tokenizers-native", target, self._tokenizers)
        return workspace, workspace.cold(TOKENIZERS)

    def tokenizers(self) -> Rows:
        """pytorch-tokenizers for riscv64 and for this machine."""
        yield (
            "tokenizers for riscv64, against native",
            self._riscv_tokenizers[1],
            self._native_tokenizers[1],
        )

    def interpreter(self) -> Rows:
        """pytorch-tokenizers' second interpreter against its first, for this machine."""
        workspace, first = self._native_tokenizers
        second = workspace.cold(f"pytorch-tokenizers-{self._second_python}-build")
        yield "tokenizers' second interpreter, against its first", second, first

    def patch(self) -> Rows:
        """pytorch-tokenizers for riscv64 after a one-line patch."""
        workspace, cold = self._riscv_tokenizers
        unpack(_sdist("pytorch-tokenizers", "1.0.1"), self._folder / "source")
        name = "src/sentencepiece.cpp"
        old = (self._folder / "source" / name).read_text().splitlines(keepends=True)
        diff = difflib.unified_diff(old, [*old, "int patched = 1;\n"], f"a/{name}", f"b/{name}")
        patch = workspace.folder / "patches/pytorch-tokenizers/1.0.1/0001-one-line.patch"
        patch.parent.mkdir(parents=True)
        patch.write_text("".join(diff))
        yield "tokenizers after a one-line patch, against cold", workspace.nox(TOKENIZERS), cold

    def kill(self) -> Rows:
        """pytorch-tokenizers for riscv64, run again after a kill at 80% of its time."""
        cold = self._riscv_tokenizers[1]
        workspace = self._workspace("tokenizers-killed", "riscv64", self._tokenizers)
        workspace.kill_after(TOKENIZERS, 0.8 * cold.wall)
        yield "tokenizers after a kill at 80%, against cold", workspace.nox(TOKENIZERS), cold

    def numpy(self) -> Rows:
        """numpy for riscv64 and for this machine."""
        recipes = self._recipe(".", "numpy")
        riscv, native = (
            self._workspace(f"numpy-{arch}", arch, recipes).cold("numpy-cp313-build")
            for arch in ("riscv64", platform.machine())
        )
        yield "numpy for riscv64, against native", riscv, native

    @cached_property
    def _small(self) -> tuple[Workspace, Cost]:
        target = {"platform": f"manylinux_2_41_{platform.machine()}", "pythons": [OWN_PYTHON]}
        recipes = {name: {"version": version} for name, version in SMALL.items()}
        workspace = Workspace(self._folder / "small", {**target, "root": "host"}, recipes)
        return workspace, workspace.cold(*(f"{name}-{OWN_PYTHON}-build" for name in SMALL))

    def pip(self) -> Rows:
        """Five small packages on the host, against `pip wheel`."""
        ours, sdists = self._small[1], [_sdist(*item) for item in SMALL.items()]
        command: list[str | Path] = [sys.executable, "-m", "pip", "wheel", "--no-deps", *sdists]
        yield "five cold builds, against pip wheel", ours, measure(command, self._folder)

    def fromager(self) -> Rows:
        """The same five with nothing changed, against fromager's rerun."""
        workspace, tools = self._small[0], self._folder / "fromager"
        goals = [f"{name}-{OWN_PYTHON}" for name in SMALL]
        workspace.nox(*goals)
        measure([sys.executable, "-m", "venv", tools], self._folder)
        measure([tools / "bin/pip", "install", "fromager", "uv"], tools)
        pins = [f"{name}=={version}" for name, version in SMALL.items()]
        command: list[str | Path] = [
            tools / "bin/fromager",
            "--no-network-isolation",
            "bootstrap",
            *pins,
        ]
        env = {"PATH": f"{tools / 'bin'}:/usr/bin:/bin"}
        measure(command, tools, env)
        yield (
            "nothing changed, against fromager",
            workspace.nox(*goals),
            measure(command, tools, env),
        )

    def queries(self) -> Rows:
        """plan, matrix and impact at 2,000 and 20,000 packages, against a trivial `nox -l`."""
        (self._folder / "noxfile.py").write_text(
            "import nox\n@nox.session\ndef one(session): ...\n"
        )
        target = {**debian("riscv64"), "pythons": ["cp312", "cp313", "cp314"]}
        for size, rounds in ((2_000, 9), (20_000, 3)):
            workspace = Workspace(self._folder / f"graph-{size}", target, _layered_graph(size))
            workspace.commit_then_edit('version = "1.0"', 'version = "1.1"')
            for query in QUERIES:
                # The sides take turns, so that a drift in the machine's speed slows both.
                turns = [
                    (workspace.wheelgraph(*query), measure([*NOX, "-l"], self._folder))
                    for _ in range(rounds)
                ]
                work, trivial = map(median, zip(*turns, strict=True))
                yield f"{' '.join(query)} at {size:,} packages, against nox -l", work, trivial


def _layered_graph(size: int) -> dict[str, Any]:
    """Each package builds with up to two earlier ones, and runs with one of the first fifty."""
    chance = random.Random(0)
    recipes: dict[str, Any] = {f"p{number}": {"version": "1.0"} for number in range(size)}
    for number in range(50, size):
        earlier = sorted({f"p{chance.randrange(number)}" for _ in range(2)})
        recipes[f"p{number}"] |= {
            "build-requires": earlier,
            "requires": [f"p{chance.randrange(50)}"],
        }
    return recipes
