"""Linux platform tags, and what each lets a wheel take from the system."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass

from auditwheel.architecture import Architecture  # type: ignore[import-untyped]
from auditwheel.libc import Libc  # type: ignore[import-untyped]
from auditwheel.policy import Policy, WheelPolicies  # type: ignore[import-untyped]

from wheelgraph.errors import InputError

_LEGACY = {
    "manylinux1": "manylinux_2_5",
    "manylinux2010": "manylinux_2_12",
    "manylinux2014": "manylinux_2_17",
}
_TAG = re.compile(r"(?:(manylinux|musllinux)_(\d+)_(\d+)|linux)_(\w+)")
_LOADER = re.compile(r"ld-linux.*|ld64\.so\.\d|ld-musl-.*")


@dataclass(frozen=True)
class Platform:
    family: str  # manylinux, musllinux or linux
    libc: tuple[int, ...]  # empty for linux, which promises nothing
    arch: str

    @classmethod
    def parse(cls, tag: str) -> Platform | None:
        """None for `any`, and for other systems' tags."""
        head, _, arch = tag.partition("_")
        match = _TAG.fullmatch(f"{_LEGACY.get(head, head)}_{arch}")
        if match is None:
            return None
        libc = (int(match[2]), int(match[3])) if match[1] else ()
        return cls(match[1] or "linux", libc, match[4])

    @classmethod
    def require(cls, tag: str) -> Platform:
        platform = cls.parse(tag)
        if platform is None:
            fix = "write one such as manylinux_2_39_riscv64"
            raise InputError(f"{tag!r} is not a Linux platform tag", fix)
        return platform

    def __str__(self) -> str:
        return "_".join([self.family, *map(str, self.libc), self.arch])

    def admits(self, other: Platform) -> bool:
        """Whether a wheel tagged `other` stays under this ceiling."""
        if self.arch != other.arch:
            return False
        return not self.libc or (self.family == other.family and other.libc <= self.libc)

    def oldest_tags(self) -> list[str]:
        """The tags for a wheel that needs nothing from the system."""
        for known, policy in _policies(self.family, self.arch)[:1]:
            if self.admits(known):
                return [policy.name, *policy.aliases]
        return [str(self)]

    def supplies(self, library: str) -> bool:
        """Whether every system of this platform has the library."""
        policy = self._policy()
        return bool(_LOADER.fullmatch(library) or (policy and library in policy.whitelist))

    def too_new(self, versions: Iterable[tuple[str, str]]) -> list[str]:
        """Those symbol versions, needed from system libraries, that this platform may lack."""
        policy = self._policy()
        if self.family != "manylinux" or policy is None:
            return []
        # Between two policies, only glibc's version is known for sure: allow the next one's rest.
        later = [p for known, p in _policies(self.family, self.arch) if known.libc >= self.libc]
        found = set()
        for library, version in versions:
            prefix, _, number = version.partition("_")
            if not self.supplies(library) or version == "GLIBC_PRIVATE":
                continue
            if prefix == "GLIBC" and re.fullmatch(r"\d+(\.\d+)+", number):
                allowed = tuple(map(int, number.split(".")))[:2] <= self.libc
            else:
                allowed = not later or number in later[0].symbol_versions.get(prefix, {number})
            if not allowed:
                found.add(version)
        return sorted(found, key=lambda text: re.sub(r"\d+", lambda n: n[0].zfill(4), text))

    def _policy(self) -> Policy | None:
        policies = _policies(self.family, self.arch)
        reached = [policy for known, policy in policies if self.admits(known)]
        return reached[-1] if reached else next((policy for _, policy in policies), None)


@functools.cache
def _policies(family: str, arch: str) -> list[tuple[Platform, Policy]]:
    """auditwheel's policies, oldest first."""
    if arch not in Architecture.__members__:
        return []
    if family == "musllinux":
        policies = WheelPolicies(
            libc=Libc.MUSL, arch=Architecture(arch), musl_policy="musllinux_1_2"
        )
    else:
        policies = WheelPolicies(libc=Libc.GLIBC, arch=Architecture(arch))
    pairs = [(Platform.require(policy.name), policy) for policy in policies]
    return sorted((pair for pair in pairs if pair[0].libc), key=lambda pair: pair[0].libc)
