"""Growing the graph: what a target lacks, new recipes and newer releases."""
