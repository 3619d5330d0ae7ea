"""Print what this interpreter's compiled modules say, for comparison with another's."""

import importlib
import json
import math
import os
import sys
import warnings
from typing import Any

_FOR_TESTS = ("_test", "_xx", "xx", "_ctypes_test")


def _values(name: str) -> "dict[str, Any] | None":
    try:
        module = importlib.import_module(name)
    except ImportError:
        return None
    return {
        key: repr(value) if isinstance(value, (int, float, str, bytes, tuple, dict)) else ""
        for key, value in vars(module).items()
        if not key.startswith("_") and key != "environ"
    }


def _system_settings() -> "dict[str, Any]":
    settings = {}
    for ask, names in ((os.sysconf, os.sysconf_names), (os.confstr, os.confstr_names)):
        for name in names:
            try:
                settings[name] = ask(name)
            except OSError:
                settings[name] = None
    return settings


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folders = [path for path in sys.path if path.endswith("lib-dynload") and os.path.isdir(path)]
    files = [file.partition(".")[0] for folder in folders for file in os.listdir(folder)]
    names = {*sys.builtin_module_names, *files} - {"sys", "builtins", ""}
    survey = {
        "modules": {name: _values(name) for name in names if not name.startswith(_FOR_TESTS)},
        "settings": _system_settings(),
        "sys": {it: getattr(sys, it) for it in ("version", "builtin_module_names", "byteorder")},
        "nan": math.copysign(1, math.inf - math.inf),
    }
    sys.stdout.write(f"\n{json.dumps(survey)}")
