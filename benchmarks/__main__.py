"""Measure each named benchmark's two sides in one run, and print their ratio."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from benchmarks.rows import ASKING, EASY, Benchmarks
from wheelgraph.fs import remove
from wheelgraph.kept import cache_folder

ROWS = {name.replace("_", "-"): row for name, row in vars(Benchmarks).items() if name[0] != "_"}
TABLE = [*ROWS][: [*ROWS].index("bazel")]


def main() -> None:
    summaries = {name: row.__doc__ for name, row in ROWS.items()}
    summaries["table"] = f"All from {TABLE[0]} to {TABLE[-1]}."
    listing = "\n".join(f"  {name:<15}{summary}" for name, summary in summaries.items())
    parser = argparse.ArgumentParser(
        prog="nox -s bench --",
        description=__doc__,
        epilog=f"benchmarks:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument(
        "--compiler", choices=("gcc", "clang"), default="gcc", help="in Debian roots"
    )
    parser.add_argument(
        "--suite", default="trixie", help="for pytorch-tokenizers; forky has two interpreters"
    )
    parser.add_argument("--second-python", default="cp314", metavar="TAG")
    parser.add_argument(
        "--package", action="append", choices=(*EASY, *ASKING), help="for `cold`, only these"
    )
    parser.add_argument("--keep", action="store_true", help="keep the logs and wheels")
    args = parser.parse_args()
    if not args.names or not set(args.names) <= set(summaries):
        parser.print_help()
        raise SystemExit(2 if args.names else 0)
    # Beside the cache, because trees are linked from it.
    cache_folder().mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="bench-", dir=cache_folder()))
    benchmarks = Benchmarks(folder, args.suite, args.second_python, args.compiler, args.package)
    names = [row for name in args.names for row in (TABLE if name == "table" else [name])]
    try:
        for name in dict.fromkeys(names):
            for label, work, against in ROWS[name](benchmarks):
                wall, cpu = work.wall / against.wall, work.cpu / against.cpu
                print(
                    f"{label}: {wall:.2f}x wall, {cpu:.2f}x CPU\n  {work}\n  {against}", flush=True
                )
    finally:
        if args.keep:
            print(f"kept {folder}")
        else:
            remove(folder)


if __name__ == "__main__":
    main()
