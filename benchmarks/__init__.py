"""The ratios in docs/speed.md. Run them with `nox -s bench -- NAME...`."""
