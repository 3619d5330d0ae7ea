import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    """Keep the developer's settings and results out of every test."""
    for name in [name for name in os.environ if name.startswith("WHEELGRAPH_")]:
        if name != "WHEELGRAPH_DEBIAN_MIRROR":
            monkeypatch.delenv(name)
    monkeypatch.setenv("WHEELGRAPH_CACHE", str(tmp_path_factory.mktemp("cache")))
