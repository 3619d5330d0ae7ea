"""Hand values to later steps and jobs of a GitHub Actions run."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path


def compact(value: object) -> str:
    """JSON on one line, so that no text in it can start another output."""
    return json.dumps(value, separators=(",", ":"))


def set_outputs(values: Mapping[str, object]) -> None:
    """Outside a run this does nothing."""
    if path := os.environ.get("GITHUB_OUTPUT"):
        with Path(path).open("a", encoding="utf-8") as file:
            file.writelines(f"{name}={compact(value)}\n" for name, value in values.items())
