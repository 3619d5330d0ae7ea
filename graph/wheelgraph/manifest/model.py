"""The frozen model of packages.toml.

Each field declares its key once: the reader, the JSON Schema, the reference page and the node
keys are all derived from these classes. A field `build_requires` is the key `build-requires`.
Annotations are evaluated here, because the reader works from them.
"""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field
from typing import Any, Literal, NewType

from wheelgraph.manifest.faults import dotted
from wheelgraph.platforms import TargetSystem

FORMAT = 1

# The reader checks and normalises text of these types.
Name = NewType("Name", str)  # PEP 503
VersionText = NewType("VersionText", str)  # PEP 440
RequirementText = NewType("RequirementText", str)  # PEP 508
PythonTag = NewType("PythonTag", str)  # cp313, cp314t
PlatformTag = NewType("PlatformTag", str)  # manylinux_2_39_riscv64
Sha256 = NewType("Sha256", str)
Url = NewType("Url", str)
InnerPath = NewType("InnerPath", str)  # relative, and never leaves its folder
Pattern = NewType("Pattern", str)  # a regular expression
SystemPackage = NewType("SystemPackage", str)
VariableName = NewType("VariableName", str)

Command = tuple[str, ...]
Profile = Literal["default", "no-vector", "rva23", "core-id-unknown", "no-cpuinfo", "one-cpu"]
AuditWarning = Literal[
    "copyleft", "damaged-elf", "duplicate-library", "extension-suffix", "instruction-set", "lgpl",
    "machine", "metadata", "missing-library", "overridden-symbol", "platform", "plugin-folder",
    "runpath", "segments", "stable-abi", "symlink", "unloadable", "unreached-library",
    "upstream-parity", "vendored-license",
]  # fmt: skip

# Which node keys a setting feeds. "build" settings reach a smoke through its build's key.
Feeds = Literal["build", "smoke", "nothing"]


def key(
    doc: str, default: Any = MISSING, *, feeds: Feeds = "build", filled: bool | None = None
) -> Any:
    """Declare a key. With `filled`, which a required key has by default, it may not be empty."""
    metadata = {"key": (doc, feeds, default is MISSING if filled is None else filled)}
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Source:
    """Where code comes from: `path`, `git`, `url` or `debian`. With none, the index's sdist."""

    path: str | None = key("A folder or archive, relative to packages.toml.", None, filled=True)
    git: Url | None = key("A repository. Submodules are checked out too.", None)
    tag: str | None = key("The tag to check out.", None)
    commit: str | None = key("The full commit id. With `tag`, the tag must point to it.", None)
    url: Url | None = key("An archive or a single file.", None)
    debian: SystemPackage | None = key("A source package of the root's Debian suite.", None)
    sha256: Sha256 | None = key("The download's hash. Omitted: recorded at first download.", None)
    subdirectory: InnerPath | None = key("The project's folder within the source.", None)


@dataclass(frozen=True, kw_only=True)
class ExtraSource(Source):
    """A further pinned source, in place of a download during the build."""

    into: InnerPath = key("The folder that receives it, relative to the main source.")
    unpack: bool = key("`false` puts the file, or Debian's upstream tarball, there as it is.", True)


@dataclass(frozen=True, kw_only=True)
class Prebuilt:
    """Install the package and never build it. `true` means the default index."""

    index: Url | None = key("The only index that may supply the wheel.", None)
    system: tuple[SystemPackage, ...] = key("Root packages that supply it, with no wheel.", ())


@dataclass(frozen=True, kw_only=True)
class Patch:
    """A patch by URL, or conditions for a file in `patches/<package>/<version>/`."""

    file: InnerPath | None = key("The patch file's name.", None)
    url: Url | None = key("Where to download the patch.", None)
    sha256: Sha256 | None = key("The download's hash. Omitted: recorded at first download.", None)
    compiler: str | None = key("Apply only with this compiler, such as `clang>=21,<22`.", None)
    targets: tuple[str, ...] = key("Apply only for these targets.", ())
    after: str | None = key("Apply after this stage, to files that it fetched.", None)
    directory: InnerPath | None = key("The folder to apply in, relative to the source.", None)


@dataclass(frozen=True, kw_only=True)
class Substitution:
    """An edit to a file whose exact content is not known in advance."""

    file: InnerPath = key("The file, relative to the source.")
    find: str = key("The literal text to replace.")
    replace: str = key("What replaces it.", filled=False)
    count: int = key("How many times `find` must occur.", 1)
    after: str | None = key("Apply after this stage, to files that it fetched.", None)


@dataclass(frozen=True, kw_only=True)
class Stage:
    """A command that runs in the source folder before the wheel is built or grafted."""

    name: str = key("What patches and substitutions call this stage in `after`.")
    run: Command = key("The program and its arguments. No shell reads them.")
    network: bool = key("Let this stage reach the network.", False)


@dataclass(frozen=True, kw_only=True)
class Graft:
    """Make the wheel from a released one by replacing its native files."""

    platform: str = key("Take the index's wheel whose platform tag ends so, such as `x86_64`.")
    files: Mapping[InnerPath, InnerPath] = key("Path in the wheel = built file in the source.")


