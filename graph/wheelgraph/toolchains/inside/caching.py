"""Run a compiler through ccache, and take a hit only if the compiler would make the same now.

ccache's fast mode compares the headers that a compile read. It cannot see one that newly exists
and would now be found first, or that `__has_include` asks about. So each real compile leaves a
proof: which of the files that it might have looked for were there. A hit must match its proof.
"""

from __future__ import annotations

import os
import zlib

from recording import SOURCES, listed_files, read, value, values  # type: ignore[import-not-found]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

_SEARCH_OPTIONS = ("-I", "-isystem", "-iquote", "-idirafter")
_SEARCH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
# With these we cannot tell where headers come from, so ccache must run the preprocessor.
_OPAQUE = ("@", "-Wp,", "-X", "--sysroot", "-isysroot", "-iprefix", "-iwith", "-B", "--include")
_HARMLESS_FOR_CLANG = ("-emit-pch", "-include-pch", "-include", "-fno-pch-timestamp")
_UNKNOWN = "?"
_INSTALLED = ("/usr/", "/run/")
# This file says that GCC has precompiled a header, which a later compile may use without a word.
PRECOMPILED = "wheelgraph-precompiled"
# Hits and misses, in the form of ccache's statistics log. progress/meter.py reads it.
_TALLY = "wheelgraph-tally"


def compile_cached(
    run: Callable[[list[str], dict[str, str]], int],
    command: list[str],
    env: dict[str, str],
    system: list[str],
    listing: str,
) -> int:
    """`command` is ccache and the compiler's. `system` holds the root's own header folders.

    The command writes the names of its headers to the file `listing`, if there is one.
    """
    output = value(command, "-o")
    is_plain = output and listing and any(word.endswith(SOURCES) for word in command)
    has_precompiled = os.path.exists(f"{env['CCACHE_TEMPDIR']}/{PRECOMPILED}")
    tally = f"{env['CCACHE_TEMPDIR']}/{_TALLY}"
    # ccache must ignore __DATE__ and __TIME__ in such a compile, so they have to be constant.
    shows_precompiled = _names_precompiled(command) and "SOURCE_DATE_EPOCH" in env
    if not is_plain or (has_precompiled and not shows_precompiled) or _is_opaque(command):
        return run(command, {**env, "CCACHE_NODIRECT": "1", "CCACHE_STATSLOG": tally})
    if shows_precompiled:
        env = {
            **env,
            "CCACHE_SLOPPINESS": f"{env['CCACHE_SLOPPINESS']},pch_defines,time_macros",
            "CCACHE_NAMESPACE": f"{env['CCACHE_NAMESPACE']}-{env['SOURCE_DATE_EPOCH']}",
        }
    scratch = f"{env['CCACHE_TEMPDIR']}/wheelgraph-{os.getpid()}"
    env = {**env, "CCACHE_DEPEND": "1", "CCACHE_STATSLOG": f"{scratch}.log"}
    try:
        if status := run(command, env):
            return status
        counters = read(f"{scratch}.log")
        proof = _Proof(command, env, system, output, listing)
        if b"cache_hit" in counters or not counters:
            if proof.holds():
                _append(tally, b"direct_cache_hit\n")
                return 0
            if status := run(command, {**env, "CCACHE_RECACHE": "1"}):
                return status
            proof = _Proof(command, env, system, output, listing)
        proof.write()
        _append(tally, b"cache_miss\n")
        return 0
    finally:
        if os.path.exists(f"{scratch}.log"):
            os.remove(f"{scratch}.log")


def _names_precompiled(command: list[str]) -> bool:
    """Whether the command itself says that it makes a precompiled header, or which one it uses."""
    words = [word for word in command if word != "-Xclang"]
    if "-include-pch" in words or value(words, "-x").endswith("-header"):
        return True
    return any(os.path.isfile(f"{name}.gch") for name in values(words, "-include"))


def _is_opaque(command: list[str]) -> bool:
    return any(
        word.startswith(_OPAQUE)
        and not (word == "-Xclang" and (following in _HARMLESS_FOR_CLANG or following[:1] == "/"))
        for word, following in zip(command, [*command[1:], ""])  # noqa: B905 (Python 3.9)
    )


class _Proof:
    def __init__(
        self, command: list[str], env: dict[str, str], system: list[str], output: str, listing: str
    ) -> None:
        self._files: list[str] = listed_files(os.fsdecode(read(listing)))
        self._folders = {".", *system, *(os.path.dirname(file) or "." for file in self._files)}
        for option in _SEARCH_OPTIONS:
            self._folders.update(values(command, option))
        for name in _SEARCH_VARIABLES:
            self._folders.update(env.get(name, ".").split(":"))
        facts = [os.getcwd(), *(w for w in command if "/wheelgraph-" not in w), *self._files]
        facts += map(_identity, [output, *self._files])
        self._path = f"{env['CCACHE_DIR']}/proofs/{_digest(facts)}"

    def holds(self) -> bool:
        recorded, *asked = os.fsdecode(read(self._path)).split("\n")
        return recorded == self._existing(asked)

    def write(self) -> None:
        asked = sorted({name for file in self._files for name in _asked_about(read(file))})
        if self._files and _UNKNOWN not in asked:
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            with open(self._path, "wb") as file:  # One that is cut short only fails to hold.
                file.write(os.fsencode("\n".join([self._existing(asked), *asked])))

    def _existing(self, asked: list[str]) -> str:
        """A digest of each file that has, in any searched folder, a name that was looked for."""
        found = _present(self._folders, _endings([*self._files, *asked]))
        return _digest(sorted([*asked, *filter(os.path.isfile, asked), *found]))


