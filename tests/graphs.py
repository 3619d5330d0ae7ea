"""Write small projects, and plan them."""

import json

from wheelgraph.project import Project

TARGET = """\
format = 1

[target.riscv64]
platform = "manylinux_2_39_riscv64"
pythons = ["cp312", "cp313"]
root = { debian = "trixie" }
"""
WITH_FREE_THREADED = TARGET.replace('"cp313"]', '"cp313", "cp314t"]')
SECOND_TARGET = """
[target.x86_64]
platform = "manylinux_2_28_x86_64"
pythons = ["cp313"]
root = "host"
"""


def toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{json.dumps(k)} = {toml(v)}" for k, v in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value)


def manifest_text(packages, head=TARGET):
    """`packages` maps each name to its keys, written with _ for -. The version defaults to 1.0."""
    tables = [
        f"\n[package.{json.dumps(name)}]\n"
        + "".join(
            f"{key.replace('_', '-')} = {toml(value)}\n"
            for key, value in {"version": "1.0", **keys}.items()
        )
        for name, keys in packages.items()
    ]
    return head + "".join(tables)


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def write_project(folder, packages, head=TARGET, files=None):
    return write_files(folder, {"packages.toml": manifest_text(packages, head), **(files or {})})


def planned(folder, packages, head=TARGET, files=None):
    return Project.load(write_project(folder, packages, head, files)).plan


def keys_in(folder, target=None):
    plan = Project.load(folder, target).plan
    return {session: plan.key(session) for session in plan.nodes}


def differing(before, after):
    return {session for session, key in after.items() if before.get(session) != key}
