"""Name the first real error in a failed log, its likely cause and the remedy.

Any build's log will do, at any size, with or without timestamps and colours. A project's
signatures.toml adds faults of its own. The exit status is 0 whether or not a cause is found.

Examples:
  wheelgraph explain build.log
  wheelgraph explain build.log --json          likeliest first; [] if unknown
  gh run view --log-failed | wheelgraph explain -
"""

from __future__ import annotations

import argparse
from dataclasses import asdict
from pathlib import Path

from wheelgraph.cli.output import add_json_flag, print_json
from wheelgraph.explain.render import describe
from wheelgraph.explain.scan import explain


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", metavar="LOG", type=Path, help="a file, or - for standard input")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    log = args.log
    if str(log) != "-" and not log.exists() and (args.directory / log).exists():
        log = args.directory / log
    explanation = explain(log, args.directory)
    if args.json:
        print_json([asdict(diagnosis) for diagnosis in explanation.diagnoses])
    else:
        print(describe(explanation))
    return 0
