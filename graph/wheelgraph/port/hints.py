"""The facts in hints.toml."""

from __future__ import annotations

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def hints() -> dict[str, Any]:
    return tomllib.loads(files("wheelgraph.port").joinpath("hints.toml").read_text("utf-8"))
