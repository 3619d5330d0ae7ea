"""Convert a tiny profile with the native library, and check that the frontend survived."""

import importlib.metadata
import platform
from pathlib import Path

from xprof.convert import _pywrap_profiler_plugin as plugin


def varint(number):
    low, rest = number & 0x7F, number >> 7
    return bytes([low | 0x80]) + varint(rest) if rest else bytes([low])


def message(*fields):
    """Protocol buffers' encoding of (number, value) pairs, so that protobuf is not needed."""
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


# The field numbers are those of xplane.proto.
name = b"an_event_of_ours"
event = message((1, 1), (2, 1_000_000), (3, 5_000_000))  # metadata id, offset, duration
line = message((1, 1), (2, b"a thread"), (4, event))
metadata = message((1, 1), (2, message((1, 1), (2, name))))  # a map entry: id, then id and name
plane = message((1, 1), (2, b"/host:CPU"), (3, line), (4, metadata))
profile = Path("host.xplane.pb").resolve()
profile.write_bytes(message((1, plane)))

trace, succeeded = plugin.xspace_to_tools_data([str(profile)], "trace_viewer", {})
# Bad input can give an empty result and no error, so look for the event itself.
assert succeeded, trace
assert name in trace, trace

wheel = importlib.metadata.distribution("xprof")
assert wheel.locate_file("xprof/static/bundle.js").stat().st_size
assert wheel.locate_file("xprof/static/trace_viewer_v2.wasm").read_bytes().startswith(b"\0asm")
print(f"found {name.decode()} in a trace of {len(trace)} bytes on {platform.machine()}")
