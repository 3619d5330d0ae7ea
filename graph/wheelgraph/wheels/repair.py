"""Bundle the libraries that a wheel needs, and give it the oldest platform tag that is true.

auditwheel does both. Around it, this module picks the libraries from the target's root, so that
none comes from the host, and sets the RUNPATHs that auditwheel would drop or never add.
"""

from __future__ import annotations

import glob
import os
import posixpath
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelgraph.errors import WheelgraphError
from wheelgraph.files import sha256_file
from wheelgraph.wheels.archive import installed_path
from wheelgraph.wheels.edit import UnpackedWheel
from wheelgraph.wheels.elf import DamagedElfError, Elf, is_elf, read_elf
from wheelgraph.wheels.linking import LIBPYTHON, Siblings, is_excluded
from wheelgraph.wheels.platforms import Platform
from wheelgraph.wheels.relink import Relinker, find_patchelf, patchelf
from wheelgraph.wheels.sysroot import Sysroot


@dataclass(frozen=True)
class Repaired:
    wheel: Path
    bundled: Mapping[str, Path]  # name in the wheel -> the file that it was copied from


def repair(
    wheel: Path,
    out_folder: Path,
    *,
    platform: str,
    root: Path,
    library_paths: Sequence[Path] = (),
    exclude: Sequence[str] = (),
    runpath: Sequence[str] = (),
    epoch: int,
    log: Callable[[str], None],
    compress: bool = True,
) -> Repaired:
    """`platform` is the newest tag allowed. `root` is the target's root tree, seen from here."""
    ceiling = Platform.require(platform)
    with tempfile.TemporaryDirectory(prefix="wheelgraph-repair-") as folder:
        scratch = Path(folder).resolve()
        unpacked = UnpackedWheel.open(wheel, scratch / "built")
        _check_architecture(unpacked, ceiling)
        bundled: dict[str, Path] = {}
        files = _native_files(unpacked, ceiling.arch)
        if files:
            if any(".data/purelib/" in member for member in files):
                _merge_purelib(unpacked)
                files = _native_files(unpacked, ceiling.arch)
            relinker = Relinker(files, ceiling, exclude, runpath, log)
            sysroot = Sysroot(root, ceiling.arch, library_paths)
            libraries, left_out = _choose_libraries(files, sysroot, ceiling, exclude)
            relinker.prepare()
            staged = _stage(libraries, scratch / "libraries")
            repaired = _run_auditwheel(unpacked, scratch, ceiling, left_out, log)
            _check_ceiling(wheel, repaired, ceiling, files, libraries)
            if repaired is None:
                log("no manylinux policy fits, so the tag stays linux and nothing is bundled")
                unpacked.set_platforms([str(ceiling)])
            else:
                added = sorted(set(repaired.members()) - set(unpacked.members()))
                bundled = _origins(added, staged)
                unpacked = repaired
            relinker.finish(_native_files(unpacked, ceiling.arch))
            unpacked.mark_native()
        elif any(tag.platform != "any" for tag in unpacked.tags):
            unpacked.set_platforms(ceiling.oldest_tags())
        for member, origin in bundled.items():
            log(f"bundled {origin.name} as {member}")
        return Repaired(unpacked.pack(out_folder, epoch=epoch, compress=compress), bundled)


def _check_architecture(wheel: UnpackedWheel, ceiling: Platform) -> None:
    for tag in sorted({tag.platform for tag in wheel.tags} - {"any"}):
        platform = Platform.parse(tag)
        if platform is None or platform.arch != ceiling.arch:
            raise WheelgraphError(
                f"{wheel.filename} is tagged {tag}, but the target is {ceiling.arch}",
                "if it was cross-compiled, set "
                f'env = {{ _PYTHON_HOST_PLATFORM = "linux-{ceiling.arch}" }} in the recipe',
            )


def _native_files(wheel: UnpackedWheel, arch: str) -> dict[str, Elf]:
    """Foreign and damaged files are left as they are, for the audit to report."""
    files = {}
    for member in wheel.members():
        try:
            elf = read_elf(wheel.root / member) if is_elf(wheel.root / member) else None
        except DamagedElfError:
            continue
        if elf and elf.loadable and elf.arch == arch:
            files[member] = elf
    return files


def _merge_purelib(wheel: UnpackedWheel) -> None:
    """auditwheel refuses native files in .data/purelib, where setuptools puts package data."""
    for member in wheel.members():
        if ".data/purelib/" in member and (place := installed_path(member)):
            (wheel.root / place).parent.mkdir(parents=True, exist_ok=True)
            (wheel.root / member).rename(wheel.root / place)


