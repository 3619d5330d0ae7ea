"""Check a finished wheel without running any of it."""

from __future__ import annotations

import csv
import hashlib
import io
import posixpath
import tempfile
from collections.abc import Iterator, Sequence
from email.parser import BytesHeaderParser
from pathlib import Path

from packaging.utils import canonicalize_name, canonicalize_version

from wheelgraph.errors import InputError
from wheelgraph.findings import Finding
from wheelgraph.wheels.archive import SIGNATURES, WheelArchive, open_wheel, record_digest
from wheelgraph.wheels.elf import MAGIC, DamagedElfError, Elf, read_elf
from wheelgraph.wheels.licenses import is_license, vendored_licenses
from wheelgraph.wheels.native import check_files, check_links
from wheelgraph.wheels.platforms import Platform

_REPACK = "pack the wheel with a tool that rewrites its metadata, such as `wheel pack`"
_STRONG_HASHES = {"sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b"}


def audit(
    wheel: Path,
    *,
    platform: str | None = None,
    exclude: Sequence[str] = (),
    dependencies: Sequence[Path] = (),
    expect_native: bool = False,
    source: Path | None = None,
) -> list[Finding]:
    """Errors come first. `platform` is the newest tag allowed; `dependencies` are wheels."""
    ceiling = Platform.require(platform) if platform else None
    if source and not source.is_dir():
        raise InputError(f"{source} is not a folder", "name the wheel's unpacked source")
    with (
        open_wheel(wheel) as archive,
        tempfile.TemporaryDirectory(prefix="wheelgraph-audit-") as scratch,
    ):
        findings = [*_check_record(archive), *_check_metadata(archive)]
        files: dict[str, Elf] = {}
        for number, member in enumerate(archive.members):
            if archive.head(member, len(MAGIC)) == MAGIC:
                try:
                    files[member] = read_elf(archive.extract(member, Path(scratch, str(number))))
                except DamagedElfError:
                    findings.append(_damaged(member))
        tagged = _oldest_platform(archive)
        findings += _check_tag(archive, tagged, ceiling, files, expect_native=expect_native)
        if tagged:
            findings += check_files(files, tagged, archive.tags)
            own = {m: elf for m, elf in files.items() if elf.loadable and elf.arch == tagged.arch}
            findings += check_links(own, tagged, exclude, {})
        if source:
            findings += _check_licenses(archive, source)
    return sorted(findings, key=lambda finding: finding.severity != "error")


def _damaged(member: str) -> Finding:
    message = "starts like an ELF file, but is damaged"
    if ".so" in posixpath.basename(member):
        return Finding("error", "damaged-elf", member, message, "build it again")
    return Finding("warning", "damaged-elf", member, message)


def _oldest_platform(archive: WheelArchive) -> Platform | None:
    """The tag that promises most."""
    platforms = filter(None, (Platform.parse(tag.platform) for tag in archive.tags))
    return min(platforms, key=lambda p: (not p.libc, p.family, p.libc, p.arch), default=None)


def _check_record(archive: WheelArchive) -> Iterator[Finding]:
    for name, reason in archive.unsafe.items():
        yield Finding("error", "unsafe-member", repr(name), reason, "do not install this wheel")
    record = f"{archive.dist_info}/RECORD"
    try:
        text = io.StringIO(archive.read(record).decode(), newline="")
        rows = {name: (digest, size) for name, digest, size in filter(None, csv.reader(text))}
    except (KeyError, ValueError, csv.Error):
        yield Finding("error", "record", record, "is missing, or not rows of three fields", _REPACK)
        return
    unhashed = {record, *(f"{archive.dist_info}/{name}" for name in SIGNATURES)}
    for name in sorted({*rows, *archive.members} - unhashed):
        if name not in archive.members:
            problem = None if name.endswith("/") else "is in RECORD, but not in the wheel"
        elif name not in rows:
            problem = "is not in RECORD"
        else:
            problem = _record_mismatch(archive, name, *rows[name])
        if problem:
            yield Finding("error", "record", name, problem, _REPACK)


