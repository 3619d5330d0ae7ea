"""Run by the target's interpreter, to answer a question of a script that runs at host speed.

The arguments are the file for the answer, a function of this module, and that function's own.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def about_module(name: str, site: str, table: dict[str, Any]) -> dict[str, Any]:
    """The module's plain values, and the result of each question and of each part of one."""
    import ast

    sys.path.append(site)
    known, environment = set(sys.modules), dict(os.environ)
    scope = vars(module := __import__(name))
    if environment != os.environ:
        raise SystemExit("importing it sets variables")
    answers = {key: _describe(value) for key, value in scope.items() if _is_plain(value)}
    for question in table["questions"]:
        for node in ast.walk(ast.parse(question)):
            if isinstance(node, (ast.Name, ast.Attribute, ast.Call)):
                try:
                    answers[ast.unparse(node)] = _evaluate(node, module)[1]
                except AttributeError:
                    answers[ast.unparse(node)] = ("missing", None)
    library = os.path.dirname(os.__file__)
    files = {key: getattr(it, "__file__", "") or "" for key, it in sys.modules.items()}
    own = (key for key in sorted(files.keys() - known) if files[key].startswith(library))
    return {
        **table,
        "file": scope["__file__"],
        "names": [*scope],
        "answers": answers,
        # A script may rely on these having been imported for it, as with `importlib.util`.
        "imported": [key for key in own if "." in key and "._" not in key],
    }


def _evaluate(node: Any, module: Any) -> tuple[Any, tuple[str, Any]]:
    import ast

    if isinstance(node, ast.Call):
        arguments = [_evaluate(it, module)[0] for it in node.args]
        value = _evaluate(node.func, module)[0](*arguments)
        if value is None and arguments and isinstance(arguments[0], dict):
            return value, ("filled", arguments[0])
    elif isinstance(node, ast.Attribute):
        value = getattr(_evaluate(node.value, module)[0], node.attr)
    else:
        value = getattr(module, node.id) if isinstance(node, ast.Name) else ast.literal_eval(node)
    return value, _describe(value)


def _describe(value: Any) -> tuple[str, Any]:
    if _is_plain(value):
        return "plain", value
    return ("objects", len(value)) if type(value) is tuple else ("object", None)


def _is_plain(value: Any) -> bool:
    """Whether a copy of it is as good as itself."""
    if type(value) is tuple:
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str, bytes)


def has_symbol(library: str, name: str) -> bool:
    import ctypes

    return hasattr(ctypes.CDLL(library), name)


def call(library: str, name: str, result: str, outputs: list[tuple[str, int]]) -> list[Any]:
    """The function's result, and then what it wrote through each pointer. Types are ctypes's."""
    import ctypes

    function = ctypes.CDLL(library)[name]
    function.restype = getattr(ctypes, result, None)
    values = [getattr(ctypes, kind)(value) for kind, value in outputs]
    return [function(*map(ctypes.byref, values)), *(it.value for it in values)]


if __name__ == "__main__":
    import marshal

    file, function, arguments = sys.argv[1:]
    answer = globals()[function](*eval(arguments))
    with open(file, "wb") as output:
        marshal.dump(answer, output)