def _present(folders: set[str], endings: dict[str, set[str]]) -> Iterator[str]:
    answers: dict[tuple[int, int, str], list[str]] = {}  # Many paths lead to one folder.
    for folder in filter(os.path.isdir, folders):
        listed = {".", "..", *os.listdir(folder)}
        for below, names in endings.items():
            place = f"{folder}/{below}"
            if not below:
                yield from filter(os.path.isfile, (place + name for name in names & listed))
            elif below.partition("/")[0] in listed and os.access(place, os.F_OK):
                status = os.stat(place)
                if (question := (status.st_dev, status.st_ino, below)) not in answers:
                    answers[question] = [name for name in names if os.path.isfile(place + name)]
                yield from (place + name for name in answers[question])


def _endings(paths: list[str]) -> dict[str, set[str]]:
    """Any end of a path may be what the source said: "a/b.h" gives {"a/": {"b.h"}, "": {"b.h"}}.

    They are grouped so that one look at a missing folder rules out all of its files.
    """
    by_folder: dict[str, set[str]] = {}
    for path in paths:
        folder, slash, name = path.rpartition("/")
        by_folder.setdefault(folder + slash, set()).add(name)
    endings: dict[str, set[str]] = {}
    for folder, names in by_folder.items():
        parts = folder.split("/")
        for first in range(len(parts)):
            endings.setdefault("/".join(parts[first:]), set()).update(names)
    return endings


def _asked_about(content: bytes) -> Iterator[str]:
    """The names given to `__has_include` or to a macro around it."""
    if any(mark in content for mark in (b".incbin", b".include ", b".include\t", b'.include"')):
        yield _UNKNOWN  # The assembler reads these files, and lists none.
    if b"has_include" in content:
        content = content.replace(b"\\\r\n", b"").replace(b"\\\n", b"")
    for mark in (b"has_include", b"HAS_INCLUDE", b"(<"):
        end = 0
        while (start := content.find(mark, end)) >= 0:
            end = start + len(mark)
            line = content[content.rfind(b"\n", 0, start) + 1 : start]
            after = content[end - 2 * (mark == b"(<") : end + 200].partition(b"\n")[0]
            call = after.removeprefix(b"_next").lstrip()
            argument = call[1:].lstrip() if call.startswith(b"(") else b""
            if argument.startswith((b"<", b'"')):
                yield os.fsdecode(argument[1:].replace(b">", b'"').partition(b'"')[0])
            elif argument and _takes_name_from_macro(line, argument):
                yield _UNKNOWN


def _takes_name_from_macro(before: bytes, argument: bytes) -> bool:
    """A macro's own parameter is no such case, since we see the name where that macro is used."""
    directive = before.lstrip(b"# \t")
    if not directive.startswith(b"define"):
        return directive.startswith((b"if", b"elif"))
    parameter = argument.partition(b")")[0].strip()
    return len(directive.split()) > 2 and parameter not in (b"__VA_ARGS__", *_parameters(directive))


def _parameters(definition: bytes) -> list[bytes]:
    return definition.partition(b"(")[2].partition(b")")[0].replace(b",", b" ").split()


def _identity(path: str) -> str:
    if _is_of_the_root(path):  # These are many.
        status = os.stat(path)
        return f"{status.st_size} {status.st_mtime_ns}"
    return _checksum(read(path))


def _is_of_the_root(path: str) -> bool:
    """/usr/local and links in /usr may lead to the prefix, whose files all have the same time."""
    if not (path.startswith(_INSTALLED) and os.path.exists(path)):
        return False
    if os.statvfs(path).f_flag & os.ST_RDONLY:  # This is much quicker than resolving the path.
        return True
    real = os.path.realpath(path)
    return real.startswith(_INSTALLED) and not real.startswith("/usr/local/")


def _digest(texts: list[str]) -> str:
    return _checksum(os.fsencode("\0".join(texts)))


def _checksum(content: bytes) -> str:
    # This guards against accidents only, and hashlib takes longer to import than a hit does.
    return f"{zlib.crc32(content):08x}{zlib.adler32(content):08x}{len(content):x}"


def _append(path: str, line: bytes) -> None:
    try:
        with open(path, "ab", buffering=0) as file:
            file.write(line)
    except OSError:  # It only informs people.
        return
