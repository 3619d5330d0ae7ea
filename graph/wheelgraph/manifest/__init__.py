"""packages.toml and the lock: read into a frozen model, and edited with comments kept."""
