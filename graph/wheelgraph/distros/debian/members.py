"""Unpack a Debian package, less the large parts that builds do not read."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from wheelgraph.errors import WheelgraphError
from wheelgraph.fs import link_file, relative_link, walk, write_file
from wheelgraph.process import program, run
from wheelgraph.wheels.files.elf import is_elf

Members = tuple[str, ...]  # arguments of tar

_STATIC_PYTHON = "*/libpython3*.a"
_BASE_TOOLS = r"bash|binutils-common|(core|diff|find)utils|dpkg|git|grep|make|procps|sed|tar"
_OMITTED = {
    ".*": ("./usr/share/man/*", "./usr/share/info/*", "./usr/share/doc/*/changelog*.gz"),
    _BASE_TOOLS: ("./usr/share/locale/*",),
    r"gcc-\d+(-.*)?": ("./usr/bin/*lto-dump*",),
    r"libgcc-\d+-dev(-.*)?": ("*/lib*san.a",),  # The shared sanitizers stay.
    r"libpython3[\d.]+-dev": (_STATIC_PYTHON,),
}


def usual(package: str) -> Members:
    patterns = (it for names, row in _OMITTED.items() if re.fullmatch(names, package) for it in row)
    return tuple(f"--exclude={pattern}" for pattern in patterns)


def static_python(package: str) -> list[Members]:
    """What `usual` leaves out that a recipe can ask for."""
    has_it = f"--exclude={_STATIC_PYTHON}" in usual(package)
    return [("--wildcards", _STATIC_PYTHON)] if has_it else []


def is_static_python(file: str) -> bool:
    return fnmatch(file, _STATIC_PYTHON)


def one_emulator(arch: str) -> Members:
    """QEMU's package holds 30 of them. tar stops reading once it has found this one."""
    return ("--occurrence", f"./usr/bin/qemu-{arch}")


def unpack(archive: Path, members: Members, folder: Path) -> None:
    """Into `files` and `control`."""
    (files := folder / "files").mkdir()
    dpkg, tar = program("dpkg-deb"), [program("tar"), "--extract", "--same-permissions", *members]
    decode = [dpkg, "--fsys-tarfile", str(archive)]
    # Its status says nothing: the archive's hash is checked, and tar may not read to the end.
    with subprocess.Popen(decode, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as decoder:
        done = subprocess.run(
            tar, cwd=files, stdin=decoder.stdout, capture_output=True, env={}, check=False
        )
    control = run([dpkg, "--control", archive, folder / "control"])
    if done.returncode or control.returncode:
        reason = control.stderr or os.fsdecode(done.stderr)
        raise WheelgraphError(f"cannot unpack {archive.name}: {reason.strip()}")
    # Repair reads the tree from the host, where an absolute link would reach the host's file.
    for path in [Path(entry.path) for entry in walk(files) if entry.is_symlink()]:
        if path.readlink().is_absolute():
            relative_link(files, str(path.relative_to(files)), str(path.readlink()))


def lay_out_borrowed(packages: Sequence[Path], stub: str, tree: Path) -> None:
    """Give a root the files of the host's packages, with `stub` in the place of each ELF file."""
    for files in packages:
        for entry in walk(files):
            name = os.path.relpath(entry.path, files)
            place = tree / name.replace("/gcc-cross", "/gcc")
            if entry.is_dir(follow_symlinks=False):
                place.mkdir(parents=True, exist_ok=True)
            elif entry.is_symlink():
                place.unlink(missing_ok=True)
                place.symlink_to(str(Path(entry.path).readlink()).replace("/gcc-cross", "/gcc"))
            elif is_elf(Path(entry.path)):
                write_file(place, stub, executable=True).chmod(0o1755)
            else:
                link_file(entry.path, str(place))
