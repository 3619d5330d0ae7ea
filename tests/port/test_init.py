from commands import wheelgraph


def test_a_new_project_is_valid(tmp_path):
    folder = tmp_path / "new"
    assert wheelgraph("-C", folder, "init").returncode == 0
    assert (folder / "noxfile.py").read_text() == "import wheelgraph\nwheelgraph.register()\n"
    assert "wheelhouse/" in (folder / ".gitignore").read_text()
    assert wheelgraph("-C", folder, "check").returncode == 0


def test_nothing_is_overwritten(project):
    project.write("noxfile.py", "import nox\n")
    project.write(".gitignore", ".nox\n")
    before = project.snapshot()
    report = project.run("init").out
    assert project.snapshot() == before
    assert "wheelgraph.register()" in report
    assert "wheelhouse/" in report
    assert ".nox" not in report
