"""Compilers and build tools under their usual names: at host speed, cached, and within budget."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelgraph.errors import InputError
from wheelgraph.root.machine import GIGABYTE, Architecture, host_architecture
from wheelgraph.root.mounts import HOST_TOOLS
from wheelgraph.root.sandbox import Sandbox
from wheelgraph.root.site import Site
from wheelgraph.root.trees import write_file

# Their output does not depend on the machine. `uname` and bash (HOSTTYPE) stay the root's own.
_NEUTRAL_PROGRAMS = [
    "awk",
    "basename",
    "cat",
    "chmod",
    "cmake",
    "cmp",
    "cp",
    "cpack",
    "ctest",
    "cut",
    "diff",
    "dirname",
    "expr",
    "find",
    "flock",
    "grep",
    "head",
    "install",
    "ln",
    "ls",
    "make",
    "mkdir",
    "mktemp",
    "mv",
    "ninja",
    "rm",
    "rmdir",
    "sed",
    "sleep",
    "sort",
    "tail",
    "touch",
    "tr",
    "uniq",
    "wc",
    "xargs",
]
_BINUTILS = [
    "addr2line",
    "ar",
    "as",
    "c++filt",
    "cpp",
    "gcc-ar",
    "gcc-nm",
    "gcc-ranlib",
    "ld",
    "ld.bfd",
    "nm",
    "objcopy",
    "objdump",
    "ranlib",
    "readelf",
    "size",
    "strings",
    "strip",
]
_SHELL_TOOLS = ("coreutils", "dash", "diffutils", "findutils", "grep", "mawk", "sed", "util-linux")
_BUILD_TOOLS = ("ccache", "cmake", "make", "ninja-build")
_SEAT_TAKEN = 199
_IDENTITY = re.compile(r"^#define (__clang_version__|__VERSION__) \"(\d[\d.]*)", re.MULTILINE)


@dataclass(frozen=True)
class Budget:
    """The cores and memory that all builds on this machine share."""

    cores: int
    memory: int

    def seats(self, gigabytes_per_job: int) -> list[range]:
        """Each seat runs one compiler, and spans enough cores to own the memory that it needs."""
        share = self.memory / self.cores
        width = min(self.cores, max(1, math.ceil(gigabytes_per_job * GIGABYTE / share)))
        return [range(first, first + width) for first in range(0, self.cores - width + 1, width)]


def root_packages(compiler: str) -> list[str]:
    clang = ["clang", "lld"] if compiler == "clang" else []
    return ["g++", "pkgconf", "gzip", "patch", "tar", *_SHELL_TOOLS, *_BUILD_TOOLS, *clang]


def host_packages(compiler: str, arch: Architecture) -> list[str]:
    clang = ["clang", "lld"] if compiler == "clang" else []
    return [f"g++-{arch.triple.replace('_', '-')}", *_SHELL_TOOLS, *_BUILD_TOOLS, *clang]


def equip(
    site: Site, *, compiler: str, accelerate: bool, seats: Sequence[range], cache: Path, ccache: str
) -> Sandbox:
    """The site's sandbox with the toolchain first on PATH. `ccache` names a cache; "" is none."""
    folder = site.sandbox.work / "toolchain"
    folder.mkdir()
    sandbox = site.sandbox
    if accelerate:
        sandbox = _mount_host_tools(site, folder)
        programs = dict(_host_compilers(site, compiler))
    else:
        programs = dict(_root_compilers(site, compiler))
    sandbox, cores = sandbox.sharing(cache / "seats", "seats")
    launcher = []
    if find_program(site, "flock"):
        script = write_file(folder / "take-seat", _seat_script(seats, cores), executable=True)
        launcher = [sandbox.inside(script)]
    if ccache and (
        found := f"{HOST_TOOLS}/usr/bin/ccache" if accelerate else find_program(site, "ccache")
    ):
        # One cache for each package: its interpreters share it, and other packages cannot read it.
        sandbox, store = sandbox.sharing(cache / "ccache" / ccache, "ccache")
        settings = {"CCACHE_DIR": store, "CCACHE_DEPEND": "1", "CCACHE_TEMPDIR": "/tmp"}
        # Sources are unpacked anew for each build, so every header looks just modified.
        settings["CCACHE_SLOPPINESS"] = "include_file_mtime,include_file_ctime"
        sandbox = sandbox.setting(settings | {"CCACHE_PREFIX": " ".join(launcher)})
        launcher = [found]
    for name, argv in programs.items():
        write_script(folder / name, [*launcher, *argv])
    jobs = str(len(seats))
    c, cxx = ("clang", "clang++") if compiler == "clang" else ("gcc", "g++")
    settings = {"CC": c, "CXX": cxx, "AR": "ar", "MAKEFLAGS": f"-j{jobs}"}
    settings |= dict.fromkeys(("CMAKE_BUILD_PARALLEL_LEVEL", "MAX_JOBS", "CARGO_BUILD_JOBS"), jobs)
    return sandbox.setting(settings).first_on_path(folder).read_only(folder)


