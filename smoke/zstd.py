"""Compress text, and get it back."""

import zstd

text = b"risc five wheels " * 1000
packed = zstd.compress(text, 3)
assert packed.startswith(b"\x28\xb5\x2f\xfd"), packed[:4]  # a Zstandard frame
assert len(packed) < 100, len(packed)
assert zstd.decompress(packed) == text
