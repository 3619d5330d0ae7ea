"""The cause is the error that the build died of, whatever comes before and after it."""

import tomllib
from pathlib import Path

import pytest

from wheelgraph.explain.render import describe
from wheelgraph.explain.scan import explain

NOISE = tomllib.loads(
    (Path(__file__).parents[1] / "fixtures/explain/distractions.toml").read_text()
)
UNKNOWN = "w.c:3:1: error: expected ';' before '}' token\n"
NO_SWIG = "/bin/sh: 1: swig: not found\n"
NO_MODULE = """\
Traceback (most recent call last):
  File "gen.py", line 9, in <module>
    main()
  File "gen.py", line 4, in main
    import odd
ModuleNotFoundError: No module named 'odd'
"""
WORK = "[7/9] Building C object b.o\n"


@pytest.fixture
def explained(tmp_path):
    def run(*parts):
        (tmp_path / "log").write_text("".join(parts))
        return explain(tmp_path / "log")

    return run


def test_a_complaint_that_work_follows_is_no_cause(explained):
    for before in NOISE["before"]:
        found = explained(before, UNKNOWN)
        assert (found.first_error.line, found.diagnosis) == (before.count("\n") + 1, None)


def test_what_follows_the_stop_is_no_cause(explained):
    for after in NOISE["after"]:
        assert explained(after).diagnosis
        assert explained("KeyError: 3\n", after).diagnosis is None


def test_one_cause_is_said(explained):
    text = describe(explained("ld: cannot find -lz\n", "ld: cannot find -lodd\n", NO_MODULE))
    assert [line.split()[0] for line in text.splitlines()] == ["First", "Likely", "remedy:"]
    assert "zlib1g-dev" in text


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (NO_SWIG + WORK + "make: *** [w.c] Error 127\n" + UNKNOWN, "missing-program"),
        ("FAILED: w.c\npython gen.py\n" + NO_MODULE + WORK + UNKNOWN, "missing-module"),
        (NO_MODULE + "running build\nERROR: Failed building wheel for w\n", "missing-module"),
        (NO_SWIG + WORK, "missing-program"),
        ("No space left on device\n" + WORK + UNKNOWN, "disk-full"),
        (UNKNOWN + "make: *** [w.o] Error 1\nNo space left on device\n", "disk-full"),
    ],
    ids=["make", "ninja", "buffered", "cut-short", "root-before", "root-after"],
)
def test_other_output_does_not_excuse_a_fatal_complaint(explained, log, expected):
    assert explained(log).diagnosis.id == expected


def test_no_later_error_speaks_for_a_compilers_first(explained):
    later = "w.c:4:1: error: unknown type name '__m128i'\n"
    assert explained(later).diagnosis.id == "x86-intrinsics"
    assert explained(UNKNOWN, later).diagnosis is None


def test_of_chained_exceptions_the_last_known_one_speaks(explained):
    chain = "\nDuring handling of the above exception, another exception occurred:\n\n"
    fallback = NO_MODULE.replace("odd", "even")
    assert "even" in explained(NO_MODULE, chain, fallback, chain, "OSError: 3\n").diagnosis.cause
    assert "odd" in explained(NO_MODULE, fallback).diagnosis.cause


@pytest.mark.parametrize(
    "prefix", ["web-1  | ", "widget> ", "       > ", "8.472 ", "2025/05/31 00:32:52 INFO "]
)
def test_a_runner_prefix_is_dropped(explained, prefix):
    assert explained(prefix, UNKNOWN).first_error.text == UNKNOWN.strip()


def test_a_target_that_bazel_failed_to_generate_is_not_blamed_on_the_recipe(explained):
    missing = "ERROR: BUILD: no such target '{}:cc': target 'cc' not declared in package ''\n"
    assert explained(missing.format("//lib")).diagnosis.id == "no-such-target"
    assert not explained(missing.format("@@rules_cc~~cc~local_config_cc//")).diagnosis


def test_a_module_that_is_missing_since_its_build_failed_is_not_one_to_install(explained):
    built = 'adding "demo-1.0.dist-info/RECORD"\n'
    own = explained("building 'odd' extension\n", UNKNOWN, built, NO_MODULE)
    assert (own.first_error.line, own.diagnosis) == (2, None)
    other = explained("building 'even' extension\n", UNKNOWN, built, NO_MODULE)
    assert other.diagnosis.id == "missing-module"


def test_an_error_that_ends_the_log_is_no_probes(explained):
    probe = "gcc -c _configtest.c -o _configtest.o\nremoving: _configtest.c _configtest.o\n"
    assert explained(probe, "error: Cannot compile odd programs\n").first_error.line == 3
