"""Count the bits that are set in a number."""

import ctypes
from pathlib import Path

library = ctypes.CDLL(str(Path(__file__).with_name("libtally.so")))
library.tally.argtypes = [ctypes.c_ulonglong]
library.edition.restype = ctypes.c_char_p
