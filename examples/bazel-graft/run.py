"""Have real Bazel fetch, patch, build and graft a riscv64 wheel, and run its smoke under QEMU.

    python examples/bazel-graft/run.py

Needs an x86_64 machine with cc, riscv64-linux-gnu-gcc and Bazel 7 on PATH. Builds see only /usr
and /opt, so Bazel and its JDK must be there:

    micromamba create -p /opt/bazel -c conda-forge bazel=7.4.1
    export PATH=/opt/bazel/bin:$PATH  # first, so that Bazel finds its own JDK

A graft starts from a released wheel. This project has none, so the script first makes an x86_64
wheel and an index that holds it. Arguments are passed on to Nox.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE / "src/tally"
TAG = "py3-none-manylinux_2_17_x86_64"
PROGRAMS = ("bazel", "cc", "riscv64-linux-gnu-gcc")


def release(tree: Path, wheels: Path) -> None:
    shutil.copytree(SOURCE / "python", tree)
    (tree / "tally/frontend.js").write_text("// made at release, by tools that riscv64 lacks\n")
    compiler = ["cc", "-shared", "-fPIC", f"-I{SOURCE}/elsewhere/bits", f"{SOURCE}/tally.c"]
    subprocess.run([*compiler, "-o", tree / "tally/libtally.so"], check=True)
    (info := tree / "tally-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: tally\nVersion: 1.0\n")
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {TAG}\n")
    (info / "RECORD").touch()  # The graft writes its own.
    archive = Path(shutil.make_archive(str(wheels / "tally"), "zip", tree))
    wheel = archive.rename(wheels / f"tally-1.0-{TAG}.whl")
    (wheels / "index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>\n')


def main(scratch: Path) -> int:
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        print(f"not on PATH: {', '.join(missing)}\n\n{__doc__}", file=sys.stderr)
        return 2
    release(scratch / "tree", scratch / "simple/tally")
    env = {**os.environ, "UV_DEFAULT_INDEX": (scratch / "simple").as_uri()}
    nox = [sys.executable, "-m", "nox", "-s", "tally-cp313", *sys.argv[1:]]
    return subprocess.run(nox, cwd=HERE, env=env, check=False).returncode


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder)))
