"""The pages of a static index: HTML (PEP 503) and JSON (PEP 691), with relative links."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packaging.metadata import parse_email
from packaging.utils import parse_wheel_filename

from wheelgraph.files import write_atomically
from wheelgraph.index.metadata import metadata_bytes

_API_VERSION = "1.1"
_META = {"api-version": _API_VERSION}


def write_pages(folder: Path, hashes: Mapping[str, str]) -> None:
    """`hashes` has every file ever published. One that is gone from `files/` is not listed."""
    projects: dict[str, list[Path]] = defaultdict(list)
    for filename in sorted(hashes, key=lambda name: (parse_wheel_filename(name)[:3], name)):
        wheel = folder / "files" / filename
        projects[parse_wheel_filename(filename)[0]] += [wheel] if wheel.is_file() else []
    for name, wheels in projects.items():
        files = [_entry(wheel, hashes[wheel.name]) for wheel in wheels]
        versions = list(dict.fromkeys(str(parse_wheel_filename(w.name)[1]) for w in wheels))
        page = {"meta": _META, "name": name, "versions": versions, "files": files}
        _write_page(folder / "simple" / name, f"Links for {name}", list(map(_anchor, files)), page)
    listed = [name for name, wheels in projects.items() if wheels]
    anchors = [f'<a href="{quote(name)}/">{escape(name)}</a>' for name in listed]
    page = {"meta": _META, "projects": [{"name": name} for name in listed]}
    _write_page(folder / "simple", "Simple index", anchors, page)
    _write(folder / ".nojekyll", b"")  # GitHub Pages then serves the files as they are


def _entry(wheel: Path, sha256: str) -> dict[str, Any]:
    metadata = metadata_bytes(wheel, str(wheel))
    _write(wheel.with_name(f"{wheel.name}.metadata"), metadata)
    requires_python = parse_email(metadata)[0].get("requires_python")
    return {
        "filename": wheel.name,
        "url": f"../../files/{quote(wheel.name)}",
        "hashes": {"sha256": sha256},
        "size": wheel.stat().st_size,
        "core-metadata": {"sha256": hashlib.sha256(metadata).hexdigest()},
        **({"requires-python": requires_python} if requires_python else {}),
    }


def _anchor(entry: Mapping[str, Any]) -> str:
    metadata = f"sha256={entry['core-metadata']['sha256']}"
    attributes = {
        "href": f"{entry['url']}#sha256={entry['hashes']['sha256']}",
        "data-requires-python": entry.get("requires-python"),
        "data-core-metadata": metadata,
        "data-dist-info-metadata": metadata,  # its name before PEP 714
    }
    text = " ".join(f'{name}="{escape(value)}"' for name, value in attributes.items() if value)
    return f"<a {text}>{escape(entry['filename'])}</a>"


def _write_page(folder: Path, title: str, anchors: list[str], data: object) -> None:
    lines = [
        "<!DOCTYPE html>",
        '<html lang="en"><head><meta charset="utf-8">',
        f'<meta name="pypi:repository-version" content="{_API_VERSION}">',
        f"<title>{escape(title)}</title></head><body>",
        *(f"{anchor}<br>" for anchor in anchors),
        "</body></html>\n",
    ]
    _write(folder / "index.html", "\n".join(lines).encode())
    _write(folder / "index.json", f"{json.dumps(data, indent=1)}\n".encode())


def _write(path: Path, content: bytes) -> None:
    # An untouched file keeps its time, so that a sync does not upload it again.
    if not path.is_file() or path.read_bytes() != content:
        write_atomically(path, content)
