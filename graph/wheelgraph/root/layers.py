"""Stack an image's layers into one folder, as an ordinary user."""

from __future__ import annotations

import os
from pathlib import Path

from wheelgraph.archive_entries import read_entries
from wheelgraph.archives import TreeWriter, links_in, resolve_within

_WHITEOUT = ".wh."
_OPAQUE = ".wh..wh..opq"


def add_layer(layer: Path, tree: Path) -> None:
    """Unpack a layer over `tree`. Devices are left out: the sandbox supplies its own."""
    writer = TreeWriter(tree, as_root=True)
    # A whiteout hides only what lower layers wrote, wherever it stands in its own layer.
    own: set[Path] = {tree}
    with read_entries(layer) as entries:
        for entry in entries:
            name = entry.parts[-1] if entry.parts else ""
            if not name.startswith(_WHITEOUT):
                _claim(writer.add(entry), own)
                continue
            folder = writer.folder(entry.parts[:-1])
            _claim(folder, own)
            if name == _OPAQUE:
                _hide(folder, own, writer)
            elif (hidden := name.removeprefix(_WHITEOUT)) not in ("", ".", ".."):
                _hide(folder / hidden, own, writer)


def _claim(path: Path, own: set[Path]) -> None:
    while path not in own:
        own.add(path)
        path = path.parent


def _hide(path: Path, own: set[Path], writer: TreeWriter) -> None:
    if path not in own:
        writer.remove(path)
    elif path.is_dir() and not path.is_symlink():
        for child in list(path.iterdir()):
            _hide(child, own, writer)


def confine_links(tree: Path) -> None:
    """Rewrite links so that they mean the same from the host as from inside the root."""
    links = list(links_in(tree))
    for link in links:
        if (target := link.readlink()).is_absolute():
            up = [".."] * (len(link.relative_to(tree).parts) - 1)
            _relink(link, Path(*up, *target.parts[1:]))
    # Inside the root, `..` stops at the top. On the host it would climb out.
    climbing = {
        link: resolve_within(tree, parts, as_root=True)
        for link in links
        if resolve_within(tree, parts := link.relative_to(tree).parts) is None
    }
    for link, place in climbing.items():
        if place is None:
            link.unlink()  # a loop
        else:
            _relink(link, Path(os.path.relpath(tree.joinpath(*place), link.parent)))


def _relink(link: Path, target: Path) -> None:
    link.unlink()
    link.symlink_to(target)
