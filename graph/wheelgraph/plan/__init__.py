"""The graph of nodes for one target, with its keys. Nothing here reads a file or a clock."""
