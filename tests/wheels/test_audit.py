import json
import subprocess
import sys
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from commands import wheelgraph
from native_wheels import HOST, compile_c, install, make_wheel, members
from wheelgraph.wheels.audit import audit

TAG = "cp313-cp313-manylinux_2_39_riscv64"
HOST_TAG = f"py3-none-manylinux_2_39_{HOST}"
EXTENSION = "demo/x.cpython-313-riscv64-linux-gnu.so"


def found(wheel, **options):
    return [(finding.severity, finding.id) for finding in audit(wheel, **options)]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compile_c(tmp_path_factory.mktemp("library") / "libbase.so.1", "int base;")


@pytest.mark.parametrize(
    ("member", "tag", "expected"),
    [
        (EXTENSION, TAG, []),
        ("demo/x.abi3.so", "cp312-abi3-manylinux_2_39_riscv64", []),
        ("demo/x.so", "py3-none-manylinux_2_39_aarch64", [("error", "machine")]),
        (EXTENSION, "py3-none-any", [("error", "machine")]),
        ("demo/sample.so", "py3-none-any", [("warning", "machine")]),
        ("demo/x.cpython-313-x86_64-linux-gnu.so", TAG, [("error", "extension-suffix")]),
        ("demo/x.cpython-313-riscv64-linux-musl.so", TAG, [("error", "extension-suffix")]),
        ("demo/x.cpython-313t-riscv64-linux-gnu.so", TAG, [("error", "extension-suffix")]),
        (EXTENSION, "cp313-cp313t-linux_riscv64", [("error", "extension-suffix")]),
        (EXTENSION, "cp313-abi3-linux_riscv64", [("error", "extension-suffix")]),
        (EXTENSION, "py3-none-linux_riscv64", [("error", "extension-suffix")]),
        ("demo/x.abi3.so", "cp314-cp314t-linux_riscv64", [("error", "extension-suffix")]),
    ],
)
def test_machine_and_suffix_agree_with_the_tag(tmp_path, library, member, tag, expected):
    assert found(make_wheel(tmp_path, {member: library}, tag)) == expected


def test_soft_float_is_the_wrong_abi(tmp_path):
    soft = compile_c(tmp_path / "x.so", "", "-nostdlib", "-march=rv64imac", "-mabi=lp64")
    assert found(make_wheel(tmp_path, {EXTENSION: soft}, TAG)) == [("error", "machine")]


@pytest.mark.parametrize(("glibc", "errors"), [(27, 1), (31, 1), (33, 1), (34, 0), (99, 0)])
def test_symbol_versions_agree_with_the_oldest_tag(tmp_path, glibc, errors):
    program = compile_c(tmp_path / "tool", "int main(void) { return 0; }", shared=False)
    tag = f"py3-none-manylinux_2_{glibc}_riscv64.manylinux_3_0_riscv64"
    findings = audit(make_wheel(tmp_path, {"demo/tool": program}, tag))
    assert [(f.id, "GLIBC_2.34" in f.message) for f in findings] == [
        ("symbol-version", True)
    ] * errors


def test_ceiling_and_purity(tmp_path, library):
    native = make_wheel(tmp_path, {EXTENSION: library}, TAG)
    assert found(native, platform="manylinux_2_39_riscv64", expect_native=True) == []
    assert found(native, platform="manylinux_2_38_riscv64") == [("error", "platform")]
    for tag in (TAG, "py3-none-any"):
        pure = make_wheel(tmp_path, {"demo.py": ""}, tag)
        assert found(pure, platform="manylinux_2_39_riscv64") == []
        assert found(pure, expect_native=True) == [("error", "not-native")]


def test_record(tmp_path):
    wheel = make_wheel(tmp_path, {"changed.py": "1", "gone.py": "", "same.py": ""}, TAG)
    files = members(wheel) | {"changed.py": b"2", "new.py": b""}
    del files["gone.py"]
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    assert [(f.severity, f.id, f.subject) for f in audit(wheel)] == [
        ("error", "record", name) for name in ("changed.py", "gone.py", "new.py")
    ]


