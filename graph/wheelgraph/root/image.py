"""A root from an OCI image, with no daemon and no privileges."""

from __future__ import annotations

import hashlib
import json
import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from wheelgraph.errors import InputError, WheelgraphError
from wheelgraph.files import PARTIAL_PREFIX, remove, write_atomically
from wheelgraph.index.downloads import Downloads
from wheelgraph.root.layers import add_layer, confine_links
from wheelgraph.root.registry import DIGEST, Layout, Reference, parse_reference

log = logging.getLogger("wheelgraph")

# Where OCI's names differ from those in wheel tags.
_ARCHITECTURES = {
    "aarch64": "arm64",
    "armv7l": "arm",
    "i686": "386",
    "loongarch64": "loong64",
    "x86_64": "amd64",
}
_MAX_DOCUMENT = 16 << 20
_TAG_ANNOTATION = "org.opencontainers.image.ref.name"


@dataclass(frozen=True)
class Image:
    tree: Path
    digest: str  # of this architecture's manifest, as `sha256:HEX`
    env: Mapping[str, str]


def unpack_image(
    reference: str,
    arch: str,
    *,
    project_directory: Path,
    cache: Path,
    downloads: Downloads,
    digest: str | None = None,
    refresh: bool = False,
) -> Image:
    """The image's tree in the cache. `digest` overrides the reference's own tag or digest.

    A registry's tag keeps the meaning that it had at first, until `refresh` looks it up again.
    """
    source = parse_reference(reference, project_directory, downloads)
    if digest is not None:
        digest = "sha256:" + digest.removeprefix("sha256:")
        if not re.fullmatch(DIGEST, digest):
            raise InputError(f"{reference}: {digest!r} is not a digest", "run `wheelgraph lock`")
    roots, pinned = cache / "roots", digest or source.digest
    alias = _sha256(f"{pinned or reference} {arch}".encode())[7:]
    memory = cache / "image-tags" / alias
    may_recall = pinned or not (refresh or isinstance(source.place, Layout))
    remembered = memory.read_text("ascii", "replace") if may_recall and memory.exists() else ""
    if re.fullmatch(DIGEST, remembered) and (image := _cached(roots, remembered)):
        return image

    with _understanding(reference):
        found, manifest = _manifest(reference, source, pinned, arch)
        env = _environment(reference, source, manifest, arch)
        layers = [(_digest_of(layer), int(layer["size"])) for layer in manifest["layers"]]
    tree = _tree(roots, found)
    roots.mkdir(parents=True, exist_ok=True)
    with FileLock(tree.with_suffix(".lock")):
        write_atomically(tree.with_suffix(".json"), json.dumps({"env": env}).encode())
        if not tree.is_dir():
            _unpack(reference, source, layers, tree)
    write_atomically(memory, found.encode())
    write_atomically(memory.with_name(_sha256(f"{found} {arch}".encode())[7:]), found.encode())
    return Image(tree, found, env)


