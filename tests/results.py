"""Small results to store."""

from wheelgraph.manifest.pins import Pin
from wheelgraph.store.result import Result

WHEEL = "demo-1.0-py3-none-any.whl"


def result(key="a" * 64, **changes):
    fields = {
        "key": key,
        "target": "riscv64",
        "session": "demo-build",
        "package": "demo",
        "step": "build",
        "resolved": (Pin("wheel", "flit-core", "flit_core-3.12.0-py3-none-any.whl", "c" * 64),),
        "resolved_key": key[::-1] + "0",
        "inputs": {"version": "1.0"},
        "used": {"base-1.0-py3-none-any.whl": "d" * 64},
        "seconds": 12.5,
        "finished": 1700000000.0,
    }
    return Result(**{**fields, **changes})


def put(store, folder, key="a" * 64, content=b"wheel", name=WHEEL, **changes):
    file = folder / name
    file.write_bytes(content)
    return store.put(result(key, **changes), [file])
