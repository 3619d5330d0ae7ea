"""Let a host-speed script ask a library of the target's what it has, and what version it is.

That is all that most builds want of ctypes. The target's interpreter answers each question in a
process of its own, so any call that might leave something behind in the library is refused.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NUMBERS = ("c_int", "c_uint", "c_long", "c_ulong", "c_short", "c_ushort")


def open_library(bet: Any, dlopen: Any, caller: Any, path: Any, *mode: Any) -> Any:
    """In the place of `dlopen`. The handle is the program's own, whose every use guards.py sees."""
    import ctypes

    if not (isinstance(path, str) and _is_installed(path) and _asks_version(caller)):
        return dlopen(path, *mode)
    bet.ask(path, "has_symbol", path, "")
    handle, find = _Handle(dlopen(None)), ctypes.CDLL.__getitem__

    def find_on_target(library: Any, name: Any) -> Any:
        if library._handle is not handle or not isinstance(name, str):
            return find(library, name)
        if not bet.ask(name, "has_symbol", path, name):
            raise AttributeError(f"{path}: undefined symbol: {name}")
        return _Function(bet, path, name)

    setattr(ctypes.CDLL, "__getitem__", find_on_target)  # noqa: B010 (it is a method)
    return handle


def _is_installed(path: str) -> bool:
    """What a build has made may change, or do something as it is loaded."""
    if "/" not in path:
        return bool(path) and not os.environ.get("LD_LIBRARY_PATH")
    return path[0] == "/" and os.path.exists(path) and bool(os.statvfs(path).f_flag & os.ST_RDONLY)


def _asks_version(caller: Any) -> bool:
    """Other scripts are better off starting again now, before they have written anything."""
    import re

    try:
        with open(caller.f_code.co_filename, "rb") as file:
            return bool(re.search(rb"(?i)\.\w*version\w*\(", file.read()))
    except OSError:
        return False


class _Handle(int):
    pass


class _Function:
    def __init__(self, bet: Any, library: str, name: str) -> None:
        import ctypes

        self._bet, self._library, self.__name__ = bet, library, name
        self.restype: Any = ctypes.c_int
        self.argtypes = self.errcheck = None

    def __call__(self, *arguments: Any) -> Any:
        import ctypes

        name, kinds = self.__name__, {getattr(ctypes, it): it for it in _NUMBERS}
        result = {**kinds, ctypes.c_char_p: "c_char_p", None: ""}.get(self.restype)
        outputs = [getattr(it, "_obj", None) for it in arguments]  # as `byref` holds them
        is_simple = result is not None and all(type(it) in kinds for it in outputs)
        if not (is_simple and "version" in name.lower()) or self.argtypes or self.errcheck:
            self._bet.need_target(name)
        given = [(kinds[type(it)], it.value) for it in outputs if it is not None]
        answer, *values = self._bet.ask(name, "call", self._library, name, result, given)
        for output, value in zip(outputs, values):  # noqa: B905 (Python 3.9)
            setattr(output, "value", value)  # noqa: B010 (its type is unknown)
        return answer

    def __getattr__(self, name: str) -> Any:
        self._bet.need_target(self.__name__)
