"""Each public method is one benchmark. It yields a label, the work and its yardstick."""

from __future__ import annotations

import shutil
import statistics
import tomllib
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from benchmarks import graphs
from benchmarks.builds import (
    NEIGHBOUR,
    RECIPES,
    TOKENIZERS,
    after_patch,
    emulated_share,
    long_compiles,
    sdist_of,
)
from benchmarks.images import debian_layer, write_layout
from benchmarks.measure import Cost, in_turns, measure
from benchmarks.workspace import CHECKOUT, NOX, Workspace, built_wheel, debian
from benchmarks.yardsticks import RELEASE, first_command, pip_wheel, pybind11_settings
from wheelgraph.kept import cache_folder
from wheelgraph.sandbox.resources import GIGABYTE
from wheelgraph.store.prune import disk_use
from wheelgraph.wheels.files.compare import differences

Rows = Iterator[tuple[str, Cost, Cost]]

EASY = ("ujson", "kiwisolver", "pycryptodome", TOKENIZERS)
ASKING = ("apexpy", "numexpr", "pygit2", "gevent", "h5py", "scipy")  # They import numpy or cffi.
QUERIES = (
    ["plan", "--json"],
    ["matrix"],
    ["impact", "p0", "--json"],
    ["impact", "--since", "HEAD", "--json"],
)