def _choose_libraries(
    files: Mapping[str, Elf], sysroot: Sysroot, ceiling: Platform, exclude: Sequence[str]
) -> tuple[dict[str, Elf], set[str]]:
    """The libraries to bundle, by NEEDED name, and the names that auditwheel must leave alone."""
    siblings = Siblings(files)
    libraries: dict[str, Elf] = {}
    left_out = set()
    missing = []
    pending = list(files.items())
    for user, elf in pending:
        member = user if user in files else next(iter(files))
        for needed in elf.needed:
            name = posixpath.basename(needed)
            if name in libraries or ceiling.supplies(name):
                continue
            if is_excluded(name, exclude) or siblings.nearest(member, needed):
                left_out |= {name, needed}
            elif LIBPYTHON.fullmatch(name):
                left_out.add(name)
            elif found := sysroot.find(needed, elf, in_wheel=user in files):
                libraries[name] = found
                pending.append((f"{name} (for {user})", found))
            else:
                missing.append(f"{user} needs {name}")
    if missing:
        raise WheelgraphError(
            f"the {ceiling.arch} root lacks libraries to bundle: {'; '.join(missing)}",
            "add the package that has each to `system-packages`, have the build put it in the "
            'wheel, or, if another wheel supplies it, set repair = { exclude = ["LIBRARY"], '
            'runpath = ["ITS/FOLDER"] }',
        )
    return libraries, left_out


def _stage(libraries: Mapping[str, Elf], folder: Path) -> dict[str, Path]:
    """Fill the one folder that auditwheel searches. Return the originals by short hash."""
    folder.mkdir()
    staged = {}
    for number, (name, elf) in enumerate(libraries.items()):
        # auditwheel names its copy after the real file, and needs a dot in that name.
        real = elf.path.name if "." in elf.path.name else f"{elf.path.name}.so"
        copy = folder.with_name(f"library-{number}") / real
        copy.parent.mkdir()
        shutil.copyfile(elf.path, copy)
        copy.chmod(0o755)
        if elf.search_path:  # auditwheel would follow it on the host
            patchelf(copy, ["--remove-rpath"])
        (folder / name).symlink_to(copy)
        staged[sha256_file(copy)[:8]] = elf.path
    return staged


def _origins(added: Sequence[str], staged: Mapping[str, Path]) -> dict[str, Path]:
    origins = {}
    for member in added:
        folder, _, name = member.partition("/")
        if folder.endswith(".libs"):
            origin = staged.get(name.partition(".")[0].rpartition("-")[2])
            if origin is None:
                raise WheelgraphError(
                    f"auditwheel took {name} from outside the target's root",
                    "link without a RUNPATH that climbs out of site-packages",
                )
            origins[member] = origin
    return origins


def _run_auditwheel(
    wheel: UnpackedWheel,
    scratch: Path,
    ceiling: Platform,
    left_out: set[str],
    log: Callable[[str], None],
) -> UnpackedWheel | None:
    """None if the wheel fits no policy."""
    # auditwheel learns the C library from the tag, and keeps that tag beside the ones it adds.
    placeholder = f"{ceiling.family if ceiling.libc else 'manylinux'}_0_0_{ceiling.arch}"
    wheel.set_platforms([placeholder])
    packed = wheel.pack(scratch, epoch=0, compress=False)
    # With no dpkg or rpm on its PATH, auditwheel writes no SBOM about this machine's packages.
    (scratch / "bin").mkdir()
    (scratch / "bin" / "patchelf").symlink_to(find_patchelf())
    env = {name: value for name, value in os.environ.items() if not name.startswith("AUDITWHEEL_")}
    env |= {"PATH": str(scratch / "bin"), "TMPDIR": str(scratch), "SOURCE_DATE_EPOCH": ""}
    command = [sys.executable, "-P", "-m", "auditwheel", "repair", packed.name]
    command += [f"--ldpaths={scratch / 'libraries'}", "--wheel-dir=out", "-z0"]
    command += [f"--exclude={glob.escape(name)}" for name in sorted(left_out)]
    done = subprocess.run(
        command, cwd=scratch, env=env, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        log(done.stderr.strip())
        if "error: cannot repair" in done.stderr:
            return None
        reason = done.stderr.strip().rpartition("\n")[2]
        raise WheelgraphError(f"auditwheel failed on {wheel.name}: {reason}")
    (output,) = (scratch / "out").iterdir()
    repaired = UnpackedWheel.open(output, scratch / "repaired")
    repaired.set_tags(tag for tag in repaired.tags if tag.platform != placeholder)
    return repaired


def _check_ceiling(
    built: Path,
    repaired: UnpackedWheel | None,
    ceiling: Platform,
    files: Mapping[str, Elf],
    libraries: Mapping[str, Elf],
) -> None:
    chosen = Platform.require(next(iter(repaired.tags)).platform) if repaired else None
    if not ceiling.libc or (chosen and ceiling.admits(chosen)):
        return
    causes = [
        f"{name} needs {', '.join(versions)}"
        for name, elf in {**files, **libraries}.items()
        if (versions := ceiling.too_new(elf.versions))
    ]
    verdict = f"needs {chosen}, which is newer than" if chosen else "fits no policy, so it is not"
    allow = chosen or f"linux_{ceiling.arch}"
    raise WheelgraphError(
        f"{built.name} {verdict} the target's {ceiling}: "
        f"{'; '.join(causes) or 'auditwheel knows no older tag that fits it'}",
        f'build in an older root, or set platform = "{allow}" in the target',
    )
