"""Put the host's build of each program in the place of the root's, so that it is not emulated."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from wheelgraph.fs import link_file, write_file
from wheelgraph.hosttools import bets, script_guards
from wheelgraph.hosttools.build_root import BuildRoot
from wheelgraph.hosttools.target_answers import can_preload, with_program_answers
from wheelgraph.platforms import host_architecture
from wheelgraph.sandbox.bubblewrap import Sandbox

# These describe their own machine, compute with its `long double`, or belong to a toolchain.
_STAY_EMULATED = re.compile(
    r"arch|dpkg.*|getconf|lscpu|pkgconf|setarch|stdbuf|uname|numfmt|printf|seq"
    r"|python.*|cargo|rust.*"
)
# Scripts learn the byte order from `od` or Perl's `pack`, and iconv's UTF-16 follows it.
_SHOW_BYTE_ORDER = re.compile(r"hexdump|iconv|localedef|od|perl[\d.]*")
# Scripts ask these what /bin/sh was built for, so they are shown the root's own programs.
_INSPECTORS = ("file", "ldd", "objdump", "readelf")
_ORIGINALS = "/run/target/bin"
_INSPECTOR = """\
#!/bin/sh
for word do
  shift
  case $word in
    /bin/* | /usr/bin/*) own={own}/${{word#*/bin/}} ;;
    /*/python*) own=$(realpath -q "$word"); own={own}/${{own#/usr/bin/}} ;;
    *) own= ;;
  esac
  if [ -k "$own" ]; then exec "$own"; fi  # The sticky bit marks a stub.
  if [ -f "$own" ]; then word=$own; fi
  set -- "$@" "$word"
done
exec {program} "$@"
"""


def with_host_programs(root: BuildRoot, tools: Path, sandbox: Sandbox) -> Sandbox:
    sandbox, programs = sandbox.overlay(root.tree / "usr/bin", "/usr/bin")
    lost = tuple(name for name in script_guards.GUARDED if bets.is_off(sandbox.work, name))
    if not can_preload(tools):  # Nothing would guard them, or answer their `uname` call.
        lost = (*script_guards.GUARDED, "cmake")
    swaps_bytes = root.arch.byte_order != sys.byteorder
    for program in (tools / "usr/bin").iterdir():
        name = program.name
        stays = _STAY_EMULATED.fullmatch(name) or (swaps_bytes and _SHOW_BYTE_ORDER.fullmatch(name))
        if _is_file(program) and _is_file(programs / name) and not (stays or name.startswith(lost)):
            # Not a symbolic link: CMake searches for libraries beside its real place.
            link_file(str(program), str(programs / name))
    for path in (programs / name for name in _INSPECTORS):
        if path.is_symlink() or path.exists():
            real = (
                "/usr/bin" / path.readlink() if path.is_symlink() else f"{_ORIGINALS}/{path.name}"
            )
            write_file(path, _INSPECTOR.format(own=_ORIGINALS, program=real), executable=True)
    sandbox = sandbox.showing(root.tree / "usr/bin", _ORIGINALS)
    for folder in (f"usr/lib/{host_architecture().triple}", "usr/lib/git-core"):
        if (tools / folder).is_dir() and (root.tree / folder).is_dir():
            sandbox = sandbox.showing(tools / folder, f"/{folder}")
    sandbox, checks = script_guards.with_guards(tools, sandbox)
    return with_program_answers(sandbox, root.system, root.tree, tools, checks)


def _is_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()
