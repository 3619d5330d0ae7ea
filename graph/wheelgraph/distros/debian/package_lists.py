"""A Debian suite's signed package lists: what to download for a set of package names.

mmdebstrap chooses the mirror and keys and fetches the lists; apt then resolves against them.
It does not extract the root, because the lock needs each file's name and hash beforehand and
each package is unpacked only once for all roots.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
from collections.abc import Collection
from pathlib import Path
from urllib.parse import quote, unquote

from wheelgraph.edits import RecipeText
from wheelgraph.errors import InputError, UnreachableError, WheelgraphError
from wheelgraph.fs import digest_of, write_atomically, write_file
from wheelgraph.kept import kept_folder, read_record, write_record
from wheelgraph.manifest.pins import Pin, PinKind
from wheelgraph.platforms import Architecture
from wheelgraph.process import program, run
from wheelgraph.urls import scrubbed

MIRROR_VARIABLE = "WHEELGRAPH_DEBIAN_MIRROR"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_USER_SETTINGS = re.compile(r"Acquire::(https?::\S+|Check-Valid-Until|Check-Date|Retries) \".+\";")
_DOWNLOAD = re.compile(r"^'\S*?/(pool/\S+)' ([^_\s]+)_\S+ \d+ SHA256:(\w+)", re.MULTILINE)
_MIRROR = re.compile(r"(?m)^(?:deb +(?:\[.*?\] +)?|(?=\S+://))(\S+?)/*(?!\S)")
_MAIN_ARCHIVE = re.compile(r"/debian(?=(/\d{8}(T\d{6}Z)?)?$)")
_SNAPSHOT = re.compile(r"(\S+/archive)/debian(?:-security)?/(\d{8}(?:T\d{6}Z)?)(?:/|\b)")
_WITHOUT_UPDATES = ("sid", "unstable", "experimental")
_ONE_INDEX = 'Dir::Cache::srcpkgcache "";'  # apt would keep a second copy, of 40 MB.
_LISTS = ("etc/apt", "var/lib/apt/lists")  # the parts to seal; apt rebuilds the rest from them

_fresh: set[Path] = set()


class PackageLists:
    def __init__(self, cache: Path, suite: str, arch: Architecture, *, offline: bool) -> None:
        self.suite = suite
        self.arch = arch
        self._offline = offline
        self._mirror = os.environ.get(MIRROR_VARIABLE, "")
        self._folder = cache / "apt" / f"{suite}-{arch.debian}-{digest_of([self._mirror])[:8]}"

    def refresh(self) -> None:
        """Fetch new lists, unless this process has just done so."""
        old = self.folder()
        if self._folder not in _fresh:
            # Beside the old ones, which another run may be reading.
            self._make(int(old.suffix[1:]) + 1)

    def offers(self, name: str) -> bool:
        try:
            self.resolve([name], "root")
        except InputError:
            return False
        return True

    def resolve(self, names: Collection[str], kind: PinKind) -> list[Pin]:
        """`names` and all that they depend on."""
        memo = self.folder() / f"answer-{digest_of(sorted(set(names)))[:24]}"
        if (answer := read_record(memo)) is None:
            write_record(memo, answer := json.dumps(self._ask_apt(sorted(set(names)))).encode())
        return sorted(Pin(kind, *fields) for fields in json.loads(answer))

    def resolve_source(self, name: str, pin_name: str) -> list[Pin]:
        """The files of the newest version of a source package."""
        folder = kept_folder(self.folder() / "sources", self._fetch_source_lists, parts=_LISTS)
        done = self._apt(folder, "apt-get", "source", "--print-uris", "--only-source", "--", name)
        if files := _DOWNLOAD.findall(done.stdout):
            return sorted(Pin("source", pin_name, unquote(file), sha) for file, _, sha in files)
        # Without --only-source, apt also looks among the binary packages that each source makes.
        makers = self._apt(folder, "apt-cache", "showsrc", "--", name).stdout
        maker = re.search(r"(?m)^Package: (\S+)", makers)
        if maker and maker[1] == name:
            raise WheelgraphError(f"apt cannot list the files of {name}:\n{_complaints(done)}")
        raise InputError(
            f"Debian {self.suite} has no source package {name}",
            RecipeText(f'that is a binary package; write its source\'s name, debian = "{maker[1]}"')
            if maker
            else RecipeText(
                f"correct `debian`; see https://packages.debian.org/source/{self.suite}/"
            ),
        )

    def urls(self, pin: Pin) -> list[str]:
        """Where the file may be. A pin names no mirror, and security updates have their own."""
        mirrors = self.mirrors()
        if pin.file.startswith("pool/updates/"):
            beside = [_MAIN_ARCHIVE.sub("/debian-security", mirror) for mirror in mirrors]
            mirrors = [*reversed(mirrors), *beside]
        return [f"{mirror}/{quote(pin.file)}" for mirror in dict.fromkeys(mirrors)]

    def mirrors(self) -> list[str]:
        """The main archive first."""
        chosen = _MIRROR.findall("\n".join(self._chosen_mirrors()))
        return chosen or _MIRROR.findall((self.folder() / "etc/apt/sources.list").read_text())

    def descriptions(self) -> str:
        """Every package's control fields."""
        return self._apt(self.folder(), "apt-cache", "dumpavail").stdout

    def _chosen_mirrors(self) -> list[str]:
        """The user's mirror for mmdebstrap. A snapshot's address stands for all of that day."""
        if not (snapshot := _SNAPSHOT.fullmatch(self._mirror)):
            return [self._mirror] if self._mirror else []
        archives = [("debian", "")]
        if self.suite not in _WITHOUT_UPDATES:
            archives += [("debian", "-updates"), ("debian-security", "-security")]
        return [
            f"deb {snapshot[1]}/{archive}/{snapshot[2]} {self.suite}{suffix} main"
            for archive, suffix in archives
        ]

    def folder(self) -> Path:
        """The newest lists, which are fetched if there are none."""
        paths = self._folder.parent.glob(f"{self._folder.name}.*[0-9]")
        return self._make(max((int(path.suffix[1:]) for path in paths), default=1))

    def _make(self, edition: int) -> Path:
        folder = self._folder.with_suffix(f".{edition}")
        return kept_folder(folder, self._fetch_lists, parts=_LISTS, large=True)

    def _fetch_lists(self, folder: Path) -> None:
        what = f"the package lists of Debian {self.suite} for {self.arch.debian}"
        self._need_network(what)
        command = [
            program("mmdebstrap"),
            "--mode=chrootless",
            "--variant=extract",
            "--format=directory",
            "--skip=check/qemu,check/chrootless,cleanup",
            f"--architectures={self.arch.debian}",
            *([f"--keyring={KEYRING}"] if KEYRING.exists() else []),
            *(f"--aptopt={line}" for line in (_ONE_INDEX, *self._network_settings())),
            "--",
            self.suite,
            str(folder),
            *self._chosen_mirrors(),
        ]
        _check_fetched(what, run(command))
        _fresh.add(self._folder)

    def _fetch_source_lists(self, folder: Path) -> None:
        """From the mirrors of the package lists, and with the keys that mmdebstrap trusts."""
        what = f"the source lists of Debian {self.suite}"
        self._need_network(what)
        lines = re.findall(r"(?m)^deb( .*)", (folder.parent / "etc/apt/sources.list").read_text())
        write_file(folder / "etc/apt/sources.list", "".join(f"deb-src{x}\n" for x in lines))
        settings = [
            f'Dir::Etc::Trusted "{KEYRING}"; Dir::Etc::TrustedParts "/etc/apt/trusted.gpg.d";',
            # As root, apt would download as a user who cannot enter the cache.
            'APT::Sandbox::User "root"; Acquire::Languages "none";',
            *self._network_settings(),
        ]
        write_file(folder / "etc/apt/apt.conf.d/wheelgraph", "\n".join([*settings, ""]))
        write_file(folder / "var/lib/dpkg/status", "")
        for needed in ("var/lib/apt/lists/partial", "var/cache/apt/archives/partial"):
            (folder / needed).mkdir(parents=True)
        _check_fetched(what, self._apt(folder, "apt-get", "update", "--error-on=any"))

    def _need_network(self, what: str) -> None:
        if self._offline:
            raise UnreachableError(f"{what} are not cached", "run `wheelgraph fetch` online")

    def _network_settings(self) -> list[str]:
        lines = run([program("apt-config"), "dump"]).stdout.splitlines()
        settings = [line for line in lines if _USER_SETTINGS.match(line)]
        if _SNAPSHOT.search(self._mirror):
            # A snapshot's lists are as old as was asked for. Their signatures are still checked.
            settings.append('Acquire::Check-Valid-Until "false";')
        return settings

    def _apt(self, folder: Path, name: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run one of apt's programs on the lists in `folder`, and on nothing of the host's."""
        settings = folder / "apt.conf"
        write_atomically(
            settings,
            f'Apt::Architecture "{self.arch.debian}"; Apt::Architectures "{self.arch.debian}";\n'
            f'Dir "{folder}"; Dir::State::Status "{folder}/var/lib/dpkg/status";\n'
            'pkgCacheGen::ForceEssential ","; Acquire::ForceHash "SHA256";\n'
            'APT::Cmd::Pattern-Only "true"; Debug::NoLocking "true";\n'
            f"{_ONE_INDEX}\n".encode(),
        )
        env = {name: value for name, value in os.environ.items() if name.endswith("_proxy")}
        env |= {"PATH": os.environ.get("PATH", os.defpath), "APT_CONFIG": str(settings)}
        return run([program(name), "--quiet", *arguments], env=env)

    def _ask_apt(self, names: list[str]) -> list[tuple[str, str, str]]:
        done = self._apt(self.folder(), "apt-get", "install", "--print-uris", "--yes", "--", *names)
        if done.returncode:
            raise InputError(
                f"Debian {self.suite} for {self.arch.debian} cannot supply the system packages:\n"
                + _complaints(done),
                RecipeText(
                    "correct `system-packages` in packages.toml",
                    instead="correct the names of the system packages",
                ),
            )
        return [(name, unquote(file), sha) for file, name, sha in _DOWNLOAD.findall(done.stdout)]


def _check_fetched(what: str, done: subprocess.CompletedProcess[str]) -> None:
    if done.returncode:
        raise UnreachableError(
            f"cannot get {what}:\n{_complaints(done)}",
            f"check the network and that the suite has this architecture, or set {MIRROR_VARIABLE}",
        )


def _complaints(done: subprocess.CompletedProcess[str]) -> str:
    output = (done.stdout + done.stderr).splitlines()
    lines = [line for line in output if re.match(r"E: |W: GPG|.*Depends: ", line)]
    text = "\n".join(f"    {line.strip()}" for line in lines[:6] or output[-6:])
    return scrubbed(text)