def _record_mismatch(archive: WheelArchive, name: str, recorded: str, size: str) -> str | None:
    algorithm, _, expected = recorded.partition("=")
    if algorithm not in _STRONG_HASHES:
        return "has no hash in RECORD that is sha256 or stronger"
    digest = hashlib.new(algorithm)
    for chunk in archive.chunks(name):
        digest.update(chunk)
    if record_digest(digest.digest()) != expected.rstrip("="):
        return "does not match its hash in RECORD"
    if size not in ("", str(archive.members[name].file_size)):
        return "does not match its size in RECORD"
    return None


def _check_metadata(archive: WheelArchive) -> Iterator[Finding]:
    path = f"{archive.dist_info}/METADATA"
    metadata = BytesHeaderParser().parsebytes(archive.read(path))
    name, version = (str(metadata[field]).strip() for field in ("Name", "Version"))
    same_version = canonicalize_version(version) == canonicalize_version(archive.version)
    if canonicalize_name(name) != archive.name or not same_version:
        message = f"says {name} {version}, but the file name says {archive.name} {archive.version}"
        yield Finding("error", "metadata", path, message, "do not rename a wheel; build it again")
    path = f"{archive.dist_info}/WHEEL"
    stated = BytesHeaderParser().parsebytes(archive.read(path)).get_all("Tag", [])
    # Installers go by the file name, and some backends write compressed tag sets here.
    parts = {part for tag in stated for part in str(tag).strip().replace(".", "-").split("-")}
    if parts != {part for tag in archive.tags for part in str(tag).split("-")}:
        message = f"has the tags {', '.join(map(str, stated)) or '(none)'}, unlike the file name"
        yield Finding("warning", "metadata", path, message, "retag it with `wheel tags`")


def _check_tag(
    archive: WheelArchive,
    tagged: Platform | None,
    ceiling: Platform | None,
    files: dict[str, Elf],
    *,
    expect_native: bool,
) -> Iterator[Finding]:
    wheel = archive.path.name
    platforms = sorted({tag.platform for tag in archive.tags})
    loadable = [member for member, elf in files.items() if elf.loadable]
    if expect_native and not loadable:
        fix = "look in the build's log for a skipped extension, or set native = false"
        yield Finding("error", "not-native", wheel, "should be native, but has no ELF file", fix)
    if platforms == ["any"]:
        for member in loadable:
            # A pure wheel may carry ELF files as data, but not as something to import or load.
            fatal = expect_native or member.endswith(".so")
            message = f"is built for {files[member].arch}, but the wheel is tagged `any`"
            fix = "give the wheel a platform tag; repair does"
            yield Finding("error" if fatal else "warning", "machine", member, message, fix)
        return
    if tagged is None:
        message = f"{platforms[0]} is not a Linux tag, so native files were not checked"
        yield Finding("warning", "platform", wheel, message)
    elif len({p.arch for p in map(Platform.parse, platforms) if p}) > 1 and loadable:
        yield Finding("error", "platform", wheel, "is tagged for several architectures")
    if ceiling and not any(p and ceiling.admits(p) for p in map(Platform.parse, platforms)):
        message = f"is tagged {', '.join(platforms)}, which the target's {ceiling} does not allow"
        fix = "build and repair it in the target's root, or change the target's `platform`"
        yield Finding("error", "platform", wheel, message, fix)


def _check_licenses(archive: WheelArchive, source: Path) -> Iterator[Finding]:
    """A text counts wherever it is in the wheel, even as part of a combined file."""
    texts = [
        b" ".join(archive.read(name).split())
        for name in archive.members
        if name.startswith(f"{archive.dist_info}/")
        or any(is_license(part) or "notice" in part.lower() for part in name.split("/"))
    ]
    for licenses in vendored_licenses(source):
        wanted = [b" ".join(path.read_bytes().split()) for path in licenses]
        if not any(text in shipped for text in wanted for shipped in texts):
            path = licenses[0].relative_to(source).as_posix()
            message = "is the licence of a vendored tree, and the wheel lacks its text"
            fix = f'if that code is compiled in, add "{path}" to `licenses` in the recipe'
            yield Finding("warning", "vendored-license", path, message, fix)
