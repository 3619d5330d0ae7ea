"""`python -m wheelgraph`."""

from wheelgraph.cli import main

raise SystemExit(main())
