"""What repair and audit need to know of an ELF file."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.construct.core import ConstructError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection

from wheelgraph.errors import WheelgraphError

MAGIC = b"\x7fELF"
STB_GLOBAL = 1
STT_OBJECT, STT_FUNC = 1, 2
STV_DEFAULT = 0

# (machine, bits, little-endian) -> the architecture in platform tags
ARCHITECTURES = {
    ("EM_386", 32, True): "i686",
    ("EM_AARCH64", 64, True): "aarch64",
    ("EM_ARM", 32, True): "armv7l",
    ("EM_LOONGARCH", 64, True): "loongarch64",
    ("EM_PPC64", 64, False): "ppc64",
    ("EM_PPC64", 64, True): "ppc64le",
    ("EM_RISCV", 32, True): "riscv32",
    ("EM_RISCV", 64, True): "riscv64",
    ("EM_S390", 64, False): "s390x",
    ("EM_X86_64", 64, True): "x86_64",
}
_DAMAGE = (
    ELFError,
    ConstructError,
    struct.error,
    AssertionError,
    AttributeError,
    LookupError,
    MemoryError,
    OSError,
    OverflowError,
    RecursionError,
    TypeError,
    ValueError,
)


class DamagedElfError(WheelgraphError):
    """The file starts like ELF and cannot be read as ELF."""

    def __init__(self, path: Path, cause: Exception) -> None:
        super().__init__(f"{path} is not valid ELF: {cause}")
        self.path = path


@dataclass(frozen=True)
class Elf:
    path: Path
    arch: str  # as in platform tags; for other processors, the ELF name, such as EM_CUDA
    flags: int
    loadable: bool  # a library or a program, not an object file
    has_interpreter: bool
    soname: str | None
    needed: tuple[str, ...]
    search_path: tuple[str, ...]  # RUNPATH, or else RPATH
    uses_rpath: bool
    versions: tuple[tuple[str, str], ...]  # (library, symbol version) that it needs


class Symbol(NamedTuple):
    name: str
    binding: int
    type: int
    visibility: int
    defined: bool
    address: int
    size: int


@contextmanager
def open_elf(path: Path) -> Iterator[ELFFile]:
    with path.open("rb") as file:
        try:
            yield ELFFile(file)
        except _DAMAGE as error:
            # pyelftools parses lazily, and damage surfaces as almost any exception.
            raise DamagedElfError(path, error) from error


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def read_elf(path: Path) -> Elf:
    with open_elf(path) as elf:
        segments = list(elf.iter_segments())
        size = path.stat().st_size
        if any(s["p_filesz"] and s["p_offset"] + s["p_filesz"] > size for s in segments):
            raise ELFError("it is cut short")
        strings: dict[str, list[str]] = {"needed": [], "soname": [], "rpath": [], "runpath": []}
        for segment in segments:
            # Separate debug information keeps this segment's header, with no content.
            if isinstance(segment, DynamicSegment) and segment["p_filesz"]:
                for tag in segment.iter_tags():
                    kind = str(tag["d_tag"]).removeprefix("DT_").lower()
                    if kind in strings:
                        strings[kind].append(getattr(tag, kind))
        search_path = ":".join(strings["runpath"] or strings["rpath"])
        machine = str(elf["e_machine"])
        return Elf(
            path=path,
            arch=ARCHITECTURES.get((machine, elf.elfclass, elf.little_endian), machine),
            flags=elf["e_flags"],
            loadable=elf["e_type"] in ("ET_DYN", "ET_EXEC"),
            has_interpreter=any(segment["p_type"] == "PT_INTERP" for segment in segments),
            soname=next(iter(strings["soname"]), None),
            needed=tuple(strings["needed"]),
            search_path=tuple(search_path.split(":")) if search_path else (),
            uses_rpath=bool(strings["rpath"]) and not strings["runpath"],
            versions=tuple(_needed_versions(elf)),
        )


def _needed_versions(elf: ELFFile) -> Iterator[tuple[str, str]]:
    section = elf.get_section_by_name(".gnu.version_r")
    if isinstance(section, GNUVerNeedSection):
        for library, versions in section.iter_versions():
            yield from ((str(library.name), str(version.name)) for version in versions)


# pyelftools takes a minute over the symbols and relocations of a large library; struct does not.
def read_symbols(elf: ELFFile, table: str = ".dynsym") -> list[Symbol]:
    section = elf.get_section_by_name(table)
    if section is None or section["sh_type"] == "SHT_NOBITS":
        return []
    names = elf.get_section(section["sh_link"]).data()
    order = "<" if elf.little_endian else ">"
    if elf.elfclass == 64:
        rows = struct.iter_unpack(f"{order}IBBHQQ", section.data())
    else:
        narrow = struct.iter_unpack(f"{order}IIIBBH", section.data())
        rows = ((row[0], *row[3:], *row[1:3]) for row in narrow)
    return [
        Symbol(
            names[name : names.index(0, name)].decode(errors="replace"),
            info >> 4,
            info & 0xF,
            other & 0x3,
            index != 0,
            address,
            size,
        )
        for name, info, other, index, address, size in rows
    ]


def is_extension(symbols: Iterable[Symbol]) -> bool:
    return any(s.defined and s.name.startswith(("PyInit_", "PyModExport_")) for s in symbols)


def relocated_symbols(elf: ELFFile) -> set[int]:
    """The indexes in .dynsym of the symbols that the loader looks up for this file."""
    word, shift = ("Q", 32) if elf.elfclass == 64 else ("I", 8)
    order = "<" if elf.little_endian else ">"
    indexes: set[int] = set()
    for section in elf.iter_sections():
        words = {"SHT_REL": 2, "SHT_RELA": 3}.get(section["sh_type"])
        if words and elf.get_section(section["sh_link"]).name == ".dynsym":
            rows = struct.iter_unpack(order + word * words, section.data())
            indexes.update(row[1] >> shift for row in rows)
    return indexes
