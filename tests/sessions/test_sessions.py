"""The graph, run through Nox."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest

from projects import HOST, PYTHON, Project, write_files
from snippets import native

BUILD, SMOKE, GOAL = f"demo-{PYTHON}-build", f"demo-{PYTHON}-smoke", f"demo-{PYTHON}"


def test_an_extension_is_built_repaired_tested_and_published_once(project):
    project.add("demo", native("demo"), script="import demo; assert demo.call() == 42")
    assert project.passes("-s", GOAL) == {BUILD, SMOKE}
    (wheel,) = project.wheels
    assert "manylinux" in wheel.name
    assert "demo-1.0.dist-info/sboms/wheelgraph.cdx.json" in zipfile.ZipFile(wheel).namelist()
    content = wheel.read_bytes()
    wheel.unlink()
    assert project.passes("-s", GOAL) == set()
    assert wheel.read_bytes() == content
    assert project.cached() == {BUILD, SMOKE}


def test_only_a_wheel_that_passes_stays_in_the_wheelhouse(project):
    project.add("demo", script="import demo; assert demo.VALUE == 'other'")
    assert "smoke failed with exit status 1" in project.fails()
    assert project.wheels == []
    project.write({"smoke/demo.py": "import demo"})
    assert project.passes() == {SMOKE}
    assert len(project.wheels) == 1
    project.write({"smoke/demo.py": "raise SystemExit(3)"})
    project.fails()
    assert project.wheels == []


def test_a_build_gets_graph_wheels_their_requirements_and_what_the_hook_asks(project, index):
    for name in ("static", "asked", "extra"):
        index.wheel(name, "1.0")
    index.wheel("base", "9.0")
    project.add("base", abi="py3")
    project.add("lib", {"dependencies": ["base"]}, abi="py3", requires=["base"])
    check = "import asked, base, extra, lib, static; assert base.VALUE == 'base'"
    source = {"requires": ["static"], "asks": ["asked"], "before": check}
    project.add("demo", source, build_requires=["lib", "extra"])
    assert project.passes("-s", GOAL) >= {"base-build", "lib-build", BUILD, f"lib-{PYTHON}-smoke"}


def test_reaching_a_declared_package_with_no_edge_prints_the_line_to_add(project):
    project.add("lib")
    project.add("demo", {"dependencies": ["lib"]})
    assert 'under [package.demo], write: requires = ["lib"]' in project.fails("-s", GOAL)
    project.add("demo", {"requires": ["lib"]}, build_requires=[])
    assert 'build-requires = ["lib"]' in project.fails("-s", GOAL)


def test_a_requirement_with_only_an_sdist_names_add(project, index):
    index.sdist("helper", "2.0")
    project.add("demo", {"requires": ["helper"]})
    assert "wheelgraph add helper==2.0" in project.fails()


def test_a_missing_interpreter_is_an_error_and_never_a_skip(tmp_path):
    project = Project(tmp_path, {**HOST, "pythons": ["cp399t"]})
    project.add("demo")
    project.add("app", build_requires=["demo"])
    assert "no interpreter cp399t (python3.99t)" in project.fails("-s", "app-cp399t")
    assert project.cached() == set()


def test_bad_input_exits_2_with_no_traceback(project):
    project.add("demo", build_require=["x"])
    done = project.nox("-l")
    assert done.returncode == 2
    assert "build-requires" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_store_of_a_newer_format_stops_the_run(project):
    project.add("demo")
    write_files(Path(os.environ["WHEELGRAPH_CACHE"]), {"store/format.json": '{"format": 999}'})
    done = project.nox()
    assert done.returncode == 2
    assert done.stderr.count("999") == 1


def test_an_interpreter_that_is_ruled_out_is_explained(project):
    project.add("demo")
    done = project.nox("-s", "demo-cp38")
    assert done.returncode == 2
    assert f"choose from {GOAL}" in done.stderr


def test_one_node_alone_needs_its_needs_results(project):
    project.add("demo")
    assert f"run `nox -s {BUILD}` first" in project.fails("-s", SMOKE, "--no-dependencies")
    assert project.passes("-s", BUILD, "--no-dependencies") == {BUILD}
    assert project.passes("-s", SMOKE, "--no-dependencies") == {SMOKE}


def test_parallel_sessions_share_one_preflight(project):
    for name in ("one", "two"):
        project.add(name)
    done = project.nox("-j", "2")
    assert done.returncode == 0, done.stdout
    assert done.stdout.count("[preflight] checking 4 of 4 nodes") == 1
    assert len(project.wheels) == 2


def test_a_run_stops_early_when_a_rebuilt_dependency_comes_out_the_same(project):
    project.add("lib")
    project.add("demo", build_requires=["lib"])
    project.passes()
    project.write({"src/lib/NOTES": "not in the wheel"})
    project.passes()
    assert "building the wheel" in project.log(f"lib-{PYTHON}-build")
    assert "the earlier result stands" in project.log(BUILD)
    project.write({"src/lib/lib.py": "VALUE = 2"})
    project.passes()
    assert "building the wheel" in project.log(BUILD)


def test_a_smoke_runs_again_if_its_wheel_was_lost_and_came_out_different(project):
    before = "import os, pathlib; pathlib.Path('salt.py').write_text(repr(os.urandom(8)))"
    project.add("demo", {"before": before})
    project.passes()
    shutil.rmtree(Path(os.environ["WHEELGRAPH_CACHE"], "store/files"))
    assert project.passes() == {BUILD, SMOKE}


def test_a_prebuilt_pin_comes_from_its_own_index_alone(project, index, tmp_path):
    index.wheel("demo", "2.13.0")
    with type(index)(tmp_path / "other") as other:
        project.declare("demo", version="2.13.0", prebuilt={"index": other.url})
        assert "has no wheel" in project.fails()
        for version in ("2.13.0+cpu", "2.13.0.post1", "2.13.1+cpu"):
            other.wheel("demo", version)
        project.passes()
    assert [wheel.name for wheel in project.wheels] == ["demo-2.13.0+cpu-py3-none-any.whl"]


def test_a_wheel_must_cover_the_interpreters_that_its_abi_promises(tmp_path):
    project = Project(tmp_path, {**HOST, "pythons": [PYTHON, "cp399"]})
    project.add("demo", native("demo"), abi="py3")
    assert "cannot be installed on cp399" in project.fails("-s", GOAL)


def test_only_what_is_selected_is_checked_however_it_is_spelt(project):
    project.add("demo")
    project.add("broken", expect={"paths": ["absent"]})
    assert project.passes("-rs", GOAL, "--", "--offline") == {BUILD, SMOKE}


def test_nox_lists_normalised_names(project):
    project.add("Demo_Lib", abi="py3")
    listed = {row["session"] for row in json.loads(project.nox("-l", "--json").stdout)}
    assert listed >= {f"demo-lib-{PYTHON}"}
    assert "demo-lib-build" in project.nox("-l").stdout


@pytest.mark.parametrize("options", ["-vl", "-xlr", "-l -ts", f"-vls {GOAL}", "-l -fnoxfile.py"])
def test_no_option_that_nox_accepts_is_fatal(project, options):
    project.add("demo")
    done = project.nox(*options.split())
    assert (done.returncode, GOAL in done.stdout) == (0, True)