@dataclass(frozen=True, kw_only=True)
class Tool:
    """Yield programs, not a wheel. Builds that list the tool find them on PATH."""

    programs: tuple[InnerPath, ...] = key("What the stages produce, relative to the source.")


@dataclass(frozen=True, kw_only=True)
class VersionCheck:
    """A version written in the source that must equal a declared package's."""

    package: Name = key("The declared package.")
    file: InnerPath = key("The file that holds the version, relative to the source.")
    pattern: Pattern = key("A regular expression whose first group is the version.")


@dataclass(frozen=True, kw_only=True)
class Expect:
    """What preflight must find in the patched source."""

    paths: tuple[InnerPath, ...] = key("Files or folders.", ())
    targets: tuple[str, ...] = key("Bazel labels, or CMake, Meson or make targets.", ())


@dataclass(frozen=True, kw_only=True)
class Repair:
    """Libraries that another wheel or the system supplies."""

    exclude: tuple[str, ...] = key("Libraries to leave out. Globs and `.so.N` match.", ())
    runpath: tuple[InnerPath, ...] = key("Their folders, relative to site-packages.", ())


@dataclass(frozen=True, kw_only=True)
class Accepted:
    """A warning that has been looked into. It becomes a note, which gives the reason."""

    id: AuditWarning = key("The warning's id.")
    subject: str = key("What the warning names first, or a folder above that. Globs match.")
    reason: str = key("Why it needs no action.")


@dataclass(frozen=True, kw_only=True)
class UpstreamTests:
    """The project's own tests, run against the installed wheel."""

    command: Command = key("The program and its arguments.")
    requires: tuple[RequirementText, ...] = key("What the tests need installed.", ())
    files: tuple[InnerPath, ...] = key("Files and folders to copy out of the source.", ())


@dataclass(frozen=True, kw_only=True)
class Smoke:
    """How the installed wheel is tested."""

    requires: tuple[RequirementText, ...] | None = key(
        "Install these in place of the wheel's run-time requirements.", None
    )
    system_packages: tuple[SystemPackage, ...] = key("Root packages needed at run time.", ())
    profiles: tuple[Profile, ...] = key(
        "The machines to imitate, one run each.", ("default",), filled=True
    )
    env: Mapping[VariableName, str] = key("Environment variables.", {})
    tests: UpstreamTests | None = key("Upstream's tests, run after the smoke.", None)
    timeout: int = key("Seconds allowed for each run.", 900, feeds="nothing")


@dataclass(frozen=True, kw_only=True, slots=True)  # a dictionary would be five times as large
class Recipe:
    """One version of a `[package.NAME]` table, with one target's overrides applied."""

    name: Name  # the table's name, not a key
    is_default: bool = True  # False for a `[package.NAME.versions.VERSION]` table; not a key
    version: VersionText = key("The version to build or install.")
    source: Source = key("Where the code comes from. Omitted: the index's sdist.", Source())
    prebuilt: Prebuilt | None = key("Install a published wheel in place of building.", None)
    enabled: bool = key("`false` leaves the package out, usually for one target.", True)
    build_requires: tuple[RequirementText, ...] = key(
        "Needed to build. A change there rebuilds it.", ()
    )
    requires: tuple[RequirementText, ...] = key(
        "The declared packages that it needs at run time.", (), feeds="smoke"
    )
    pythons: tuple[PythonTag, ...] | None = key(
        "Narrows the target's interpreters.", None, feeds="nothing"
    )
    abi: Literal["cpython", "abi3", "py3"] = key(
        "With `abi3` or `py3`, one build serves several interpreters.", "cpython"
    )
    build_python: PythonTag | None = key(
        "What builds an `abi3` or `py3` wheel. Omitted: the oldest available.",
        None,
        feeds="nothing",
    )
    system_packages: tuple[SystemPackage, ...] = key("Root packages needed to build.", ())
    env: Mapping[VariableName, str] = key("Environment variables for the build.", {})
    config_settings: Mapping[str, str | tuple[str, ...]] = key("Passed to the backend.", {})
    compiler: Literal["gcc", "clang"] = key("`clang` also links with lld.", "gcc")
    accelerate: bool = key("`false` emulates the compilers too.", True)
    host_python: bool = key("`false` emulates every Python, but not the compilers.", True)
    host_java: bool = key("`false` emulates the JVM, but not the compilers.", True)
    network: bool = key("Let the whole build reach the network.", False)
    on_host: bool = key("Build on the machine itself, not in the target's root.", False)
    needs_libpython: bool = key("Require libpython, and get its static one too.", False)
    source_folder: InnerPath | None = key("The name that the source folder must have.", None)
    extra_sources: tuple[ExtraSource, ...] = key("More sources, put inside the main one.", ())
    patches: tuple[Patch, ...] = key("Patches by URL, and conditions for patch files.", ())
    substitutions: tuple[Substitution, ...] = key("Replacements of text in the source.", ())
    stages: tuple[Stage, ...] = key("Commands that run before the wheel is made.", ())
    graft: Graft | None = key("Replace a released wheel's native files.", None)
    tool: Tool | None = key("Yield programs, not a wheel.", None)
    library: bool = key("Yield a C or C++ library, built once, and not a wheel.", False)
    cibuildwheel: bool = key("Honour the source's `[tool.cibuildwheel]` table.", False)
    pins: tuple[VersionCheck, ...] = key("Check that the source pins our versions.", ())
    expect: Expect = key("Paths and build targets that must exist.", Expect())
    repair: Repair = key("Libraries to leave out of the wheel.", Repair())
    licenses: tuple[InnerPath, ...] = key("Licence files to add to the wheel. Globs match.", ())
    fix_version: bool = key("Set the built wheel's version to `version`.", False)
    native: bool | None = key(
        "Whether a pure wheel is an error. Omitted: yes, if the source has code to compile "
        "and `abi` is not `py3`.",
        None,
    )
    audit_allow: tuple[str, ...] = key("Ids of audit errors to take as warnings.", ())
    audit_accept: tuple[Accepted, ...] = key("Single warnings that need no action.", ())
    audit_deny: tuple[AuditWarning, ...] = key("Ids of audit warnings to take as errors.", ())
    smoke: Smoke = key("How the installed wheel is tested.", Smoke(), feeds="smoke")
    runner: str | None = key("The CI runner label. Omitted: the target's.", None, feeds="nothing")
    smoke_runner: str | None = key(
        'The label for its smokes. Omitted: the target\'s. `""`: none.', None, feeds="nothing"
    )
    timeout: int | None = key("Minutes in CI. Omitted: the target's.", None, feeds="nothing")
    disk: int | None = key("Free gigabytes needed. Omitted: the target's.", None, feeds="nothing")
    stall_timeout: int = key("Seconds that a command may make no progress.", 600, feeds="nothing")
    memory_per_job: int = key("Gigabytes that one compiler may use.", 1, feeds="nothing")

    @property
    def has_wheel(self) -> bool:
        return not (self.tool or self.library)

    @property
    def id(self) -> Name:
        """Unique in a target, and the start of its sessions' names: `numpy` or `numpy-1.26.4`."""
        return self.name if self.is_default else Name(f"{self.name}-{self.version}")

    @property
    def place(self) -> tuple[str, ...]:
        """The keys that lead to its table."""
        return ("package", self.name, *(() if self.is_default else ("versions", self.version)))

    @property
    def table(self) -> str:
        """Its table's header, for a message: `package.numpy.versions."1.26.4"`."""
        return dotted(self.place)


