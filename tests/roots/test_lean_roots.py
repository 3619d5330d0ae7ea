"""A root holds only what builds read, and gets the rest when one reaches for it."""

import re

import pytest

from wheelgraph.distros.base import Contents
from wheelgraph.distros.debian.trees import Debian
from wheelgraph.index.downloads import Downloads
from wheelgraph.platforms import host_architecture

BUILD = "demo-cp313-build"


def said(project, script, **keys):
    stage = {"name": "ask", "run": ["sh", "-c", f"echo said= $({script})"]}
    project.add("demo", stages=[stage], **keys)
    project.passes("-s", BUILD)
    log = project.log(BUILD)
    return re.search(r"(?m)^said= ?(.*)", log)[1], "from a clean tree" in log


@pytest.mark.parametrize(
    ("script", "answer", "is_redone"),
    [
        ("echo __riscv_xlen | cc -E -P -; git --version >&2; cmake -E true", "64", False),
        ("echo __riscv | /usr/libexec/gcc/*/14/cc1 -E -P -quiet -nostdinc", "1", True),
        ("readelf -h /usr/bin/cmake | grep -o RISC-V", "RISC-V", True),
    ],
)
def test_the_roots_own_compiler_comes_only_when_it_is_wanted(riscv, script, answer, is_redone):
    assert said(riscv, script) == (answer, is_redone)


def test_the_static_libpython_comes_with_needs_libpython(riscv):
    script = "find /usr/lib/python3.13 -name 'libpython3.13.a' | wc -l"
    assert said(riscv, script)[0] == "0"
    assert said(riscv, script, needs_libpython=True)[0] == "1"


def test_after_fetch_a_build_can_reach_for_it_offline(riscv, debian_cache):
    stage = {
        "name": "ask",
        "run": ["sh", "-c", "/usr/libexec/gcc/*/14/cc1plus --version </dev/null"],
    }
    riscv.add("demo", stages=[stage])
    assert riscv.wheelgraph("fetch", BUILD).returncode == 0
    assert [*debian_cache.glob("downloads/*/git_*_riscv64.deb")]
    riscv.passes("-s", BUILD, "--", "--offline")


def test_one_emulator_is_unpacked_and_its_archive_is_not_kept(debian_cache):
    (debian_cache / "downloads").unlink()  # Other tests may have fetched it.
    downloads = Downloads(debian_cache)
    debian = Debian(debian_cache, downloads, "trixie", host_architecture())
    tree = debian.tree(["qemu-user"], "tool", Contents(emulator="sparc"))
    assert [path.name for path in tree.glob("usr/bin/qemu-*")] == ["qemu-sparc"]
    (pin,) = (it for it in debian.lists.resolve(["qemu-user"], "tool") if it.name == "qemu-user")
    assert not downloads.cached(pin.digest, pin.file.rpartition("/")[2])
