"""Print the JSON Schema of packages.toml, for an editor's completion and checks.

Example:
  wheelgraph schema > packages.schema.json

Then start packages.toml with the line `#:schema ./packages.schema.json`.
"""

from __future__ import annotations

import argparse
import json

from wheelgraph.manifest.schema import json_schema


def configure(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    print(json.dumps(json_schema(), indent=2))
    return 0
