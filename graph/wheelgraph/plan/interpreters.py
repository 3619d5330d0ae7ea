"""What an interpreter on a target looks like, worked out without running it."""

from __future__ import annotations

from collections.abc import Iterable

from packaging import tags

from wheelgraph.manifest.model import Target

_LEGACY_MANYLINUX = {5: "manylinux1", 12: "manylinux2010", 17: "manylinux2014"}
# A bare `linux_<arch>` states no glibc, so assume only the oldest that all architectures have.
_ASSUMED_GLIBC = 17


def python_version(tag: str) -> tuple[int, int]:
    """`(3, 14)` for `cp314` and `cp314t`."""
    return int(tag[2]), int(tag[3:].removesuffix("t"))


def is_free_threaded(tag: str) -> bool:
    return tag.endswith("t")


def oldest_first(pythons: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(pythons), key=lambda tag: (python_version(tag), tag)))


def marker_environment(target: Target, python: str) -> dict[str, str]:
    """Every PEP 508 variable, so that none falls back to this machine's value."""
    major, minor = python_version(python)
    return {
        "implementation_name": "cpython",
        "implementation_version": f"{major}.{minor}.0",
        "os_name": "posix",
        "platform_machine": target.arch,
        "platform_python_implementation": "CPython",
        "platform_release": "",
        "platform_system": "Linux",
        "platform_version": "",
        "python_full_version": f"{major}.{minor}.0",
        "python_version": f"{major}.{minor}",
        "sys_platform": "linux",
    }


def supported_tags(target: Target, python: str) -> list[tags.Tag]:
    """The wheel tags that the interpreter can install on the target, best first."""
    version = python_version(python)
    platforms = _platforms(target)
    return [
        *tags.cpython_tags(version, [python], platforms),
        *tags.compatible_tags(version, python.removesuffix("t"), platforms),
    ]


def _platforms(target: Target) -> list[str]:
    arch = target.arch
    family, *numbers = target.platform.removesuffix(f"_{arch}").split("_")
    if family == "musllinux":
        names = [f"musllinux_1_{minor}" for minor in range(int(numbers[1]), -1, -1)]
    else:
        legacy = {name: minor for minor, name in _LEGACY_MANYLINUX.items()}
        newest = int(numbers[1]) if numbers else legacy.get(family, _ASSUMED_GLIBC)
        oldest = 5 if arch in ("x86_64", "i686") else 17
        names = []
        for minor in range(newest, min(oldest, newest) - 1, -1):
            names.append(f"manylinux_2_{minor}")
            if minor in _LEGACY_MANYLINUX:
                names.append(_LEGACY_MANYLINUX[minor])
    names.insert(0 if family == "linux" else len(names), "linux")
    return [f"{name}_{arch}" for name in names]
