"""The benchmarks' instrument. It forks, so each test runs it in a process of its own."""

import subprocess
import sys
from pathlib import Path

PRELUDE = """
import sys
from pathlib import Path
from benchmarks.measure import measure
folder = Path(sys.argv[1])
"""


def run(code, folder):
    command = [sys.executable, "-c", PRELUDE + code, folder]
    checkout = Path(__file__).parents[1]
    return subprocess.run(command, cwd=checkout, capture_output=True, text=True, check=False)


def test_memory_is_the_commands_own(tmp_path):
    code = """
ballast = b"x" * (200 << 20)
print(measure([sys.executable, "-c", "b'x' * (80 << 20)"], folder).megabytes)"""
    assert 80 < float(run(code, tmp_path).stdout) < 200


def test_a_failure_is_never_taken_for_a_result(tmp_path):
    done = run("measure(['sh', '-c', 'sleep 0.1; echo broken; exit 3'], folder)", tmp_path)
    assert done.returncode == 1
    assert "did not go as planned:\nbroken" in done.stderr


def test_a_kill_must_come_before_the_end(tmp_path):
    assert run("measure(['sleep', '60'], folder, kill_after=0.1)", tmp_path).returncode == 0
    assert run("measure(['sleep', '0.1'], folder, kill_after=2)", tmp_path).returncode == 1
