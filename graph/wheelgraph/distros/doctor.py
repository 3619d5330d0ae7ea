"""Whether this machine can build, and how to make it so."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from wheelgraph.distros.base import Contents
from wheelgraph.distros.debian.package_lists import KEYRING
from wheelgraph.distros.debian.trees import DEFAULT_SUITE, Debian
from wheelgraph.errors import WheelgraphError
from wheelgraph.findings import Finding
from wheelgraph.index.downloads import Downloads
from wheelgraph.platforms import Architecture, host_architecture
from wheelgraph.sandbox.bubblewrap import (
    BINFMT,
    Sandbox,
    elf_magic,
    problem_with,
    registration_problem,
    sandbox_problem,
    with_emulator,
)

# Each program, and the Debian or Ubuntu package that has it.
_PROGRAMS = {
    "apt-get": "apt",
    "bwrap": "bubblewrap",
    "dpkg-deb": "dpkg",
    "dpkg-source": "dpkg-dev",
    "git": "git",
    "mmdebstrap": "mmdebstrap",
    "mount": "mount",  # Debian 13 no longer counts it as essential.
    "unshare": "util-linux",
}
_HOST_QEMU = "qemu-user-static"
_SETTINGS = Path("/proc/sys")
# Kernel settings that forbid user namespaces, with the value that does so and one that does not.
_RESTRICTIONS = {
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "15000"),
}


def examine(cache: Path, arch: Architecture, programs: Mapping[str, str]) -> Iterator[Finding]:
    """`programs` are those that the target's distribution needs, with their packages."""
    missing = _missing_packages(programs)
    for package in missing:
        fix = f"sudo apt-get install {package}"
        yield Finding("error", "missing-program", package, "is not installed", fix)
    if "bubblewrap" not in missing and (problem := sandbox_problem()):
        fix = _sysctl_commands() or "allow user namespaces; a container needs --privileged"
        yield Finding("error", "user-namespaces", "sandbox", problem, fix)
    elif not missing and arch != host_architecture():
        yield from _examine_emulation(cache, arch)


def install(arch: Architecture, programs: Mapping[str, str]) -> None:
    """Mend what the machine's administrator can, through sudo unless that is the user."""
    if missing := _missing_packages(programs):
        _install(missing)
    if (sandbox_problem() or lacks_emulation(arch)) and (settings := _needed_settings()):
        _as_root(["sysctl", *settings])
    if lacks_emulation(arch):
        _install([_HOST_QEMU])


def lacks_emulation(arch: Architecture) -> bool:
    """Whether a sandbox that works has no QEMU for `arch`, as far as shows without a download."""
    if arch == host_architecture() or sandbox_problem() or not registration_problem():
        return False
    # Only with the flag F does the kernel find QEMU from inside a root.
    usable = re.compile(rf"(?s)enabled\n.*\nflags: \w*F.*\nmagic {elf_magic(arch).hex()}\n")
    entries = (entry for entry in BINFMT.glob("*") if entry.name != "register")
    return not any(usable.match(entry.read_text()) for entry in entries)


def _install(packages: Sequence[str]) -> None:
    _as_root(["apt-get", "update"])
    options = ["--yes", "--no-install-recommends"]
    _as_root(["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", *options, *packages])


def _missing_packages(more: Mapping[str, str]) -> list[str]:
    programs = {**_PROGRAMS, **more}
    missing = [package for name, package in programs.items() if not shutil.which(name)]
    return missing if KEYRING.exists() else [*missing, "debian-archive-keyring"]


def _needed_settings() -> list[str]:
    needed = []
    for name, (forbids, allows) in _RESTRICTIONS.items():
        file = _SETTINGS.joinpath(*name.split("."))
        if file.exists() and file.read_text().strip() == forbids:
            needed.append(f"{name}={allows}")
    return needed


def _sysctl_commands() -> str:
    return "; ".join(f"sudo sysctl {setting}" for setting in _needed_settings())


def _as_root(command: Sequence[str]) -> None:
    command = [*([] if os.geteuid() == 0 else ["sudo"]), *command]
    print("+", *command, file=sys.stderr)
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
        raise WheelgraphError(f"`{' '.join(command)}` failed", "see `wheelgraph doctor`")
    sandbox_problem.cache_clear()
    registration_problem.cache_clear()


def _examine_emulation(cache: Path, arch: Architecture) -> Iterator[Finding]:
    """Run a real program of the target's, as a build would."""
    downloads = Downloads(cache)
    try:
        host = Debian(cache, downloads, DEFAULT_SUITE, host_architecture())
        qemu = host.tree(["qemu-user"], "tool", Contents(arch.name)) / f"usr/bin/qemu-{arch.name}"
        loader = Debian(cache, downloads, DEFAULT_SUITE, arch).tree(["libc6"], "root")
    except WheelgraphError as error:
        yield Finding("error", "debian", "mirror", error.problem, error.fix)
        return
    if problem := problem_with([str(qemu), str(loader / arch.loader), "--version"]):
        yield Finding("error", "qemu", arch.name, problem, "move WHEELGRAPH_CACHE off noexec disks")
        return
    command = Sandbox(cache, ("--ro-bind", str(loader), "/")).command(
        [f"/{arch.loader}", "--version"]
    )
    if problem := problem_with(with_emulator(arch, str(qemu), command)):
        if refusal := registration_problem():
            problem = f"the host has no QEMU for them, and wheelgraph may not add one ({refusal})"
        fix = f"have the host register QEMU: sudo apt-get install {_HOST_QEMU}"
        allow = _sysctl_commands()
        fix = f"{allow}, or {fix}" if allow else f"before Linux 6.7, or without unshare, {fix}"
        yield Finding("error", "binfmt", arch.name, f"programs do not start: {problem}", fix)