def test_renamed_wheel(tmp_path):
    wheel = make_wheel(tmp_path, {"demo.py": ""}, TAG).rename(tmp_path / "demo-2-py3-none-any.whl")
    assert found(wheel) == [("error", "metadata"), ("warning", "metadata")]


def test_needed_libraries(tmp_path, library):
    def needing(rpath, files=None, **options):
        user = compile_c(tmp_path / "x.so", "", library, f"-Wl,-rpath,{rpath}")
        return make_wheel(tmp_path, {EXTENSION: user, **(files or {})}, TAG, **options)

    inside = {"demo/lib/libbase.so.1": library}
    assert found(needing("$ORIGIN/lib", inside)) == []
    assert found(needing("$ORIGIN", inside)) == [("warning", "unreached-library")]

    base = make_wheel(tmp_path, {"base/lib/libbase.so.1": library}, TAG, name="base")
    wheel = needing("$ORIGIN/../base/lib")
    assert found(wheel) == [("error", "missing-library")]
    assert found(wheel, exclude=["libbase.so"]) == found(wheel, exclude=["libb*"]) == []
    assert found(wheel, exclude=["libbas.so"]) == [("error", "missing-library")]
    assert found(wheel, dependencies=[base]) == []
    (finding,) = audit(needing("$ORIGIN/../../base/lib"), dependencies=[base])
    assert 'runpath = ["base/lib"]' in finding.fix

    metadata = "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\nRequires-Dist: base>=1\n"
    wheel = needing("$ORIGIN/../base/lib", metadata=metadata)
    assert found(wheel) == [("warning", "missing-library")]
    empty = make_wheel(tmp_path, {"base/__init__.py": ""}, TAG, name="base")
    assert found(wheel, dependencies=[empty]) == [("error", "missing-library")]


@pytest.mark.parametrize(
    ("rpath", "severity"),
    [
        ("$ORIGIN:/build/src/lib", "error"),
        ("/opt/env/lib/python3.13/site-packages/base/lib", "error"),
        ("/usr/local/lib", "warning"),
        ("lib", "warning"),
    ],
)
def test_runpath(tmp_path, rpath, severity):
    extension = compile_c(tmp_path / "x.so", "", f"-Wl,-rpath,{rpath}")
    assert found(make_wheel(tmp_path, {EXTENSION: extension}, TAG)) == [(severity, "runpath")]


def test_vendored_licenses(tmp_path):
    texts = {
        "LICENSE": "own terms",
        "third-party/shipped/LICENSE.MIT": "shipped\nterms",
        "third-party/lacking/COPYING": "lacking terms",
        "third-party/lacking/license.py": "",
        "module/.git": "gitdir: elsewhere",
        "module/LICENSE": "module terms",
        "docs/license.rst": "a page",
    }
    for name, text in texts.items():
        (tmp_path / "src" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "src" / name).write_text(text)
    wheel = make_wheel(tmp_path, {"demo/NOTICES": "First:\r\n  shipped terms\r\n"}, TAG)
    assert [(f.severity, f.subject) for f in audit(wheel, source=tmp_path / "src")] == [
        ("warning", "module/LICENSE"),
        ("warning", "third-party/lacking/COPYING"),
    ]


OWN_COPY = "int probe_cpu(void) { return 2; } int answer(void) { return probe_cpu(); }"
LOAD = "import ctypes, os, sys\npath = os.path.dirname(__file__) + '/lib/' + f'libdeps{\".so\"}'\n"
GLOBAL = LOAD + "ctypes.CDLL(path, mode=ctypes.RTLD_GLOBAL)\n"
FLAGS = "import os, sys\nsys.setdlopenflags(os.RTLD_GLOBAL | os.RTLD_NOW)\nfrom . import _base\n"
SWITCH = "import os, sys\nif 'BASE_DEBUG' in os.environ:\n" + "".join(
    f"    {line}\n" for line in FLAGS.splitlines()
)


