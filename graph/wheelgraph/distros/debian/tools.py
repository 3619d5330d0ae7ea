"""Debian's packages for each tool that a toolchain may ask for, in the root and on the host."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from wheelgraph.distros.base import Needs, RootContext
from wheelgraph.distros.debian.trees import debian_for
from wheelgraph.distros.interpreters import Interpreter
from wheelgraph.errors import InputError
from wheelgraph.manifest.pins import Pin, tools_on
from wheelgraph.platforms import host_architecture


@dataclass(frozen=True)
class _Tool:
    """Names, separated by spaces. Extras are added to new locks, but one that lacks them fits."""

    root: str = ""
    host: str = ""
    root_extras: str = ""
    host_extras: str = ""
    # Patterns for those of a recipe's own packages that have a counterpart for the host:
    same_name: str = ""
    cross_name: str = ""  # NAME-TRIPLE
    parts: str = ""  # how the names of the packages begin that decide its output


_SHELL = "coreutils dash diffutils findutils grep mawk sed util-linux ccache cmake make ninja-build"
_EXPECTED = "bash bzip2 debianutils git hostname perl xz-utils"
_ESSENTIAL = "base-passwd bsdutils dpkg init-system-helpers ncurses-base ncurses-bin sysvinit-utils"
# A tool with no row is the package of that name, in the root alone.
_TOOLS = {
    "shell": _Tool(
        root=f"{_SHELL} gzip patch tar pkgconf",
        host=_SHELL,
        root_extras=f"{_EXPECTED} {_ESSENTIAL}",
        host_extras=f"{_EXPECTED} gzip patch tar m4 tcc",
        # Generators, whose output is the same on any machine.
        same_name=r"bison|flex|gperf|m4|re2c|swig|unzip|zip|zstd|lib.*-perl"
        r"|(flatbuffers|protobuf)-compiler.*",
    ),
    "gcc": _Tool(
        root="g++",
        host="g++-TRIPLE",
        same_name=r"(clang|lld)(-\d+)?",
        cross_name=r"g(cc|\+\+)-\d+|gfortran(-\d+)?",
        parts=r"binutils|cpp-|g\+\+-|gcc-|(lib)?(clang|llvm)",
    ),
    "clang": _Tool(root="clang lld", host="clang lld"),
    "gfortran": _Tool(root_extras="gfortran", host_extras="gfortran-TRIPLE"),
    "rust": _Tool(root="cargo rustc", host="cargo rustc", parts="rustc|libstd-rust|libllvm"),
    "host-java": _Tool(same_name=r"(default|openjdk-\d+)-(jdk|jre)(-headless)?"),
    "config.guess": _Tool(root="autotools-dev"),
    "autoreconf": _Tool(root="autoconf autoconf-archive automake libtool"),
    "autopoint": _Tool(root="autopoint gettext"),
    "python": _Tool(parts=".*python|libc6$"),
    "python-headers": _Tool(),  # root.py names them after the interpreter's package.
}
# A stable suite keeps these current, for its browsers.
_NEWEST_RUST = _Tool(root="cargo-web rustc-web", host="cargo-web rustc-web")


def root_packages(context: RootContext, needs: Needs) -> tuple[set[str], set[str]]:
    """Those that a lock must have, and the extras."""
    tools = _chosen(context, needs)
    required = {*needs.packages, *_names(context, (it.root for it in tools))}
    return required, _names(context, (it.root_extras for it in tools))


def resolve_host_tools(context: RootContext, python: Interpreter, needs: Needs) -> Sequence[Pin]:
    """The packages that run on the host. They are Debian's, whatever the root is made from."""
    if not (context.emulated or needs.qemu):
        return ()
    tools = _chosen(context, needs) if needs.at_host_speed else []
    names = {"qemu-user", *_names(context, (it.host for it in tools))}
    extras = _names(context, (it.host_extras for it in tools))
    for tool, name in itertools.product(tools, [*needs.packages, *needs.asked]):
        if re.fullmatch(tool.same_name, name):
            extras.add(name)
        elif re.fullmatch(tool.cross_name, name):
            extras |= _names(context, [f"{name}-TRIPLE"])
    if needs.host_gcc:
        extras |= _names(context, [f"g++-{needs.host_gcc}-TRIPLE"])
    if context.emulated:
        names.add("python3")
        extras.add(python.package or "python3")  # A suite may have several interpreters.
    locked = tools_on(context.locked, context.host.name)
    if names <= {pin.name for pin in locked}:
        return locked
    lists = debian_for(context, context.host).lists
    try:
        return lists.resolve(names | extras, "tool")
    except InputError:  # What the suite lacks for the host stays emulated.
        if "tcc" in extras and not lists.offers("tcc"):
            extras.add("gcc")  # Either can compile what the host's programs preload.
        return lists.resolve({*names, *filter(lists.offers, extras)}, "tool")


def is_only_programs(package: str) -> bool:
    """Whether it is large, holds nothing that ends up in a wheel, and has a twin for the host."""
    return bool(re.fullmatch(r"cmake|git|(cpp|gcc|g\+\+)-\d+-\w+-linux-gnu", package))


def digests_of(tool: str, pins: Iterable[Pin]) -> list[str]:
    """What identifies the tool among a root's pins, for the key of a cache."""
    return sorted(pin.digest for pin in pins if re.match(_TOOLS[tool].parts, pin.name))


def packaged_crates(packages: Iterable[str]) -> str | None:
    """The folder of Debian's crates, if these packages include any."""
    return (
        "/usr/share/cargo/registry" if any(it.startswith("librust-") for it in packages) else None
    )


def _chosen(context: RootContext, needs: Needs) -> list[_Tool]:
    tools = {name: _TOOLS.get(name, _Tool(root=name)) for name in needs.tools}
    if "rust" in tools and _takes_newest_rust(context, [*needs.packages, *needs.asked]):
        tools["rust"] = _NEWEST_RUST
    return [*tools.values()]


def _names(context: RootContext, lists: Iterable[str]) -> set[str]:
    return {*" ".join(lists).replace("TRIPLE", context.arch.triple.replace("_", "-")).split()}


def _takes_newest_rust(context: RootContext, named: Sequence[str]) -> bool:
    """A `rust-version` is only ever a floor, so the newest toolchain meets all that can be met."""
    newest = _NEWEST_RUST.root.split()
    either = {*newest, *_TOOLS["rust"].root.split()}
    if chosen := either.intersection(named):
        return not chosen.isdisjoint(newest)
    if packaged_crates(named):
        return False  # Debian's crates are tested with its default.
    if locked := either & {pin.name for pin in context.locked if pin.kind == "root"}:
        return not locked.isdisjoint(newest)
    architectures = {context.arch, host_architecture()}
    return all(debian_for(context, arch).lists.offers(newest[0]) for arch in architectures)
