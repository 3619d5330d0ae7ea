"""Everything through which Python shows the host's byte order, for a target that has the other."""

from __future__ import annotations

import gc
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_CODECS = [f"utf_{n}_{way}code" for n in (16, 32) for way in ("en", "de", "ex_de")]
_SWAPS = ["htonl", "htons", "ntohl", "ntohs"]
MODULES = ("_ctypes", "audioop", "encodings.utf_16", "encodings.utf_32", "wave")
NAMES = {
    "array": ["array", "ArrayType", "_array_reconstructor"],
    "codecs": ["BOM", "BOM_UTF16", "BOM_UTF32", *_CODECS],
    "_codecs": _CODECS,
    "socket": _SWAPS,
    "_socket": _SWAPS,
    "struct": ["Struct"],
    "_struct": ["Struct"],
}
PACKERS = ("pack", "pack_into", "unpack", "unpack_from", "iter_unpack")
_DEV_MODE = 3  # its place among the first fields of PyConfig


def is_native(layout: Any) -> bool:
    """Whether a format of `struct` has a number of several bytes, and names no order."""
    text = layout.decode("latin-1") if isinstance(layout, bytes) else str(layout)
    return not text.startswith(("<", ">", "!")) and bool(text.strip("@= 0123456789xcbB?sp"))


def guard_built_ins(checker: Callable[[str], Callable[[Any], Any]]) -> bool:
    """Guard what no module holds. False if this interpreter does not let us."""
    known = set(sys.modules)
    import ctypes

    for name in set(sys.modules) - known:
        del sys.modules[name]
    for kind, name in ((memoryview, "cast"), (float, "__getformat__")):
        # A built-in type refuses new attributes, so its own dictionary is changed.
        (members,) = gc.get_referents(vars(kind))
        members[name] = _Checked(members[name], checker(f"{kind.__name__}.{name}"))
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))
    # `str.encode` has a short cut for UTF-16, and looks the codec up only in development mode.
    if not (get_config := getattr(ctypes.pythonapi, "_Py_GetConfig", None)):
        return False
    get_config.restype = ctypes.POINTER(ctypes.c_int)
    config, flags = get_config(), sys.flags
    if config[1 : _DEV_MODE + 1] != [flags.isolated, not flags.ignore_environment, flags.dev_mode]:
        return False
    config[_DEV_MODE] = 1
    try:
        "".encode(errors="unknown")
    except LookupError:
        return True
    return False


class _Checked:
    def __init__(self, method: Any, check: Callable[[Any], Any]) -> None:
        self._method, self._check = method, check

    def __get__(self, instance: Any, kind: Any = None) -> Any:
        return self._check(self._method.__get__(instance, kind))
