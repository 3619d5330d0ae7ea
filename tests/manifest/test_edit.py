from wheelgraph.manifest.edit import ManifestEditor

INTERLEAVED = """\
format = 1

[package.demo]
version = "1.0"
requires = ["a"]

[[package.demo.stages]]
name = "fetch"
run = ["true"]

# It belongs between the stages.
[[package.demo.substitutions]]
file = "x"
find = "a"
replace = "b"

[[package.demo.stages]]
name = "build"
run = ["true"]
"""


def test_an_edit_leaves_interleaved_tables_where_they_were_written(tmp_path):
    (tmp_path / "packages.toml").write_text(INTERLEAVED)
    editor = ManifestEditor(tmp_path)
    assert editor.text == INTERLEAVED
    editor.append("demo", "riscv64", ("requires",), "b")
    assert editor.text == INTERLEAVED.replace('["a"]', '["a", "b"]')
