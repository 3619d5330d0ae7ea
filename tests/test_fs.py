"""Deleting a build's tree."""

from projects import write_files
from wheelgraph.fs import remove_large


def test_a_large_tree_goes_whole_and_what_it_links_to_stays(tmp_path):
    write_files(tmp_path, {"kept/sub/file": "", **{f"tree/{n}/a/b/file": "" for n in range(40)}})
    (tmp_path / "tree/0/link").symlink_to(tmp_path / "kept")
    (tmp_path / "tree/1/a").chmod(0o500)
    (tmp_path / "link").symlink_to(tmp_path / "kept")
    for name in ("tree", "link"):
        remove_large(tmp_path / name)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "kept", "sub"]