def identify(sandbox: Sandbox, variable: str) -> tuple[str, str]:
    """The family and version of the compiler that `CC` or `CXX` really runs."""
    command = sandbox.env[variable]
    done = sandbox.ask([*shlex.split(command), "-dM", "-E", "-x", "c", "/dev/null"])
    versions = dict(_IDENTITY.findall(done.stdout))
    if not versions:
        raise InputError(
            f"the compiler {variable}={command} does not run: {done.stderr.strip()[-300:]}",
            'choose it with `compiler = "gcc"` or `"clang"`; a host or image root must have it',
        )
    if "__clang_version__" in versions:
        return "clang", versions["__clang_version__"]
    return "gcc", versions["__VERSION__"]


def write_script(path: Path, argv: Sequence[str]) -> None:
    write_file(path, f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n', executable=True)


def _mount_host_tools(site: Site, folder: Path) -> Sandbox:
    """Show the host's loader and libraries in the root, without touching the root's tree."""
    assert site.tools
    host, tools, triple = host_architecture(), site.tools.path, site.arch.triple
    for name in _NEUTRAL_PROGRAMS:
        (folder / name).symlink_to(f"{HOST_TOOLS}/usr/bin/{name}")
    (folder / "gmake").symlink_to("make")
    for name in _BINUTILS:
        for alias in (name, f"{triple}-{name}"):
            (folder / alias).symlink_to(f"{HOST_TOOLS}/usr/bin/{triple}-{name}")
    if (tools / "usr/bin/ld.lld").exists():
        (folder / "ld.lld").symlink_to(f"{HOST_TOOLS}/usr/bin/ld.lld")
    sandbox = site.sandbox
    for path in (f"usr/lib/{host.triple}", f"usr/{triple}", f"usr/{host.loader}", "usr/bin/dash"):
        sandbox = sandbox.mounting("--ro-bind", (tools / path).resolve(), f"/{path}")
    return sandbox


def _host_compilers(site: Site, compiler: str) -> Iterator[tuple[str, list[str]]]:
    triple, programs = site.arch.triple, f"{HOST_TOOLS}/usr/bin"
    for gnu, generic, clang in (("gcc", "cc", "clang"), ("g++", "c++", "clang++")):
        argv = [f"{programs}/{triple}-{gnu}"]
        yield from ((gnu, argv), (f"{triple}-{gnu}", argv))
        if compiler == "clang":
            runtime = max((site.tree / "usr/lib/gcc" / triple).iterdir()).relative_to(site.tree)
            argv = _clang(f"{programs}/{clang}", f"--gcc-install-dir=/{runtime}")
            argv.append(f"--target={triple}")
            yield clang, argv
        yield generic, argv


def _root_compilers(site: Site, compiler: str) -> Iterator[tuple[str, list[str]]]:
    for gnu, generic, clang in (("gcc", "cc", "clang"), ("g++", "c++", "clang++")):
        found = find_program(site, clang if compiler == "clang" else gnu)
        if found and compiler == "clang":
            yield from ((clang, _clang(found)), (generic, _clang(found)))
        elif found:
            yield from ((gnu, [found]), (generic, [found]))


def _clang(path: str, *options: str) -> list[str]:
    return [
        path,
        "--start-no-unused-arguments",
        "-fuse-ld=lld",
        *options,
        "--end-no-unused-arguments",
    ]


def find_program(site: Site, name: str) -> str | None:
    paths = (f"{folder}/{name}" for folder in site.sandbox.env["PATH"].split(":"))
    return next((path for path in paths if (site.tree / path.lstrip("/")).is_file()), None)


def _seat_script(seats: Sequence[range], folder: str) -> str:
    """Runs a compiler once a seat is free. File locks, unlike tokens, come back after a kill.

    Only the head of a queue looks for a seat. Otherwise a build whose next compiler starts the
    moment that its last one ends would keep every other build waiting.
    """
    leave_queue = """sh -c 'flock -u 9; exec "$@" 9>&-' sh"""
    lines = ["#!/bin/sh", f"exec 9>>{shlex.quote(f'{folder}/queue')}", "flock 9", "while :; do"]
    for seat in seats:
        locks = [f"flock -n -E {_SEAT_TAKEN} {shlex.quote(f'{folder}/{core}')}" for core in seat]
        lines.append(f'  {" ".join(locks)} {leave_queue} "$@"')
        lines.append(f"  status=$?; [ $status = {_SEAT_TAKEN} ] || exit $status")
    return "\n".join([*lines, "  sleep 0.03", "done", ""])
