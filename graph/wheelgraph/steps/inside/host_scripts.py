"""Hand a script from the emulated interpreter to the host's interpreter of the same version.

A `.pth` file calls `hand_over` as the emulated interpreter starts. The host's then runs this
file, which makes the script see the target's interpreter and processor.
"""

import os
import sys


def hand_over(host_python: str, scripts: tuple[str, ...]) -> None:
    arguments = sys.orig_argv[1:]
    if arguments and arguments[0].rpartition("/")[2] in scripts:
        identity = [sys.executable, os.uname().machine]
        os.execv(host_python, [host_python, "-S", __file__, *identity, *arguments])


def _run_as_target() -> None:
    import runpy
    import site

    _, sys.executable, machine, *sys.argv = sys.argv
    sys.prefix = sys.exec_prefix = sys.executable.rsplit("/", 2)[0]
    uname = os.uname_result((*os.uname()[:4], machine))  # type: ignore[arg-type]
    os.uname = lambda: uname
    sys.path.append(sys.path[0])  # This file lies in site-packages.
    sys.path[0] = os.path.realpath(sys.argv[0]).rpartition("/")[0]
    site.setquit()
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    _run_as_target()
