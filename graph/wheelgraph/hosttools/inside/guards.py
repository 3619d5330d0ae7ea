"""Notice when a host-speed Python is about to give an answer that the target's would not.

A guard never makes an answer up: it has bet.py hand the program to the target's interpreter. Most
differences are measured, by ../python_differences.py. The rest are listed here.
"""

from __future__ import annotations

import atexit
import os
import sys
from importlib import _bootstrap

import byte_order  # type: ignore[import-not-found]
from compiled_modules import stand_in  # type: ignore[import-not-found]
from libraries import open_library  # type: ignore[import-not-found]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# The last bits of these depend on how libm was compiled.
_INEXACT = (
    "acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp2 expm1 gamma lgamma "
    "log10 log1p sin sinh tan tanh"
)
_CALLS = {"math": _INEXACT.split(), "_locale": ["localeconv"]}
_NAMES = {
    "ctypes": ["c_longdouble", "c_longdouble_complex", "CFUNCTYPE", "PYFUNCTYPE"],
    "os": ["mkfifo", "mknod"],  # They change files with no audit event, as the dbm modules do.
}
_MODULES = ("cmath", "_dbm", "_gdbm")
_FILES = ("/proc/self/auxv", "/proc/self/maps")
_Module = type(sys)


class Guards:
    def __init__(self, bet: Any, differences: dict[str, Any], library: str) -> None:
        """`library` is the folder of the target's standard library."""
        self._bet, self._differences, self._library = bet, differences, f"{library}/"
        self._modules = {*_MODULES, *differences["target-only"]}
        self._host = _machine(sys.executable)
        self._create = vars(_bootstrap)["module_from_spec"]
        self._is_on, self._answered = True, bet.answered_modules()
        self._swaps_bytes = differences["sys"]["byteorder"] != sys.byteorder
        self._names = {**_NAMES, **(byte_order.NAMES if self._swaps_bytes else {})}
        if self._swaps_bytes:
            self._modules.update(byte_order.MODULES)
            if not byte_order.guard_built_ins(self._use):
                bet.emulate()

    def install(self, rename: Callable[[Any], None]) -> None:
        """`rename` gives a module the file names that it has on the target."""

        def module_from_spec(spec: Any) -> Any:
            if self._is_on and spec.name in self._modules:
                self._bet.need_target(spec.name)
            if self._is_on and spec.name in self._differences["host-only"]:
                raise ModuleNotFoundError(f"No module named {spec.name!r}", name=spec.name)
            file = self._answered.get(spec.name)
            if file and (module := stand_in(self._bet, spec, file, _caller())):
                return vars(_bootstrap)["_init_module_attrs"](spec, module, override=True)
            rename(module := self._create(spec))
            self._guard(spec.name, module)
            return module

        vars(_bootstrap)["module_from_spec"] = module_from_spec
        for name, module in list(sys.modules.items()):
            rename(module)
            self._guard(name, module)
        vars(sys).update(self._differences["sys"])
        sys.addaudithook(self._see)
        atexit.register(self._check_nan)

    def _see(self, event: str, details: tuple[Any, ...]) -> None:
        if not self._is_on:
            return
        if event == "import":
            if details[0] in self._modules or (details[1] and _machine(details[1]) != self._host):
                self._bet.need_target(details[0])
        elif event == "open":
            if not isinstance(details[0], int) and os.fsdecode(details[0]) in _FILES:
                self._bet.need_target(details[0])
        elif event.startswith("ctypes.dl"):
            # Importing ctypes opens the program itself, which says nothing until a symbol is used.
            if details[-1]:
                self._bet.need_target(details[-1])
        elif event == "os.exec":
            self._check_nan()

    def _guard(self, name: str, module: Any) -> None:
        """Give the module a class of its own, with a property for each name that may differ."""
        measured = self._differences["names"].get(name, [])
        checks = {
            key: self._use(f"{name}.{key}") for key in (*measured, *self._names.get(name, ()))
        }
        checks.update({key: self._call(f"{name}.{key}") for key in _CALLS.get(name, ())})
        if name == "os":
            checks.update(sysconf=self._setting, confstr=self._setting, _exit=self._exit)
        elif name == "_ctypes":
            checks.update(dlopen=self._dlopen)
        elif name in ("struct", "_struct") and self._swaps_bytes:
            checks.update(dict.fromkeys(byte_order.PACKERS, self._packing))
        if not checks or type(module) is not _Module:
            return
        members = {key: _property(vars(module), key, check) for key, check in checks.items()}
        if measured:  # `dir`, `vars` and `import *` would show the host's names and values.
            scope = vars(module)
            members["__dict__"] = _property({"": scope}, "", self._use(f"the names in {name}"))
        module.__class__ = type("module", (_Module,), {"__module__": "builtins", **members})

    def _use(self, reason: str) -> Callable[[Any], Any]:
        """The standard library may use the host's value, since it passes that to the host."""

        def check(value: Any) -> Any:
            file = sys._getframe(2).f_code.co_filename
            is_standard = file.startswith((self._library, "<frozen ")) and "-packages/" not in file
            if file.endswith("/inspect.py") or not (is_standard or file == __file__):
                self._bet.need_target(reason)
            return value

        return check

    def _call(self, reason: str) -> Callable[[Any], Any]:
        return lambda real: _before(real, lambda *_: self._bet.need_target(reason))

    def _setting(self, real: Any) -> Any:
        def check(name: Any = "", *_: Any) -> None:
            if isinstance(name, int) or name in self._differences["settings"]:
                self._bet.need_target(f"the setting {name}")

        return _before(real, check)

    def _packing(self, real: Any) -> Any:
        def check(layout: Any = "", *_: Any) -> None:
            if byte_order.is_native(layout):
                self._bet.need_target(f"the byte order of {layout!r}")

        return _before(real, check)

    def _dlopen(self, real: Any) -> Any:
        return lambda *arguments: open_library(self._bet, real, _caller(), *arguments)

    def _exit(self, real: Any) -> Any:
        return _before(real, lambda *_: self._check_nan())

    def _check_nan(self) -> None:
        """Arithmetic gives a NaN the processor's own sign, and leaves a flag set that says so."""
        if not (self._differences["nan"] and self._is_on):
            return
        self._is_on = False
        try:
            import _ctypes
        except ImportError:
            return
        else:
            raw = vars(_ctypes)
            program = raw["dlopen"](None)
            test, clear = (raw["dlsym"](program, f"fe{name}except") for name in ("test", "clear"))
            flags = raw["call_function"](test, (-1,))
            raw["call_function"](clear, (-1,))
            float("inf") - float("inf")  # Which flag that is depends on the processor too.
            if flags & raw["call_function"](test, (-1,)):
                self._bet.lose("the sign of a NaN")
            raw["call_function"](clear, (-1,))
        finally:
            self._is_on = True


def _caller() -> Any:
    """The frame of the code that is importing a module or loading a library."""
    frame = sys._getframe(2)
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith(("importlib", "ctypes")):
        frame = frame.f_back
    return frame


def _property(scope: dict[str, Any], key: str, check: Callable[[Any], Any]) -> property:
    def get(_: Any) -> Any:
        value = check(scope.get(key))
        if key not in scope:
            raise AttributeError(key)
        return value

    return property(get, lambda _, value: scope.update({key: value}), lambda _: scope.pop(key))


class _Checked:
    """A built-in function with a check before each call. Like it, this never becomes a method."""

    def __init__(self, real: Any, check: Callable[..., None]) -> None:
        self._real, self._check = real, check
        self.__module__, self.__doc__ = real.__module__.replace("posix", "os"), real.__doc__

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        self._check(*arguments)
        return self._real(*arguments, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __repr__(self) -> str:
        return repr(self._real)

    def __reduce__(self) -> str:
        return str(self._real.__name__)


_checked: dict[Any, _Checked] = {}


def _before(real: Any, check: Callable[..., None]) -> Any:
    if type(real) is not type(len):  # The program has put its own there.
        return real
    return _checked.setdefault(real, _Checked(real, check))


def _machine(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(20)[18:]