def _sha256(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _tree(roots: Path, digest: str) -> Path:
    return roots / f"image-{digest.removeprefix('sha256:')}"  # a colon would split PATH


def _cached(roots: Path, digest: str) -> Image | None:
    tree = _tree(roots, digest)
    try:
        env = dict(json.loads(tree.with_suffix(".json").read_bytes())["env"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    if not tree.is_dir():
        return None
    with suppress(OSError):  # pruning goes by these times, but a read-only cache is still of use
        os.utime(tree)
        os.utime(tree.with_suffix(".json"))
    return Image(tree, digest, env)


@contextmanager
def _understanding(reference: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError(
            f"{reference} is not an OCI or Docker schema 2 image ({type(error).__name__}: {error})",
            "check the reference, or save the image again with a current tool",
        ) from None


def _digest_of(descriptor: Any) -> str:
    if not re.fullmatch(DIGEST, descriptor["digest"]):
        raise ValueError(f"{descriptor['digest']!r} is not a sha256 digest")
    return str(descriptor["digest"])


def _mismatch(reference: str, digest: str) -> WheelgraphError:
    return WheelgraphError(
        f"{reference}: the content of {digest} does not match that digest",
        "try again; if it persists, this copy of the image is damaged or has been altered",
    )


def _document(reference: str, chunks: Iterable[bytes], digest: str | None) -> tuple[str, Any]:
    content = b""
    for chunk in chunks:
        if len(content := content + chunk) > _MAX_DOCUMENT:
            raise ValueError("a manifest is too large")
    if digest not in (None, _sha256(content)):
        raise _mismatch(reference, str(digest))
    return _sha256(content), json.loads(content)


def _top(reference: str, source: Reference, pinned: str | None) -> tuple[str, Any]:
    digest, document = _document(reference, source.place.manifest(pinned or source.tag), pinned)
    if pinned or not isinstance(source.place, Layout):
        return digest, document
    tagged: dict[str | None, list[Any]] = {}
    for entry in document["manifests"]:
        tagged.setdefault(entry.get("annotations", {}).get(_TAG_ANNOTATION), []).append(entry)
    tag = source.tag or ("latest" if len(tagged) != 1 else next(iter(tagged)))
    if tag not in tagged:
        tags = ", ".join(sorted(filter(None, tagged))) or "none"
        raise InputError(f"{reference} has no tag {tag}", f"end it with `:TAG`; its tags: {tags}")
    return digest, {"manifests": tagged[tag]}


def _manifest(reference: str, source: Reference, pinned: str | None, arch: str) -> tuple[str, Any]:
    digest, document = _top(reference, source, pinned)
    while "manifests" in document:
        entries = document["manifests"]
        fitting = [it for it in entries if "platform" in it and _fits(it["platform"], arch)]
        fitting.sort(key=lambda it: _is_unusual(it["platform"]))
        fitting += [it for it in entries if "platform" not in it]
        if not fitting:
            raise _wrong_platform(reference, arch, [it["platform"] for it in entries])
        wanted = _digest_of(fitting[0])
        digest, document = _document(reference, source.place.manifest(wanted), wanted)
    return digest, document


def _fits(platform: Any, arch: str) -> bool:
    wanted = _ARCHITECTURES.get(arch, arch)
    return bool(platform.get("os") == "linux" and platform.get("architecture") == wanted)


def _is_unusual(platform: Any) -> bool:
    """Whether the variant differs from the one that a wheel tag implies."""
    usual = {"amd64": "v1", "arm": "v7", "arm64": "v8", "riscv64": "rva20u64"}
    return platform.get("variant") not in (None, "", usual.get(platform["architecture"]))


def _wrong_platform(reference: str, arch: str, platforms: list[Any]) -> InputError:
    names = {f"{it.get('os')}/{it.get('architecture')}" for it in platforms} - {"unknown/unknown"}
    return InputError(
        f"{reference} has no image for linux/{_ARCHITECTURES.get(arch, arch)}; "
        f"it has {', '.join(sorted(names)) or 'none'}",
        "name an image for the target's architecture",
    )


def _environment(reference: str, source: Reference, manifest: Any, arch: str) -> dict[str, str]:
    digest = _digest_of(manifest["config"])
    _, config = _document(reference, source.place.blob(digest), digest)
    if not _fits(config, arch):
        raise _wrong_platform(reference, arch, [config])
    settings = (config.get("config") or {}).get("Env") or []
    return dict(setting.split("=", 1) for setting in settings if "=" in setting)


def _unpack(reference: str, source: Reference, layers: list[tuple[str, int]], tree: Path) -> None:
    # The lock is held, so a folder of this name was left by a run that was killed.
    work = tree.with_name(PARTIAL_PREFIX + tree.name)
    remove(work)
    try:
        (work / "tree").mkdir(parents=True)
        (work / "tree").chmod(0o755)
        for number, (digest, size) in enumerate(layers, 1):
            log.info("%s: layer %d of %d (%.0f MB)", reference, number, len(layers), size / 1e6)
            file = work / f"layer-{number}"
            if _save(source.place.blob(digest), file, size) != digest:
                raise _mismatch(reference, digest)
            try:
                add_layer(file, work / "tree")
            except InputError as error:
                problem = error.problem.replace(str(file), f"layer {number} of {reference}")
                raise InputError(problem, error.fix) from None
            file.unlink()
        confine_links(work / "tree")
        (work / "tree").rename(tree)
    finally:
        remove(work)


def _save(chunks: Iterable[bytes], path: Path, size: int) -> str:
    """Write the chunks, giving up soon after `size` bytes, and return their digest."""
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for chunk in chunks:
            digest.update(chunk)
            file.write(chunk)
            if file.tell() > size:
                break
    return f"sha256:{digest.hexdigest()}"
