"""Stand in for a compiled module of the target's, with the answers that the real one gave.

How it works
    ../compiled_modules.toml lists what builds ask of such modules. The target's interpreter
    imports the real one before the build, and answers it all. A plain value is copied. Any other
    object is known by the expression that gave it, and what is done with it is looked up likewise.

What must stay true
    No answer is made up: what the target was not asked hands the program to the target.
"""

from __future__ import annotations

import marshal
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OPERATORS = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and xor or"
_SPECIAL = (
    "repr str bytes format lt le eq ne gt ge bool dir len iter reversed contains next getitem "
    "setitem delitem neg pos abs invert complex int float index round trunc floor ceil enter exit "
    "instancecheck subclasscheck setattr delattr fspath buffer"
)


def stand_in(bet: Any, spec: Any, file: str, caller: Any) -> Any:
    """The module that `caller` imports, or None if the answers in `file` are another's."""
    with open(file, "rb") as answers:
        found = marshal.load(answers)
    if found["file"] != spec.origin:
        return None
    if not _is_of(caller, found["used-by"]):
        # It is cheap to start again now, and dear once the script has written something.
        for name in _names_used(caller.f_code.co_filename, spec.name) - found["answers"].keys():
            if f"{spec.name}.{name}" not in found["pure"]:
                bet.prefer_target(f"{spec.name}.{name}")
    for name in found["imported"]:
        __import__(name)
    vars(spec.loader)["exec_module"] = lambda _: None
    return _Answers(bet, spec.name, found).module()


class _Answers:
    def __init__(self, bet: Any, name: str, found: dict[str, Any]) -> None:
        self._bet, self._name, self._pure, self._user = bet, name, found["pure"], found["used-by"]
        self._names, self._answers = found["names"], found["answers"]
        self._objects: dict[str, Any] = {}
        self._expressions: dict[int, str] = {}

    def module(self) -> Any:
        def everything(_: Any) -> Any:
            self._only_for_its_user(f"the names in {self._name}")
            return scope

        module = type(sys)(self._name)
        scope = vars(module)
        plain = (name for name in self._names if self._kind(name) == "plain")
        scope.update({name: self._get(name) for name in plain})
        members = {"__getattr__": self._attribute, "__dict__": property(everything)}
        module.__class__ = type("module", (type(sys),), {"__module__": "builtins", **members})
        return module

    def _only_for_its_user(self, reason: str) -> None:
        if not _is_of(sys._getframe(2), self._user):
            self._bet.need_target(reason)

    def _kind(self, expression: str) -> str:
        return str(self._answers.get(expression, [""])[0])

    def _attribute(self, name: str) -> Any:
        if (submodule := f"{self._name}.{name}") in self._pure:
            __import__(submodule)
            return sys.modules[submodule]
        is_lazy = "__getattr__" in self._names and not name.startswith("__")
        if self._kind(name) == "missing" or not (is_lazy or name in self._names):
            raise AttributeError(f"module {self._name!r} has no attribute {name!r}")
        return self._get(name)

    def _get(self, expression: str, *arguments: Any) -> Any:
        kind, value = self._answers.get(expression, ("", None))
        if kind == "plain":
            return value
        if kind == "filled":
            return arguments[0].update(value)
        if kind == "objects":
            return tuple(self._object(f"{expression}[{n}]") for n in range(value))
        if kind != "object":
            self._bet.need_target(f"{self._name}.{expression}")
        return self._object(expression)

    def _call(self, function: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        texts = [self._expressions.get(id(it)) or repr(it) for it in arguments]
        return self._get(f"{function}({', '.join([*texts, *options])})", *arguments)

    def _object(self, expression: str) -> Any:
        def method(name: str) -> Any:
            return lambda _, *rest, **options: self._call(expression + name, rest, options)

        def get(it: Any, name: str) -> Any:
            if name != "__class__":
                return self._get(f"{expression}.{name}")
            self._only_for_its_user(f"the class of {self._name}.{expression}")
            return type(it)

        if expression not in self._objects:
            operators = [side + name for name in _OPERATORS.split() for side in ("", "r")]
            members = {f"__{it}__": method(f".__{it}__") for it in [*_SPECIAL.split(), *operators]}
            members.update(__call__=method(""), __getattribute__=get, __hash__=object.__hash__)
            made = self._objects[expression] = type("object", (), members)()
            self._expressions[id(made)] = expression
        return self._objects[expression]


def _is_of(frame: Any, package: str) -> bool:
    return f"{frame.f_globals.get('__name__')}.".startswith(f"{package}.")


def _names_used(script: str, module: str) -> set[str]:
    """Those that the script's text takes from the module. A miss only costs time."""
    import ast

    try:
        with open(script, "rb") as file:
            nodes = list(ast.walk(ast.parse(file.read())))
    except (OSError, SyntaxError, ValueError):
        return set()
    names = {
        it.asname or it.name for it in nodes if isinstance(it, ast.alias) and it.name == module
    }
    uses = (it for it in nodes if isinstance(it, ast.Attribute))
    return {it.attr for it in uses if isinstance(it.value, ast.Name) and it.value.id in names}
