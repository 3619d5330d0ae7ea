"""Find the work of every step in the installed wheel."""

import importlib.metadata
import platform

from tally import library

# The patch, with the tool's table.
for word in (0, 1, 0xF0F0, 0x0123456789ABCDEF, 2**64 - 1):
    assert library.tally(word) == word.bit_count(), word
# The substitution.
assert library.edition() == b"mended"
# The graft: only the released wheel had this file.
wheel = importlib.metadata.distribution("tally")
assert wheel.locate_file("tally/frontend.js").read_text().startswith("// made at release")
assert any(file.match("bits/LICENSE") for file in wheel.files)
print(f"counted bits on {platform.machine()}")
