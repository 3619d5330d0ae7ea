"""An OCI image as a root. Nothing is added to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import ClassVar

from wheelgraph.distros.base import WHOLE, Contents, Distribution, Needs, Tree, check_libc
from wheelgraph.distros.image.unpack import Image, unpack_image
from wheelgraph.distros.interpreters import Interpreter, command_name
from wheelgraph.manifest.pins import Pin, find_pin
from wheelgraph.platforms import GLIBC, MUSL
from wheelgraph.sandbox.mounts import SYSTEM_PATH


class ImageRoot(Distribution):
    programs: ClassVar[Mapping[str, str]] = {"skopeo": "skopeo"}

    def interpreter(self, tag: str) -> Interpreter | None:
        name, tree = command_name(tag), self._image.tree
        manylinux = f"opt/python/{tag.removesuffix('t')}-{tag}/bin/{name}"
        paths = (manylinux, f"usr/local/bin/{name}", f"usr/bin/{name}")
        return next((Interpreter(tag, f"/{p}") for p in paths if (tree / p).is_file()), None)

    def resolve(self, python: Interpreter, needs: Needs) -> Sequence[Pin]:
        return [Pin("root", "image", "manifest", self._image.digest)]

    def materialise(
        self, entries: Sequence[Pin], byte_compiler: Sequence[str], contents: Contents = WHOLE
    ) -> Tree:
        tree = self._image.tree
        # musl's loader proves nothing, since a glibc image may have it too.
        if (tree / "etc/alpine-release").exists():
            check_libc(self.context.target, MUSL)
        elif not any(tree.glob("lib/ld-musl-*")):
            check_libc(self.context.target, GLIBC)
        return Tree(tree, {"PATH": SYSTEM_PATH, **self._image.env})

    def own_gcc(self) -> str:
        folders = self._image.env.get("PATH", SYSTEM_PATH).split(":")
        drivers = (self._image.tree / folder.lstrip("/") / "gcc" for folder in folders)
        # manylinux has a recent GCC under /opt, ahead of its distribution's.
        for driver in (it.resolve() for it in drivers if it.is_file()):
            passes = driver.parents[1].glob("lib*/gcc/*/*/cc1")
            majors = sorted(it.parent.name.partition(".")[0] for it in passes)
            if named := [it for it in majors if driver.name.endswith(f"-{it}")] or majors:
                return named[-1]
        return ""

    @cached_property
    def _image(self) -> Image:
        context, locked = self.context, find_pin(self.context.locked, "root", "image")
        return unpack_image(
            context.target.root.image or "",
            context.arch.name,
            project_directory=context.directory,
            downloads=context.downloads,
            digest=locked.digest if locked else None,
            refresh=context.refresh,
        )