@pytest.fixture(scope="module")
def base_files(tmp_path_factory):
    """A package whose libraries reach the one that defines `probe_cpu` only through NEEDED."""
    folder = tmp_path_factory.mktemp("base")
    core = compile_c(folder / "libcore.so", "int probe_cpu(void) { return 1; }", arch=HOST)
    module = """
        void *PyModuleDef_Init(void *);
        static struct { long head[5]; const char *name; long rest[7]; } def = {{1}, "_base"};
        void *PyInit__base(void) { return PyModuleDef_Init(&def); }"""
    flags = [core, "-Wl,-rpath,$ORIGIN:$ORIGIN/lib"]
    return {
        "base/lib/libcore.so": core,
        "base/lib/libdeps.so": compile_c(folder / "libdeps.so", "", *flags, arch=HOST),
        "base/_base.so": compile_c(folder / "_base.so", module, *flags, arch=HOST),
    }


def is_overridden(tmp_path, *wheels):
    """Ask the real loader whose `probe_cpu` the wheel gets."""
    for wheel in wheels:
        install(wheel, tmp_path / "site")
    script = "import base, ctypes; print(ctypes.CDLL('demo/x.so').answer())"
    return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path / "site") == b"1\n"


@pytest.mark.parametrize(
    ("init", "code", "flags", "severity"),
    [
        (GLOBAL, OWN_COPY, [], "error"),
        (FLAGS, OWN_COPY, [], "error"),
        (SWITCH, OWN_COPY, [], "warning"),
        (GLOBAL, OWN_COPY, ["-Wl,-Bsymbolic"], "warning"),
        (GLOBAL, '__attribute__((visibility("hidden"))) ' + OWN_COPY, [], None),
        (LOAD + "ctypes.CDLL(path)  # not RTLD_GLOBAL\n", OWN_COPY, [], None),
    ],
    ids=["cdll", "dlopenflags", "debug-switch", "symbolic", "hidden", "local"],
)
def test_override_is_an_error_when_it_happens(tmp_path, base_files, init, code, flags, severity):
    base = make_wheel(tmp_path, {**base_files, "base/__init__.py": init}, HOST_TAG, name="base")
    own = compile_c(tmp_path / "x.so", code, *flags, arch=HOST)
    wheel = make_wheel(tmp_path, {"demo/x.so": own}, HOST_TAG)

    findings = audit(wheel, dependencies=[base])

    assert [f.severity for f in findings] == ([severity] if severity else [])
    assert all("probe_cpu" in f.message and "base's libcore.so" in f.message for f in findings)
    assert is_overridden(tmp_path, base, wheel) == (severity == "error")


@pytest.mark.parametrize("severity", ["error", "warning"])
def test_override_by_link_order(tmp_path, base_files, severity):
    base = make_wheel(tmp_path, {**base_files, "base/__init__.py": ""}, HOST_TAG, name="base")
    own = compile_c(tmp_path / "libown.so", OWN_COPY, arch=HOST)
    order = [base_files["base/lib/libcore.so"], own][:: 1 if severity == "error" else -1]
    rpath = "-Wl,-rpath,$ORIGIN:$ORIGIN/../base/lib"
    files = {"demo/x.so": compile_c(tmp_path / "x.so", "", *order, rpath, arch=HOST)}
    wheel = make_wheel(tmp_path, {**files, "demo/libown.so": own}, HOST_TAG)
    assert found(wheel, dependencies=[base]) == [(severity, "overridden-symbol")]
    assert is_overridden(tmp_path, base, wheel) == (severity == "error")


@pytest.mark.parametrize(
    ("name", "is_same"), [("libcpu-0a1b2c3d.so.1", True), ("libcpu.so", False)]
)
def test_a_library_that_both_wheels_bundled_does_not_override_itself(tmp_path, name, is_same):
    both = compile_c(tmp_path / name, OWN_COPY, arch=HOST)
    base = make_wheel(tmp_path, {f"base.libs/{name}": both}, HOST_TAG, name="base")
    user = compile_c(tmp_path / "x.so", "", both, "-Wl,-rpath,$ORIGIN/../demo.libs", arch=HOST)
    wheel = make_wheel(tmp_path, {"demo/x.so": user, f"demo.libs/{name}": both}, HOST_TAG)
    expected = [] if is_same else [("warning", "overridden-symbol")]
    assert found(wheel, dependencies=[base]) == expected


