"""What wheelgraph is compared with: pip, and its own release."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from benchmarks.measure import Cost, measure
from benchmarks.workspace import CHECKOUT
from wheelgraph.archives import unpack
from wheelgraph.index.client import Index
from wheelgraph.index.downloads import Downloads
from wheelgraph.kept import cache_folder
from wheelgraph.pipeline.phases.backend import read_build_system

RELEASE = "0f1cdd3"


def sdist(name: str, version: str) -> Path:
    index = Index(Downloads(cache_folder()))
    return index.download(index.sdist(name, version))


def _pip(folder: Path) -> list[str | Path]:
    """That of the Python which our side builds for."""
    if not (environment := folder / "pip").exists():
        uv = Path(sys.executable).with_name("uv")
        measure([uv, "venv", "--seed", "--python=3.13", environment], folder)
    return [environment / "bin/python", "-m", "pip"]


def pip_wheel(archive: Path, folder: Path, env: Mapping[str, str] | None = None) -> Cost:
    """As on our side, the downloads are cached, and no wheel or object is.

    This machine needs gfortran, HDF5, OpenBLAS and libgit2 1.9, whose prefix LIBGIT2 may name.
    """
    env = {"PIP_CACHE_DIR": str(folder / "pip-cache"), "CCACHE_DISABLE": "1", **(env or {})}
    unpack(archive, source := folder / f"pip-{archive.name}")
    requirements = read_build_system(source, archive.name).requires
    measure([*_pip(folder), "download", "--dest=pip-downloads", *requirements], folder, env)
    return measure(
        [*_pip(folder), "wheel", "--no-deps", "--wheel-dir=pip-wheels", archive], folder, env
    )


def pybind11_settings(folder: Path) -> dict[str, str]:
    """Give pip's build of pytorch-tokenizers the pybind11 that ours has, in place of a clone."""
    measure([*_pip(folder), "install", "--target=pybind11", "pybind11==2.13.6"], folder)
    place = f"-Dpybind11_DIR={folder}/pybind11/pybind11/share/cmake/pybind11"
    return {"CMAKE_ARGS": f"-DFETCHCONTENT_TRY_FIND_PACKAGE_MODE=ALWAYS {place}"}


def first_command(commit: str, folder: Path) -> Cost:
    """In a new clone, with empty caches for wheelgraph, pip and uv."""
    clone, caches = folder / f"clone-{commit}", folder / f"caches-{commit}"
    measure(["git", "clone", "--no-checkout", CHECKOUT, clone], folder)
    measure(["git", "-C", clone, "checkout", "--detach", commit], folder)
    env = {
        "PYTHON": os.path.realpath(sys.executable),
        "PYTHONPATH": "",
        "WHEELGRAPH_STORE": "",
        "WHEELGRAPH_CACHE": str(caches / "wheelgraph"),
        "XDG_CACHE_HOME": str(caches),
        "PIP_CACHE_DIR": str(caches / "pip"),
        "UV_CACHE_DIR": str(caches / "uv"),
    }
    return measure(["./bootstrap", "nox", "-s", "cffi-cp313"], clone, env)
