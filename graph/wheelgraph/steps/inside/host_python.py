"""Run a script on the host's interpreter of the same version, for as long as that is sound.

The script sees the target's interpreter, standard library, sysconfig and processor name. The
moment it reaches for the target's machine code or the processor's details, it starts again on
the emulated interpreter.

    HOST_PYTHON -S THIS_FILE TARGET_PYTHON MACHINE SCRIPT [ARGUMENT...]
"""

import os
import sys

_HANDED_BACK = "_WHEELGRAPH_HANDED_BACK"


def hand_over(host_python: str, scripts: tuple[str, ...]) -> None:
    """A `.pth` file calls this as the emulated interpreter starts."""
    arguments = sys.orig_argv[1:]
    if os.environ.pop(_HANDED_BACK, None):
        return
    if arguments and arguments[0].rpartition("/")[2] in scripts:
        identity = [sys.executable, os.uname().machine]
        os.execv(host_python, [host_python, "-S", __file__, *identity, *arguments])


def _elf_machine(path: str) -> bytes:
    with open(path, "rb") as file:  # noqa: PTH123 (pathlib is slow to import under emulation)
        return file.read(20)[18:]


def _hand_back_on_target_code(python: str, arguments: list[str]) -> None:
    host, folder, environment = _elf_machine(sys.executable), os.open(".", 0), dict(os.environ)
    process = os.getpid()

    def watch(event: str, details: tuple[object, ...]) -> None:
        if event == "import":
            reason = details[1] and _elf_machine(str(details[1])) != host and details[0]
        elif event == "ctypes.dlopen":
            reason = details[0]
        else:
            reason = event == "open" and details[0] == "/proc/cpuinfo" and details[0]
        if not reason:
            return
        if os.getpid() != process:
            raise RuntimeError(f"{reason} needs the target's interpreter: set host-python = false")
        os.write(2, f"==> starting again under emulation, for {reason}\n".encode())
        os.fchdir(folder)
        os.execve(python, [python, *arguments], {**environment, _HANDED_BACK: "1"})

    sys.addaudithook(watch)


def _pose_as_target(python: str, machine: str) -> None:
    from importlib import machinery

    host_suffixes, host_machine = list(machinery.EXTENSION_SUFFIXES), os.uname().machine
    uname = os.uname_result((*os.uname()[:4], machine))
    os.uname = lambda: uname
    vars(sys.implementation)["_multiarch"] = f"{machine}-linux-gnu"
    machinery.EXTENSION_SUFFIXES[:] = [s.replace(host_machine, machine) for s in host_suffixes]
    # The importer must find the target's extensions too, so that one is never quietly missed.
    suffixes = [host_suffixes[0], *machinery.EXTENSION_SUFFIXES]
    sys.path_hooks[-1] = machinery.FileFinder.path_hook(
        (machinery.ExtensionFileLoader, suffixes),
        (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )
    sys.path_importer_cache.clear()
    sys.path[:] = [
        path if path.endswith("lib-dynload") else path.replace(sys.base_prefix, "/usr", 1)
        for path in sys.path[1:]
    ]
    sys.executable = python
    vars(sys)["_base_executable"] = os.path.realpath(python)
    sys.prefix = sys.exec_prefix = python.rsplit("/", 2)[0]
    sys.base_prefix = sys.base_exec_prefix = "/usr"


def _main() -> None:
    _, python, machine, *sys.argv = sys.argv
    site_packages = sys.path[0]
    _hand_back_on_target_code(python, list(sys.argv))
    _pose_as_target(python, machine)

    import runpy
    import site

    site.PREFIXES = [sys.prefix]
    site.setquit()
    site.addsitedir(site_packages)
    sys.path.insert(0, os.path.realpath(sys.argv[0]).rpartition("/")[0])
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    _main()
