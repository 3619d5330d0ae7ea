"""Package indexes: settings, downloads, pages and resolution."""
