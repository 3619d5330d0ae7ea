"""Ask the target's interpreter, once for each wheel, what compiled_modules.toml wants to know."""

from __future__ import annotations

import tomllib
from collections.abc import Iterable
from pathlib import Path

from wheelgraph.distros.debian.tools import digests_of
from wheelgraph.fs import digest_of, remove
from wheelgraph.hosttools import bets
from wheelgraph.hosttools.build_root import BuildRoot
from wheelgraph.kept import read_record, write_record
from wheelgraph.sandbox.bubblewrap import Sandbox
from wheelgraph.sandbox.scripts import SCRIPTS


def ask_ahead(root: BuildRoot, sandbox: Sandbox, site: Path, wheels: Iterable[Path]) -> None:
    """Leave the answers for inside/compiled_modules.py.

    `wheels` are the folders in the cache that were linked into `site`; their paths identify them.
    """
    script, folder = sandbox.work / SCRIPTS / "answer.py", sandbox.work / bets.FOLDER / "modules"
    if not script.exists():  # Python is emulated.
        return
    remove(folder)
    folder.mkdir(parents=True)
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    for wheel in wheels:
        for name in tables.keys() & {path.name.partition(".")[0] for path in wheel.glob("*")}:
            question = ["about_module", ascii((name, sandbox.inside(site), tables[name]))]
            pins = [*digests_of("python", root.pins), str(root.python.pin)]
            key = digest_of([script.read_text(), *question, str(wheel), *pins])
            record, file = root.cache / "unpacked" / f"answers-{key[:32]}" / name, folder / name
            if kept := read_record(record):
                file.write_bytes(kept)
                continue
            command = [root.python_program, "-ISB", *map(sandbox.inside, (script, file)), *question]
            done = sandbox.ask(command)
            if done.returncode or done.stdout or done.stderr:
                remove(file)  # A script that imports it will find out the same.
            else:
                write_record(record, file.read_bytes())
