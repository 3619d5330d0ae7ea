"""Python at host speed: the target interpreter's name starts the host's build of the same release.

How it works
    The real interpreter is renamed to `python3.X-emulated`, and a script takes its place. That
    runs inside/host_python.py on the host's interpreter, with the target's standard library,
    sysconfig and machine name. python_differences.py measures where the two still differ.
    inside/guards.py notices when a program reaches for such a thing, and inside/bet.py then
    hands the program to the real interpreter, or has the whole step redone. Where a program only
    asks something of the target's machine code, the real interpreter answers for it: see
    inside/compiled_modules.py and inside/libraries.py.

What must stay true
    No program can tell which interpreter ran it. A guard never makes up the target's answer, and
    where the differences cannot be measured, the interpreter stays emulated.
"""

from __future__ import annotations

from pathlib import Path

from wheelgraph.fs import write_file
from wheelgraph.hosttools import bets, inside
from wheelgraph.hosttools.build_root import BuildRoot
from wheelgraph.hosttools.python_differences import differences
from wheelgraph.sandbox.bubblewrap import Sandbox
from wheelgraph.sandbox.mounts import HOST_TOOLS
from wheelgraph.sandbox.scripts import calling, install_scripts


def with_host_python(root: BuildRoot, tools: Path, sandbox: Sandbox) -> Sandbox:
    install_scripts(sandbox, inside)
    # The root's own, which its scripts use even if the build's interpreter is another.
    for program in (tools / "usr/bin").glob("python3.*[0-9]"):
        if (sandbox.overlay_folder("/usr/bin") / program.name).is_file():
            target = Path("/usr/bin", program.name)
            _replace(root, sandbox, target, f"{HOST_TOOLS}{target}")
    if root.python.prefix and (host := root.host_python):
        target = Path(root.python.executable)
        sandbox, _ = sandbox.overlay(root.python.prefix / "bin", str(target.parent))
        sandbox = sandbox.mounting(*host.mounts)
        _replace(root, sandbox, target, host.executable)
    return sandbox


def _replace(root: BuildRoot, sandbox: Sandbox, target: Path, host: str) -> None:
    if (unlike := differences(root, sandbox, str(target), host)) is None:
        return
    # It stays in its folder, because it finds its library from there.
    emulated = target.with_name(f"{target.name}-emulated")
    file = sandbox.overlay_folder(str(target.parent)) / target.name
    file.rename(file.with_name(emulated.name))
    facts = (str(emulated), str(target.parents[1]), root.system.triple, root.arch.name)
    code = calling(sandbox, "host_python", *facts, bets.folder(sandbox), unlike)
    write_file(file, f"#!{host}\n{code}\n", executable=True)
