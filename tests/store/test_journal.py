import subprocess

from wheelgraph.store.journal import Attempt, attempts, log_path, logged_attempts, record


def attempt(status, run="1", key="k"):
    return Attempt("demo-build", key, run, status, 1.0, 2.0)


def test_a_reuse_leaves_the_real_attempt_and_its_log(tmp_path):
    record(tmp_path, attempt("passed"))
    log_path(tmp_path, "demo-build").write_text("compiling")
    record(tmp_path, attempt("cached", run="2"))
    assert attempts(tmp_path) == {"demo-build": attempt("cached", run="2")}
    assert logged_attempts(tmp_path) == {"demo-build": attempt("passed")}
    assert log_path(tmp_path, "demo-build").read_text() == "compiling"


def test_a_reuse_within_one_run_is_not_news(tmp_path):
    record(tmp_path, attempt("passed"))
    record(tmp_path, attempt("cached"))
    assert attempts(tmp_path)["demo-build"].status == "passed"


def test_a_real_attempt_follows_a_reuse(tmp_path):
    record(tmp_path, attempt("cached"))
    record(tmp_path, attempt("failed", run="2", key="new"))
    assert attempts(tmp_path)["demo-build"].status == "failed"


def test_a_damaged_entry_is_passed_over(tmp_path):
    record(tmp_path, attempt("passed"))
    (tmp_path / "attempts/other.json").write_text("[")
    assert list(attempts(tmp_path)) == ["demo-build"]


def test_the_journal_stays_out_of_git(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    record(tmp_path / ".wheelgraph/riscv64", attempt("passed"))
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path) == b""
