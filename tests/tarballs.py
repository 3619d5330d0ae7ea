"""Tar files with any entries, including those that no honest tool would write."""

import io
import tarfile

MTIME = 1_600_000_000


def member(name, kind=tarfile.REGTYPE, content=b"", **attributes):
    info = tarfile.TarInfo(name)
    info.type, info.size, info.mtime = kind, len(content), MTIME
    for attribute, value in attributes.items():
        setattr(info, attribute, value)
    return info, content


def file(name, text="x", **attributes):
    return member(name, content=text.encode(), **attributes)


def folder(name, **attributes):
    return member(name, tarfile.DIRTYPE, **attributes)


def symlink(name, target):
    return member(name, tarfile.SYMTYPE, linkname=str(target))


def hardlink(name, target):
    return member(name, tarfile.LNKTYPE, linkname=str(target))


def tarball(*members, compression=""):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as tar:
        for info, content in members:
            tar.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def listing(tree):
    """Each file's text, and each link's target after an arrow."""
    return {
        str(path.relative_to(tree)): f"-> {path.readlink()}"
        if path.is_symlink()
        else path.read_text()
        for path in tree.rglob("*")
        if path.is_symlink() or path.is_file()
    }
