"""Use the parts of the runtime that need no generated grammar."""

from antlr4 import InputStream
from antlr4.IntervalSet import IntervalSet

letters = IntervalSet()
letters.addRange(range(ord("a"), ord("n")))
letters.addRange(range(ord("k"), ord("z") + 1))
assert len(letters) == 26, letters.intervals

stream = InputStream("riscv64")
while stream.LA(1) in letters:
    stream.consume()
assert stream.getText(0, stream.index - 1) == "riscv"
