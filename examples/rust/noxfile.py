import wheelgraph

wheelgraph.register()
