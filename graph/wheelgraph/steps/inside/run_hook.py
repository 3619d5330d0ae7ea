"""Run a script with temporary names that are the same in every build.

Backends build in a temporary folder, whose random name would end up in debug information and
spoil ccache's hits. `tempfile` tries the next name when one is taken, so this stays safe.
"""

import itertools
import runpy
import sys
import tempfile

if __name__ == "__main__":
    vars(tempfile)["_name_sequence"] = map("{:08}".format, itertools.count())
    del sys.argv[0], sys.path[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