class Benchmarks:
    def __init__(
        self, folder: Path, suite: str, second_python: str, compiler: str, packages: Sequence[str]
    ) -> None:
        """`suite` and `second_python` are for pytorch-tokenizers, and `packages` for `cold`."""
        self._packages = packages or (*EASY, *ASKING)
        self._folder = folder
        self._suite = suite
        self._second_python = second_python
        self._compiler = compiler

    def _small(self, name: str, label: str, target: dict[str, Any], **env: str) -> Cost:
        recipes = {name: {**RECIPES[name], "compiler": self._compiler}}
        workspace = Workspace(self._folder / f"{name}-{label}", target, recipes, **env)
        return workspace.cold(f"{name}-cp313-build")

    @cached_property
    def _tokenizers_project(self) -> Workspace:
        recipe = {**RECIPES[TOKENIZERS], "compiler": self._compiler}
        if self._suite != "trixie" and self._compiler == "gcc":  # Keep to trixie's version.
            recipe["system-packages"] = ["gcc-14", "g++-14"]
            recipe["env"] = recipe["env"] | {"CC": "gcc-14", "CXX": "g++-14"}
        target = {**debian(self._suite), "pythons": ["cp313", self._second_python]}
        recipes = {TOKENIZERS: recipe, "neighbour": NEIGHBOUR}
        return Workspace(self._folder / TOKENIZERS, target, recipes)

    @cached_property
    def _cold_tokenizers(self) -> Cost:
        return self._tokenizers_project.cold(f"{TOKENIZERS}-cp313-build")

    @cached_property
    def _asking_project(self) -> Workspace:
        recipes = {name: RECIPES[name] for name in ("cffi", "numpy", *ASKING)}
        workspace = Workspace(self._folder / "asking", debian(), recipes)
        workspace.nox("-s", "cffi-cp313-build", "numpy-cp313-build")
        return workspace

    def cold(self) -> Rows:
        """Ten cold builds for riscv64, against `pip wheel` for this machine."""
        ratios = []
        for name in self._packages:
            session, settings = f"{name}-cp313-build", {}
            if name == TOKENIZERS:
                ours, settings = self._cold_tokenizers, pybind11_settings(self._folder)
            elif name in ASKING:
                ours = self._asking_project.cold(session)
            else:
                ours = self._small(name, "cold", debian())
            pips = pip_wheel(sdist_of(name), self._folder, settings)
            ratios.append(ours.wall / pips.wall)
            yield f"{name} for riscv64, against pip wheel", ours, pips
            if name in ASKING:
                print(f"  {emulated_share(self._asking_project, session)}", flush=True)
        print(f"their geometric mean: {statistics.geometric_mean(ratios):.2f}x wall", flush=True)

    def big_endian(self) -> Rows:
        """lru-dict for s390x, against the same for riscv64."""
        costs = []
        for arch in ("s390x", "riscv64"):
            target = {**debian("forky"), "platform": f"manylinux_2_41_{arch}", "pythons": ["cp314"]}
            workspace = Workspace(self._folder / arch, target, {"lru-dict": RECIPES["lru-dict"]})
            costs.append(workspace.cold(session := "lru-dict-cp314-build"))
            print(f"  {arch}: {emulated_share(workspace, session)}", flush=True)
        yield "lru-dict for s390x, against riscv64", costs[0], costs[1]

    def _patched_tokenizers(self, line: str) -> Cost:
        session, file = f"{TOKENIZERS}-cp313-build", "src/sentencepiece.cpp"
        return after_patch(self._tokenizers_project, TOKENIZERS, session, file, line)

    def patch(self) -> Rows:
        """pytorch-tokenizers after a one-line patch, against its cold build."""
        cold = self._cold_tokenizers
        yield "tokenizers after a patch, against cold", self._patched_tokenizers("int one;"), cold

    def patch_cmake(self) -> Rows:
        """The same for cmake, whose cold build takes many minutes."""
        workspace = Workspace(self._folder / "cmake", debian(), {"cmake": RECIPES["cmake"]})
        cold = workspace.cold("cmake-build")
        patched = after_patch(workspace, "cmake", "cmake-build", "src/cmake/__init__.py", "# one")
        yield "cmake after a patch, against cold", patched, cold

    def beside(self) -> Rows:
        """pytorch-tokenizers from the compiler cache beside long compiles, against alone."""
        self._cold_tokenizers  # noqa: B018 (it fills the cache)
        alone = self._patched_tokenizers("// alone")
        with long_compiles(self._tokenizers_project):
            crowded = self._patched_tokenizers("// beside")
        yield "tokenizers, cached, beside long compiles, against alone", crowded, alone

    def interpreter(self) -> Rows:
        """pytorch-tokenizers for a second interpreter, against the first."""
        workspace, session = self._tokenizers_project, f"{TOKENIZERS}-{self._second_python}-build"
        first = self._cold_tokenizers
        workspace.wheelgraph("fetch", session)
        second = workspace.nox("-s", session)
        yield "tokenizers for a second interpreter, against the first", second, first

    def first_command(self) -> Rows:
        """The README's first command with empty caches, against the released commit's."""
        now, then = (first_command(commit, self._folder) for commit in ("HEAD", RELEASE))
        yield "the README's first command, against the release's", now, then
        for commit in ("HEAD", RELEASE):
            size = disk_use([self._folder / f"caches-{commit}/wheelgraph"], set())
            print(f"  the cache of {commit}: {size / GIGABYTE:.2f} GB", flush=True)

    def parallel_idle(self) -> Rows:
        """`nox -j 4` on 60 packages with nothing to do, against `nox`."""
        workspace = graphs.tiny_packages(self._folder / "idle", 60)
        workspace.nox()
        costs = in_turns(5, lambda: workspace.nox("-j", "4"), workspace.nox)
        yield "nox -j 4 with nothing to do, against nox", *costs

    def parallel_cold(self) -> Rows:
        """`nox -j 4` on 60 tiny packages, cold, against `nox`."""
        parallel, serial = (graphs.tiny_packages(self._folder / it, 60) for it in ("j4", "j1"))
        yield "nox -j 4 on tiny packages, against nox", parallel.nox("-j", "4"), serial.nox()

    def one_session(self) -> Rows:
        """`nox -s ONE` among 20,000 packages against 2,000, and that against a trivial `nox -l`."""
        large, small = (graphs.one_among(self._folder / f"one-{n}", n) for n in (20_000, 2_000))
        one = ("-s", graphs.ONE)
        small.nox(*one)
        large.nox(*one)
        costs = in_turns(3, lambda: large.nox(*one), lambda: small.nox(*one))
        yield "one session among 20,000 packages, against 2,000", *costs
        costs = in_turns(5, lambda: small.nox(*one), self._trivial_nox)
        yield "one session among 2,000 packages, against nox -l", *costs

    def _trivial_nox(self) -> Cost:
        noxfile = "import nox\n@nox.session\ndef one(session): ...\n"
        (self._folder / "noxfile.py").write_text(noxfile)
        return measure([*NOX, "-l"], self._folder)

    def bazel(self) -> Rows:
        """The Bazel example for riscv64, against the same build for x86_64."""
        example = CHECKOUT / "examples/bazel"
        manifest = tomllib.loads((example / "packages.toml").read_text())
        costs = []
        for name in ("riscv64", "x86_64"):
            workspace = Workspace(
                self._folder / name, manifest["target"][name], manifest["package"]
            )
            shutil.copytree(example / "modules", workspace.folder / "modules")
            costs.append(workspace.cold("google-benchmark-build"))
        yield "Google Benchmark by Bazel for riscv64, against x86_64", costs[0], costs[1]

    def emulation(self) -> Rows:
        """kiwisolver with acceleration off, against on. It compares the wheels too."""
        return self._emulation("kiwisolver", "debian", debian())

    def image(self) -> Rows:
        """The same in an image that holds Debian, and with python-rapidjson too."""
        layer = debian_layer(cache_folder(), "riscv64", ["dash", "g++", "python3-dev"])
        write_layout(layout := self._folder / "layout", [layer], "riscv64")
        for name in ("python-rapidjson", "kiwisolver"):
            yield from self._emulation(
                name, "image", {**debian(), "root": {"image": f"oci:{layout}"}}
            )

    def _emulation(self, name: str, root: str, target: dict[str, Any]) -> Rows:
        off = {"WHEELGRAPH_ACCELERATE": "0", "WHEELGRAPH_CCACHE": "0"}
        fast = self._small(name, f"{root}-on", target)
        slow = self._small(name, f"{root}-off", target, **off)
        yield f"{name} with acceleration off, against on ({root})", slow, fast
        wheels = (built_wheel(self._folder / f"{name}-{root}-{side}") for side in ("on", "off"))
        print("  the two wheels:", "; ".join(differences(*wheels)) or "identical", flush=True)

    def queries(self) -> Rows:
        """plan, matrix and impact at 2,000 and 20,000 packages, against a trivial `nox -l`."""
        target = {**debian(), "pythons": ["cp312", "cp313", "cp314"]}
        for size, rounds in ((2_000, 9), (20_000, 3)):
            workspace = Workspace(self._folder / f"graph-{size}", target, graphs.layered(size))
            workspace.commit_then_edit('version = "1.0"', 'version = "1.1"')
            for query in QUERIES:
                costs = in_turns(rounds, partial(workspace.wheelgraph, *query), self._trivial_nox)
                yield f"{' '.join(query)} at {size:,} packages, against nox -l", *costs