@dataclass(frozen=True, kw_only=True)
class Root:
    """Where commands run. `"host"` is read as a root with neither key."""

    debian: str | None = key("A Debian suite, such as `trixie`.", None)
    image: str | None = key(
        "An OCI image: `registry/name:tag`, or `oci:FOLDER`.", None, filled=True
    )


@dataclass(frozen=True, kw_only=True)
class InterpreterArchive:
    """A relocatable CPython: an archive that holds `bin/python3.X` and `lib/`."""

    url: Url | None = key("Where to download it.", None)
    path: str | None = key("A local archive, relative to packages.toml.", None, filled=True)
    sha256: Sha256 | None = key("The archive's hash. Omitted: recorded at first download.", None)


@dataclass(frozen=True, kw_only=True)
class Target:
    """One `[target.NAME]` table."""

    name: str  # the table's name, not a key
    platform: PlatformTag = key("The oldest system that every wheel must load on.")
    pythons: tuple[PythonTag, ...] = key("The interpreters to build for.", feeds="nothing")
    root: Root = key('`{ debian = "trixie" }`, `{ image = "..." }` or `"host"`.', filled=False)
    interpreters: Mapping[PythonTag, InterpreterArchive] = key(
        "Archives to take interpreters from.", {}
    )
    index_for: Mapping[Name, Url] = key("The only index for each named undeclared package.", {})
    system_packages: tuple[SystemPackage, ...] = key("Root packages for every build.", ())
    env: Mapping[VariableName, str] = key("Environment variables for every build.", {})
    host_wheels: tuple[Name, ...] = key(
        "Build tools whose machine code is to come from the host's wheel of the same version.",
        ("cmake", "cython", "markupsafe", "ninja", "patchelf", "pyyaml"),
    )
    runner: str = key("The CI runner label.", "ubuntu-24.04", feeds="nothing")
    smoke_runner: str | None = key(
        "The CI runner label for smokes. With it, an emulated pass is not enough to publish.",
        None,
        feeds="nothing",
        filled=True,
    )
    timeout: int = key("Minutes allowed for each CI job.", 360, feeds="nothing")
    disk: int = key("Free gigabytes needed for each build.", 1, feeds="nothing")

    @property
    def arch(self) -> str:
        return TargetSystem.require(self.platform).arch


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The whole file. `recipes[target][recipe.id]` holds each target's enabled recipes."""

    default_target: str | None
    targets: Mapping[str, Target]
    recipes: Mapping[str, Mapping[Name, Recipe]]

    @property
    def all_recipes(self) -> list[Recipe]:
        """Of every target, so a package comes once for each target that has it."""
        return [recipe for recipes in self.recipes.values() for recipe in recipes.values()]
