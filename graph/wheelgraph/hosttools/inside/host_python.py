"""What `python` runs: the host's interpreter of the same version, for as long as that is sound.

The program sees the target's interpreter, standard library, sysconfig and processor name. guards.py
notices when it reaches for anything else of the target's, and bet.py then has it emulated.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_WITH_OPTIONS = "wheelgraph-options"
_WORKERS = ("from multiprocessing.spawn import", "from multiprocessing.forkserver import")
_OURS = ("host_python", "bet", "guards", "byte_order", "compiled_modules", "libraries")
_FLAGS = "bBdEIOPqRsSuvV"


def main(
    emulated: str,
    base_prefix: str,
    multiarch: str,
    machine: str,
    bets: str,
    differences: dict[str, Any],
) -> None:
    """`emulated` is the target's real interpreter, and `base_prefix` its home."""
    from bet import Bet  # type: ignore[import-not-found]
    from guards import Guards  # type: ignore[import-not-found]

    python, *arguments = sys.argv
    python = os.path.abspath(python)
    options, program = _split(arguments)
    bet = Bet(bets, emulated, [python, *arguments], program)
    if not program or not _can_run(*program) or bet.is_off():
        bet.emulate()
    if options and not sys._xoptions.pop(_WITH_OPTIONS, False):
        os.execv(sys.executable, [sys.executable, f"-X{_WITH_OPTIONS}", *options, *sys.argv])
    vars(sys)["orig_argv"] = [python, *arguments]
    for name in (*_OURS, "sitecustomize", "usercustomize"):
        sys.modules.pop(name, None)
    host_prefix, name = sys.executable.rsplit("/bin/", 1)
    host_library, library = f"{host_prefix}/lib/{name}", f"{base_prefix}/lib/{name}"
    guards, host_multiarch = Guards(bet, differences, library), sys.implementation._multiarch

    def on_target(path: str) -> str:
        if not path.startswith(host_library):
            return path
        return library + path[len(host_library) :].replace(host_multiarch, multiarch)

    _use_library(host_library, library, multiarch)
    _report_target(python, f"{base_prefix}/bin/{name}", machine)
    guards.install(lambda module: _rename(getattr(module, "__dict__", {}), on_target))
    bet.place()
    if not sys.flags.no_site:
        import site

        site.PREFIXES, site.ENABLE_USER_SITE = [sys.prefix], None
        site.main()
    try:
        _run(*program)
    except Exception as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_code.co_filename == __file__:
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        sys.exit(1)


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The interpreter's options and the program, which is empty where we cannot tell."""
    options, rest = [], list(arguments)
    while rest and rest[0].startswith("-") and rest[0] != "-":
        word = "-V" if rest[0] == "--version" else rest[0]
        del rest[0]
        other = word[1:].lstrip(_FLAGS)
        options += [f"-{flag}" for flag in word[1 : len(word) - len(other)]]
        if not other:
            continue
        if other[0] not in "cmWX" or not (other[1:] or rest):
            return [], []
        value = other[1:] or rest.pop(0)
        if other[0] in "cm":
            return options, [f"-{other[0]}", value, *rest]
        options += [f"-{other[0]}", value]
    return options, rest or ["-c" if "-V" in options else "-"]


def _can_run(name: str, *rest: str) -> bool:
    if name == "-c" and any(start in "".join(rest[:1]) for start in _WORKERS):
        return False  # A worker reads its task from a pipe, so it could not start again.
    if name == "-":
        return not os.isatty(0)
    return name in ("-c", "-m") or (os.path.isfile(name) and _is_source(name))


def _is_source(path: str) -> bool:
    """A zip application or compiled code may have any name, but only they hold NUL bytes."""
    try:
        with open(path, "rb") as file:
            return b"\0" not in file.read()
    except OSError:
        return False  # The real interpreter words that error.


def _use_library(host_library: str, library: str, multiarch: str) -> None:
    """Import from the target's standard library, with the host's build of its extensions."""
    from importlib import machinery

    host_suffix, own = machinery.EXTENSION_SUFFIXES[0], sys.implementation._multiarch
    vars(sys.implementation)["_multiarch"] = multiarch
    machinery.EXTENSION_SUFFIXES[:] = [
        suffix.replace(own, multiarch) for suffix in machinery.EXTENSION_SUFFIXES
    ]
    # The importer must find the target's extensions too, so that one is never quietly missed.
    finder = machinery.FileFinder.path_hook(
        (machinery.ExtensionFileLoader, [host_suffix, *machinery.EXTENSION_SUFFIXES]),
        (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )
    extensions, built = f"{library}/lib-dynload", f"{host_library}/lib-dynload"
    sys.path_hooks[-1] = lambda path: finder(built if path == extensions else path)
    sys.path_importer_cache.clear()
    vars(sys)["_stdlib_dir"] = library
    chosen = "" if sys.flags.ignore_environment else os.environ.get("PYTHONPATH", "")
    folder, name = library.rsplit("/", 1)
    sys.path[:] = map(os.path.abspath, chosen.split(":") if chosen else ())
    sys.path += [f"{folder}/{name.replace('.', '')}.zip", library, extensions]


def _report_target(python: str, base_executable: str, machine: str) -> None:
    uname = os.uname_result((*os.uname()[:4], machine))
    os.uname = lambda: uname
    sys.executable = python
    vars(sys)["_base_executable"] = base_executable
    sys.base_prefix = sys.base_exec_prefix = base_executable.rsplit("/", 2)[0]
    home = python.rsplit("/", 2)[0]
    # Before 3.14 it is `site` that finds a virtual environment.
    is_virtual = sys.version_info >= (3, 14) and os.path.exists(f"{home}/pyvenv.cfg")
    sys.prefix = sys.exec_prefix = home if is_virtual else sys.base_prefix


def _rename(scope: dict[str, Any], on_target: Callable[[str], str]) -> None:
    """Scripts find the standard library by `os.__file__`, which was set before we started."""
    for name in ("__file__", "__cached__"):
        if isinstance(scope.get(name), str):
            scope[name] = on_target(scope[name])
    if isinstance(scope.get("__path__"), list):
        scope["__path__"][:] = map(on_target, scope["__path__"])


def _run(name: str, *rest: str) -> None:
    scope = vars(sys.modules["__main__"])
    for left in ("sys", "host_python", *(("__file__", "__cached__") if name == "-c" else ())):
        scope.pop(left, None)
    folders = {"-c": "", "-": "", "-m": os.getcwd()}
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path.insert(0, folders.get(name, os.path.dirname(os.path.realpath(name))))
    sys.argv = [name, *(rest[1:] if name in ("-c", "-m") else rest)]
    if name == "-m":
        import runpy

        vars(runpy)["_run_module_as_main"](rest[0])  # what the interpreter itself calls
        return
    if name == "-c":
        code, filename = os.fsencode(rest[0]), "<string>"
    elif name == "-":
        code, filename = sys.stdin.buffer.read(), "<stdin>"
        scope["__file__"] = filename
    else:
        scope["__file__"] = filename = os.path.join(os.getcwd(), name)
        with open(name, "rb") as file:
            code = file.read()
    exec(compile(code, filename, "exec", dont_inherit=True), scope)