@pytest.mark.parametrize(
    "code", ["__attribute__((weak)) " + OWN_COPY, OWN_COPY.replace("{ return 2; }", ";")]
)
def test_weak_copies_and_imports_are_not_findings(tmp_path, base_files, code):
    base = make_wheel(tmp_path, {**base_files, "base/__init__.py": GLOBAL}, HOST_TAG, name="base")
    files = {"demo/x.so": compile_c(tmp_path / "x.so", code, arch=HOST)}
    assert found(make_wheel(tmp_path, files, HOST_TAG), dependencies=[base]) == []


def test_truncated_library(tmp_path, library):
    wheel = make_wheel(tmp_path, {EXTENSION: library.read_bytes()[:900]}, TAG)
    assert found(wheel) == [("error", "damaged-elf")]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(-1600, 900), st.integers(0, 255)), min_size=8, max_size=60))
def test_damage_gives_findings_and_no_crash(tmp_path_factory, library, edits):
    content = bytearray(library.read_bytes())
    for offset, value in edits:
        content[offset] = value
    folder = tmp_path_factory.mktemp("damage")
    base = make_wheel(folder, {"base/libbase.so.1": bytes(content)}, TAG, name="base")
    findings = audit(make_wheel(folder, {EXTENSION: bytes(content)}, TAG), dependencies=[base])
    assert {finding.subject for finding in findings} <= {EXTENSION}


def test_command_needs_no_project(tmp_path, library):
    user = compile_c(tmp_path / "x.so", "", library)
    bad = make_wheel(tmp_path, {EXTENSION: user}, TAG)
    pure = make_wheel(tmp_path, {"pure.py": ""}, "py3-none-any", name="pure")

    done = wheelgraph("audit", "--json", "--native", bad, pure, cwd=tmp_path)
    assert done.returncode == 1
    assert [(row["id"], row["subject"]) for row in json.loads(done.stdout)] == [
        ("missing-library", f"{bad.name}: {EXTENSION}"),
        ("not-native", pure.name),
    ]
    done = wheelgraph("audit", "--exclude", "libbase.so", bad, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, f"{bad.name}: no findings\n")


def test_command_uses_the_recipe(tmp_path, library):
    (tmp_path / "packages.toml").write_text("""
        format = 1
        default-target = "other"
        target.other = { platform = "linux_aarch64", pythons = ["cp313"], root = "host" }
        target.old = { platform = "manylinux_2_31_riscv64", pythons = ["cp313"], root = "host" }
        package.base = { version = "1.0" }
        package.demo = { version = "1.0", requires = ["base"], repair.exclude = ["libgone.so"] }
    """)
    make_wheel(tmp_path / "wheelhouse/old", {"base/libbase.so.1": library}, TAG, name="base")
    gone = compile_c(tmp_path / "libgone.so", "")
    user = compile_c(tmp_path / "x.so", "", library, gone, "-Wl,-rpath,$ORIGIN/../base")
    done = wheelgraph(
        "-C", tmp_path, "audit", "--json", make_wheel(tmp_path, {"d/x.so": user}, TAG)
    )
    (finding,) = json.loads(done.stdout)
    assert "manylinux_2_31_riscv64 does not allow" in finding["message"]


@pytest.mark.parametrize("kind", ["absent", "text", "zip", "misnamed"])
def test_command_refuses_what_is_not_a_wheel(tmp_path, kind):
    path = tmp_path / "demo-1.0-py3-none-any.whl"
    if kind == "text":
        path.write_text("<html>")
    elif kind == "zip":
        zipfile.ZipFile(path, "w").close()
    elif kind == "misnamed":
        path = make_wheel(tmp_path, {}).rename(tmp_path / "demo.zip")
    done = wheelgraph("audit", path, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert path.name in done.stderr
    assert "Traceback" not in done.stderr
